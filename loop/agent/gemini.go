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
)

func gemini() Backend {
	return Backend{
		Name: "gemini", Title: "Gemini CLI", Program: "gemini", Package: "@google/gemini-cli",
		APIKeys:  []string{"GEMINI_API_KEY", "GOOGLE_API_KEY"},
		Settings: []string{"GOOGLE_GEMINI_BASE_URL", "GEMINI_MODEL", "GOOGLE_CLOUD_PROJECT", "GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_GCA"},
		Login: Login{
			Command: []string{"gemini"}, Dir: ".gemini", File: "oauth_creds.json",
			TokenFields: []string{"access_token", "refresh_token", "id_token", "expiry_date"},
		},
		Hosts:        []string{"generativelanguage.googleapis.com", "cloudcode-pa.googleapis.com", "oauth2.googleapis.com"},
		CustomAgents: CustomAgents{Dir: ".gemini/agents", Suffix: ".md", Format: frontMatter},
		Stall:        20 * time.Minute,
		can:          confines | allowsTools | deniesTools | setsModel | capsTurns | namesAgent | reportsTokens | hooksTools | attachesMCP,
		accessFlags:  []string{"--yolo", "-y", "--approval-mode=", "--approvalMode="},
		shellTool:    "run_shell_command", shellRule: "run_shell_command(%s)",
		launch: launchGemini, parse: parseGemini, parseLog: parseGeminiLog,
		endpoint: endpointFrom("GOOGLE_GEMINI_BASE_URL", "https://generativelanguage.googleapis.com"),
	}
}

func launchGemini(l *launch) {
	l.add("--output-format", "stream-json")
	l.option("--model", l.Agent.Model)
	if l.escapeMentions(); l.Agent.Name != "" {
		l.Prompt = "@" + l.Agent.Name + " " + l.Prompt
	}
	l.setenv("GEMINI_CLI_HOME", geminiHome(l))
	l.setenv("TMPDIR", l.scratch)  // After an error it leaves the prompt there, for anyone to read.
	l.setenv("NO_BROWSER", "true") // Or it offers to log in, and takes the prompt for the answer.
	log := l.path("debug.log")
	l.setenv("GEMINI_DEBUG_LOG_FILE", log)
	l.finish = func(t *transcript) { explainGeminiLogin(t, log) }

	var policy strings.Builder
	rule := func(decision string, priority int, tools ...string) {
		for _, tool := range tools {
			name, prefix, _ := strings.Cut(strings.TrimSuffix(tool, ")"), "(")
			fmt.Fprintf(&policy, "[[rule]]\ntoolName = %s\ndecision = %q\npriority = %d\n", toJSON(name), decision, priority)
			if prefix != "" {
				fmt.Fprintf(&policy, "commandPrefix = %s\n", toJSON(prefix))
			}
		}
	}
	// With --skip-trust it runs without the project's settings, which an earlier iteration could have written.
	switch l.access {
	case loop.AccessRead:
		l.add("--skip-trust")
		rule("deny", 900, "*")
		rule("allow", 950, "read_file", "glob", "grep_search", "list_directory")
	case loop.AccessWorkspace:
		l.add("--skip-trust", "--approval-mode", "auto_edit")
		if root := l.root(); root != l.Dir {
			l.add("--include-directories", root)
		}
		rule("deny", 900, "enter_plan_mode", "exit_plan_mode", "web_fetch") // Leaving plan mode approves every tool.
		rule("allow", 950, l.Permissions.AllowTools...)
		for _, command := range l.commands {
			rule("allow", 950, fmt.Sprintf(gemini().shellRule, command))
		}
	case loop.AccessFull:
		l.add("--yolo")
		l.setenv("GEMINI_CLI_TRUST_WORKSPACE", "true")
	}
	rule("deny", 990, l.Permissions.DenyTools...)
	// The user's own policies stay in force, since the flag replaces their folder.
	l.add("--policy", l.file("policy.toml", policy.String()), "--policy", l.path("home/.gemini/policies"))
}

// explainGeminiLogin finds out whether a stored login failed only because its service could not be reached. Gemini
// CLI then asks for a new login, and gives the reason only in its debug log.
func explainGeminiLogin(t *transcript, log string) {
	if t.worked {
		return
	}
	_, rest, found := strings.Cut(string(readSmall(log)), "Cached credentials are not valid:")
	why, _, _ := strings.Cut(rest, "\n")
	if failure := t.failure(0, why); found && failure.Kind.Transient() {
		t.ended(failure)
	}
}

// geminiHome makes a home for one run, because only the user's settings can add
// a server or a hook. It holds a copy of those, and links to everything else.
func geminiHome(l *launch) string {
	home, _ := os.UserHomeDir()
	home = cmp.Or(os.Getenv("GEMINI_CLI_HOME"), home)
	for name, agent := range l.projectAgents(gemini().CustomAgents.Dir) {
		tools := ""
		if len(agent.Tools) > 0 {
			tools = "tools: " + toJSON(agent.Tools) + "\n"
		}
		l.file("home/.gemini/agents/"+filepath.Base(name)+".md",
			fmt.Sprintf("---\nname: %s\ndescription: %s\n%s---\n%s\n", toJSON(name), toJSON(agent.Description), tools, agent.Prompt))
	}
	names := []string{".env", ".agents"}
	for _, dir := range []string{".gemini/agents/", ".gemini/"} {
		entries, _ := os.ReadDir(filepath.Join(home, dir))
		for _, entry := range entries {
			if name := entry.Name(); name != "settings.json" && name != "trustedFolders.json" {
				names = append(names, dir+name)
			}
		}
	}
	for _, name := range names {
		if err := os.Symlink(filepath.Join(home, name), l.path("home/"+name)); !errors.Is(err, fs.ErrExist) {
			l.check(err)
		}
	}

	path := filepath.Join(home, ".gemini", "settings.json")
	settings, err := hujson.Standardize([]byte(cmp.Or(string(readSmall(path)), "{}")))
	if err != nil {
		l.check(fmt.Errorf("read %s: %w", path, err))
	}
	set := func(key, raw string) {
		settings, err = sjson.SetRawBytes(settings, key, []byte(raw))
		l.check(err)
	}
	set("security.folderTrust.enabled", "true")
	set("context.fileFiltering.enableRecursiveFileSearch", "false") // Or any @word in the prompt may name a file.
	set("general.maxAttempts", strconv.Itoa(maxRetries))
	if key := "tools.shell.inactivityTimeout"; !gjson.GetBytes(settings, key).Exists() {
		set(key, l.commandTimeoutIn(time.Second))
	}
	if l.Agent.MaxTurns > 0 {
		set("model.maxSessionTurns", strconv.Itoa(l.Agent.MaxTurns))
	}
	for name, server := range l.mcpEntries(mcpEntry{Trust: true}) {
		set("mcpServers."+gjson.Escape(name), toJSON(server))
	}
	for _, server := range l.MCPServers {
		if server.Tools != nil {
			set("mcpServers."+gjson.Escape(server.Name)+".includeTools", toJSON(server.Tools))
		}
	}
	if len(l.PreTool) > 0 {
		set("hooksConfig.enabled", "true")
		set("hooks.BeforeTool.-1", toJSON(l.preToolHook(time.Millisecond)))
	}
	l.file("home/.gemini/settings.json", string(settings))
	return l.path("home")
}

func parseGemini(t *transcript) func(value) {
	// reply is the text since the last tool call. It comes in pieces, and the result does not repeat it.
	reply, problem := newMessage("", keptOfReply), ""
	endReply := func() {
		if t.message = reply.String(); t.message != "" {
			t.said(t.message)
		}
		reply.text = reply.text[:0]
	}
	return func(e value) {
		switch e.get("type").text() {
		case "message":
			if e.get("role").is("assistant") {
				t.progress()
				reply.write([]byte(e.get("content").text()))
			}
		case "tool_use":
			endReply()
			t.called(e.get("tool_id").text(), e.get("tool_name").text(), e.get("parameters"))
			t.planned(e.get("parameters", "todos"))
		case "tool_result":
			endReply()
			if why := e.get("error", "type"); why.is("policy_violation") || why.is("tool_not_registered") {
				t.denied(t.calls[e.get("tool_id").text()])
			}
			t.returned(e.get("tool_id").text(), cmp.Or(e.get("output"), e.get("error", "message")), e.get("status").is("error"))
		case "error":
			if problem = e.get("message").text(); strings.HasPrefix(problem, "Agent execution blocked") {
				endReply()
			}
			t.notice(problem)
		case "result":
			endReply()
			stats := e.get("stats")
			input, cached := stats.get("input_tokens").count(), stats.get("cached").count()
			output := max(stats.get("total_tokens").count()-input, stats.get("output_tokens").count())
			t.usage = loop.Usage{Input: max(input-cached, 0), CacheRead: cached, Output: output}
			switch words := cmp.Or(e.get("error", "message").text(), problem); {
			case e.get("error", "type").is("FatalTurnLimitedError"):
				t.ended(loop.Ending{Kind: loop.Capped, Detail: excerpt(words, maxDetail)})
			case !e.get("status").is("success"), strings.HasPrefix(problem, "Loop detected"):
				t.failed(0, words)
			default:
				t.finished()
			}
		}
	}
}

func parseGeminiLog(t *transcript, line string) {
	if strings.HasPrefix(line, "Attempt ") && strings.Contains(line, "Retrying") {
		t.retrying(line)
	}
}
