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

func opencode() Backend {
	return Backend{
		Name:     "opencode",
		Title:    "OpenCode",
		Program:  "opencode",
		Package:  "opencode-ai",
		APIKeys:  append(providerKeys(), "OPENCODE_API_KEY"),
		Settings: []string{"OPENCODE_DISABLE_MODELS_FETCH"},
		Login: Login{
			Command:     []string{"opencode", "auth", "login"},
			Dir:         ".local/share/opencode",
			File:        "auth.json",
			TokenFields: []string{"access", "refresh", "expires"},
		},
		Hosts: append(providerHosts(), "opencode.ai", "models.opencode.ai", "models.dev"),
		CustomAgents: CustomAgents{
			Dir: ".opencode/agents", Suffix: ".md",
			Format: "Markdown: YAML front matter with `description` and `mode: subagent`, " +
				"then the agent's instructions",
		},
		ProjectSettings: []string{"opencode.json", "opencode.jsonc", ".opencode"},
		Stall:           20 * time.Minute,

		abilities: enforcesWorkspace | allowsTools | deniesTools | setsModel | setsEffort | capsTurns | selectsAgent |
			reportsCost | reportsTokens | runsPreTool | attachesMCP | logsInToCopilot,
		accessFlags: []string{"--auto", "--yolo", "--dangerously-skip-permissions"},
		shellTool:   "bash",
		shellRule:   "bash(%s *)",
		launch:      launchOpencode,
		newParser:   newOpencodeParser,
		parseLog:    parseOpencodeLog,
		route:       routeOpencode,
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

func newOpencodeServer(s MCPServer) opencodeServer {
	if s.URL != "" {
		return opencodeServer{Type: "remote", URL: s.URL, Headers: s.Headers}
	}
	return opencodeServer{Type: "local", Command: append([]string{s.Command}, s.Args...), Environment: s.Env}
}

// opencodePreToolPlugin is JavaScript that is appended to the result of [preToolJavaScript]. Together they make an
// OpenCode plugin that checks each tool call.
const opencodePreToolPlugin = `export default async () => ({ "tool.execute.before": async (call, { args }) => {
  const reason = denial(call.tool, args);
  if (reason) throw new Error(reason);
} });`

func launchOpencode(l *launch) {
	l.add("run", "--format", "json", "--dir", l.Dir)
	l.add("--title", "ralph")                     // Without a title, OpenCode spends a model call on making one.
	l.add("--print-logs", "--log-level", "ERROR") // OpenCode reports its retries only in its log.
	l.addOption("--model", l.Agent.Model)
	l.addOption("--variant", l.Agent.Effort)
	l.addOption("--agent", l.Agent.Name)
	l.setenv("OPENCODE_DISABLE_AUTOUPDATE", "1")
	l.setenvDefault("OPENCODE_EXPERIMENTAL_BASH_DEFAULT_TIMEOUT_MS", l.commandTimeoutIn(time.Millisecond))
	l.setenv("OPENCODE_PERMISSION", opencodePermissions(l))

	config := opencodeConfig{MCP: make(map[string]opencodeServer)}
	if l.access == loop.AccessFull {
		l.add("--auto")
	} else {
		// The project's settings are ignored, because an earlier iteration could have written plugins and permissions
		// there. The project's custom agents and instructions are passed on separately.
		l.setenv("OPENCODE_DISABLE_PROJECT_CONFIG", "1")
		config.Agent = opencodeAgents(l.Dir)
		for _, dir := range projectDirs(l.Dir) {
			config.Instructions = append(config.Instructions, filepath.Join(dir, "AGENTS.md"))
		}
	}
	for _, server := range l.MCPServers {
		config.MCP[server.Name] = newOpencodeServer(server)
	}
	if len(l.PreTool) > 0 {
		plugin := l.writeFile("ralph.js", preToolJavaScript(l.PreTool)+opencodePreToolPlugin)
		config.Plugin = []string{"file://" + plugin}
	}
	l.setenv("OPENCODE_CONFIG_CONTENT", jsontext.Of(config))
}

// opencodeAgents returns the project's custom agents without their lists of tools, which OpenCode would treat as
// permissions.
func opencodeAgents(workDir string) map[string]customAgent {
	agents := readCustomAgents(workDir, ".opencode/agent", opencode().CustomAgents.Dir)
	for name, agent := range agents {
		agent.Tools = nil
		agents[name] = agent
	}
	return agents
}

// opencodePermissions returns the permission rules of the launch, as JSON. Every action that OpenCode would ask about
// gets a rule, because a question would end the run.
func opencodePermissions(l *launch) string {
	rules := opencodeRules{patterns: make(map[string][]string)}
	switch l.access {
	case loop.AccessRead:
		rules.add("deny", "*", "edit", "bash", "task")
		rules.add("allow", "read", "grep", "glob")
	case loop.AccessWorkspace:
		rules.add("deny", "bash", "external_directory", "webfetch", "doom_loop", "read(*.env)", "read(*.env.*)")
		rules.add("allow", "edit", "read(*.env.example)")
		for _, command := range l.allowedCommands {
			rules.add("allow", fmt.Sprintf(opencode().shellRule, command))
		}
		rules.add("allow", l.Permissions.AllowTools...)
	case loop.AccessFull:
	}
	rules.add("deny", l.Permissions.DenyTools...)
	return rules.json()
}

// opencodeRules collects permission rules in order, because in OpenCode the last rule that matches a call decides.
type opencodeRules struct {
	tools []string
	// patterns holds the rules of each tool. Each rule is a member of a JSON object: "PATTERN":"ACTION".
	patterns map[string][]string
}

// add records an action, such as "allow" or "deny", for each of the given rules. A rule has the form TOOL or
// TOOL(PATTERN). A rule for a whole tool replaces the earlier rules for that tool.
func (r *opencodeRules) add(action string, rules ...string) {
	for _, rule := range rules {
		tool, pattern := splitRule(rule)
		if r.patterns[tool] == nil {
			r.tools = append(r.tools, tool)
		}
		if pattern == "" {
			r.patterns[tool] = nil
			pattern = "*"
		}
		r.patterns[tool] = append(r.patterns[tool], jsontext.Of(pattern)+":"+jsontext.Of(action))
	}
}

func (r *opencodeRules) json() string {
	fields := make([]string, len(r.tools))
	for i, tool := range r.tools {
		// A single rule for a whole tool is written as a bare action, because some tools accept no patterns.
		patterns := r.patterns[tool]
		action, isWholeTool := strings.CutPrefix(patterns[0], `"*":`)
		if !isWholeTool || len(patterns) > 1 {
			action = "{" + strings.Join(patterns, ",") + "}"
		}
		fields[i] = jsontext.Of(tool) + ":" + action
	}
	return "{" + strings.Join(fields, ",") + "}"
}

// opencodeParser reads the events of OpenCode.
type opencodeParser struct {
	*transcript
	// cutShort counts the replies in a row that ended without a finish reason.
	cutShort int
}

func newOpencodeParser(t *transcript) func(jsonValue) { return (&opencodeParser{transcript: t}).read }

func (p *opencodeParser) read(e jsonValue) {
	switch e.get("type").text() {
	case "step_start":
		p.onProgress()
		p.message = ""
	case "text":
		text := e.get("part", "text").text()
		p.onText(text)
		if p.message != "" && len(p.message) < replyKept {
			text = p.message + "\n" + text
		}
		p.message = text
	case "tool_use":
		p.readToolUse(e)
	case "step_finish":
		p.readStepFinish(e.get("part"))
	case "error":
		p.readError(e.get("error"))
	}
}

// readToolUse reads a tool call together with its result. OpenCode reports a call only when the call has ended.
func (p *opencodeParser) readToolUse(e jsonValue) {
	id := e.get("part", "callID").text()
	state := e.get("part", "state")
	p.onToolCall(id, e.get("part", "tool").text(), state.get("input"))
	p.onTodos(state.get("input", "todos"))
	if strings.HasPrefix(state.get("error").shortText(maxDetail), "The user has specified a rule") {
		p.onDenial(p.tools.running[id])
	}
	failed := state.get("status").is("error") || state.get("metadata", "exit").count() != 0
	p.onToolResult(id, cmp.Or(state.get("output"), state.get("error")), failed)
}

// readStepFinish reads the end of one reply of the model.
func (p *opencodeParser) readStepFinish(part jsonValue) {
	tokens := part.get("tokens")
	p.onUsage(loop.Usage{
		Input:      tokens.get("input").count(),
		CacheRead:  tokens.get("cache", "read").count(),
		CacheWrite: tokens.get("cache", "write").count(),
		Output:     tokens.get("output").count() + tokens.get("reasoning").count(),
		CostUSD:    part.get("cost").dollars(),
		Turns:      1,
	})

	switch part.get("reason").text() {
	case "stop":
		// The model has stopped, so the run is taken as finished. OpenCode has no event that confirms this, and may
		// still compact its context and go on. So ralph waits longer for OpenCode to exit than for other CLIs.
		p.onFinish()
		p.watchdog.restart(rateLimitWait)
	case "unknown":
		// The model's reply was cut short, and OpenCode would retry for ever. The transcript resets p.retries whenever
		// the model writes text, which it does in every try. So the tries are counted in p.cutShort, and p.retries is
		// restored from that count.
		p.retries = p.cutShort
		p.cutShort++
		p.onEndlessRetry("the model's stream ended without a finish reason")
	default:
		p.cutShort = 0
		p.onNextTurn()
	}
}

func (p *opencodeParser) readError(problem jsonValue) {
	if p.retrying.Kind == loop.Denied {
		p.onEnd(p.retrying) // The log has already named the cause, where the event may say only "UnknownError".
		return
	}
	data := problem.get("data")
	message := problem.get("name").text() + ": " + cmp.Or(data.get("responseBody"), data.get("message")).text()
	p.onFailure(data.get("statusCode").count(), message)
}

func parseOpencodeLog(t *transcript, line string) {
	switch {
	case strings.Contains(line, "Falling back to default agent"):
		t.watchdog.halt(loop.Ending{
			Kind: loop.Denied, Detail: "OpenCode has no primary agent " + t.req.Agent.Name, Fix: "check --agent",
		})
	case strings.Contains(line, "stream error"), strings.Contains(line, "ModelNotFound"):
		// The log line has a field error="...", whose value is quoted like a JSON string.
		_, rest, _ := strings.Cut(line, `error="`)
		t.onEndlessRetry(jsonValue(`"` + rest).get().text())
	}
}

func routeOpencode(r *router) {
	files := opencodeConfigFiles(r)
	model := opencodeDefaultModel(r, files)
	defaultProvider, _, _ := strings.Cut(model, "/")
	customizedIn := func(name string) string {
		for _, file := range files {
			options := readSettings(file).Get("provider." + gjson.Escape(name) + ".options")
			if options.Get("baseURL").Exists() || options.Get("apiKey").Exists() {
				return file
			}
		}
		return ""
	}
	providers := providerRouter{
		router: r, defaultProvider: defaultProvider, customizedIn: customizedIn, readsBaseVariable: true,
	}
	used := providers.routeProviders()

	r.route.Catalogs = []string{"models.dev", "models.opencode.ai"}
	// The list of providers is set even if it is empty. Without a list, OpenCode falls back to its maker's free models.
	const configInSandbox = ".config/opencode/opencode.json"
	r.addChoice(configInSandbox, "enabled_providers", jsontext.Of(append([]string{}, used...)))
	if slices.Contains(used, defaultProvider) {
		r.addChoice(configInSandbox, "model", jsontext.Of(model))
	}
}

// opencodeConfigFiles returns the paths of OpenCode's settings on the host. A later file overrides an earlier file.
func opencodeConfigFiles(r *router) []string {
	in := func(dir string) []string {
		return []string{filepath.Join(dir, "opencode.json"), filepath.Join(dir, "opencode.jsonc")}
	}
	return slices.Concat(
		in(filepath.Join(r.configDir(), "opencode")),
		[]string{r.getenv("OPENCODE_CONFIG")},
		in(r.user.Project),
		in(filepath.Join(r.user.Project, ".opencode")),
	)
}

// opencodeDefaultModel returns the model that OpenCode would use, as PROVIDER/MODEL: the model in its settings, or else
// the model that was used last. It returns "" if there is neither.
func opencodeDefaultModel(r *router, configFiles []string) (model string) {
	state := cmp.Or(r.getenv("XDG_STATE_HOME"), filepath.Join(r.getenv("HOME"), ".local", "state"))
	if last := readSettings(filepath.Join(state, "opencode", "model.json")).Get("recent.0"); last.Exists() {
		model = last.Get("providerID").Str + "/" + last.Get("modelID").Str
	}
	for _, file := range configFiles {
		model = cmp.Or(readSettings(file).Get("model").Str, model)
	}
	return model
}
