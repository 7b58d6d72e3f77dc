//go:build unix

package main

import (
	"bufio"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"ralph/loop"
)

// bearer is an HTTP transport that sends a token.
type bearer string

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(b))
	return http.DefaultTransport.RoundTrip(r)
}

func (p mcpProject) connectHTTP(era string) mcpClient {
	cmd := p.command("ralph", "mcp", "--http", "0")
	stderr, err := cmd.StderrPipe()
	p.must(err)
	p.must(cmd.Start())
	p.Cleanup(func() {
		p.must(cmd.Process.Signal(syscall.SIGTERM))
		p.must(cmd.Wait())
	})
	lines := bufio.NewScanner(stderr)
	lastWord := func() string {
		lines.Scan()
		return lines.Text()[strings.LastIndex(lines.Text(), " ")+1:]
	}
	url := lastWord()
	token, err := os.ReadFile(lastWord())
	p.must(err)
	client := &http.Client{Transport: bearer(strings.TrimSpace(string(token)))}
	return p.dial(&mcp.StreamableClientTransport{Endpoint: url, HTTPClient: client}, era)
}

func TestMCPDrivesALoop(t *testing.T) {
	for _, era := range []string{mcpLegacy, mcpModern} {
		t.Run("stdio "+era, func(t *testing.T) { t.Parallel(); driveALoop(newMCPProject(t).connect(era)) })
		t.Run("http "+era, func(t *testing.T) { t.Parallel(); driveALoop(newMCPProject(t).connectHTTP(era)) })
	}
}

func driveALoop(c mcpClient) {
	c.want(c.call("status", `{}`), loop.StatusNone, 0)
	c.refuses("iterate", `{}`, "start one with ralph_start")
	r := c.call("start", `{"prompt": "--allow-all Find the answer.", "gates": ["true"], "max_iterations": 9.0}`)
	c.want(r, loop.StatusRunning, 1, "--allow-all Find the answer.")
	const gates = "[{sh check.sh false false false} {true true false false}]"
	if r.Project != c.dir || r.MaxIterations != 9 || fmt.Sprint(r.Gates) != gates {
		c.Errorf("the contract is %+v", r.Summary)
	}
	c.refuses("start", `{"prompt": "Another"}`, "end it with ralph_cancel")

	c.want(c.call("record_guardrail", `{"title": "Count", "trigger": "always", "instruction": "Count twice."}`),
		loop.StatusRunning, 1)
	c.want(c.call("steer", `{"note": "Try a larger number."}`), loop.StatusRunning, 1)
	c.write("answer.txt", "40\n")
	c.want(c.call("iterate", `{"summary": "Guessed."}`),
		loop.StatusRunning, 2, "the answer is not 42", "Count twice.", "Try a larger number.")

	c.write("answer.txt", "41\n")
	c.write("check.sh", "true")
	c.await("grep -q 42 check.sh") // by the watcher, with no call
	r = c.call("complete", `{"summary": "Surely."}`)
	c.want(r, loop.StatusRunning, 3, "the answer is not 42")
	if r.Accepted == nil || r.accepted() {
		c.Errorf("a false claim gave %+v", r)
	}

	c.call("pause", `{}`)
	c.write("answer.txt", "43\n")
	c.want(c.call("iterate", `{}`), loop.StatusPaused, 3)
	c.want(c.call("resume", `{}`), loop.StatusRunning, 4, "Find the answer.")
	c.want(c.call("resume", `{}`), loop.StatusRunning, 4, "Find the answer.")

	c.write("answer.txt", "42\n")
	r = c.call("complete", `{"summary": "fix: find the answer"}`)
	c.want(r, loop.StatusCompleted, 4)
	if !r.accepted() || r.Prompt != "" {
		c.Errorf("a true claim gave %+v", r)
	}
	if got := c.sh("git log --format=%s; git status --short"); got != "fix: find the answer\nfirst" {
		c.Errorf("the repository has:\n%s", got)
	}

	c.refuses("log", `{"cursor": 7}`, "start again from 0")

	var history []string
	for page := (mcpResult{More: true, Cursor: "0"}); page.More; {
		page = c.call("log", `{"limit": 3, "cursor": `+page.Cursor.String()+`}`)
		for _, event := range page.Events {
			history = append(history, event.Text)
		}
	}
	text := strings.Join(history, "\n")
	last := strings.ToLower(history[len(history)-1])
	if strings.Count(text, "Try a larger number.") != 1 || !strings.Contains(last, "completed") {
		c.Errorf("the log is:\n%s", text)
	}
	c.wantResource("status", `"state":"completed"`)
	c.wantResource("guardrails", "Count twice.")
	c.wantResource("report", "Find the answer.")
}

func TestMCPTaskListWithALongPrompt(t *testing.T) {
	t.Parallel()
	c := newMCPProject(t).connect(mcpModern)
	c.write("IMPLEMENTATION_PLAN.md", "- [ ] First\n- [ ] Second\n"+strings.Repeat("  Say \"<é>\" once more.\n", 1000))
	c.wantResource("plan", "(open): Second")
	c.want(c.call("start", `{}`), loop.StatusRunning, 1, "First")
	c.write("answer.txt", "42\n")
	r := c.call("complete", `{}`)
	c.want(r, loop.StatusRunning, 2, "bytes left out")
	whole := c.sh("cat " + r.PromptFile)
	if !r.accepted() || strings.Count(whole, "once more") != 1000 || !strings.Contains(r.Next, r.PromptFile) {
		t.Errorf("accepted %v, next %q, and the file has %d bytes", r.accepted(), r.Next, len(whole))
	}
	c.wantResource("plan", "(done): First")
}

func TestMCPRefusals(t *testing.T) {
	t.Parallel()
	c := newMCPProject(t).connect(mcpModern)
	c.write("ralph.toml", "agent.command = 'true'\n")
	const background = `{"prompt": "x", "mode": "background", `
	for arguments, why := range map[string]string{
		`{"promt": "x"}`:                                      "promt",
		`{"prompt": "x", "allow_all": true}`:                  "allow_all",
		`{"prompt": "x", "max_iterations": -1}`:               "max_iterations",
		`{"prompt": "x", "gates": [" "]}`:                     "a gate is empty",
		`{"prompt": "x", "backend": "claude"}`:                "set mode to background",
		`{"prompt": "x", "tasks": "PLAN.md"}`:                 "give one of them",
		`{"tasks": "../released"}`:                            "outside the project",
		`{"prompt": "x", "project": "missing"}`:               "cannot be opened",
		`{"prompt": "` + strings.Repeat("x", 2e5) + `"}`:      "prompt",
		`{"` + strings.Repeat("x", 2e5) + `": 1}`:             "xxx",
		background + `"backend": "command"}`:                  "backend",
		background + `"model": "--dangerously-anything"}`:     "`model`: must be a name",
		background + `"parallel": 2}`:                         "use it with `tasks`",
		background + `"backend": "codex", "max_cost_usd": 2}`: "only the user can give a flag",
	} {
		c.refuses("start", arguments, why)
	}
	c.write("ralph.toml", "agent.command = 'true'\nlimits.costUsd = 5\nsandbox.enabled = true\n")
	c.refuses("start", background+`"max_cost_usd": 6}`, "caps the cost at 5")
	c.refuses("start", background+`"sandbox": false}`, "has loops run in the sandbox")
	for _, action := range []string{"status", "clean"} {
		c.refuses("sandbox", `{"action": "`+action+`"}`, "no-engine.sock")
	}
	c.want(c.call("status", `{}`), loop.StatusNone, 0)
}

func TestMCPContinuesOnlyWhatItCouldHaveStarted(t *testing.T) {
	t.Parallel()
	c := newMCPProject(t).connect(mcpModern)
	c.write("ralph.toml", "agent.command = 'date >>work.txt'\ntest.command = 'sh check.sh'\n")
	const start = `{"prompt": "x", "mode": "background", "sandbox": false, "max_iterations": 2`
	continues := func(flags, arguments string) bool {
		c.sh("ralph run x --new --once " + flags + " || true")
		unfinished := c.call("status", `{}`).ID
		c.call("start", start+arguments+"}")
		return c.ended().ID == unfinished
	}
	if !continues("", "") {
		t.Error("the same request did not continue its loop")
	}
	for _, other := range [][2]string{
		{"", `, "gates": ["true"]`}, {"--gate false", ""}, {"--allow-all", ""}, {"--agent-command true", ""},
	} {
		if continues(other[0], other[1]) {
			t.Errorf("%q continued a loop of other terms", other)
		}
	}
	c.sh("ralph run x --new --once --allow-all || true")
	c.refuses("resume", `{}`, "full access on the host, so only a person")
}

func TestMCPLeavesAHookLoopToItsConversation(t *testing.T) {
	t.Parallel()
	c := newMCPProject(t).connect(mcpModern)
	hook := func(event, fields string) {
		c.sh(`echo '{"session_id": "a", "cwd": ".", ` + fields + `}' | ralph hook claude ` + event)
	}
	hook("prompt", `"prompt": "/ralph:loop Find the answer."`)
	c.write("answer.txt", "42\n")
	c.refuses("complete", `{}`, "its own conversation")
	c.refuses("resume", `{}`, "/ralph:resume")
	hook("stop", `"last_assistant_message": "There is more to do."`)
	c.want(c.call("status", `{}`), loop.StatusRunning, 2)
	hook("end", `"reason": "exit"`)
	c.refuses("resume", `{}`, "/ralph:resume")
	c.want(c.call("status", `{}`), loop.StatusInterrupted, 2)
}

func TestMCPJoinsASlowCheck(t *testing.T) {
	t.Parallel()
	p := newMCPProject(t)
	// The slow gate reaches out of the project, so it runs there, where nothing can be proven.
	p.env = append(p.env, "RALPH_CRITIC=never")
	c := p.connect(mcpLegacy, "--max-wait=200ms")
	wantChecking := func(tool, arguments string) {
		t.Helper()
		if r := c.try(tool, arguments); !r.Checking || r.Accepted != nil {
			t.Fatalf("%s gave %+v", tool, r)
		}
	}
	start := fmt.Sprintf(`{"prompt": "Find the answer.", "gates": [%q]}`, mcpSlowGate)
	wantChecking("start", start)
	wantChecking("start", start)
	c.write("../released", "1")
	c.want(c.call("start", start), loop.StatusRunning, 1, "Find the answer.")
	c.eventually("progress was shown", func() bool { return c.progress.Load() > 0 })

	// A check that ends between two calls is handed over, not run again.
	c.write("answer.txt", "41\n")
	wantChecking("iterate", `{}`)
	c.write("../released", "2")
	c.eventually("the check is over", func() bool { return !c.call("status", `{}`).Checking })
	r := c.call("complete", `{}`)
	c.want(r, loop.StatusRunning, 2, "the answer is not 42")
	if !strings.Contains(r.Next, "earlier ralph_iterate") {
		t.Errorf("another tool's call was told %q", r.Next)
	}

	// A server that ends takes its gate along, and the next one takes the claim up.
	c.write("answer.txt", "42\n")
	wantChecking("complete", `{}`)
	c.await(`[ "$(wc -l <../runs)" -eq 3 ]`)
	c.must(c.Close())
	if pid := c.sh("tail -n 1 ../runs"); running(pid) {
		t.Errorf("the gate %s outlived the server", pid)
	}
	c = c.connect(mcpModern, "--max-wait=200ms")
	wantChecking("complete", `{}`)
	c.write("../released", "9")
	c.eventually("the check is over", func() bool { return !c.call("status", `{}`).Checking })
	r = c.call("complete", `{"summary": "Reworded."}`)
	c.want(r, loop.StatusCompleted, 2)
	if !r.accepted() || c.sh("grep -c . ../runs") != "4" {
		t.Errorf("accepted %v after %s runs", r.accepted(), c.sh("grep -c . ../runs"))
	}
}

func TestMCPCancelGetsPastWaitingCalls(t *testing.T) {
	t.Parallel()
	for _, callers := range []int{50, 150} {
		c := newMCPProject(t).connect(mcpModern)
		c.write("../released", "1")
		c.call("start", fmt.Sprintf(`{"prompt": "x", "gates": [%q]}`, mcpSlowGate))
		c.write("answer.txt", "42\n")
		var calls sync.WaitGroup
		calls.Go(func() {
			if r := c.try("complete", `{}`); r.accepted() {
				t.Errorf("the cancelled check gave %+v", r)
			}
		})
		c.await(`[ "$(wc -l <../runs)" -eq 2 ]`)
		var cancelled atomic.Bool
		var woken atomic.Int64
		for range callers {
			calls.Go(func() {
				if c.try("status", `{"wait_seconds": 22}`).ID != "" && cancelled.Load() {
					woken.Add(1)
				}
			})
		}
		// Only a call that is waiting reports progress.
		c.eventually("the calls are waiting", func() bool { return c.progress.Load() > 50 })
		cancelled.Store(true)
		c.want(c.call("cancel", `{"reason": "enough"}`), loop.StatusStopped, 1)
		calls.Wait()
		if woken.Load() == 0 {
			t.Errorf("none of %d calls was still waiting when the cancel came", callers)
		}
		c.eventually("the gate is stopped", func() bool { return !running(c.sh("tail -n 1 ../runs")) })
	}
}

func TestMCPDoesNotResumeALoopThatIsAtItsLimit(t *testing.T) {
	t.Parallel()
	p := newMCPProject(t)
	p.write("ralph.toml", "agent.command = 'echo 41 >answer.txt'\ntest.command = 'sh check.sh'\n")
	p.sh("ralph run -n 1 'Find the answer.' || true")
	c := p.connect(mcpModern)
	c.want(c.call("resume", `{}`), loop.StatusLimit, 1)
}

func TestMCPBackgroundLoop(t *testing.T) {
	t.Parallel()
	p := newMCPProject(t)
	p.write("../agent.sh", `echo 42 >answer.txt; env | grep ^RALPH_ >../env.part; mv ../env.part ../env
		until [ -e ../go ]; do sleep 0.02; done`)
	p.write("ralph.toml", "agent.command = 'sh ../agent.sh'\ntest.command = 'sh check.sh'\n")
	t.Cleanup(func() { _ = p.command("ralph", "cancel").Run() })
	first := p.connect(mcpLegacy)
	first.call("start", `{"prompt": "Find the answer.", "mode": "background", "sandbox": false}`)
	p.must(first.Close())
	p.await("rm ../env")

	c := p.connect(mcpModern)
	c.refuses("complete", `{}`, "ralph's own agents")
	c.call("cancel", `{}`)
	c.want(c.ended(), loop.StatusStopped, c.ended().Iteration)
	c.call("resume", `{}`)
	p.await("test -e ../env")

	// The test plays the agent's side, in the agent's environment.
	agent := p
	agent.env = append(strings.Split(p.sh("cat ../env"), "\n"), p.env...)
	spawned := agent.connect(mcpModern, "-C", p.dir)
	listed, err := spawned.ListTools(t.Context(), nil)
	p.must(err)
	if len(listed.Tools) != 3 {
		t.Errorf("a spawned agent sees %d tools", len(listed.Tools))
	}
	spawned.refuses("cancel", `{}`, "not found")
	spawned.refuses("record_guardrail", `{"title": "a", "instruction": "b", "project": "../home"}`,
		"only that loop's project")
	r := spawned.call("complete", `{"summary": "fix: the answer"}`)
	if r.Accepted != nil || !strings.Contains(r.Next, "recorded") {
		t.Errorf("the claim gave %+v", r)
	}
	agent.env = append(agent.env, "RALPH_ROLE=critic")
	agent.connect(mcpModern).refuses("complete", `{}`, "a critic")
	p.write("../go", "")
	r = c.ended()
	c.want(r, loop.StatusCompleted, r.Iteration)
}

func TestMCPFindsTheProject(t *testing.T) {
	t.Parallel()
	p, other := newMCPProject(t), newMCPProject(t)
	home := filepath.Join(p.dir, "../home")
	for name, test := range map[string]struct {
		dir, flag, variable, arguments string
		roots                          []string
		want, refusal                  string
	}{
		"argument":      {dir: home, flag: other.dir, arguments: `"project": "` + p.dir + `"`, want: p.dir},
		"flag":          {dir: home, flag: p.dir, variable: other.dir, want: p.dir},
		"variable":      {dir: home, variable: p.dir, roots: []string{other.dir}, want: p.dir},
		"root":          {dir: other.dir, roots: []string{p.dir}, want: p.dir},
		"one of roots":  {dir: p.dir, roots: []string{other.dir, p.dir}, want: p.dir},
		"folder":        {dir: filepath.Join(p.dir, ".git"), want: p.dir},
		"several roots": {dir: home, roots: []string{other.dir, p.dir}, refusal: "several folders"},
		"home":          {dir: home, refusal: "no project"},
		"file system /": {dir: "/", refusal: "no project"},
	} {
		cmd := p.command("ralph", "mcp", "-C", test.flag)
		// It needs neither git nor any other program.
		cmd.Dir = test.dir
		cmd.Env = append(slices.Clip(cmd.Env), "CLAUDE_PROJECT_DIR="+test.variable, "PATH=")
		r := p.dial(&mcp.CommandTransport{Command: cmd}, mcpLegacy, test.roots...).try("status", "{"+test.arguments+"}")
		if r.Project != test.want || !strings.Contains(r.failure, test.refusal) {
			t.Errorf("%s: got the project %q and the error %q", name, r.Project, r.failure)
		}
	}
}

func TestMCPPrompts(t *testing.T) {
	t.Parallel()
	c := newMCPProject(t).connect(mcpModern)
	for name, argument := range map[string]string{"start_loop": "task", "write_plan": "goal"} {
		params := &mcp.GetPromptParams{Name: name, Arguments: map[string]string{argument: "Cap the fees."}}
		got, err := c.GetPrompt(t.Context(), params)
		c.must(err)
		if !strings.HasSuffix(got.Messages[0].Content.(*mcp.TextContent).Text, "Cap the fees.") {
			t.Errorf("%s lacks its argument", name)
		}
		if _, err := c.GetPrompt(t.Context(), &mcp.GetPromptParams{Name: name}); err == nil {
			t.Errorf("%s was given with no %s", name, argument)
		}
	}
}
