package agent

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"ralph/loop"
	"ralph/loop/jsontext"
	"ralph/loop/proc"
)

func copilot() Backend {
	return Backend{
		Name:    "copilot",
		Title:   "Copilot CLI",
		Program: "copilot",
		Package: "@github/copilot",
		APIKeys: []string{"COPILOT_PROVIDER_API_KEY"},
		// Copilot also accepts GH_TOKEN and GITHUB_TOKEN. They are not listed, because they give access to far more
		// than a model.
		Tokens:   []string{"COPILOT_GITHUB_TOKEN"},
		Settings: []string{"COPILOT_PROVIDER_BASE_URL", "COPILOT_PROVIDER_TYPE", "COPILOT_MODEL", "COPILOT_OFFLINE"},
		Login: Login{
			Command:     []string{"copilot", "login"},
			Dir:         ".copilot",
			File:        "config.json",
			DirVariable: "COPILOT_HOME",
			loginKeys:   []string{"loggedInUsers", "copilotTokens", "authTokens"},
		},
		Hosts: []string{
			"api.githubcopilot.com", "api.individual.githubcopilot.com", "api.business.githubcopilot.com",
			"api.enterprise.githubcopilot.com", "api.github.com",
		},
		CustomAgents:    CustomAgents{Dir: ".github/agents", Suffix: ".agent.md", Format: frontMatterFormat},
		ProjectSettings: []string{".github/hooks", ".github/extensions", ".github/mcp.json"},
		Stall:           15 * time.Minute,

		abilities: enforcesWorkspace | allowsTools | deniesTools | allowsURLs | setsModel | setsEffort | capsTurns |
			selectsAgent | reportsTokens | runsPreTool | attachesMCP | limitsMCPTools | logsInToCopilot,
		usualKey: "COPILOT_GITHUB_TOKEN",
		accessFlags: []string{
			"--yolo", "--allow-all", "--allow-all-tools", "--allow-all-paths", "--allow-all-urls",
			"--assisted-approval",
		},
		shellTool: "bash",
		shellRule: "shell(%s:*)",
		launch:    launchCopilot,
		newParser: newCopilotParser,
		pieces:    pieces{match: isCopilotPiece},
		endpoint:  endpointFrom("COPILOT_PROVIDER_BASE_URL", "https://api.githubcopilot.com"),
		route:     routeCopilot,
	}
}

// launchCopilot builds the command line of Copilot CLI. It does not pass -p, because that flag would make Copilot
// ignore the prompt on standard input.
func launchCopilot(l *launch) {
	usageFile := l.scratchPath("usage.json")
	l.afterExit = func(t *transcript) { t.usage = t.usage.Plus(copilotUsage(readJSON(usageFile))) }
	l.add("--output-format", "json", "--no-ask-user", "--no-auto-update", "--usage-output-file", usageFile)
	l.addOption("--model", l.Agent.Model)
	l.addOption("--reasoning-effort", l.Agent.Effort)
	l.addOption("--agent", l.Agent.Name)

	addRules := func(flag string, rules []string) {
		for _, rule := range rules {
			l.add(flag + "=" + rule)
		}
	}
	var hookScripts []string
	switch l.access {
	case loop.AccessRead:
		l.add("--available-tools=view,grep,glob")
	case loop.AccessWorkspace:
		l.setenv("COPILOT_ALLOW_ALL", "false")
		if root := workTreeRoot(l.Dir); root != l.Dir {
			l.add("--add-dir", root)
		}
		addRules("--allow-tool", copilotAllowRules(l))
		addRules("--allow-url", l.Permissions.AllowURLs)
		if commands := copilotExactCommands(l); len(commands) > 0 {
			hookScripts = append(hookScripts, copilotApprovalScript(commands))
		}
	case loop.AccessFull:
		l.add("--yolo")
	}
	addRules("--deny-tool", l.Permissions.DenyTools)

	if len(l.MCPServers) > 0 {
		config := mcpConfig{mcpEntries(l.MCPServers, mcpEntry{Tools: []string{"*"}})}
		l.add("--additional-mcp-config", "@"+l.writeFile("mcp.json", jsontext.Of(config)))
	}
	if len(l.PreTool) > 0 {
		hookScripts = append(hookScripts, preToolCommand(l.PreTool))
	}
	if len(hookScripts) > 0 {
		addCopilotHooks(l, hookScripts)
	}
}

// addCopilotHooks gives Copilot a temporary plugin, which runs the shell scripts before each tool call.
func addCopilotHooks(l *launch, scripts []string) {
	hooks := make([]string, len(scripts))
	for i, script := range scripts {
		const format = `{"type":"command","bash":%s,"timeoutSec":%d}`
		hooks[i] = fmt.Sprintf(format, jsontext.Of(script), hookTimeout/time.Second)
	}
	l.writeFile("plugin/hooks.json", `{"version":1,"hooks":{"preToolUse":[`+strings.Join(hooks, ",")+`]}}`)
	manifest := l.writeFile("plugin/plugin.json", `{"name":"ralph-run","version":"1.0.0"}`)
	l.add("--plugin-dir", filepath.Dir(manifest))
}

// copilotAllowRules returns the allow rules for workspace access.
func copilotAllowRules(l *launch) []string {
	rules := slices.Concat([]string{"write"}, l.Permissions.AllowTools)
	for _, command := range l.allowedCommands {
		if strings.ContainsAny(command, "=,()") {
			continue
		}
		// Only the first two words of an allowed command go into the rule, because Copilot's rules can name at most a
		// program and its subcommand.
		words := strings.Fields(command)
		rules = append(rules, fmt.Sprintf(copilot().shellRule, strings.Join(words[:min(len(words), 2)], " ")))
	}
	for _, server := range l.MCPServers {
		rules = append(rules, server.Name)
	}
	return unique(rules)
}

// copilotExactCommands returns the shell commands that ralph approves through a hook, by exact match. The hook is
// needed because Copilot's own rules cannot allow "make lint" without allowing every use of make.
//
// A hook's approval overrides deny rules. So if the user has given any deny rule, only the gates' commands are
// returned.
func copilotExactCommands(l *launch) []string {
	commands := slices.Clone(l.Gates)
	for _, gate := range l.Gates {
		commands = append(commands, simpleCommands(gate)...)
	}
	if len(l.Permissions.DenyTools) == 0 {
		commands = append(commands, l.allowedCommands...)
	}
	return unique(commands)
}

// copilotApprovalScript returns a hook script that approves a tool call if the call's shell command is exactly one of
// the given commands.
func copilotApprovalScript(commands []string) string {
	grep := []string{"grep", "-qF"}
	for _, command := range commands {
		grep = append(grep, "-e", `"command":`+jsontext.Of(command))
	}
	return "if " + proc.Quote(grep...) + `; then echo '{"permissionDecision":"allow"}'; fi`
}

// copilotUsage adds up the tokens of all the models in the usage file that Copilot writes when it exits.
func copilotUsage(file jsonValue) (total loop.Usage) {
	for _, model := range file.get("modelMetrics").fields() {
		usage := model.get("usage")
		total = total.Plus(splitInput(loop.Usage{
			Input:      usage.get("inputTokens").count(),
			CacheRead:  usage.get("cacheReadTokens").count(),
			CacheWrite: usage.get("cacheWriteTokens").count(),
			Output:     usage.get("outputTokens").count(),
		}))
	}
	return total
}

// copilotParser reads the events of Copilot CLI.
type copilotParser struct {
	*transcript
	// failure is the error that the run will end with when Copilot prints its "result" event. It is cleared if the main
	// agent replies again before that event.
	failure loop.Ending
}

func newCopilotParser(t *transcript) func(jsonValue) { return (&copilotParser{transcript: t}).read }

func isCopilotPiece(e jsonValue) bool {
	return slices.ContainsFunc([]string{
		"assistant.message_delta", "assistant.reasoning_delta", "assistant.tool_call_delta",
		"tool.execution_partial_result",
	}, e.get("type").is)
}

func (p *copilotParser) read(e jsonValue) {
	if isCopilotPiece(e) {
		p.onProgress()
		return
	}
	data := e.get("data")
	switch e.get("type").text() {
	case "assistant.message":
		p.inSubagent = e.get("agentId") != ""
		p.readMessage(data)
	case "assistant.turn_start":
		if e.get("agentId") == "" {
			p.onNextTurn()
		}
	case "tool.execution_start":
		p.inSubagent = e.get("agentId") != ""
		p.onToolCall(data.get("toolCallId").text(), data.get("toolName").text(), data.get("arguments"))
	case "tool.execution_complete":
		p.readToolResult(data)
	case "model.call_failure":
		p.onBoundedRetry(data.get("statusCode").count(), data.get("errorMessage").text())
	case "session.error":
		message := data.get("message").text() + " (" + data.get("errorType").text() + ")"
		p.failure = p.classifier.classify(data.get("statusCode").count(), message)
	case "abort":
		p.failure = loop.Ending{Kind: loop.Crashed, Detail: "the agent was interrupted"}
	case "result":
		p.usage.API = time.Duration(e.get("usage", "totalApiDurationMs").count()) * time.Millisecond
		if p.failure.Kind != "" {
			p.onEnd(p.failure)
		} else if e.get("exitCode") == "0" {
			p.onFinish()
		}
	}
}

func (p *copilotParser) readMessage(data jsonValue) {
	text := data.get("content").text()
	p.onText(text)
	if p.inSubagent {
		return
	}
	p.usage.Turns++
	p.failure = loop.Ending{}
	p.message = text
	for range data.items("toolRequests") {
		p.message = "" // A message that comes with a tool call is not the agent's final message.
	}
}

func (p *copilotParser) readToolResult(data jsonValue) {
	id := data.get("toolCallId").text()
	if data.get("error", "code").is("denied") {
		p.onDenial(p.tools.running[id])
	}
	failed := !data.get("success").isTrue() || data.get("shellExecution", "exitCode").count() != 0
	p.onToolResult(id, cmp.Or(data.get("result", "content"), data.get("error", "message")), failed)
}

func routeCopilot(r *router) {
	for _, setting := range []string{"API_KEY_COMMAND", "HEADERS", "GHES_HOST"} {
		if name := "COPILOT_PROVIDER_" + setting; r.getenv(name) != "" {
			r.refuse("a custom provider", name)
		}
	}
	file := cmp.Or(r.getenv("COPILOT_PROVIDERS_CONFIG"), r.hostFile("providers.json"))
	if len(readSettings(file).Map()) > 0 {
		r.refuse("a custom provider", file)
	}

	r.forwardSettings()
	for _, setting := range []string{
		"WIRE_API", "WIRE_MODEL", "MODEL_ID", "MODEL_LIMITS_ID", "AZURE_API_VERSION",
		"MAX_PROMPT_TOKENS", "MAX_OUTPUT_TOKENS",
	} {
		r.forward("COPILOT_PROVIDER_" + setting)
	}

	service := r.serviceURL("COPILOT_PROVIDER_BASE_URL", "")
	host := r.getenv("COPILOT_GH_HOST")
	switch {
	case r.route.Base != nil:
		r.hideKeyVariables(service, "COPILOT_PROVIDER_API_KEY", "COPILOT_PROVIDER_BEARER_TOKEN")
	case host != "" && host != "github.com":
		r.refuse("GitHub Enterprise", "COPILOT_GH_HOST")
	case r.anySet(r.backend.Tokens...):
		r.forward(r.backend.Tokens...)
		r.route.Hosts = r.backend.Hosts
	default:
		if hasLogin := r.useSubscription(r.backend.Hosts, r.backend.Login.loginKeys...); hasLogin {
			r.useSubscription(nil, "lastLoggedInUser")
		}
	}
}
