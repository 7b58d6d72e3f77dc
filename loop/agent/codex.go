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
	"ralph/loop/proc"
)

func codex() Backend {
	return Backend{
		Name: "codex", Title: "Codex", Program: "codex", Package: "@openai/codex",
		APIKeys: []string{"CODEX_API_KEY"},
		Login: Login{
			Command: []string{"codex", "login", "--device-auth"},
			Dir:     ".codex", File: "auth.json", DirVariable: "CODEX_HOME",
			TokenFields: []string{"id_token", "access_token", "refresh_token", "last_refresh"},
		},
		Hosts: []string{"api.openai.com", "chatgpt.com", "auth.openai.com"},
		CustomAgents: CustomAgents{
			Dir: ".codex/agents", Suffix: ".toml",
			Format: "TOML with the strings `name`, `description` and `developer_instructions`", guarded: true,
		},
		Stall: 30 * time.Minute, // It is silent while it thinks and while a command runs.
		can:   confines | setsModel | setsEffort | reportsTokens | hooksTools | attachesMCP,
		accessFlags: []string{
			"--dangerously-bypass-approvals-and-sandbox", "--yolo", "--full-auto", "--approve-for-me",
			"--sandbox=", "-s=", "--ask-for-approval=", "-a=",
		},
		launch: launchCodex, parse: parseCodex, parseLog: parseCodexLog, endpoint: codexEndpoint,
	}
}

// launchCodex names no prompt, so Codex reads it from standard input.
func launchCodex(l *launch) {
	l.add("exec", "--json", "--ephemeral", "--skip-git-repo-check", "-c", "tools.update_plan.enabled=true")
	l.option("--model", l.Agent.Model)
	if l.Agent.Effort != "" {
		l.add("-c", "model_reasoning_effort="+toJSON(l.Agent.Effort))
	}
	switch l.access {
	case loop.AccessRead:
		// A rule of the user's or the project's can let a command out of the sandbox.
		l.add("--sandbox", "read-only", "-c", `approval_policy="never"`, "--ignore-rules")
	case loop.AccessWorkspace:
		l.add("--sandbox", "workspace-write", "-c", `approval_policy="never"`)
		for _, dir := range codexWritable(l) {
			l.add("--add-dir", dir)
		}
	case loop.AccessFull:
		l.add("--dangerously-bypass-approvals-and-sandbox")
	}
	l.refuseSSE()
	l.add("-c", "mcp_optional_startup_grace_ms=30000") // Or the first requests lack the tools of a slow server.
	for i, server := range l.MCPServers {
		fields := codexServer(l, i, server)
		if server.Tools != nil {
			fields += ",enabled_tools=" + toJSON(server.Tools)
		}
		l.add("-c", "mcp_servers."+server.Name+"={"+fields+
			`,default_tools_approval_mode="approve",omit_tools_from=["deferred"]}`)
	}
	if len(l.PreTool) > 0 {
		l.add("--dangerously-bypass-hook-trust", "-c", fmt.Sprintf(`hooks.PreToolUse=[{hooks=[{type="command",command=%s,timeout=%d}]}]`,
			toJSON(l.preToolCommand()), hookTimeout/time.Second))
	}
}

// codexWritable returns what git and the gates need to write to besides Dir.
func codexWritable(l *launch) []string {
	root := l.root()
	home, _ := os.UserHomeDir()
	cache, _ := os.UserCacheDir()
	xdgCache := cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(home, ".cache")) // uv uses it on macOS too.
	dirs := append(gitDirs(root), root,
		cmp.Or(os.Getenv("GOCACHE"), filepath.Join(cache, "go-build")),
		cmp.Or(os.Getenv("GOLANGCI_LINT_CACHE"), filepath.Join(cache, "golangci-lint")),
		cmp.Or(os.Getenv("UV_CACHE_DIR"), filepath.Join(xdgCache, "uv")),
		filepath.Join(cmp.Or(os.Getenv("npm_config_cache"), filepath.Join(home, ".npm")), "_cacache"))
	return slices.DeleteFunc(dirs, func(dir string) bool {
		info, err := os.Stat(dir)
		return err != nil || !info.IsDir() || dir == l.Dir
	})
}

// gitDirs returns the repository's folder and, for a linked worktree, the one that it shares.
func gitDirs(root string) []string {
	resolve := func(base, path string) string {
		if path = strings.TrimSpace(path); filepath.IsAbs(path) {
			return path
		}
		return filepath.Join(base, path)
	}
	dir := filepath.Join(root, ".git")
	if link, ok := strings.CutPrefix(string(readSmall(dir)), "gitdir:"); ok {
		dir = resolve(root, link)
	}
	dirs := slices.Compact([]string{dir, resolve(dir, string(readSmall(filepath.Join(dir, "commondir"))))})
	// The links are files that an agent could have written, so they must lead to a repository.
	return slices.DeleteFunc(dirs, func(dir string) bool { return len(readSmall(filepath.Join(dir, "HEAD"))) == 0 })
}

// codexServer returns the TOML fields that reach a server. Codex takes them only
// as arguments, which every user can read, so secrets go by way of variables.
func codexServer(l *launch, index int, s MCPServer) string {
	var carriers []string
	carry := func(secret string) string {
		name := fmt.Sprintf("RALPH_MCP_%d_%d", index, len(carriers))
		l.setenv(name, secret)
		carriers = append(carriers, name)
		return name
	}
	if s.URL != "" {
		var headers []string
		for _, name := range slices.Sorted(maps.Keys(s.Headers)) {
			headers = append(headers, toJSON(name)+"="+toJSON(carry(s.Headers[name])))
		}
		return "url=" + toJSON(s.URL) + ",env_http_headers={" + strings.Join(headers, ",") + "}"
	}
	script := ""
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		script += "export " + proc.Quote(name) + `="$` + carry(s.Env[name]) + `"; `
	}
	// Codex gives a server little of its environment, and ralph's own must find its loop.
	for _, entry := range slices.Concat(os.Environ(), l.Env) {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "RALPH_") || strings.HasPrefix(name, "XDG_") {
			carriers = append(carriers, name)
		}
	}
	args := slices.Concat([]string{"-c", script + `exec "$@"`, "sh", s.Command}, s.Args)
	return `command="/bin/sh",args=` + toJSON(args) + ",env_vars=" + toJSON(append([]string{}, carriers...))
}

func parseCodex(t *transcript) func(value) {
	return func(e value) {
		switch kind := e.get("type").text(); kind {
		case "item.started", "item.updated", "item.completed":
			codexItem(t, e.get("item"), kind == "item.completed")
		case "error":
			codexError(t, e.get("message").text())
		case "turn.failed":
			t.failed(0, e.get("error", "message").text())
		case "turn.completed":
			usage := e.get("usage")
			read, written := usage.get("cached_input_tokens").count(), usage.get("cache_write_input_tokens").count()
			t.usage = loop.Usage{
				Input: max(usage.get("input_tokens").count()-read-written, 0), CacheRead: read, CacheWrite: written,
				Output: usage.get("output_tokens").count(),
			}
			t.finished()
		}
	}
}

// codexError reads a notice such as "Reconnecting... 2/5 (why)". One with no count is repeated without end.
func codexError(t *transcript, words string) {
	notice, why, _ := strings.Cut(strings.TrimSuffix(words, ")"), "(")
	switch {
	case !strings.HasPrefix(notice, "Reconnecting"):
	case strings.Contains(notice, "/"):
		t.reconnecting(0, cmp.Or(why, words))
	default:
		t.retrying(cmp.Or(why, words))
	}
}

// parseCodexLog notices a login that cannot be refreshed for lack of a network. Codex then prints no event for minutes.
func parseCodexLog(t *transcript, line string) {
	_, why, found := strings.Cut(line, "Failed to refresh token: ")
	if found && !t.worked && t.failure(0, why).Kind == loop.Outage {
		t.retrying(why)
	}
}

func codexItem(t *transcript, item value, completed bool) {
	var input, output value
	tool := item.get("type").text()
	switch tool {
	case "agent_message":
		t.message = item.get("text").text()
		if t.said(t.message); item.get("phase").is("commentary") {
			t.message = ""
		}
		return
	case "todo_list":
		if !completed {
			t.progress()
			t.planned(item.get("items"))
		}
		return
	case "error":
		t.notice(item.get("message").text())
		return
	case "command_execution":
		tool, input, output = "shell", item.get("command"), item.get("aggregated_output")
	case "file_change":
		for change := range item.get("changes").items() {
			tool, input = "apply_patch", cmp.Or(input, change)
		}
	case "mcp_tool_call":
		tool = "mcp__" + item.get("server").text() + "__" + item.get("tool").text()
		input, output = item.get("arguments"), cmp.Or(item.get("error", "message"), item.get("result", "content"))
	case "collab_tool_call":
		tool, input = item.get("tool").text(), item.get("prompt")
	case "web_search":
		input = item.get("query")
	default:
		t.progress()
		return
	}
	id := item.get("id").text()
	if _, started := t.calls[id]; !started {
		t.message = "" // What it said before a tool call was not its last word.
		t.called(id, tool, input)
	}
	if completed {
		status := item.get("status")
		t.returned(id, output, status.is("failed") || status.is("declined"))
	}
}

func codexEndpoint(a loop.Agent) string {
	var config struct {
		Provider  string `toml:"model_provider"`
		BaseURL   string `toml:"openai_base_url"`
		Providers map[string]struct {
			BaseURL string `toml:"base_url"`
		} `toml:"model_providers"`
	}
	login := codex().Login
	// Further arguments can name any other provider.
	if len(a.Args) > 0 || toml.Unmarshal(readSmall(login.userFile("config.toml")), &config) != nil {
		return ""
	}
	if config.Provider != "" && config.Provider != "openai" {
		return config.Providers[config.Provider].BaseURL
	}
	if os.Getenv("CODEX_API_KEY") == "" && readJSON(login.userFile(login.File)).get("tokens") != "" {
		return cmp.Or(config.BaseURL, "https://chatgpt.com")
	}
	return cmp.Or(config.BaseURL, "https://api.openai.com")
}
