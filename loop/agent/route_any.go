package agent

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"ralph/loop"
)

// provider is one that pi and OpenCode can use in a sandbox. Both have the same name for it.
type provider struct {
	name string
	// api is where the key in one of the variables goes. OpenCode also takes that from the variable base.
	api, base string
	variables []string
	// hosts are those of its subscription.
	hosts []string
}

func providers() []provider {
	return []provider{
		{
			name: "anthropic", api: anthropicAPI, base: "ANTHROPIC_BASE_URL", variables: []string{"ANTHROPIC_API_KEY"},
			hosts: []string{"api.anthropic.com", "platform.claude.com"},
		},
		{
			name: "openai", api: openaiAPI, base: "OPENAI_BASE_URL", variables: []string{"OPENAI_API_KEY"},
			hosts: append(chatGPTHosts(), "api.openai.com"),
		},
		{name: "openai-codex", hosts: chatGPTHosts()},
		{name: "google", api: geminiAPI, variables: []string{"GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"}},
		{name: "openrouter", api: "https://openrouter.ai/api", variables: []string{"OPENROUTER_API_KEY"}},
		{name: "opencode", api: "https://opencode.ai/zen", variables: []string{"OPENCODE_API_KEY"}},
		{name: "github-copilot", hosts: copilot().Hosts},
	}
}

// anyMaker is what differs between the CLIs that work with any maker's models.
type anyMaker struct {
	// usual is the provider that the user's settings choose, if any.
	usual string
	// custom returns the file that gives a provider an address or a key of its own, or "".
	custom func(name string) string
	// takesBase says that the CLI obeys a provider's variable for its address.
	takesBase bool
}

func routePi(r *router) {
	settings := readSettings(r.path("settings.json"))
	project := readSettings(filepath.Join(r.user.Project, ".pi", "settings.json"))
	file := r.path("models.json")
	models := readSettings(file)
	usual := cmp.Or(project.Get("defaultProvider").Str, settings.Get("defaultProvider").Str)
	used := r.routeAny(anyMaker{usual: usual, custom: func(name string) string {
		entry := models.Get("providers." + gjson.Escape(name))
		if entry.Get("baseUrl").Exists() || entry.Get("apiKey").Exists() || entry.Get("models.#(baseUrl)").Exists() {
			return file
		}
		return ""
	}})
	if own := settings.Get("defaultProvider").Str; slices.Contains(used, own) {
		r.choose(".pi/agent/settings.json", "defaultProvider", own)
		if model := settings.Get("defaultModel").Str; model != "" {
			r.choose(".pi/agent/settings.json", "defaultModel", model)
		}
	}
}

func routeOpencode(r *router) {
	home := r.getenv("HOME")
	config := filepath.Join(cmp.Or(r.getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "opencode")
	// Each of these overrides those before it.
	var files []string
	for _, dir := range []string{config, r.user.Project, filepath.Join(r.user.Project, ".opencode")} {
		files = append(files, filepath.Join(dir, "opencode.json"), filepath.Join(dir, "opencode.jsonc"))
	}
	files = slices.Insert(files, 2, r.getenv("OPENCODE_CONFIG"))
	state := cmp.Or(r.getenv("XDG_STATE_HOME"), filepath.Join(home, ".local", "state"))
	model := ""
	if last := readSettings(filepath.Join(state, "opencode", "model.json")).Get("recent.0"); last.Exists() {
		model = last.Get("providerID").Str + "/" + last.Get("modelID").Str
	}
	for _, file := range files {
		model = cmp.Or(readSettings(file).Get("model").Str, model)
	}
	usual, _, _ := strings.Cut(model, "/")
	used := r.routeAny(anyMaker{usual: usual, takesBase: true, custom: func(name string) string {
		for _, file := range files {
			options := readSettings(file).Get("provider." + gjson.Escape(name) + ".options")
			if options.Get("baseURL").Exists() || options.Get("apiKey").Exists() {
				return file
			}
		}
		return ""
	}})
	r.route.Catalogs = []string{"models.dev", "models.opencode.ai"}
	// With no such list it falls back to its maker's free models.
	const inside = ".config/opencode/opencode.json"
	r.choose(inside, "enabled_providers", append([]string{}, used...))
	if slices.Contains(used, usual) {
		r.choose(inside, "model", model)
	}
}

// routeAny gives the CLI the providers that its agents use, and returns their names.
func (r *router) routeAny(cli anyMaker) (used []string) {
	r.passSettings()
	names := slices.Compact(slices.Sorted(slices.Values(r.chosenProviders(cli.usual))))
	stored := map[string]map[string]string{}
	for _, name := range names {
		i := slices.IndexFunc(providers(), func(p provider) bool { return p.name == name })
		switch file := cli.custom(name); {
		case file != "":
			r.refuse("the custom provider "+name, file)
		case i < 0:
			r.refuse("the provider "+name, "its model or its login")
		case r.useProvider(providers()[i], cli.takesBase, stored):
			used = append(used, name)
		}
	}
	if len(stored) > 0 && len(r.route.Entries) > 0 {
		r.refuse("both a stored key and a subscription", r.Login.File+"; a key in the environment would work")
	} else if len(stored) > 0 {
		r.route.Login = []byte(toJSON(stored))
	}
	return used
}

// chosenProviders returns those that the agents' models name. An agent that leaves the choice to the CLI adds
// all that are available.
func (r *router) chosenProviders(usual string) (names []string) {
	agents := r.user.Agents
	if len(agents) == 0 {
		agents = []loop.Agent{{}}
	}
	for _, a := range agents {
		name := usual
		for _, model := range append([]string{a.Model}, flagValues(a.Args, "--model", "-m")...) {
			if prefix, _, ok := strings.Cut(model, "/"); ok {
				name = prefix
			}
		}
		for _, given := range flagValues(a.Args, "--provider") {
			name = given
		}
		if name == "" {
			names = append(names, r.availableProviders()...)
		} else {
			names = append(names, name)
		}
	}
	return names
}

// availableProviders returns those that have a credential in the environment, or else the one of the stored login.
func (r *router) availableProviders() (names []string) {
	for _, p := range providers() {
		variables := p.variables
		if p.name == "anthropic" {
			variables = slices.Concat(variables, r.Tokens)
		}
		if slices.ContainsFunc(variables, func(name string) bool { return r.getenv(name) != "" }) {
			names = append(names, p.name)
		}
	}
	if len(names) > 0 {
		return names
	}
	if names = slices.Sorted(maps.Keys(r.login().Map())); len(names) > 1 {
		r.err = cmp.Or(r.err, loop.Problemf("%s has logins for %s, and a sandbox gets only the one that it uses",
			r.Title, strings.Join(names, " and ")).Fix("name it with %s PROVIDER/MODEL", loop.TermModel))
	}
	return names
}

// useProvider gives the CLI its credential for a provider, and reports whether there is one.
// It adds the entry for a stored API key to stored.
func (r *router) useProvider(p provider, takesBase bool, stored map[string]map[string]string) bool {
	if !takesBase {
		p.base = ""
	}
	at := r.service(p.base, p.api)
	if r.hideVariables(at, p.variables...) {
		return true
	}
	if p.name == "anthropic" && r.pass(slices.Concat(p.variables, r.Tokens)...) {
		r.route.Hosts = append(r.route.Hosts, p.hosts...)
		return true
	}
	entry := r.login().Get(gjson.Escape(p.name))
	kind, key := entry.Get("type").Str, entry.Get("key").Str
	switch {
	case kind == "oauth" && len(p.hosts) > 0:
		return r.subscribe(p.hosts, p.name)
	case strings.HasPrefix(key, "!") || strings.HasPrefix(key, "$"):
		r.refuse("a key from a command or a variable", p.name+" in "+r.Login.File)
	case key != "" && p.api != "":
		stored[p.name] = map[string]string{"type": kind, "key": r.hide(key, at)}
		return true
	}
	return false
}
