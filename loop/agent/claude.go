package agent

import (
	"cmp"
	"fmt"
	"math"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"ralph/loop"
	"ralph/loop/jsontext"
)

// claude returns the backend of Claude Code. Its parser is in claude_stream.go, because Amp prints the same events.
func claude() Backend {
	return Backend{
		Name:     "claude",
		Title:    "Claude Code",
		Program:  "claude",
		Package:  "@anthropic-ai/claude-code",
		APIKeys:  []string{"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"},
		Tokens:   []string{"CLAUDE_CODE_OAUTH_TOKEN"},
		Settings: []string{"ANTHROPIC_BASE_URL", "ANTHROPIC_MODEL", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"},
		Login: Login{
			Command:     []string{"claude", "auth", "login"},
			Dir:         ".claude",
			File:        ".credentials.json",
			DirVariable: "CLAUDE_CONFIG_DIR",
			TokenFields: []string{"accessToken", "refreshToken", "expiresAt"},
		},
		Hosts: []string{"api.anthropic.com", "platform.claude.com", "console.anthropic.com", "claude.ai"},
		CustomAgents: CustomAgents{
			Dir: ".claude/agents", Suffix: ".md", Format: frontMatterFormat, needsFullAccess: true,
		},
		ProjectSettings: []string{".claude/settings.json", ".claude/settings.local.json", ".claude/hooks", ".mcp.json"},
		Stall:           15 * time.Minute,

		abilities: enforcesWorkspace | allowsTools | deniesTools | allowsURLs | setsModel | setsEffort | capsTurns |
			selectsAgent | reportsCost | reportsTokens | runsPreTool | attachesMCP | limitsMCPToolsByRule,
		accessFlags: []string{"--dangerously-skip-permissions", "--permission-mode="},
		shellTool:   "Bash",
		shellRule:   "Bash(%s *)",
		launch:      launchClaude,
		newParser:   newClaudeParser,
		pieces:      pieces{match: isClaudePiece},
		endpoint:    claudeEndpoint,
		route:       routeClaude,
	}
}

type claudeSettings struct {
	Permissions struct {
		Allow []string `json:"allow,omitempty"`
		Deny  []string `json:"deny,omitempty"`
	} `json:"permissions"`
	Hooks struct {
		PreToolUse []HookGroup
	} `json:"hooks,omitzero"`
}

func launchClaude(l *launch) {
	l.add("-p", "--output-format", "stream-json", "--verbose", "--include-partial-messages", "--no-session-persistence")
	l.addOption("--model", l.Agent.Model)
	l.addOption("--effort", l.Agent.Effort)
	l.addOption("--agent", l.Agent.Name)
	if l.Agent.MaxTurns > 0 {
		l.add("--max-turns", strconv.Itoa(l.Agent.MaxTurns))
	}
	if l.Budget.CostUSD > 0 {
		l.add("--max-budget-usd", strconv.FormatFloat(math.Round(l.Budget.CostUSD*1e7)/1e7, 'f', -1, 64))
	}
	if len(l.MCPServers) > 0 {
		config := mcpConfig{mcpEntries(l.MCPServers, mcpEntry{AlwaysLoad: true})}
		l.add("--mcp-config", l.writeFile("mcp.json", jsontext.Of(config)))
	}
	l.setenv("CLAUDE_CODE_MAX_RETRIES", strconv.Itoa(maxRetries))
	l.setenvDefault("BASH_DEFAULT_TIMEOUT_MS", l.commandTimeoutIn(time.Millisecond))
	l.setenvDefault("BASH_MAX_TIMEOUT_MS", l.commandTimeoutIn(time.Millisecond))
	l.Prompt = escapeMentions(l.Prompt, l.Dir)

	// Background tasks and scheduled work are turned off, because they would go on after Claude Code has printed its
	// result.
	l.setenv("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1")
	var settings claudeSettings
	rules := &settings.Permissions
	rules.Deny = slices.Concat([]string{"ScheduleWakeup", "CronCreate", "Monitor"}, l.Permissions.DenyTools)

	switch l.access {
	case loop.AccessRead:
		l.add("--tools", "Read,Grep,Glob", "--permission-mode", "dontAsk", "--strict-mcp-config")
	case loop.AccessWorkspace:
		l.add("--permission-mode", "acceptEdits")
		rules.Allow = claudeAllowRules(l)
	case loop.AccessFull:
		l.add("--dangerously-skip-permissions")
		if _, err := os.Stat("/.dockerenv"); err == nil {
			l.setenv("IS_SANDBOX", "1") // Claude Code lets root skip permissions only if it knows it is in a container.
		}
	}
	if l.access != loop.AccessFull {
		ignoreClaudeProjectSettings(l)
		rules.Deny = append(rules.Deny, claudeProjectDenyRules(l.Dir)...)
	}

	if len(l.PreTool) > 0 {
		settings.Hooks.PreToolUse = []HookGroup{preToolHook(l.PreTool, time.Second)}
	}
	l.add("--settings", jsontext.Of(settings))
}

// ignoreClaudeProjectSettings keeps Claude Code from loading the project's settings, because an earlier iteration could
// have written hooks and allow rules there. The project's instructions and custom agents are still loaded.
func ignoreClaudeProjectSettings(l *launch) {
	l.add("--setting-sources", "user")
	l.setenv("CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD", "1")
	if agents := readCustomAgents(l.Dir, fallbackAgentsDir, claude().CustomAgents.Dir); len(agents) > 0 {
		l.add("--agents", l.writeFile("agents.json", jsontext.Of(agents)))
	}
	for _, dir := range projectDirs(l.Dir) {
		l.add("--add-dir", dir)
	}
}

// claudeProjectDenyRules returns the deny rules in the project's settings. They only narrow access, so they are kept
// even when the rest of those settings is ignored.
func claudeProjectDenyRules(workDir string) (rules []string) {
	for _, dir := range projectDirs(workDir) {
		for _, name := range []string{"settings.json", "settings.local.json"} {
			for rule := range readJSON(filepath.Join(dir, ".claude", name)).items("permissions", "deny") {
				rules = append(rules, rule.text())
			}
		}
	}
	return rules
}

// claudeAllowRules returns the allow rules for workspace access.
func claudeAllowRules(l *launch) []string {
	rules := slices.Clone(l.Permissions.AllowTools)
	for _, command := range l.allowedCommands {
		rules = append(rules, fmt.Sprintf(claude().shellRule, command))
	}
	for _, server := range l.MCPServers {
		if server.Tools == nil {
			rules = append(rules, "mcp__"+server.Name)
		}
		for _, tool := range server.Tools {
			rules = append(rules, "mcp__"+server.Name+"__"+tool)
		}
	}
	for _, address := range l.Permissions.AllowURLs {
		if u, err := url.Parse(address); err == nil && u.Host != "" {
			address = u.Hostname()
		}
		host, _, _ := strings.Cut(address, "/")
		rules = append(rules, "WebFetch(domain:"+host+")")
	}
	return rules
}

func claudeEndpoint(loop.Agent) string {
	settings := readJSON(claude().Login.userFile("settings.json"))
	getenv := func(name string) string { return cmp.Or(settings.get("env", name).text(), os.Getenv(name)) }
	if slices.ContainsFunc(claudeClouds(), func(c cloud) bool { return isOn(getenv(c.variable)) }) {
		return ""
	}
	return cmp.Or(getenv("ANTHROPIC_BASE_URL"), anthropicAPI)
}

func routeClaude(r *router) {
	userSettings := claudeUserSettings(r)
	// A variable in one of Claude Code's settings files overrides the environment.
	r.getenv = func(name string) string {
		for _, settings := range userSettings {
			if value := settings.Get("env." + name); value.Exists() {
				return value.String()
			}
		}
		return r.user.Getenv(name)
	}
	refuseClaudeClouds(r, r.getenv, "")
	refuseClaudeProjectProvider(r)

	r.forwardSettings()
	r.forward("ANTHROPIC_DEFAULT_OPUS_MODEL", "ANTHROPIC_DEFAULT_SONNET_MODEL", "ANTHROPIC_DEFAULT_HAIKU_MODEL")
	r.route.Quiet = []string{"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1"}

	service := r.serviceURL("ANTHROPIC_BASE_URL", anthropicAPI)
	if hasKey := r.hideKeyVariables(service, r.backend.APIKeys...); hasKey {
		return
	}
	hasKeyHelper := func(settings gjson.Result) bool { return settings.Get("apiKeyHelper").Str != "" }
	switch {
	case slices.ContainsFunc(userSettings, hasKeyHelper):
		r.refuse("a key from a command", "apiKeyHelper, while ANTHROPIC_API_KEY is not set")
	case r.anySet(r.backend.Credentials()...):
		// The user has set the token of a subscription, and no API key. Unlike a key, such a token is passed into the
		// sandbox as it is.
		r.forward(r.backend.Credentials()...)
		r.route.Hosts = r.backend.Hosts
	default:
		r.useSubscription(r.backend.Hosts, "claudeAiOauth")
	}
}

// claudeUserSettings returns Claude Code's settings from the machine's managed files, from --settings and from the
// user's own file. An earlier entry overrides a later entry.
func claudeUserSettings(r *router) []gjson.Result {
	all := []gjson.Result{
		readSettings("/etc/claude-code/managed-settings.json"),
		readSettings("/Library/Application Support/ClaudeCode/managed-settings.json"),
	}
	for _, jsonOrPath := range r.argumentValues("--settings") {
		all = append(all, parseSettings([]byte(jsonOrPath)), readSettings(jsonOrPath))
	}
	return append(all, readSettings(r.hostFile("settings.json")))
}

// refuseClaudeProjectProvider makes [Backend.Route] fail if the project's settings choose a cloud provider, or a
// service address that differs from the user's own. A project must not be able to decide where the user's key is sent.
func refuseClaudeProjectProvider(r *router) {
	for _, file := range []string{".claude/settings.json", ".claude/settings.local.json"} {
		settings := readSettings(filepath.Join(r.user.Project, file))
		getenv := func(name string) string { return settings.Get("env." + name).String() }
		refuseClaudeClouds(r, getenv, " in "+file)
		if base := getenv("ANTHROPIC_BASE_URL"); base != "" && base != r.getenv("ANTHROPIC_BASE_URL") {
			r.refuse("a provider of the project's", "ANTHROPIC_BASE_URL in "+file+", and not in your environment")
		}
	}
}

// cloud is a service other than Anthropic's own that offers Anthropic's models, such as Amazon Bedrock. Its field
// `variable` names the environment variable that makes Claude Code use the service.
type cloud struct{ variable, title string }

func claudeClouds() []cloud {
	return []cloud{
		{"CLAUDE_CODE_USE_BEDROCK", "Amazon Bedrock"},
		{"CLAUDE_CODE_USE_MANTLE", "Amazon Bedrock"},
		{"CLAUDE_CODE_USE_VERTEX", "Google Vertex AI"},
		{"CLAUDE_CODE_USE_FOUNDRY", "Microsoft Foundry"},
		{"CLAUDE_CODE_USE_ANTHROPIC_AWS", "AWS"},
		{"CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD", "Google Cloud"},
		{"CLAUDE_CODE_USE_GATEWAY", "a gateway with its own login"},
	}
}

// refuseClaudeClouds makes [Backend.Route] fail if an environment variable turns on a cloud provider, such as Amazon
// Bedrock. The error message puts the text of `where` after the variable's name.
func refuseClaudeClouds(r *router, getenv func(string) string, where string) {
	for _, c := range claudeClouds() {
		if isOn(getenv(c.variable)) {
			r.refuse(c.title, c.variable+where)
		}
	}
}
