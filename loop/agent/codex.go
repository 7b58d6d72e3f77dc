package agent

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"

	"ralph/loop"
	"ralph/loop/jsontext"
	"ralph/loop/proc"
)

func codex() Backend {
	return Backend{
		Name:    "codex",
		Title:   "Codex",
		Program: "codex",
		Package: "@openai/codex",
		APIKeys: []string{"CODEX_API_KEY"},
		Login: Login{
			Command:     []string{"codex", "login", "--device-auth"},
			Dir:         ".codex",
			File:        "auth.json",
			DirVariable: "CODEX_HOME",
			TokenFields: []string{"id_token", "access_token", "refresh_token", "last_refresh"},
		},
		Hosts: []string{"api.openai.com", "chatgpt.com", "auth.openai.com"},
		CustomAgents: CustomAgents{
			Dir: ".codex/agents", Suffix: ".toml", needsFullAccess: true,
			Format: "TOML with the strings `name`, `description` and `developer_instructions`",
		},
		ProjectSettings: []string{".codex/config.toml", ".codex/hooks.json"},
		Stall:           30 * time.Minute, // Codex prints nothing while the model thinks and while a command runs.

		abilities: enforcesWorkspace | setsModel | setsEffort | reportsTokens | runsPreTool | attachesMCP |
			limitsMCPTools,
		accessFlags: []string{
			"--dangerously-bypass-approvals-and-sandbox", "--yolo", "--full-auto", "--approve-for-me",
			"--sandbox=", "-s=", "--ask-for-approval=", "-a=",
		},
		launch:    launchCodex,
		newParser: newCodexParser,
		parseLog:  parseCodexLog,
		endpoint:  codexEndpoint,
		route:     routeCodex,
	}
}

// launchCodex builds the command line of Codex. It puts no prompt there, which makes Codex read the prompt from
// standard input.
func launchCodex(l *launch) {
	l.add("exec", "--json", "--ephemeral", "--skip-git-repo-check", "-c", "tools.update_plan.enabled=true")
	l.addOption("--model", l.Agent.Model)
	if l.Agent.Effort != "" {
		l.add("-c", "model_reasoning_effort="+jsontext.Of(l.Agent.Effort))
	}

	switch l.access {
	case loop.AccessRead:
		// Codex is told to ignore the user's and the project's rules, because a rule can let a command out of Codex's
		// own sandbox.
		l.add("--sandbox", "read-only", "-c", `approval_policy="never"`, "--ignore-rules")
	case loop.AccessWorkspace:
		l.add("--sandbox", "workspace-write", "-c", `approval_policy="never"`)
		for _, dir := range codexWritableDirs(l.Dir) {
			l.add("--add-dir", dir)
		}
	case loop.AccessFull:
		l.add("--dangerously-bypass-approvals-and-sandbox")
	}

	l.keepError(refuseSSE(l.MCPServers))
	// This setting makes Codex wait for slow MCP servers to start. Otherwise its first requests to the model would lack
	// the servers' tools.
	l.add("-c", "mcp_optional_startup_grace_ms=30000")
	for i, server := range l.MCPServers {
		addCodexServer(l, i, server)
	}

	if len(l.PreTool) > 0 {
		hooks := fmt.Sprintf(`hooks.PreToolUse=[{hooks=[{type="command",command=%s,timeout=%d}]}]`,
			jsontext.Of(preToolCommand(l.PreTool)), hookTimeout/time.Second)
		l.add("--dangerously-bypass-hook-trust", "-c", hooks)
	}
}

// codexWritableDirs returns the existing folders, other than workDir, to which git and the gates need to write.
func codexWritableDirs(workDir string) []string {
	root := workTreeRoot(workDir)
	home, _ := os.UserHomeDir()
	cache, _ := os.UserCacheDir()
	// uv keeps its cache in the XDG folder on every system, even on macOS.
	xdgCache := cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(home, ".cache"))
	dirs := append(gitDirs(root), root,
		cmp.Or(os.Getenv("GOCACHE"), filepath.Join(cache, "go-build")),
		cmp.Or(os.Getenv("GOLANGCI_LINT_CACHE"), filepath.Join(cache, "golangci-lint")),
		cmp.Or(os.Getenv("UV_CACHE_DIR"), filepath.Join(xdgCache, "uv")),
		filepath.Join(cmp.Or(os.Getenv("npm_config_cache"), filepath.Join(home, ".npm")), "_cacache"))
	return slices.DeleteFunc(dirs, func(dir string) bool {
		info, err := os.Stat(dir)
		return err != nil || !info.IsDir() || dir == workDir
	})
}

// gitDirs returns the git folder of the work tree at root. For a linked worktree, it also returns the git folder that
// all the worktrees share.
func gitDirs(root string) []string {
	resolve := func(base, path string) string {
		path = strings.TrimSpace(path)
		if filepath.IsAbs(path) {
			return path
		}
		return filepath.Join(base, path)
	}
	dir := filepath.Join(root, ".git")
	if link, ok := strings.CutPrefix(string(readSmall(dir)), "gitdir:"); ok {
		dir = resolve(root, link)
	}
	shared := resolve(dir, string(readSmall(filepath.Join(dir, "commondir"))))

	// The paths `dir` and `shared` may come from files that an agent can edit. So each is returned only if it holds a
	// HEAD file, as every git folder does.
	lacksHead := func(dir string) bool { return len(readSmall(filepath.Join(dir, "HEAD"))) == 0 }
	return slices.DeleteFunc(slices.Compact([]string{dir, shared}), lacksHead)
}

// addCodexServer attaches an MCP server to Codex. Codex takes a server's settings only as arguments, which every user
// of the machine can read. The server's headers and variables may be secret, so their values go into Codex's
// environment as RALPH_MCP_* variables, and the arguments hold only the names.
func addCodexServer(l *launch, index int, server MCPServer) {
	var carriers []string
	carry := func(secret string) (variable string) {
		variable = fmt.Sprintf("RALPH_MCP_%d_%d", index, len(carriers))
		l.setenv(variable, secret)
		carriers = append(carriers, variable)
		return variable
	}

	var fields string
	if server.URL != "" {
		var headers []string
		for _, name := range slices.Sorted(maps.Keys(server.Headers)) {
			carrier := carry(server.Headers[name])
			headers = append(headers, jsontext.Of(name)+"="+jsontext.Of(carrier))
		}
		fields = "url=" + jsontext.Of(server.URL) + ",env_http_headers={" + strings.Join(headers, ",") + "}"
	} else {
		// The server is started through a shell, which first copies each RALPH_MCP_* variable to the name that the
		// server expects.
		script := ""
		for _, name := range slices.Sorted(maps.Keys(server.Env)) {
			carrier := carry(server.Env[name])
			script += "export " + proc.Quote(name) + `="$` + carrier + `"; `
		}
		args := slices.Concat([]string{"-c", script + `exec "$@"`, "sh", server.Command}, server.Args)
		forwarded := append([]string{}, slices.Concat(carriers, ralphVariables(l.Env))...)
		fields = `command="/bin/sh",args=` + jsontext.Of(args) + ",env_vars=" + jsontext.Of(forwarded)
	}

	if server.Tools != nil {
		fields += ",enabled_tools=" + jsontext.Of(server.Tools)
	}
	fields += `,default_tools_approval_mode="approve",omit_tools_from=["deferred"]`
	l.add("-c", "mcp_servers."+server.Name+"={"+fields+"}")
}

// ralphVariables returns the names of the RALPH_* and XDG_* variables in this process's environment and in env. ralph's
// own MCP server needs them to find its loop, and Codex passes few variables on to a server unless they are named.
func ralphVariables(env []string) (names []string) {
	for _, entry := range slices.Concat(os.Environ(), env) {
		name, _, _ := strings.Cut(entry, "=")
		if strings.HasPrefix(name, "RALPH_") || strings.HasPrefix(name, "XDG_") {
			names = append(names, name)
		}
	}
	return names
}

func newCodexParser(t *transcript) func(jsonValue) {
	return func(e jsonValue) {
		switch kind := e.get("type").text(); kind {
		case "item.started", "item.updated", "item.completed":
			readCodexItem(t, e.get("item"), kind == "item.completed")
		case "error":
			readCodexError(t, e.get("message").text())
		case "turn.failed":
			t.onFailure(0, e.get("error", "message").text())
		case "turn.completed":
			usage := e.get("usage")
			t.usage = splitInput(loop.Usage{
				Input:      usage.get("input_tokens").count(),
				CacheRead:  usage.get("cached_input_tokens").count(),
				CacheWrite: usage.get("cache_write_input_tokens").count(),
				Output:     usage.get("output_tokens").count(),
			})
			t.onFinish()
		}
	}
}

// readCodexError reads an error message of Codex, and tells the transcript if Codex is retrying a request. A message
// such as "Reconnecting... 2/5 (why)" means a limited number of retries. Without a count such as "2/5", Codex would
// retry for ever.
func readCodexError(t *transcript, message string) {
	notice, why, _ := strings.Cut(strings.TrimSuffix(message, ")"), "(")
	if !strings.HasPrefix(notice, "Reconnecting") {
		return
	}
	if strings.Contains(notice, "/") {
		t.onBoundedRetry(0, cmp.Or(why, message))
	} else {
		t.onEndlessRetry(cmp.Or(why, message))
	}
}

// parseCodexLog looks in a line of Codex's log for an outage that keeps Codex from refreshing its login, and reports it
// to the transcript as a retry. Codex prints no event for minutes during such an outage. Once the model has answered,
// parseCodexLog does nothing.
func parseCodexLog(t *transcript, line string) {
	_, why, found := strings.Cut(line, "Failed to refresh token: ")
	if found && !t.worked && t.classifier.classify(0, why).Kind == loop.Outage {
		t.onEndlessRetry(why)
	}
}

// readCodexItem reads the item in one of Codex's "item" events. An item is a message, a to-do list, an error or a tool
// call.
func readCodexItem(t *transcript, item jsonValue, completed bool) {
	switch kind := item.get("type").text(); kind {
	case "agent_message":
		t.message = item.get("text").text()
		t.onText(t.message)
		if item.get("phase").is("commentary") {
			t.message = ""
		}
	case "todo_list":
		if !completed {
			t.onProgress()
			t.onTodos(item.get("items"))
		}
	case "error":
		t.onNotice(item.get("message").text())
	default:
		readCodexTool(t, kind, item, completed)
	}
}

// readCodexTool reads an item that is a tool call. An item of an unknown kind is reported only as a sign of progress.
func readCodexTool(t *transcript, kind string, item jsonValue, completed bool) {
	var input, output jsonValue
	tool := kind
	switch kind {
	case "command_execution":
		tool = "shell"
		input = item.get("command")
		output = item.get("aggregated_output")
	case "file_change":
		for change := range item.items("changes") {
			tool = "apply_patch"
			input = cmp.Or(input, change)
		}
	case "mcp_tool_call":
		tool = "mcp__" + item.get("server").text() + "__" + item.get("tool").text()
		input = item.get("arguments")
		output = cmp.Or(item.get("error", "message"), item.get("result", "content"))
	case "collab_tool_call":
		tool = item.get("tool").text()
		input = item.get("prompt")
	case "web_search":
		input = item.get("query")
	default:
		t.onProgress()
		return
	}

	id := item.get("id").text()
	if _, started := t.tools.running[id]; !started {
		t.message = "" // What the agent said before a tool call is not its final message.
		t.onToolCall(id, tool, input)
	}
	if completed {
		status := item.get("status")
		t.onToolResult(id, output, status.is("failed") || status.is("declined"))
	}
}

func codexEndpoint(a loop.Agent) string {
	if len(a.Args) > 0 {
		return "" // The user's own arguments could select any provider.
	}
	var config struct {
		Provider  string `toml:"model_provider"`
		BaseURL   string `toml:"openai_base_url"`
		Providers map[string]struct {
			BaseURL string `toml:"base_url"`
		} `toml:"model_providers"`
	}
	login := codex().Login
	if err := toml.Unmarshal(readSmall(login.userFile("config.toml")), &config); err != nil {
		return ""
	}
	if config.Provider != "" && config.Provider != "openai" {
		return config.Providers[config.Provider].BaseURL
	}
	if os.Getenv("CODEX_API_KEY") == "" && readJSON(login.userFile(login.File)).get("tokens") != "" {
		return cmp.Or(config.BaseURL, "https://chatgpt.com")
	}
	return cmp.Or(config.BaseURL, openaiAPI)
}

func routeCodex(r *router) {
	refuseCodexProviderInFiles(r)
	refuseCodexProviderInArguments(r)
	r.route.QuietFiles = map[string]string{
		".codex/config.toml": "check_for_update_on_startup = false\nanalytics.enabled = false\n" +
			"features.plugins = false\n",
	}

	service := r.serviceURL("", openaiAPI)
	if hasKey := r.hideKeyVariables(service, r.backend.APIKeys...); hasKey {
		return
	}
	login := r.storedLogin()
	key := login.Get("OPENAI_API_KEY").Str
	if login.Get("tokens").IsObject() && login.Get("auth_mode").Str != "apikey" {
		r.useSubscription(chatGPTHosts(), "auth_mode", "tokens", "last_refresh")
	} else if key != "" {
		placeholder := r.hideKey(key, service)
		r.route.Login = []byte(jsontext.Of(map[string]string{"auth_mode": "apikey", "OPENAI_API_KEY": placeholder}))
	}
}

// codexProvider is the part of Codex's settings, or of one profile in them, that says where Codex sends its requests.
type codexProvider struct {
	Provider   string                   `toml:"model_provider"`
	BaseURL    string                   `toml:"openai_base_url"`
	ChatGPTURL string                   `toml:"chatgpt_base_url"`
	Profile    string                   `toml:"profile"`
	Profiles   map[string]codexProvider `toml:"profiles"`
}

// refuseIfCustom makes [Backend.Route] fail if the settings name a provider other than OpenAI, or set a service
// address. The parameter `where` tells the user where the settings were found.
func (c codexProvider) refuseIfCustom(r *router, where string) {
	if c.Provider != "" && c.Provider != "openai" {
		r.refuse("the provider "+c.Provider, "model_provider in "+where)
	} else if c.BaseURL != "" || c.ChatGPTURL != "" {
		r.refuse("a custom address", "openai_base_url or chatgpt_base_url in "+where)
	}
}

func refuseCodexProviderInFiles(r *router) {
	profiles := r.argumentValues("--profile", "-p")
	files := []string{"/etc/codex/config.toml", "/etc/codex/managed_config.toml", r.hostFile("config.toml")}
	for _, profile := range profiles {
		files = append(files, r.hostFile(profile+".config.toml"))
	}
	for _, file := range files {
		var config codexProvider
		if err := toml.Unmarshal(readSmall(file), &config); err != nil {
			r.refuse("a provider that ralph cannot tell", file+" is not valid TOML")
		}
		config.refuseIfCustom(r, file)
		for _, profile := range append(slices.Clone(profiles), config.Profile) {
			config.Profiles[profile].refuseIfCustom(r, file)
		}
	}
}

func refuseCodexProviderInArguments(r *router) {
	for _, override := range r.argumentValues("--config", "-c") {
		key, value, _ := strings.Cut(override, "=")
		value = strings.Trim(value, `"' `)
		var config codexProvider
		switch strings.TrimSpace(key) {
		case "model_provider":
			config.Provider = value
		case "openai_base_url":
			config.BaseURL = value
		case "chatgpt_base_url":
			config.ChatGPTURL = value
		}
		config.refuseIfCustom(r, "its arguments")
	}
	if len(r.argumentValues("--oss", "--local-provider")) > 0 {
		r.refuse("a local provider", "--oss")
	}
}
