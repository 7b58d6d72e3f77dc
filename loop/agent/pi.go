package agent

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"ralph/loop"
	"ralph/loop/jsontext"
)

func pi() Backend {
	return Backend{
		Name:     "pi",
		Title:    "pi",
		Program:  "pi",
		Package:  "@earendil-works/pi-coding-agent",
		APIKeys:  providerKeys(),
		Tokens:   []string{"ANTHROPIC_OAUTH_TOKEN"},
		Settings: []string{"PI_OFFLINE"},
		Login: Login{
			Command:     []string{"pi"},
			Dir:         ".pi/agent",
			File:        "auth.json",
			DirVariable: "PI_CODING_AGENT_DIR",
			TokenFields: []string{"access", "refresh", "expires"},
		},
		Hosts:           providerHosts(),
		ProjectSettings: []string{".pi"},
		Stall:           15 * time.Minute,

		abilities: deniesTools | setsModel | setsEffort | capsTurns | reportsCost | reportsTokens | runsPreTool |
			attachesMCP | logsInToCopilot,
		launch:    launchPi,
		newParser: newPiParser,
		pieces:    pieces{match: isPiPiece},
		route:     routePi,
	}
}

func launchPi(l *launch) {
	l.add("--print", "--mode", "json", "--no-session")
	l.addOption("--model", l.Agent.Model)
	l.addOption("--thinking", l.Agent.Effort)
	if l.access == loop.AccessRead {
		l.add("--tools", "read,grep,find,ls", "--no-mcp", "--no-approve")
		// The user may not pass --tools or --approve to an agent with read access. The user's arguments come last on
		// the command line, so they would override ralph's restrictions.
		l.Agent.Args, _ = withoutFlags(l.Agent.Args, "--tools=", "-t=", "--approve", "-a")
	}

	for _, tool := range l.Permissions.DenyTools {
		if strings.ContainsAny(tool, "( ") {
			l.keepError(fmt.Errorf("it can deny only a whole tool, not %q: use a pre-tool script", tool))
		}
	}
	l.addOption("--exclude-tools", strings.Join(l.Permissions.DenyTools, ","))

	l.keepError(refuseSSE(l.MCPServers))
	if len(l.MCPServers) > 0 || len(l.PreTool) > 0 {
		l.add("--extension", l.writeFile("ralph.js", piExtension(l.MCPServers, l.PreTool)))
	}
}

// piExtension returns the JavaScript of an extension that attaches the MCP servers and runs the pre-tool hook.
func piExtension(servers []MCPServer, preTool []string) string {
	var head, body string
	for name, server := range mcpEntries(servers, mcpEntry{Exposure: "direct"}) {
		body += fmt.Sprintf("  pi.registerMcpServer(%s, %s);\n", jsontext.Of(name), jsontext.Of(server))
	}
	if len(preTool) > 0 {
		head = preToolJavaScript(preTool)
		body += `  pi.on("tool_call", (call) => { const reason = denial(call.toolName, call.input); ` +
			`if (reason) return { block: true, reason }; });` + "\n"
	}
	return head + "export default function (pi) {\n" + body + "}\n"
}

// piParser reads the events of pi.
type piParser struct {
	*transcript
	// stopReason says why the model's latest reply ended, and errorMessage holds that reply's error, if it had one.
	stopReason, errorMessage string
}

func newPiParser(t *transcript) func(jsonValue) { return (&piParser{transcript: t}).read }

func isPiPiece(e jsonValue) bool {
	kind := e.get("type")
	return kind.is("message_update") || kind.is("tool_execution_update")
}

func (p *piParser) read(e jsonValue) {
	if isPiPiece(e) {
		p.onProgress()
		return
	}
	switch e.get("type").text() {
	case "tool_execution_start":
		p.onToolCall(e.get("toolCallId").text(), e.get("toolName").text(), e.get("args"))
	case "tool_execution_end":
		p.onToolResult(e.get("toolCallId").text(), e.get("result", "content"), e.get("isError").isTrue())
	case "turn_start":
		p.onNextTurn()
	case "message_end":
		if e.get("message", "role").is("assistant") {
			p.readReply(e.get("message"))
		}
	case "auto_retry_start":
		p.onBoundedRetry(0, e.get("errorMessage").text())
	case "agent_settled":
		p.readEnd(e)
	}
}

func (p *piParser) readReply(reply jsonValue) {
	p.stopReason = reply.get("stopReason").text()
	p.errorMessage = reply.get("errorMessage").text()
	tokens := reply.get("usage")
	usage := loop.Usage{
		Input:      tokens.get("input").count(),
		CacheRead:  tokens.get("cacheRead").count(),
		CacheWrite: tokens.get("cacheWrite").count(),
		Output:     tokens.get("output").count(),
		CostUSD:    tokens.get("cost", "total").dollars(),
	}
	if p.stopReason != "error" {
		usage.Turns = 1
		p.message = joinTextBlocks(reply.get("content"))
		p.onText(p.message)
	}
	p.onUsage(usage)
}

func (p *piParser) readEnd(e jsonValue) {
	switch {
	case p.errorMessage != "":
		p.onFailure(0, p.errorMessage)
	case p.stopReason != "stop" || e.get("aborted").isTrue():
		p.onEnd(loop.Ending{Kind: loop.Crashed, Detail: excerpt("the agent stopped early: "+p.stopReason, maxDetail)})
	default:
		p.onFinish()
	}
}

func routePi(r *router) {
	user := readSettings(r.hostFile("settings.json"))
	project := readSettings(filepath.Join(r.user.Project, ".pi", "settings.json"))
	modelsFile := r.hostFile("models.json")
	models := readSettings(modelsFile)
	customizedIn := func(name string) string {
		entry := models.Get("providers." + gjson.Escape(name))
		if entry.Get("baseUrl").Exists() || entry.Get("apiKey").Exists() || entry.Get("models.#(baseUrl)").Exists() {
			return modelsFile
		}
		return ""
	}
	usersProvider := user.Get("defaultProvider").Str
	providers := providerRouter{
		router:          r,
		defaultProvider: cmp.Or(project.Get("defaultProvider").Str, usersProvider),
		customizedIn:    customizedIn,
	}
	used := providers.routeProviders()

	// The user's default provider and model are written into pi's settings in the sandbox, because the sandbox has the
	// project's settings but not the user's.
	if slices.Contains(used, usersProvider) {
		const settingsInSandbox = ".pi/agent/settings.json"
		r.addChoice(settingsInSandbox, "defaultProvider", jsontext.Of(usersProvider))
		if model := user.Get("defaultModel").Str; model != "" {
			r.addChoice(settingsInSandbox, "defaultModel", jsontext.Of(model))
		}
	}
}
