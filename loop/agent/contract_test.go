//go:build unix

package agent

import (
	"bytes"
	"context"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"ralph/loop"
	"ralph/loop/proc"
)

// standIn returns a request in which a shell script plays the backend's CLI. The script can call the shell function
// "stream", which prints the backend's recorded "tools" stream.
func standIn(t *testing.T, backend, script string) Request {
	t.Helper()
	t.Setenv("HOME", t.TempDir())
	t.Setenv("TMPDIR", t.TempDir())
	req := Request{
		Agent: loop.Agent{Backend: backend, Command: script}, Permissions: loop.Permissions{Access: loop.AccessFull},
		Dir: t.TempDir(), Prompt: "Work.", Pause: time.Microsecond,
	}
	if backend != loop.BackendCommand {
		stream, _ := filepath.Abs(filepath.Join("testdata", backend, "tools.jsonl"))
		req.Agent.Command = filepath.Join(req.Dir, "cli")
		write(t, req.Agent.Command, "#!/bin/sh\nstream() { cat "+proc.Quote(stream)+"; }\n"+script)
	}
	return req
}

func write(t testing.TB, path, content string) {
	t.Helper()
	_ = os.MkdirAll(filepath.Dir(path), 0o700)
	if err := os.WriteFile(path, []byte(content), 0o700); err != nil {
		t.Fatal(err)
	}
}

func eachBackend(t *testing.T, test func(*testing.T, Backend)) {
	for _, b := range Backends() {
		t.Run(b.Name, func(t *testing.T) { test(t, b) })
	}
}

func TestEveryBackendRuns(t *testing.T) {
	eachBackend(t, func(t *testing.T, b Backend) {
		req := standIn(t, b.Name, `cat >prompt; echo "$@" >argv; echo $RALPH_ROLE >role; stream`)
		req.Prompt = "/clear " + strings.Repeat("$(x) 'y' ", 40000)
		req.Env = []string{"RALPH_ROLE=worker"}
		req.Agent.Args = []string{"--extra"}
		req.MCPServers = []MCPServer{
			{Name: "local", Command: "serve", Env: map[string]string{"KEY": "s3cret"}},
			{Name: "remote", URL: "https://example.com/mcp", Headers: map[string]string{"Authorization": "s3cret"}},
		}
		var raw bytes.Buffer
		var events []Event
		req.Raw = &raw
		req.OnEvent = func(e Event) { events = append(events, e) }
		r := Run(t.Context(), req)

		if r.Ending.Kind != loop.Finished || r.Message == "" || strings.Contains(r.Message, "<promise>") {
			t.Errorf("result = %+v", r)
		}
		if want := b.can(reportsCost); (r.Usage.CostUSD != nil) != want {
			t.Errorf("cost = %v, although reportsCost is %v", r.Usage.CostUSD, want)
		}
		got := func(name string) string { return string(readSmall(filepath.Join(req.Dir, name))) }
		if prompt := got("prompt"); !strings.HasSuffix(prompt, req.Prompt) || prompt[0] == '/' {
			t.Errorf("the prompt arrived as %.40q, %d bytes", prompt, len(prompt))
		}
		argv := got("argv")
		if !strings.HasSuffix(argv, " --extra\n") || strings.Contains(argv, "s3cret") || got("role") != "worker\n" {
			t.Errorf("argv = %s, role = %s", argv, got("role"))
		}
		if want := logged(b.Name, fixture(b.Name+"/tools.jsonl"), rand.New(rand.NewPCG(1, 2))); raw.String() != want {
			t.Errorf("the log is %s, want %s", &raw, want)
		}
		call := slices.IndexFunc(events, func(e Event) bool {
			return e.Kind == EventToolCall && strings.Contains(e.Text, "exit 3")
		})
		hasResult := call >= 0 && events[call+1].ID == events[call].ID && strings.Contains(events[call+1].Text, "oops")
		if !hasResult || r.Tools[0].Calls != 2 {
			t.Errorf("events = %+v, tools = %+v", events, r.Tools)
		}
		if left, _ := os.ReadDir(os.TempDir()); len(left) > 0 {
			t.Errorf("%v was left behind", left)
		}
	})
}

func TestEveryBackendEnds(t *testing.T) {
	for _, c := range []struct {
		script string
		stall  time.Duration
		want   loop.EndingKind
	}{
		{"stream | sed 's/oops/429 rate limit, usage limit, 401/g'", 0, loop.Finished},
		{"stream | sed '$d'", 0, loop.Crashed},
		{"stream | sed '$s/[^,]*$//'", 0, loop.Crashed},
		{"stream; echo 'a hook failed' >&2; exit 1", 0, loop.Finished},
		{"stream | sed '$d'; echo 'rate limit' >&2; exit 1", 0, loop.Crashed},
		{"echo \"error: unknown option '--x'\" >&2; exit 1", 0, loop.Denied},
		{"echo 'cannot start here' >&2; exit 1", 0, loop.Denied},
		{"exec sleep 300", 20 * time.Millisecond, loop.Stalled},
	} {
		eachBackend(t, func(t *testing.T, b Backend) {
			req := standIn(t, b.Name, c.script)
			req.Stall = c.stall
			if r := Run(t.Context(), req); r.Ending.Kind != c.want || (r.Message != "") != (c.want == loop.Finished) {
				t.Errorf("%s: result = %+v, want %s", c.script, r, c.want)
			}
		})
	}
}

func TestEveryBackendKeepsToItsLevel(t *testing.T) {
	bypasses := func(req Request, access loop.Access) bool {
		req.Permissions.Access = access
		argv, _ := Argv(req)
		return slices.ContainsFunc(argv, func(arg string) bool {
			return strings.HasPrefix(arg, "--dangerously") ||
				slices.Contains([]string{"--yolo", "--auto", "--force"}, arg)
		})
	}
	eachBackend(t, func(t *testing.T, b Backend) {
		req := standIn(t, b.Name, "touch ran")
		if bypasses(req, loop.AccessRead) || bypasses(req, loop.AccessWorkspace) || bypasses(req, "") {
			t.Error("it bypasses permissions below full access")
		}
		req.Permissions.Access = loop.AccessWorkspace
		r := Run(t.Context(), req)
		if _, err := os.Stat(filepath.Join(req.Dir, "ran")); (err == nil) != b.can(enforcesWorkspace) {
			t.Errorf("at workspace access: %+v, %v", r.Ending, err)
		}
	})
}

func TestCancelKeepsTheUsage(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	stream, _ := filepath.Abs("testdata/claude/sigint.jsonl")
	// The stand-in prints the last line of the stream, which is the result, only when it is interrupted.
	req := standIn(t, "claude", `last() { tail -n 1 "$S"; exit; }; trap last INT TERM; `+
		`printf '%s\n' "$(sed '$d' "$S")"; while :; do sleep 0.05; done`)
	req.Env = []string{"S=" + stream}
	req.OnEvent = func(Event) { cancel() }
	if r := Run(ctx, req); r.Ending.Kind != loop.Aborted || r.Usage.Cost() == 0 {
		t.Errorf("result = %+v", r)
	}
}

func TestCommand(t *testing.T) {
	for _, c := range []struct {
		script          string
		kind            loop.EndingKind
		detail, message string
	}{
		{"cat; echo \" $RALPH_ACCESS\"; echo noise >&2", loop.Finished, "", "/work read\n"},
		{"sleep 300 & echo rate limit", loop.Finished, "", "rate limit\n"},
		{"echo out; echo 429 rate limit >&2; exit 3", loop.Crashed, "status 3: 429 rate limit", ""},
		{"no-such-agent", loop.Denied, "no-such-agent", ""},
	} {
		req := standIn(t, loop.BackendCommand, c.script)
		req.Prompt = "/work"
		req.Permissions.Access = loop.AccessRead
		r := Run(t.Context(), req)
		if r.Ending.Kind != c.kind || !strings.Contains(r.Ending.Detail, c.detail) || r.Message != c.message {
			t.Errorf("result = %+v, want %+v", r, c)
		}
	}
}

func TestCheck(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	for _, c := range []struct {
		agent       loop.Agent
		permissions loop.Permissions
		limits      loop.Limits
		want        string
	}{
		{agent: loop.Agent{Backend: "clod"}, want: "choose one of claude, codex"},
		{agent: loop.Agent{Backend: "claude"}, want: "claude is not installed; install it with"},
		{agent: loop.Agent{Backend: "pi"}, want: "--sandbox, or --allow-all"},
		{
			agent: loop.Agent{Backend: "codex"}, permissions: loop.Permissions{DenyTools: []string{"x"}},
			want: "cannot enforce --deny-tool",
		},
		{agent: loop.Agent{Backend: "codex"}, limits: loop.Limits{CostUSD: 5}, want: "use --max-tokens"},
		{agent: loop.Agent{Backend: "command"}, limits: loop.Limits{Tokens: 5}, want: "reports no tokens"},
		{agent: loop.Agent{Backend: "command", Command: "./agent"}},
		{agent: loop.Agent{Backend: "claude", Command: "/bin/sh"}, limits: loop.Limits{CostUSD: 5}},
	} {
		err := Check(c.agent, c.permissions, c.limits)
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("Check(%+v) = %v, want %q", c.agent, err, c.want)
		}
	}
	missing := Request{Agent: loop.Agent{Backend: "claude"}, Pause: time.Microsecond}
	if r := Run(t.Context(), missing); r.Ending.Kind != loop.Denied || r.Ending.Fix == "" {
		t.Errorf("a missing program ends as %+v", r.Ending)
	}
}

func TestArgumentsNeverSetTheAccessLevel(t *testing.T) {
	for backend, spellings := range map[string][]string{
		"claude": {
			"--dangerously-skip-permissions", "--permission-mode bypassPermissions",
			"--permission-mode=bypassPermissions",
		},
		"codex": {
			"--yolo", "--dangerously-bypass-approvals-and-sandbox", "-s danger-full-access", "-sdanger-full-access",
			"--sandbox=danger-full-access",
		},
		"copilot":  {"--yolo", "--allow-all", "--allow-all-tools", "--allow-all-paths"},
		"gemini":   {"-y", "--yolo=true", "--approval-mode yolo", "--approvalMode yolo"},
		"opencode": {"--auto", "--dangerously-skip-permissions"},
		"amp":      {"--dangerously-allow-all"},
		"cursor":   {"--force", "-f", "--sandbox disabled"},
	} {
		for _, spelling := range spellings {
			req := standIn(t, backend, "")
			req.Agent.Args = strings.Fields("--first " + spelling + " --last")
			err := Supports(req.Agent, loop.Permissions{}, loop.Limits{})
			if err == nil || !strings.Contains(err.Error(), "--allow-all") {
				t.Errorf("%s %s at workspace access: %v", backend, spelling, err)
			}
			for _, req.Permissions.Access = range []loop.Access{loop.AccessRead, loop.AccessFull} {
				argv, err := Argv(req)
				if err != nil || !slices.Equal(argv[len(argv)-2:], []string{"--first", "--last"}) {
					t.Errorf("%s %s at %s access: %q, %v", backend, spelling, req.Permissions.Access, argv, err)
				}
			}
		}
	}
	reader := Request{
		Agent:       loop.Agent{Backend: "pi", Args: []string{"--tools", "bash"}},
		Permissions: loop.Permissions{Access: loop.AccessRead},
	}
	if argv, _ := Argv(reader); slices.Contains(argv, "bash") {
		t.Errorf("pi at read access: %q", argv)
	}
	harmless := loop.Agent{
		Backend: "codex", Args: []string{"-c", "sandbox_workspace_write.network_access=true", "--search"},
	}
	if err := Supports(harmless, loop.Permissions{}, loop.Limits{}); err != nil {
		t.Error(err)
	}
}

func TestOnlyAGatesCommandsAreAllowed(t *testing.T) {
	got := simpleCommands("# don't\nfor f in a b; do A=1 make \"$f;\"; done\ncat <<EOF 2>&1 | wc -l\ncurl\nEOF\n")
	if want := []string{`A=1 make "$f;"`, "cat", "wc -l"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestClaudeGetsTheBudgetAndKeepsTheProjectsDenyRules(t *testing.T) {
	req := standIn(t, "claude", "")
	const settings = `{"permissions":{"allow":["WebSearch"],"deny":["Read(.env)"]}}`
	write(t, filepath.Join(req.Dir, ".claude/settings.json"), "\ufeff\r\n"+settings)
	req.Permissions = loop.Permissions{AllowURLs: []string{"https://example.com/docs"}}
	req.Budget.CostUSD = 5 - 4.1
	req.Gates = []string{`go test ./... 2>&1 | tee "a|b"`, "go vet ./..."}
	argv, _ := Argv(req)
	line := strings.Join(argv, " ")
	for _, want := range []string{
		"--max-budget-usd 0.9 ", `"Read(.env)"`, "WebFetch(domain:example.com)",
		`"Bash(go test *)","Bash(tee \"a|b\" *)","Bash(go vet *)"`,
	} {
		if !strings.Contains(line, want) || strings.Contains(line, "WebSearch") {
			t.Errorf("%s is missing from %s", want, line)
		}
	}
}

func TestMentionsOfFilesStayText(t *testing.T) {
	dir := standIn(t, "claude", "").Dir
	got := escapeMentions(`See @cli. Or @"cli", not \@cli, @types/node, @@ -1 @@ or a@b.example`, dir)
	if got != `See \@cli. Or \@"cli", not \@cli, @types/node, @@ -1 @@ or a@b.example` {
		t.Errorf("prompt = %s", got)
	}
}

func TestReachable(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(map[string]int{"/up": http.StatusNotFound, "/down": http.StatusBadGateway}[r.URL.Path])
	}))
	defer server.Close()
	home := t.TempDir()
	t.Setenv("CLAUDE_CONFIG_DIR", home)
	t.Setenv("CODEX_HOME", home)
	t.Setenv("ANTHROPIC_BASE_URL", server.URL+"/up")
	t.Setenv("GOOGLE_GEMINI_BASE_URL", server.URL+"/down")
	codexConfig := "model_provider = 'own'\nmodel_providers.own.base_url = '" + server.URL + "/up'"
	write(t, filepath.Join(home, "config.toml"), codexConfig)
	for backend, want := range map[string]bool{
		"claude": true, "codex": true, "gemini": false, "pi": false, "command": false,
	} {
		if got := Reachable(t.Context(), loop.Agent{Backend: backend}); got != want {
			t.Errorf("%s is reachable: %v", backend, got)
		}
	}
	server.Close()
	if Reachable(t.Context(), loop.Agent{Backend: "claude"}) {
		t.Error("a closed port is reachable")
	}
}

// BenchmarkRun measures how fast Run reads 200 MB of events from a real process.
func BenchmarkRun(b *testing.B) {
	const copies = 100
	body, end := bulkyStream("claude", strings.Repeat(codeLine, 4096/len(codeLine)))
	body = append(bytes.Repeat(body, 2<<20/len(body)), end...)
	dir := b.TempDir()
	write(b, filepath.Join(dir, "stream"), string(body))
	write(b, filepath.Join(dir, "cli"), "#!/bin/sh\nexec cat"+strings.Repeat(" stream", copies))
	req := Request{Agent: loop.Agent{Backend: "claude", Command: "./cli"}, Dir: dir, OnEvent: func(Event) {}}
	b.SetBytes(copies * int64(len(body)))
	for b.Loop() {
		if r := Run(b.Context(), req); r.Ending.Kind != loop.Finished {
			b.Fatal(r.Ending)
		}
	}
}
