package agent

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"ralph/loop"
)

func opencode() Backend {
	return Backend{
		Name: "opencode", Title: "OpenCode", Program: "opencode", Package: "opencode-ai",
		APIKeys:  append(providerKeys(), "OPENCODE_API_KEY"),
		Settings: []string{"OPENCODE_DISABLE_MODELS_FETCH"},
		Login: Login{
			Command: []string{"opencode", "auth", "login"}, Dir: ".local/share/opencode", File: "auth.json",
			TokenFields: []string{"access", "refresh", "expires"},
		},
		Hosts: append(providerHosts(), "opencode.ai", "models.opencode.ai", "models.dev"),
		CustomAgents: CustomAgents{
			Dir: ".opencode/agents", Suffix: ".md",
			Format: "Markdown: YAML front matter with `description` and `mode: subagent`, then the agent's instructions",
		},
		Stall: 20 * time.Minute,
		can: confines | allowsTools | deniesTools | setsModel | setsEffort | capsTurns | namesAgent |
			reportsCost | reportsTokens | hooksTools | attachesMCP,
		accessFlags: []string{"--auto", "--yolo", "--dangerously-skip-permissions"},
		shellTool:   "bash", shellRule: "bash(%s *)",
		launch: launchOpencode, parse: parseOpencode, parseLog: parseOpencodeLog,
	}
}

type opencodeConfig struct {
	MCP          map[string]opencodeServer `json:"mcp"`
	Instructions []string                  `json:"instructions,omitempty"`
	Agent        map[string]customAgent    `json:"agent,omitempty"`
	Plugin       []string                  `json:"plugin,omitempty"`
}

type opencodeServer struct {
	Type        string            `json:"type"`
	Command     []string          `json:"command,omitempty"`
	Environment map[string]string `json:"environment,omitempty"`
	URL         string            `json:"url,omitempty"`
	Headers     map[string]string `json:"headers,omitempty"`
}

func launchOpencode(l *launch) {
	// Without a title it spends a model call on one. Only its log shows that it is retrying.
	l.add("run", "--format", "json", "--dir", l.Dir, "--title", "ralph", "--print-logs", "--log-level", "ERROR")
	l.option("--model", l.Agent.Model)
	l.option("--variant", l.Agent.Effort)
	l.option("--agent", l.Agent.Name)
	l.setenv("OPENCODE_DISABLE_AUTOUPDATE", "1")
	l.setDefault("OPENCODE_EXPERIMENTAL_BASH_DEFAULT_TIMEOUT_MS", l.commandTimeoutIn(time.Millisecond))
	l.setenv("OPENCODE_PERMISSION", opencodePermission(l))

	config := opencodeConfig{MCP: make(map[string]opencodeServer)}
	if l.access == loop.AccessFull {
		l.add("--auto")
	} else {
		// An earlier iteration could have written the project's plugins and permissions.
		l.setenv("OPENCODE_DISABLE_PROJECT_CONFIG", "1")
		config.Agent = l.projectAgents(".opencode/agent", opencode().CustomAgents.Dir)
		for name, agent := range config.Agent {
			agent.Tools = nil // OpenCode takes these as permissions.
			config.Agent[name] = agent
		}
		for _, dir := range l.dirs() {
			config.Instructions = append(config.Instructions, filepath.Join(dir, "AGENTS.md"))
		}
	}
	for _, s := range l.MCPServers {
		config.MCP[s.Name] = opencodeServer{Type: "remote", URL: s.URL, Headers: s.Headers}
		if s.URL == "" {
			config.MCP[s.Name] = opencodeServer{Type: "local", Command: append([]string{s.Command}, s.Args...), Environment: s.Env}
		}
	}
	if len(l.PreTool) > 0 {
		config.Plugin = []string{"file://" + l.file("ralph.js", fmt.Sprintf(askPreTool, toJSON(l.PreTool))+
			`export default async () => ({ "tool.execute.before": async (call, { args }) => {
  const reason = denial(call.tool, args);
  if (reason) throw new Error(reason);
} });`)}
	}
	l.setenv("OPENCODE_CONFIG_CONTENT", toJSON(config))
}

// opencodePermission writes the rules as JSON whose order counts: the last that matches wins.
func opencodePermission(l *launch) string {
	var tools []string
	patterns := make(map[string][]string)
	rule := func(action string, rules ...string) {
		for _, rule := range rules {
			tool, pattern, _ := strings.Cut(strings.TrimSuffix(rule, ")"), "(")
			if patterns[tool] == nil {
				tools = append(tools, tool)
			}
			if pattern == "" {
				patterns[tool], pattern = nil, "*"
			}
			patterns[tool] = append(patterns[tool], toJSON(pattern)+":"+toJSON(action))
		}
	}
	// A question would end the run, so nothing is left at "ask".
	switch l.access {
	case loop.AccessRead:
		rule("deny", "*", "edit", "bash", "task")
		rule("allow", "read", "grep", "glob")
	case loop.AccessWorkspace:
		rule("deny", "bash", "external_directory", "webfetch", "doom_loop", "read(*.env)", "read(*.env.*)")
		rule("allow", "edit", "read(*.env.example)")
		for _, command := range l.commands {
			rule("allow", fmt.Sprintf(opencode().shellRule, command))
		}
		rule("allow", l.Permissions.AllowTools...)
	case loop.AccessFull:
	}
	rule("deny", l.Permissions.DenyTools...)
	fields := make([]string, len(tools))
	for i, tool := range tools {
		// Some tools take only a plain action.
		action, plain := strings.CutPrefix(patterns[tool][0], `"*":`)
		if !plain || len(patterns[tool]) > 1 {
			action = "{" + strings.Join(patterns[tool], ",") + "}"
		}
		fields[i] = toJSON(tool) + ":" + action
	}
	return "{" + strings.Join(fields, ",") + "}"
}

func parseOpencode(t *transcript) func(value) {
	cutShort := 0
	return func(e value) {
		switch e.get("type").text() {
		case "step_start":
			t.progress()
			t.message = ""
		case "text":
			text := e.get("part", "text").text()
			if t.said(text); t.message != "" && len(t.message) < keptOfReply {
				text = t.message + "\n" + text
			}
			t.message = text
		case "tool_use":
			id, state := e.get("part", "callID").text(), e.get("part", "state")
			t.called(id, e.get("part", "tool").text(), state.get("input"))
			t.planned(state.get("input", "todos"))
			if strings.HasPrefix(state.get("error").start(maxDetail), "The user has specified a rule") {
				t.denied(t.calls[id])
			}
			failed := state.get("status").is("error") || state.get("metadata", "exit").count() != 0
			t.returned(id, cmp.Or(state.get("output"), state.get("error")), failed)
		case "step_finish":
			part := e.get("part")
			tokens := part.get("tokens")
			t.spent(loop.Usage{
				Input: tokens.get("input").count(), Output: tokens.get("output").count() + tokens.get("reasoning").count(),
				CacheRead: tokens.get("cache", "read").count(), CacheWrite: tokens.get("cache", "write").count(),
				CostUSD: part.get("cost").dollars(), Turns: 1,
			})
			switch part.get("reason").text() {
			case "stop":
				t.finished()
				t.expect(limitPatience) // No event ends the run, and it may yet compact and go on.
			case "unknown":
				// It would ask again without end, and each piece of text looks like progress.
				t.retries, cutShort = cutShort, cutShort+1
				t.retrying("the model's stream ended without a finish reason")
			default:
				cutShort = 0
				t.goesOn()
			}
		case "error":
			data := e.get("error", "data")
			words := e.get("error", "name").text() + ": " + cmp.Or(data.get("responseBody"), data.get("message")).text()
			if t.retried.Kind == loop.Denied {
				t.ended(t.retried) // The log has said what "UnknownError" hides.
			} else {
				t.failed(data.get("statusCode").count(), words)
			}
		}
	}
}

func parseOpencodeLog(t *transcript, line string) {
	_, problem, _ := strings.Cut(line, `error="`)
	problem = value(`"` + problem).get().text()
	switch {
	case strings.Contains(line, "Falling back to default agent"):
		t.halt(loop.Ending{Kind: loop.Denied, Detail: "OpenCode has no primary agent " + t.req.Agent.Name, Fix: "check --agent"})
	case strings.Contains(line, "stream error"), strings.Contains(line, "ModelNotFound"):
		t.retrying(problem)
	}
}
