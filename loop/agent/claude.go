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

	"ralph/loop"
)

func claude() Backend {
	return Backend{
		Name: "claude", Title: "Claude Code", Program: "claude", Package: "@anthropic-ai/claude-code",
		APIKeys:  []string{"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"},
		Tokens:   []string{"CLAUDE_CODE_OAUTH_TOKEN"},
		Settings: []string{"ANTHROPIC_BASE_URL", "ANTHROPIC_MODEL", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"},
		Login: Login{
			Command: []string{"claude", "auth", "login"},
			Dir:     ".claude", File: ".credentials.json", DirVariable: "CLAUDE_CONFIG_DIR",
			TokenFields: []string{"accessToken", "refreshToken", "expiresAt"},
		},
		Hosts:        []string{"api.anthropic.com", "platform.claude.com", "console.anthropic.com", "claude.ai"},
		CustomAgents: CustomAgents{Dir: ".claude/agents", Suffix: ".md", Format: frontMatter, guarded: true},
		Stall:        15 * time.Minute,
		can: confines | allowsTools | deniesTools | allowsURLs | setsModel | setsEffort | capsTurns | namesAgent |
			reportsCost | reportsTokens | hooksTools | attachesMCP,
		accessFlags: []string{"--dangerously-skip-permissions", "--permission-mode="},
		shellTool:   "Bash", shellRule: "Bash(%s *)",
		launch: launchClaude, parse: parseClaude, endpoint: claudeEndpoint,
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
	l.option("--model", l.Agent.Model)
	l.option("--effort", l.Agent.Effort)
	l.option("--agent", l.Agent.Name)
	if l.Agent.MaxTurns > 0 {
		l.add("--max-turns", strconv.Itoa(l.Agent.MaxTurns))
	}
	if l.Budget.CostUSD > 0 {
		l.add("--max-budget-usd", strconv.FormatFloat(math.Round(l.Budget.CostUSD*1e7)/1e7, 'f', -1, 64))
	}
	if len(l.MCPServers) > 0 {
		l.add("--mcp-config", l.file("mcp.json", toJSON(mcpConfig{l.mcpEntries(mcpEntry{AlwaysLoad: true})})))
	}
	l.setenv("CLAUDE_CODE_MAX_RETRIES", strconv.Itoa(maxRetries))
	l.setDefault("BASH_DEFAULT_TIMEOUT_MS", l.commandTimeoutIn(time.Millisecond))
	l.setDefault("BASH_MAX_TIMEOUT_MS", l.commandTimeoutIn(time.Millisecond))
	l.escapeMentions()

	// Work in the background, or scheduled, would go on after the result.
	l.setenv("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1")
	var settings claudeSettings
	rules := &settings.Permissions
	rules.Deny = slices.Concat([]string{"ScheduleWakeup", "CronCreate", "Monitor"}, l.Permissions.DenyTools)
	switch l.access {
	case loop.AccessRead:
		l.add("--tools", "Read,Grep,Glob", "--permission-mode", "dontAsk", "--strict-mcp-config")
		rules.Deny = append(rules.Deny, ignoreClaudeProject(l)...)
	case loop.AccessWorkspace:
		l.add("--permission-mode", "acceptEdits")
		rules.Allow, rules.Deny = claudeAllows(l), append(rules.Deny, ignoreClaudeProject(l)...)
	case loop.AccessFull:
		l.add("--dangerously-skip-permissions")
		if _, err := os.Stat("/.dockerenv"); err == nil {
			l.setenv("IS_SANDBOX", "1") // Root may use the flag only in a container.
		}
	}
	if len(l.PreTool) > 0 {
		settings.Hooks.PreToolUse = []HookGroup{l.preToolHook(time.Second)}
	}
	l.add("--settings", toJSON(settings))
}

// ignoreClaudeProject leaves out the project's settings, whose hooks and allow
// rules an earlier iteration could have written. It keeps the project's
// instructions and agents, and returns its deny rules.
func ignoreClaudeProject(l *launch) (deny []string) {
	l.add("--setting-sources", "user")
	l.setenv("CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD", "1")
	if agents := l.projectAgents(spareAgents, claude().CustomAgents.Dir); len(agents) > 0 {
		l.add("--agents", l.file("agents.json", toJSON(agents)))
	}
	for _, dir := range l.dirs() {
		l.add("--add-dir", dir)
		for _, name := range []string{"settings.json", "settings.local.json"} {
			for rule := range readJSON(filepath.Join(dir, ".claude", name)).get("permissions", "deny").items() {
				deny = append(deny, rule.text())
			}
		}
	}
	return deny
}

func claudeAllows(l *launch) []string {
	allow := slices.Clone(l.Permissions.AllowTools)
	for _, command := range l.commands {
		allow = append(allow, fmt.Sprintf(claude().shellRule, command))
	}
	for _, server := range l.MCPServers {
		if server.Tools == nil {
			allow = append(allow, "mcp__"+server.Name)
		}
		for _, tool := range server.Tools {
			allow = append(allow, "mcp__"+server.Name+"__"+tool)
		}
	}
	for _, address := range l.Permissions.AllowURLs {
		if u, err := url.Parse(address); err == nil && u.Host != "" {
			address = u.Hostname()
		}
		host, _, _ := strings.Cut(address, "/")
		allow = append(allow, "WebFetch(domain:"+host+")")
	}
	return allow
}

func claudeEndpoint(loop.Agent) string {
	settings := readJSON(claude().Login.userFile("settings.json"))
	getenv := func(name string) string { return cmp.Or(settings.get("env", name).text(), os.Getenv(name)) }
	if getenv("CLAUDE_CODE_USE_BEDROCK")+getenv("CLAUDE_CODE_USE_VERTEX")+getenv("CLAUDE_CODE_USE_FOUNDRY") != "" {
		return ""
	}
	return cmp.Or(getenv("ANTHROPIC_BASE_URL"), "https://api.anthropic.com")
}
