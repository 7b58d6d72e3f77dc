package agent

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"ralph/loop"
	"ralph/loop/proc"
)

func copilot() Backend {
	return Backend{
		Name: "copilot", Title: "Copilot CLI", Program: "copilot", Package: "@github/copilot",
		APIKeys: []string{"COPILOT_PROVIDER_API_KEY"},
		// GH_TOKEN and GITHUB_TOKEN work too, but they open far more than the model.
		Tokens:   []string{"COPILOT_GITHUB_TOKEN"},
		Settings: []string{"COPILOT_PROVIDER_BASE_URL", "COPILOT_PROVIDER_TYPE", "COPILOT_MODEL", "COPILOT_OFFLINE"},
		Login: Login{
			Command: []string{"copilot", "login"}, Dir: ".copilot", File: "config.json", DirVariable: "COPILOT_HOME",
			Marks: []string{"loggedInUsers", "copilotTokens", "authTokens"},
		},
		Hosts: []string{
			"api.githubcopilot.com", "api.individual.githubcopilot.com", "api.business.githubcopilot.com",
			"api.enterprise.githubcopilot.com", "api.github.com",
		},
		CustomAgents: CustomAgents{Dir: ".github/agents", Suffix: ".agent.md", Format: frontMatter},
		Stall:        15 * time.Minute,
		can: confines | allowsTools | deniesTools | allowsURLs | setsModel | setsEffort | capsTurns | namesAgent |
			reportsTokens | hooksTools | attachesMCP,
		accessFlags: []string{"--yolo", "--allow-all", "--allow-all-tools", "--allow-all-paths", "--allow-all-urls", "--assisted-approval"},
		usualKey:    "COPILOT_GITHUB_TOKEN", shellTool: "bash", shellRule: "shell(%s:*)",
		launch: launchCopilot, parse: parseCopilot,
		endpoint: endpointFrom("COPILOT_PROVIDER_BASE_URL", "https://api.githubcopilot.com"),
	}
}

// launchCopilot passes no -p, which would make Copilot ignore standard input.
func launchCopilot(l *launch) {
	usage := l.path("usage.json")
	l.finish = func(t *transcript) { t.usage = t.usage.Plus(copilotUsage(readJSON(usage))) }
	l.add("--output-format", "json", "--no-ask-user", "--no-auto-update", "--usage-output-file", usage)
	l.option("--model", l.Agent.Model)
	l.option("--reasoning-effort", l.Agent.Effort)
	l.option("--agent", l.Agent.Name)
	rules := func(flag string, rules ...string) {
		for _, rule := range rules {
			l.add(flag + "=" + rule)
		}
	}
	var hooks []string
	switch l.access {
	case loop.AccessRead:
		l.add("--available-tools=view,grep,glob")
	case loop.AccessWorkspace:
		l.setenv("COPILOT_ALLOW_ALL", "false")
		if root := l.root(); root != l.Dir {
			l.add("--add-dir", root)
		}
		rules("--allow-tool", copilotAllows(l)...)
		rules("--allow-url", l.Permissions.AllowURLs...)
		if commands := copilotExactCommands(l); len(commands) > 0 {
			hooks = append(hooks, copilotApprovalHook(commands))
		}
	case loop.AccessFull:
		l.add("--yolo")
	}
	rules("--deny-tool", l.Permissions.DenyTools...)
	if len(l.MCPServers) > 0 {
		l.add("--additional-mcp-config", "@"+l.file("mcp.json", toJSON(mcpConfig{l.mcpEntries(mcpEntry{Tools: []string{"*"}})})))
	}
	if len(l.PreTool) > 0 {
		hooks = append(hooks, l.preToolCommand())
	}
	if len(hooks) > 0 {
		for i, script := range hooks {
			hooks[i] = fmt.Sprintf(`{"type":"command","bash":%s,"timeoutSec":%d}`, toJSON(script), hookTimeout/time.Second)
		}
		l.file("plugin/hooks.json", `{"version":1,"hooks":{"preToolUse":[`+strings.Join(hooks, ",")+`]}}`)
		l.add("--plugin-dir", filepath.Dir(l.file("plugin/plugin.json", `{"name":"ralph-run","version":"1.0.0"}`)))
	}
}

func copilotAllows(l *launch) []string {
	allow := slices.Concat([]string{"write"}, l.Permissions.AllowTools)
	for _, command := range l.commands {
		// A rule can name a program, or a subcommand of one that Copilot knows, and no more.
		if words := strings.Fields(command); !strings.ContainsAny(command, "=,()") {
			allow = append(allow, fmt.Sprintf(copilot().shellRule, strings.Join(words[:min(len(words), 2)], " ")))
		}
	}
	for _, server := range l.MCPServers {
		allow = append(allow, server.Name)
	}
	return unique(allow)
}

// copilotExactCommands are allowed as they are written, because the only rule that covers `sh test.sh` or `make lint`
// would cover every use of the program. They escape the deny rules, so where there are any, only the gates do.
func copilotExactCommands(l *launch) []string {
	commands := slices.Clone(l.Gates)
	for _, gate := range l.Gates {
		commands = append(commands, simpleCommands(gate)...)
	}
	if len(l.Permissions.DenyTools) == 0 {
		commands = append(commands, l.commands...)
	}
	return unique(commands)
}

// copilotApprovalHook is a script that approves exactly those commands.
func copilotApprovalHook(commands []string) string {
	grep := []string{"grep", "-qF"}
	for _, command := range commands {
		grep = append(grep, "-e", `"command":`+toJSON(command))
	}
	return "if " + proc.Quote(grep...) + `; then echo '{"permissionDecision":"allow"}'; fi`
}

func copilotUsage(file value) (total loop.Usage) {
	for _, model := range file.get("modelMetrics").fields() {
		usage := model.get("usage")
		read, written := usage.get("cacheReadTokens").count(), usage.get("cacheWriteTokens").count()
		total = total.Plus(loop.Usage{
			Input: max(usage.get("inputTokens").count()-read-written, 0), CacheRead: read, CacheWrite: written,
			Output: usage.get("outputTokens").count(),
		})
	}
	return total
}

func parseCopilot(t *transcript) func(value) {
	var failure loop.Ending
	return func(e value) {
		data := e.get("data")
		switch e.get("type").text() {
		case "assistant.message_delta", "assistant.reasoning_delta", "assistant.tool_call_delta", "tool.execution_partial_result":
			t.progress()
		case "assistant.message":
			text := data.get("content").text()
			t.subagent = e.get("agentId") != ""
			if t.said(text); t.subagent {
				return
			}
			t.usage.Turns++
			t.message, failure = text, loop.Ending{}
			for range data.get("toolRequests").items() {
				t.message = ""
			}
		case "assistant.turn_start":
			if e.get("agentId") == "" {
				t.goesOn()
			}
		case "tool.execution_start":
			t.subagent = e.get("agentId") != ""
			t.called(data.get("toolCallId").text(), data.get("toolName").text(), data.get("arguments"))
		case "tool.execution_complete":
			if data.get("error", "code").is("denied") {
				t.denied(t.calls[data.get("toolCallId").text()])
			}
			failed := !data.get("success").isTrue() || data.get("shellExecution", "exitCode").count() != 0
			t.returned(data.get("toolCallId").text(), cmp.Or(data.get("result", "content"), data.get("error", "message")), failed)
		case "model.call_failure":
			t.reconnecting(data.get("statusCode").count(), data.get("errorMessage").text())
		case "session.error":
			failure = t.failure(data.get("statusCode").count(), data.get("message").text()+" ("+data.get("errorType").text()+")")
		case "abort":
			failure = loop.Ending{Kind: loop.Crashed, Detail: "the agent was interrupted"}
		case "result":
			t.usage.API = time.Duration(e.get("usage", "totalApiDurationMs").count()) * time.Millisecond
			if failure.Kind != "" {
				t.ended(failure)
			} else if e.get("exitCode") == "0" {
				t.finished()
			}
		}
	}
}
