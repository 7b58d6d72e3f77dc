package agent

import (
	"fmt"
	"strings"
	"time"

	"ralph/loop"
)

func pi() Backend {
	return Backend{
		Name: "pi", Title: "pi", Program: "pi", Package: "@earendil-works/pi-coding-agent",
		APIKeys:  providerKeys(),
		Tokens:   []string{"ANTHROPIC_OAUTH_TOKEN"},
		Settings: []string{"PI_OFFLINE"},
		Login: Login{
			Command: []string{"pi"}, Dir: ".pi/agent", File: "auth.json", DirVariable: "PI_CODING_AGENT_DIR",
			TokenFields: []string{"access", "refresh", "expires"},
		},
		Hosts:  providerHosts(),
		Stall:  15 * time.Minute,
		can:    deniesTools | setsModel | setsEffort | capsTurns | reportsCost | reportsTokens | hooksTools | attachesMCP,
		launch: launchPi, parse: parsePi,
	}
}

// providerKeys and providerHosts are for a CLI that works with any maker's models.
func providerKeys() []string {
	return []string{"ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "OPENROUTER_API_KEY"}
}

func providerHosts() []string {
	return []string{
		"api.anthropic.com", "platform.claude.com", "api.openai.com", "chatgpt.com", "auth.openai.com",
		"generativelanguage.googleapis.com", "openrouter.ai",
	}
}

// askPreTool is JavaScript that puts a call to the hook in Claude Code's format, and returns why it is denied, if it is.
const askPreTool = `import { spawnSync } from "node:child_process";
function denial(tool_name, tool_input) {
  const [program, ...args] = %s;
  const input = JSON.stringify({ hook_event_name: "PreToolUse", cwd: process.cwd(), tool_name, tool_input });
  const { status, stdout, stderr } = spawnSync(program, args, { input, encoding: "utf8" });
  if (status !== 0) return stderr || "the pre-tool hook failed";
  const reply = stdout.trim().startsWith("{") ? JSON.parse(stdout).hookSpecificOutput : undefined;
  if (reply?.permissionDecision === "deny") return reply.permissionDecisionReason || "denied by the pre-tool hook";
}
`

func launchPi(l *launch) {
	l.add("--print", "--mode", "json", "--no-session")
	l.option("--model", l.Agent.Model)
	l.option("--thinking", l.Agent.Effort)
	if l.access == loop.AccessRead {
		l.add("--tools", "read,grep,find,ls", "--no-mcp", "--no-approve")
		l.Agent.Args, _ = withoutFlags(l.Agent.Args, "--tools=", "-t=", "--approve", "-a") // The last flag would win.
	}
	for _, tool := range l.Permissions.DenyTools {
		if strings.ContainsAny(tool, "( ") {
			l.check(fmt.Errorf("it can deny only a whole tool, not %q: use a pre-tool script", tool))
		}
	}
	l.option("--exclude-tools", strings.Join(l.Permissions.DenyTools, ","))

	l.refuseSSE()
	var head, body string
	for name, server := range l.mcpEntries(mcpEntry{Exposure: "direct"}) {
		body += fmt.Sprintf("  pi.registerMcpServer(%s, %s);\n", toJSON(name), toJSON(server))
	}
	if len(l.PreTool) > 0 {
		head = fmt.Sprintf(askPreTool, toJSON(l.PreTool))
		body += `  pi.on("tool_call", (call) => { const reason = denial(call.toolName, call.input); if (reason) return { block: true, reason }; });` + "\n"
	}
	if body != "" {
		l.add("--extension", l.file("ralph.js", head+"export default function (pi) {\n"+body+"}\n"))
	}
}

func parsePi(t *transcript) func(value) {
	var stopReason, problem string
	return func(e value) {
		switch e.get("type").text() {
		case "message_update", "tool_execution_update":
			t.progress()
		case "tool_execution_start":
			t.called(e.get("toolCallId").text(), e.get("toolName").text(), e.get("args"))
		case "tool_execution_end":
			t.returned(e.get("toolCallId").text(), e.get("result", "content"), e.get("isError").isTrue())
		case "turn_start":
			t.goesOn()
		case "message_end":
			if !e.get("message", "role").is("assistant") {
				return
			}
			message := e.get("message")
			stopReason, problem = message.get("stopReason").text(), message.get("errorMessage").text()
			u := message.get("usage")
			usage := loop.Usage{
				Input: u.get("input").count(), CacheRead: u.get("cacheRead").count(), CacheWrite: u.get("cacheWrite").count(),
				Output: u.get("output").count(), CostUSD: u.get("cost", "total").dollars(),
			}
			if stopReason != "error" {
				usage.Turns, t.message = 1, textBlocks(message.get("content"))
				t.said(t.message)
			}
			t.spent(usage)
		case "auto_retry_start":
			t.reconnecting(0, e.get("errorMessage").text())
		case "agent_settled":
			switch {
			case problem != "":
				t.failed(0, problem)
			case stopReason != "stop" || e.get("aborted").isTrue():
				t.ended(loop.Ending{Kind: loop.Crashed, Detail: excerpt("the agent stopped early: "+stopReason, maxDetail)})
			default:
				t.finished()
			}
		}
	}
}

// textBlocks joins the text in a message's content, leaving out reasoning and tool calls.
func textBlocks(content value) string {
	var texts []string
	for block := range content.items() {
		if block.get("type").is("text") {
			texts = append(texts, block.get("text").text())
		}
	}
	return strings.Join(texts, "\n")
}
