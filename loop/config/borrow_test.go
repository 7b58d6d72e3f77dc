package config

import (
	"strings"
	"testing"
	"time"

	"ralph/loop"
	"ralph/loop/spelling"
)

func borrowing(t *testing.T, backend string, env map[string]string) (Settings, error) {
	t.Helper()
	return Load(Sources{
		Dir: t.TempDir(), Borrow: true, Overrides: map[Key]string{KeyBackend: backend},
		Getenv: func(name string) string { return env[name] },
	})
}

func TestOtherRunnersVariablesGiveSettings(t *testing.T) {
	s, err := borrowing(t, "claude", map[string]string{
		"MAX_BUDGET_USD": "2.5", "MAX_ITERATIONS": "9", "MAX_RETRIES": "1", "MAX_TURNS": "40", "INITIAL_BACKOFF": "30",
		"MAX_BACKOFF": "600", "RATE_LIMIT_WAIT": "60", "GUTTER_THRESHOLD": "2", "POLL_INTERVAL": "5",
		"CLAUDE_STALL_TIMEOUT": "7", "CODEX_STALL_TIMEOUT": "8", "CLAUDE_MODEL": "opus", "CODEX_MODEL": "other",
		"CLAUDE_FALLBACK_MODEL": "sonnet", "CODEX_REASONING": "low", "PRD_FILE": "x.json",
	})
	if err != nil {
		t.Fatal(err)
	}
	want := newDraft().Contract.Limits
	want.CostUSD, want.Iterations, want.Retries, want.Failures = 2.5, 9, 1, 2
	want.NetworkRetry, want.NetworkMax, want.LimitWait = 30*time.Second, 10*time.Minute, time.Minute
	want.Poll, want.Stall = 5*time.Second, 7*time.Second
	equal(t, "limits", s.Contract.Limits, want)
	equal(t, "agents", s.Contract.Agents,
		[]loop.Agent{{Backend: "claude", Model: "opus", MaxTurns: 40}, {Backend: "claude", Model: "sonnet"}})
	equal(t, "used, warned of", []int{len(s.Borrowed), len(s.Unread)}, []int{12, 2})
}

func TestOtherRunnersVariablesRankLowest(t *testing.T) {
	env := map[string]string{"MAX_ITERATIONS": "many", "RALPH_MAX_ITERATIONS": "4"}
	s, err := borrowing(t, "codex", env)
	equal(t, "error, count, used", []any{err, s.Contract.Limits.Iterations, len(s.Borrowed)}, []any{nil, 4, 0})
	equal(t, "unless asked for", given{env: map[string]string{"MAX_RETRIES": "1"}}.must(t).Contract.Limits.Retries, 5)

	for value, want := range map[string]string{"many": "change or unset it", "0": "--max-iterations 0"} {
		_, err := borrowing(t, "codex", map[string]string{"MAX_ITERATIONS": value})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("MAX_ITERATIONS=%s: the error is %v, want one with %s", value, err, want)
		}
	}
}

func TestEveryVariableInTheTableNamesASetting(t *testing.T) {
	keys := map[Key]bool{"": true}
	for _, r := range newDraft().table() {
		keys[r.key] = true
	}
	for _, s := range spelling.Of(spelling.Variable) {
		if !keys[Key(s.Ours)] || (s.Ours == "") == (s.Advice == "") {
			t.Errorf("%s gives %q, and advises %q", s.Theirs, s.Ours, s.Advice)
		}
	}
}

func TestCopilotsServersAreRead(t *testing.T) {
	s := given{files: map[string]string{copilotFile: `{"mcpServers": {
		"errors": {"type": "local", "command": "serve", "args": ["--host=$HOST", "$HOME"], "tools": ["get"],
			"env": {"HOST": "COPILOT_MCP_HOST", "MODE": "COPILOT_MCP_HOST is unset"}},
		"docs": {"type": "sse", "url": "https://docs.example", "tools": ["*"], "headers": {"Key": "COPILOT_MCP_KEY"}}
	}}`}}.must(t)
	var got []MCPServer
	for _, server := range s.MCPServers {
		got = append(got, server.Expand(strings.ToLower))
	}
	equal(t, "servers", got, []MCPServer{
		{
			Name: "errors", Type: "stdio", Command: "serve", Args: []string{"--host=copilot_mcp_host", "home"},
			Env:   map[string]string{"HOST": "copilot_mcp_host", "MODE": "COPILOT_MCP_HOST is unset"},
			Tools: []string{"get"},
		},
		{Name: "docs", Type: "sse", URL: "https://docs.example", Headers: map[string]string{"Key": "copilot_mcp_key"}},
	})
}
