package agent

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/tailscale/hujson"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"ralph/loop"
	"ralph/loop/jsontext"
)

func gemini() Backend {
	return Backend{
		Name:    "gemini",
		Title:   "Gemini CLI",
		Program: "gemini",
		Package: "@google/gemini-cli",
		APIKeys: []string{"GEMINI_API_KEY", "GOOGLE_API_KEY"},
		Settings: []string{
			"GOOGLE_GEMINI_BASE_URL", "GEMINI_MODEL", "GOOGLE_CLOUD_PROJECT", "GOOGLE_GENAI_USE_VERTEXAI",
			"GOOGLE_GENAI_USE_GCA",
		},
		Login: Login{
			Command:     []string{"gemini"},
			Dir:         ".gemini",
			File:        "oauth_creds.json",
			TokenFields: []string{"access_token", "refresh_token", "id_token", "expiry_date"},
		},
		Hosts: []string{
			"generativelanguage.googleapis.com", "cloudcode-pa.googleapis.com", "oauth2.googleapis.com",
		},
		CustomAgents:    CustomAgents{Dir: ".gemini/agents", Suffix: ".md", Format: frontMatterFormat},
		ProjectSettings: []string{".gemini/settings.json", ".gemini/.env"},
		Stall:           20 * time.Minute,

		abilities: enforcesWorkspace | allowsTools | deniesTools | setsModel | capsTurns | selectsAgent |
			reportsTokens | runsPreTool | attachesMCP | limitsMCPTools,
		accessFlags: []string{"--yolo", "-y", "--approval-mode=", "--approvalMode="},
		shellTool:   "run_shell_command",
		shellRule:   "run_shell_command(%s)",
		launch:      launchGemini,
		newParser:   newGeminiParser,
		pieces:      pieces{match: isGeminiPiece, textKey: "content"},
		parseLog:    parseGeminiLog,
		endpoint:    endpointFrom("GOOGLE_GEMINI_BASE_URL", geminiAPI),
		route:       routeGemini,
	}
}

func launchGemini(l *launch) {
	l.add("--output-format", "stream-json")
	l.addOption("--model", l.Agent.Model)
	l.Prompt = escapeMentions(l.Prompt, l.Dir)
	if l.Agent.Name != "" {
		l.Prompt = "@" + l.Agent.Name + " " + l.Prompt
	}

	home := makeGeminiHome(l)
	l.setenv("GEMINI_CLI_HOME", home)
	// TMPDIR is set to the run's private folder, because after an error Gemini CLI leaves the prompt in its temporary
	// folder. In /tmp, anyone could read the prompt.
	l.setenv("TMPDIR", l.scratch)
	// NO_BROWSER is set because Gemini CLI would otherwise ask whether to log in, and would read the prompt as the
	// answer to that question.
	l.setenv("NO_BROWSER", "true")
	log := l.scratchPath("debug.log")
	l.setenv("GEMINI_DEBUG_LOG_FILE", log)
	l.afterExit = func(t *transcript) { explainGeminiLogin(t, log) }

	// Unless the agent has full access, ralph passes --skip-trust, which makes Gemini CLI ignore the project's
	// settings. An agent could have written those settings in an earlier iteration.
	switch l.access {
	case loop.AccessRead:
		l.add("--skip-trust")
	case loop.AccessWorkspace:
		l.add("--skip-trust", "--approval-mode", "auto_edit")
		if root := workTreeRoot(l.Dir); root != l.Dir {
			l.add("--include-directories", root)
		}
	case loop.AccessFull:
		l.add("--yolo")
		l.setenv("GEMINI_CLI_TRUST_WORKSPACE", "true")
	}
	l.add("--policy", l.writeFile("policy.toml", geminiPolicy(l)))
	// The user's own folder of policies is passed too, because Gemini CLI skips that folder if it is given any
	// --policy.
	l.add("--policy", l.scratchPath("home/.gemini/policies"))
}

// geminiPolicy returns the permission rules of the launch, as TOML.
func geminiPolicy(l *launch) string {
	// These are the priorities of the rules. If several rules match a tool call, the rule with the highest priority
	// decides.
	const denyByDefault, allow, denyAlways = 900, 950, 990
	var policy strings.Builder
	add := func(decision string, priority int, rules ...string) {
		for _, rule := range rules {
			tool, prefix := splitRule(rule)
			fmt.Fprintf(&policy, "[[rule]]\ntoolName = %s\ndecision = %q\npriority = %d\n",
				jsontext.Of(tool), decision, priority)
			if prefix != "" {
				fmt.Fprintf(&policy, "commandPrefix = %s\n", jsontext.Of(prefix))
			}
		}
	}

	switch l.access {
	case loop.AccessRead:
		add("deny", denyByDefault, "*")
		add("allow", allow, "read_file", "glob", "grep_search", "list_directory")
	case loop.AccessWorkspace:
		// Plan mode is denied, because leaving plan mode approves every tool.
		add("deny", denyByDefault, "enter_plan_mode", "exit_plan_mode", "web_fetch")
		add("allow", allow, l.Permissions.AllowTools...)
		for _, command := range l.allowedCommands {
			add("allow", allow, fmt.Sprintf(gemini().shellRule, command))
		}
	case loop.AccessFull:
	}
	add("deny", denyAlways, l.Permissions.DenyTools...)
	return policy.String()
}

// explainGeminiLogin corrects the ending if a stored login failed only because its service could not be reached. In
// that case Gemini CLI asks for a new login, and gives the real reason only in its debug log.
func explainGeminiLogin(t *transcript, log string) {
	if t.worked {
		return
	}
	_, rest, found := strings.Cut(string(readSmall(log)), "Cached credentials are not valid:")
	why, _, _ := strings.Cut(rest, "\n")
	if failure := t.classifier.classify(0, why); found && failure.Kind.Transient() {
		t.onEnd(failure)
	}
}

// makeGeminiHome makes a temporary home folder for one run, and returns its path. Gemini CLI takes MCP servers and
// hooks only from the user's settings. So the new home holds a copy of those settings with ralph's additions, and links
// to the user's other Gemini files.
func makeGeminiHome(l *launch) string {
	home, _ := os.UserHomeDir()
	home = cmp.Or(os.Getenv("GEMINI_CLI_HOME"), home)
	copyGeminiAgents(l)
	linkGeminiFiles(l, home)
	writeGeminiSettings(l, home)
	return l.scratchPath("home")
}

// copyGeminiAgents writes the project's custom agents into the run's home, without their hooks and permissions.
func copyGeminiAgents(l *launch) {
	for name, agent := range readCustomAgents(l.Dir, gemini().CustomAgents.Dir) {
		tools := ""
		if len(agent.Tools) > 0 {
			tools = "tools: " + jsontext.Of(agent.Tools) + "\n"
		}
		text := fmt.Sprintf("---\nname: %s\ndescription: %s\n%s---\n%s\n",
			jsontext.Of(name), jsontext.Of(agent.Description), tools, agent.Prompt)
		l.writeFile("home/.gemini/agents/"+filepath.Base(name)+".md", text)
	}
}

// linkGeminiFiles links the user's Gemini files into the run's home, except for the settings and the list of trusted
// folders. A file that the run's home already has is kept.
func linkGeminiFiles(l *launch, userHome string) {
	names := []string{".env", ".agents"}
	for _, dir := range []string{".gemini/agents/", ".gemini/"} {
		entries, _ := os.ReadDir(filepath.Join(userHome, dir))
		for _, entry := range entries {
			if name := entry.Name(); name != "settings.json" && name != "trustedFolders.json" {
				names = append(names, dir+name)
			}
		}
	}
	for _, name := range names {
		link := l.scratchPath("home/" + name)
		if err := os.Symlink(filepath.Join(userHome, name), link); !errors.Is(err, fs.ErrExist) {
			l.keepError(err)
		}
	}
}

// writeGeminiSettings copies the user's settings into the run's home, and adds the run's limits, servers and hook.
func writeGeminiSettings(l *launch, userHome string) {
	path := filepath.Join(userHome, ".gemini", "settings.json")
	settings, err := hujson.Standardize([]byte(cmp.Or(string(readSmall(path)), "{}")))
	if err != nil {
		l.keepError(fmt.Errorf("read %s: %w", path, err))
	}
	set := func(key, raw string) {
		settings, err = sjson.SetRawBytes(settings, key, []byte(raw))
		l.keepError(err)
	}

	set("security.folderTrust.enabled", "true")
	// The recursive search for files is turned off. Otherwise any @word in the prompt could be taken for the name of a
	// file in some folder.
	set("context.fileFiltering.enableRecursiveFileSearch", "false")
	set("general.maxAttempts", strconv.Itoa(maxRetries))
	if key := "tools.shell.inactivityTimeout"; !gjson.GetBytes(settings, key).Exists() {
		set(key, l.commandTimeoutIn(time.Second))
	}
	if l.Agent.MaxTurns > 0 {
		set("model.maxSessionTurns", strconv.Itoa(l.Agent.MaxTurns))
	}

	for name, server := range mcpEntries(l.MCPServers, mcpEntry{Trust: true}) {
		set("mcpServers."+gjson.Escape(name), jsontext.Of(server))
	}
	for _, server := range l.MCPServers {
		if server.Tools != nil {
			set("mcpServers."+gjson.Escape(server.Name)+".includeTools", jsontext.Of(server.Tools))
		}
	}
	if len(l.PreTool) > 0 {
		set("hooksConfig.enabled", "true")
		set("hooks.BeforeTool.-1", jsontext.Of(preToolHook(l.PreTool, time.Millisecond)))
	}
	l.writeFile("home/.gemini/settings.json", string(settings))
}

// geminiParser reads the events of Gemini CLI.
type geminiParser struct {
	*transcript
	// reply collects what the agent has said since its last tool call. Gemini CLI prints that text in pieces, and does
	// not repeat it in its final "result" event.
	reply *messageBuffer
	// lastError is the message of the latest error event.
	lastError string
}

func newGeminiParser(t *transcript) func(jsonValue) {
	return (&geminiParser{transcript: t, reply: newMessageBuffer("", replyKept)}).read
}

func isGeminiPiece(e jsonValue) bool {
	return e.get("type").is("message") && e.get("role").is("assistant")
}

func (p *geminiParser) read(e jsonValue) {
	if isGeminiPiece(e) {
		p.onProgress()
		p.reply.write([]byte(e.get("content").text()))
		return
	}
	switch e.get("type").text() {
	case "tool_use":
		p.endReply()
		p.onToolCall(e.get("tool_id").text(), e.get("tool_name").text(), e.get("parameters"))
		p.onTodos(e.get("parameters", "todos"))
	case "tool_result":
		p.endReply()
		id := e.get("tool_id").text()
		if why := e.get("error", "type"); why.is("policy_violation") || why.is("tool_not_registered") {
			p.onDenial(p.tools.running[id])
		}
		p.onToolResult(id, cmp.Or(e.get("output"), e.get("error", "message")), e.get("status").is("error"))
	case "error":
		p.lastError = e.get("message").text()
		if strings.HasPrefix(p.lastError, "Agent execution blocked") {
			p.endReply()
		}
		p.onNotice(p.lastError)
	case "result":
		p.endReply()
		p.readResult(e)
	}
}

// endReply stores the text that has been collected as the agent's latest message, and reports that text for display. It
// then empties the buffer for the next reply.
func (p *geminiParser) endReply() {
	p.message = p.reply.String()
	if p.message != "" {
		p.onText(p.message)
	}
	p.reply.reset()
}

func (p *geminiParser) readResult(e jsonValue) {
	stats := e.get("stats")
	input := stats.get("input_tokens").count()
	p.usage = splitInput(loop.Usage{
		Input:     input,
		CacheRead: stats.get("cached").count(),
		Output:    max(stats.get("total_tokens").count()-input, stats.get("output_tokens").count()),
	})

	message := cmp.Or(e.get("error", "message").text(), p.lastError)
	switch {
	case e.get("error", "type").is("FatalTurnLimitedError"):
		p.onEnd(loop.Ending{Kind: loop.Capped, Detail: excerpt(message, maxDetail)})
	case !e.get("status").is("success"), strings.HasPrefix(p.lastError, "Loop detected"):
		p.onFailure(0, message)
	default:
		p.onFinish()
	}
}

func parseGeminiLog(t *transcript, line string) {
	if strings.HasPrefix(line, "Attempt ") && strings.Contains(line, "Retrying") {
		t.onEndlessRetry(line)
	}
}

// geminiLoginKey is the key in Gemini CLI's settings that selects the kind of login.
const geminiLoginKey = "security.auth.selectedType"

func routeGemini(r *router) {
	const settingsFile = ".gemini/settings.json"
	home := cmp.Or(r.user.Getenv("GEMINI_CLI_HOME"), r.user.Getenv("HOME"))
	r.getenv = func(name string) string {
		return cmp.Or(r.user.Getenv(name), fromEnvFile(filepath.Join(home, ".gemini", ".env"), name))
	}
	refuseGeminiClouds(r, home)
	r.route.QuietFiles = map[string]string{settingsFile: `{"privacy":{"usageStatisticsEnabled":false}}`}
	r.forward("GEMINI_MODEL", "GOOGLE_CLOUD_PROJECT")

	service := r.serviceURL("GOOGLE_GEMINI_BASE_URL", geminiAPI)
	key := cmp.Or(r.getenv("GEMINI_API_KEY"), r.getenv("GOOGLE_API_KEY"))
	switch {
	case key != "" && !isOn(r.getenv("GOOGLE_GENAI_USE_GCA")):
		placeholder := r.hideKey(key, service)
		r.setenv("GEMINI_API_KEY", placeholder)
		r.addChoice(settingsFile, geminiLoginKey, jsontext.Of("gemini-api-key"))
	case r.route.Base != nil:
		// The user has given the service another address. No credential is passed on, because the user's Google login
		// must not go to that address.
	case r.getenv("CODE_ASSIST_ENDPOINT") != "":
		r.refuse("a custom address", "CODE_ASSIST_ENDPOINT")
	default:
		hosts := []string{"cloudcode-pa.googleapis.com", "oauth2.googleapis.com"}
		entries := append([]string{"scope", "token_type"}, r.backend.Login.TokenFields...)
		if hasLogin := r.useSubscription(hosts, entries...); hasLogin {
			r.addChoice(settingsFile, geminiLoginKey, jsontext.Of("oauth-personal"))
		}
	}
}

// refuseGeminiClouds makes [Backend.Route] fail if the settings or the environment choose Vertex AI, or a kind of login
// that ralph does not know.
func refuseGeminiClouds(r *router, home string) {
	for _, file := range []string{
		cmp.Or(r.getenv("GEMINI_CLI_SYSTEM_SETTINGS_PATH"), "/etc/gemini-cli/settings.json"),
		filepath.Join(home, ".gemini", "settings.json"),
		filepath.Join(r.user.Project, ".gemini", "settings.json"),
	} {
		switch kind := readSettings(file).Get(geminiLoginKey).Str; kind {
		case "", "oauth-personal", "gemini-api-key", "gateway":
		case "vertex-ai":
			r.refuse("Google Vertex AI", geminiLoginKey+" in "+file)
		default:
			r.refuse("the login "+kind, geminiLoginKey+" in "+file)
		}
	}
	if isOn(r.getenv("GOOGLE_GENAI_USE_VERTEXAI")) {
		r.refuse("Google Vertex AI", "GOOGLE_GENAI_USE_VERTEXAI")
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
