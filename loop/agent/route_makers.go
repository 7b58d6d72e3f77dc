package agent

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/tidwall/gjson"
)

// The standard addresses of the services that several CLIs use.
const (
	anthropicAPI = "https://api.anthropic.com"
	openaiAPI    = "https://api.openai.com"
	geminiAPI    = "https://generativelanguage.googleapis.com"
)

func chatGPTHosts() []string { return []string{"chatgpt.com", "auth.openai.com"} }

// LoginHosts are those that the CLI's login command may need.
func (b Backend) LoginHosts() []string {
	if slices.Contains([]string{"copilot", "pi", "opencode"}, b.Name) {
		return slices.Concat(b.Hosts, copilot().Hosts, []string{"github.com"})
	}
	return b.Hosts
}

func routers() map[string]func(*router) {
	return map[string]func(*router){
		"claude": routeClaude, "codex": routeCodex, "copilot": routeCopilot, "gemini": routeGemini,
		"pi": routePi, "opencode": routeOpencode, "amp": routeAmp, "cursor": routeCursor,
	}
}

// passSettings hands on the backend's settings, but for addresses, which [router.service] checks first.
func (r *router) passSettings() {
	isAddress := func(name string) bool { return strings.HasSuffix(name, "_URL") }
	r.pass(slices.DeleteFunc(slices.Clone(r.Settings), isAddress)...)
}

func routeClaude(r *router) {
	// Each of these overrides those after it, and all override the environment.
	own := []gjson.Result{
		readSettings("/etc/claude-code/managed-settings.json"),
		readSettings("/Library/Application Support/ClaudeCode/managed-settings.json"),
	}
	for _, given := range r.arguments("--settings") {
		own = append(own, parseSettings([]byte(given)), readSettings(given))
	}
	own = append(own, readSettings(r.path("settings.json")))
	r.getenv = func(name string) string {
		for _, settings := range own {
			if value := settings.Get("env." + name); value.Exists() {
				return value.String()
			}
		}
		return r.user.Getenv(name)
	}
	refuseClouds(r, r.getenv, "")
	// A project may not say where the user's key goes.
	for _, name := range []string{".claude/settings.json", ".claude/settings.local.json"} {
		settings := readSettings(filepath.Join(r.user.Project, name))
		getenv := func(name string) string { return settings.Get("env." + name).String() }
		refuseClouds(r, getenv, " in "+name)
		if base := getenv("ANTHROPIC_BASE_URL"); base != "" && base != r.getenv("ANTHROPIC_BASE_URL") {
			r.refuse("a provider of the project's", "ANTHROPIC_BASE_URL in "+name+", and not in your environment")
		}
	}
	r.passSettings()
	r.route.Quiet = []string{"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1"}
	r.pass("ANTHROPIC_DEFAULT_OPUS_MODEL", "ANTHROPIC_DEFAULT_SONNET_MODEL", "ANTHROPIC_DEFAULT_HAIKU_MODEL")
	switch at := r.service("ANTHROPIC_BASE_URL", anthropicAPI); {
	case r.hideVariables(at, r.APIKeys...):
	case slices.ContainsFunc(own, func(settings gjson.Result) bool { return settings.Get("apiKeyHelper").Str != "" }):
		r.refuse("a key from a command", "apiKeyHelper, while ANTHROPIC_API_KEY is not set")
	case r.pass(r.Credentials()...):
		r.route.Hosts = r.Hosts
	default:
		r.subscribe(r.Hosts, "claudeAiOauth")
	}
}

func refuseClouds(r *router, getenv func(string) string, where string) {
	for _, cloud := range [][2]string{
		{"BEDROCK", "Amazon Bedrock"}, {"MANTLE", "Amazon Bedrock"}, {"VERTEX", "Google Vertex AI"},
		{"FOUNDRY", "Microsoft Foundry"}, {"ANTHROPIC_AWS", "AWS"}, {"ANTHROPIC_GOOGLE_CLOUD", "Google Cloud"},
		{"GATEWAY", "a gateway with its own login"},
	} {
		if name := "CLAUDE_CODE_USE_" + cloud[0]; isOn(getenv(name)) {
			r.refuse(cloud[1], name+where)
		}
	}
}

// codexProvider is the part of Codex's settings, or of one profile, that says where its calls go.
type codexProvider struct {
	Provider   string                   `toml:"model_provider"`
	BaseURL    string                   `toml:"openai_base_url"`
	ChatGPTURL string                   `toml:"chatgpt_base_url"`
	Profile    string                   `toml:"profile"`
	Profiles   map[string]codexProvider `toml:"profiles"`
}

func (c codexProvider) check(r *router, where string) {
	if c.Provider != "" && c.Provider != "openai" {
		r.refuse("the provider "+c.Provider, "model_provider in "+where)
	} else if c.BaseURL != "" || c.ChatGPTURL != "" {
		r.refuse("a custom address", "openai_base_url or chatgpt_base_url in "+where)
	}
}

func routeCodex(r *router) {
	profiles := r.arguments("--profile", "-p")
	files := []string{"/etc/codex/config.toml", "/etc/codex/managed_config.toml", r.path("config.toml")}
	for _, profile := range profiles {
		files = append(files, r.path(profile+".config.toml"))
	}
	for _, file := range files {
		var config codexProvider
		if err := toml.Unmarshal(readSmall(file), &config); err != nil {
			r.refuse("a provider that ralph cannot tell", file+" is not valid TOML")
		}
		config.check(r, file)
		for _, profile := range append(slices.Clone(profiles), config.Profile) {
			config.Profiles[profile].check(r, file)
		}
	}
	for _, override := range r.arguments("--config", "-c") {
		key, value, _ := strings.Cut(override, "=")
		given := map[string]string{strings.TrimSpace(key): strings.Trim(value, `"' `)}
		codexProvider{
			Provider: given["model_provider"], BaseURL: given["openai_base_url"], ChatGPTURL: given["chatgpt_base_url"],
		}.check(r, "its arguments")
	}
	if len(r.arguments("--oss", "--local-provider")) > 0 {
		r.refuse("a local provider", "--oss")
	}
	r.route.QuietFiles = map[string]string{
		".codex/config.toml": "check_for_update_on_startup = false\nanalytics.enabled = false\n" +
			"features.plugins = false\n",
	}
	at := r.service("", openaiAPI)
	if r.hideVariables(at, r.APIKeys...) {
		return
	}
	login := r.login()
	key := login.Get("OPENAI_API_KEY").Str
	if login.Get("tokens").IsObject() && login.Get("auth_mode").Str != "apikey" {
		r.subscribe(chatGPTHosts(), "auth_mode", "tokens", "last_refresh")
	} else if key != "" {
		r.route.Login = []byte(toJSON(map[string]string{"auth_mode": "apikey", "OPENAI_API_KEY": r.hide(key, at)}))
	}
}

func routeCopilot(r *router) {
	for _, setting := range []string{"API_KEY_COMMAND", "HEADERS", "GHES_HOST"} {
		if name := "COPILOT_PROVIDER_" + setting; r.getenv(name) != "" {
			r.refuse("a custom provider", name)
		}
	}
	file := cmp.Or(r.getenv("COPILOT_PROVIDERS_CONFIG"), r.path("providers.json"))
	if len(readSettings(file).Map()) > 0 {
		r.refuse("a custom provider", file)
	}
	r.passSettings()
	for name := range strings.FieldsSeq(`WIRE_API WIRE_MODEL MODEL_ID MODEL_LIMITS_ID AZURE_API_VERSION
		MAX_PROMPT_TOKENS MAX_OUTPUT_TOKENS`) {
		r.pass("COPILOT_PROVIDER_" + name)
	}
	at := r.service("COPILOT_PROVIDER_BASE_URL", "")
	switch host := r.getenv("COPILOT_GH_HOST"); {
	case r.route.Base != nil:
		r.hideVariables(at, "COPILOT_PROVIDER_API_KEY", "COPILOT_PROVIDER_BEARER_TOKEN")
	case host != "" && host != "github.com":
		r.refuse("GitHub Enterprise", "COPILOT_GH_HOST")
	case r.pass(r.Tokens...):
		r.route.Hosts = r.Hosts
	case r.subscribe(r.Hosts, r.Login.Marks...):
		r.subscribe(nil, "lastLoggedInUser")
	}
}

func routeGemini(r *router) {
	home := cmp.Or(r.user.Getenv("GEMINI_CLI_HOME"), r.user.Getenv("HOME"))
	r.getenv = func(name string) string {
		return cmp.Or(r.user.Getenv(name), fromEnvFile(filepath.Join(home, ".gemini", ".env"), name))
	}
	const choice = "security.auth.selectedType"
	for _, file := range []string{
		cmp.Or(r.getenv("GEMINI_CLI_SYSTEM_SETTINGS_PATH"), "/etc/gemini-cli/settings.json"),
		filepath.Join(home, ".gemini", "settings.json"), filepath.Join(r.user.Project, ".gemini", "settings.json"),
	} {
		switch kind := readSettings(file).Get(choice).Str; kind {
		case "", "oauth-personal", "gemini-api-key", "gateway":
		case "vertex-ai":
			r.refuse("Google Vertex AI", choice+" in "+file)
		default:
			r.refuse("the login "+kind, choice+" in "+file)
		}
	}
	if isOn(r.getenv("GOOGLE_GENAI_USE_VERTEXAI")) {
		r.refuse("Google Vertex AI", "GOOGLE_GENAI_USE_VERTEXAI")
	}
	r.route.QuietFiles = map[string]string{".gemini/settings.json": `{"privacy":{"usageStatisticsEnabled":false}}`}
	r.pass("GEMINI_MODEL", "GOOGLE_CLOUD_PROJECT")
	at := r.service("GOOGLE_GEMINI_BASE_URL", geminiAPI)
	key := cmp.Or(r.getenv("GEMINI_API_KEY"), r.getenv("GOOGLE_API_KEY"))
	hosts := []string{"cloudcode-pa.googleapis.com", "oauth2.googleapis.com"}
	switch {
	case key != "" && !isOn(r.getenv("GOOGLE_GENAI_USE_GCA")):
		r.setenv("GEMINI_API_KEY", r.hide(key, at))
		r.choose(".gemini/settings.json", choice, "gemini-api-key")
	case r.route.Base != nil:
	case r.getenv("CODE_ASSIST_ENDPOINT") != "":
		r.refuse("a custom address", "CODE_ASSIST_ENDPOINT")
	case r.subscribe(hosts, append([]string{"scope", "token_type"}, r.Login.TokenFields...)...):
		r.choose(".gemini/settings.json", choice, "oauth-personal")
	}
}

// fromEnvFile returns a variable's value in a file of NAME=value lines.
func fromEnvFile(path, name string) (value string) {
	for line := range strings.Lines(string(readSmall(path))) {
		key, text, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(line), "export "), "=")
		if strings.TrimSpace(key) == name {
			text, _, _ = strings.Cut(text, " #")
			value = strings.Trim(text, `"' `)
		}
	}
	return value
}

func routeAmp(r *router) {
	config := cmp.Or(r.getenv("XDG_CONFIG_HOME"), filepath.Join(r.getenv("HOME"), ".config"))
	named := readSettings(cmp.Or(r.getenv("AMP_SETTINGS_FILE"), filepath.Join(config, "amp", "settings.json")))
	r.getenv = func(name string) string {
		return cmp.Or(r.user.Getenv(name), map[string]string{"AMP_URL": named.Get(`amp\.url`).Str}[name])
	}
	at := r.service("AMP_URL", "https://ampcode.com")
	if r.err == nil && !r.hideVariables(at, r.APIKeys...) {
		entry := gjson.Escape("apiKey@" + strings.TrimSuffix(at.String(), "/"))
		if key := cmp.Or(r.login().Get(entry+"/").Str, r.login().Get(entry).Str); key != "" {
			r.setenv("AMP_API_KEY", r.hide(key, at))
		}
	}
	r.markOpaque()
}

func routeCursor(r *router) {
	if !r.hideVariables(r.service("CURSOR_API_ENDPOINT", "https://api2.cursor.sh"), r.APIKeys...) {
		r.subscribe(r.Hosts, r.Login.TokenFields...)
	}
	r.markOpaque()
}

func (r *router) markOpaque() {
	for i := range r.route.Keys {
		r.route.Keys[i].Opaque = true
	}
}
