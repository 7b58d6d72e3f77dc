//go:build real && unix

package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	model "ralph/scripts/modelserver"
)

const (
	agentClaim = "Fixed the answer.\n<promise>DONE</promise>"
	approval   = "1. MET: the change does it\n<verdict>APPROVED</verdict>"
	answerTest = `[ "$(cat answer.txt)" = 42 ] || { echo "the answer is not 42"; exit 1; }`
)

// agentProject is a repository with a failing test, the built ralph, and real CLIs that talk to a scripted model.
type agentProject struct {
	*testing.T
	dir   string
	home  *model.Home
	model *model.Server
}

// loopEnd is what `ralph run --json` says last.
type loopEnd struct {
	State, Reason string
	Iteration     int
	CostUSD       *float64 `json:"cost_usd"`
	Tasks         struct{ Total, Done int }
}

// TestRealAgents builds ralph once for all the scenarios.
func TestRealAgents(t *testing.T) {
	bin := buildStatic(t)
	for _, scenario := range []struct {
		name, backends string
		play           func(p agentProject, backend string)
	}{
		{"a false claim is refused", "claude codex", falseClaimIsRefused},
		{"a task list is finished", "copilot gemini pi opencode", taskListIsFinished},
		{"the critic runs the gate", "claude codex copilot gemini opencode", criticRunsTheGate},
		{"the critic only reads", "pi", criticOnlyReads},
		{"a critic that edits does not count", "claude codex", criticsEditVoidsItsApproval},
		{"codex rejects a stub", "claude", codexRejectsAStub},
		{"tools are attached", "claude codex copilot gemini pi opencode", toolsAreAttached},
		{"a server's tools are limited", "claude codex copilot gemini", serversToolsAreLimited},
		{"a pre-tool script denies", "claude codex copilot gemini pi opencode", preToolScriptDenies},
		{"a usage limit is waited out", "claude", usageLimitIsWaitedOut},
		{"the fallback takes over", "claude", fallbackTakesOver},
		{"an outage passes", "claude codex copilot gemini pi opencode", outagePasses},
		{"a bad key blocks", "claude", badKeyBlocks},
		{"the cost cap holds", "claude pi", costCapHolds},
	} {
		for backend := range strings.FieldsSeq(scenario.backends) {
			t.Run(scenario.name+"/"+backend, func(t *testing.T) {
				t.Parallel()
				p := agentProject{T: t, dir: t.TempDir(), home: model.NewHome(t), model: model.Start(t)}
				p.home.Connect(backend, p.model)
				p.home.Set("RALPH="+filepath.Join(bin, "ralph"), "RALPH_BACKEND="+backend)
				if backend == "pi" {
					p.home.Set("RALPH_ALLOW_ALL=true")
				}
				p.write("test.sh", answerTest)
				p.sh("git init -q && git add . && git commit -qm first")
				scenario.play(p, backend)
			})
		}
	}
}

func (p agentProject) path(name string) string { return filepath.Join(p.dir, name) }

func (p agentProject) write(name, content string) {
	p.Helper()
	if err := os.WriteFile(p.path(name), []byte(content), 0o644); err != nil {
		p.Fatal(err)
	}
}

func (p agentProject) exists(name string) bool {
	_, err := os.Stat(p.path(name))
	return err == nil
}

func (p agentProject) command(script string) *exec.Cmd {
	cmd := exec.CommandContext(p.Context(), "sh", "-c", script)
	cmd.Dir, cmd.Env = p.dir, p.home.Env
	return cmd
}

func (p agentProject) sh(script string) string {
	p.Helper()
	out, err := p.command(script).CombinedOutput()
	if err != nil {
		p.Errorf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

// run runs a loop to its end, which must be in that state after that many iterations.
func (p agentProject) run(args, state string, iterations int) (end loopEnd) {
	p.Helper()
	var progress bytes.Buffer
	cmd := p.command(`exec "$RALPH" run --json --max-time 5m --no-inhibit-sleep ` + args)
	cmd.Stderr = &progress
	out, err := cmd.Output()
	p.Logf("%s%s", &progress, out)
	out = bytes.TrimSpace(out)
	parseErr := json.Unmarshal(out[bytes.LastIndexByte(out, '\n')+1:], &end)
	err = errors.Join(err, parseErr)
	if end.State != state || end.Iteration != iterations || (err == nil) != (state == "completed") {
		p.Fatalf("the loop ended as %+v, %v; want %s after %d", end, err, state, iterations)
	}
	return end
}

const fixTheAnswer = `--gate 'sh test.sh' -p 'Make the test pass.'`

// solve is a turn that does the work and claims it, and then the critic's approval.
func (p agentProject) solve() []model.Step {
	return []model.Step{model.Write(p.path("answer.txt"), "42\n"), model.Say(agentClaim), model.Say(approval)}
}

func (p agentProject) modelSaw(text string) bool {
	return slices.ContainsFunc(p.model.Requests(), func(r model.Request) bool { return r.Mentions(text) })
}

func falseClaimIsRefused(p agentProject, _ string) {
	p.model.Add(model.Write(p.path("notes.txt"), "It is probably fine.\n"), model.Say(agentClaim),
		model.Write(p.path("answer.txt"), "42\n"),
		model.Shell("sh test.sh && git add answer.txt && git status --short"),
		model.Say(agentClaim), model.Say(approval))
	p.run(fixTheAnswer, "completed", 2)
	requests := p.model.Requests()
	if !requests[2].Mentions("the answer is not 42") || !requests[4].Mentions("A  answer.txt") {
		p.Error("the agent was not told of the failure, or could not run the gate and git")
	}
	if got := p.sh("git rev-list --count HEAD; git show HEAD:answer.txt; git status --short"); got != "2\n42" {
		p.Errorf("want one new commit and a clean tree, got:\n%s", got)
	}
}

func taskListIsFinished(p agentProject, _ string) {
	p.write("PLAN.md", "- [ ] Write the answer\n- [ ] Write the notes\n")
	p.sh("git add . && git commit -qm plan")
	p.model.Add(p.solve()...)
	p.model.Add(model.Write(p.path("notes.txt"), "notes\n"), model.Shell("sh test.sh"))
	p.model.Add(model.Say(agentClaim), model.Say(approval))
	end := p.run(`--gate 'sh test.sh' --tasks PLAN.md`, "completed", 2)
	got := p.sh(`grep -c '\[x\]' PLAN.md; git show HEAD:answer.txt HEAD:notes.txt`)
	if got != "2\n42\nnotes" || end.Tasks.Done != 2 {
		p.Errorf("tasks = %+v, with:\n%s", end.Tasks, got)
	}
}

func toolsAreAttached(p agentProject, _ string) {
	// The user's server is a second ralph, behind a script that needs its variable.
	p.home.Set("SECRET=expanded")
	p.write("serve.sh", `[ "$KEY" = expanded ] && exec "$1" mcp`)
	p.write("ralph.toml", `[mcpServers.own]
command = "sh"
args = ["serve.sh", "${RALPH}"]
env = { KEY = "${SECRET}" }
`)
	p.model.Add(
		model.Write(p.path("answer.txt"), "42\n"),
		model.Call("own", "ralph_status", "{}"),
		model.Call("ralph", "ralph_record_guardrail",
			`{"title":"Mind the answer","trigger":"always","instruction":"Keep it 42."}`),
		model.Call("ralph", "ralph_complete", `{"summary":"Wrote the answer."}`),
		model.Say("That is all."),
		model.Say(approval))
	p.run(fixTheAnswer, "completed", 1)
	if requests := p.model.Requests(); !requests[2].Mentions(`"running"`) {
		p.Error("the user's server did not answer")
	}
	p.sh(`"$RALPH" guardrail list | grep -q 'Mind the answer'`)
}

func serversToolsAreLimited(p agentProject, backend string) {
	// The user's server is a second ralph, which could record a guardrail if it were not held to one tool.
	p.write("ralph.toml", `mcpServers.own = { command = "${RALPH}", args = ["mcp"], tools = ["ralph_status"] }`)
	// Only Claude Code cannot keep to the list at full access.
	access := " --allow-all"
	if backend == "claude" {
		access = ""
	}
	p.model.Add(
		model.Call("own", "ralph_status", "{}"),
		model.Call("own", "ralph_record_guardrail", `{"title":"Not listed","instruction":"Keep it 42."}`),
		model.Call("ralph", "ralph_record_guardrail", `{"title":"Mind the answer","instruction":"Write 42."}`))
	p.model.Add(p.solve()...)
	p.run(fixTheAnswer+access, "completed", 1)
	if !p.model.Requests()[1].Mentions(`"running"`) {
		p.Error("the listed tool did not answer")
	}
	lessons := p.sh(`"$RALPH" guardrail list`)
	if strings.Contains(lessons, "Not listed") || !strings.Contains(lessons, "Mind the answer") {
		p.Errorf("want only the guardrail that went through ralph's own server, got:\n%s", lessons)
	}
}

func preToolScriptDenies(p agentProject, _ string) {
	p.write("ralph.toml",
		`hooks.pre-tool = 'case $RALPH_TOOL_ARGS in *vetoed*) echo "not that one" >&2; exit 1;; esac'`)
	p.model.Add(model.Write(p.path("vetoed"), "no\n"))
	p.model.Add(p.solve()...)
	p.run(fixTheAnswer, "completed", 1)
	if p.exists("vetoed") || !p.modelSaw("not that one") {
		p.Error("the tool ran, or the agent was not told why it did not")
	}
}

func usageLimitIsWaitedOut(p agentProject, _ string) {
	p.home.Subscribe()
	var reset time.Time
	p.model.Add(model.Do(func(model.Request) model.Step {
		reset = time.Now().Add(5 * time.Second).Truncate(time.Second)
		return model.UsageLimit(reset)
	}), model.Do(func(model.Request) model.Step {
		// The wait for a limit with no stated reset is two minutes.
		if late := time.Since(reset); late < 0 || late > time.Minute {
			p.Errorf("the agent came back %v after the reset", late)
		} else {
			p.Logf("the agent came back %v after the reset", late)
		}
		return p.solve()[0]
	}), model.Say(agentClaim), model.Say(approval))
	p.run(fixTheAnswer+" -n 1", "completed", 1)
}

func fallbackTakesOver(p agentProject, _ string) {
	p.home.Subscribe()
	p.model.Add(model.UsageLimit(time.Now().Add(5 * time.Hour)))
	p.home.Connect("codex", model.Start(p.T, p.solve()...))
	p.run(fixTheAnswer+" -n 1 --fallback codex", "completed", 1)
}

func outagePasses(p agentProject, _ string) {
	p.write("ralph.toml", `hooks.on-network-wait = 'touch "$HOME/waiting"'`)
	p.model.Add(model.Do(func(model.Request) model.Step {
		p.model.Down()
		go func() {
			p.sh(`until [ -e "$HOME/waiting" ]; do sleep 0.1; done`)
			p.model.Up()
		}()
		return model.Hang()
	}))
	p.model.Add(p.solve()...)
	p.run(fixTheAnswer+" -n 1 --network-retry 1s", "completed", 1)
}

func badKeyBlocks(p agentProject, _ string) {
	p.model.Add(model.Fail(http.StatusUnauthorized))
	end := p.run(fixTheAnswer, "blocked", 1)
	if n := len(p.model.Requests()); n > 9 || !strings.Contains(end.Reason, "claude auth login") {
		p.Errorf("after %d requests: %s", n, end.Reason)
	}
}

func costCapHolds(p agentProject, _ string) {
	for range 200 {
		p.model.Add(model.Shell("sleep 0.2; git status"))
	}
	// A reply costs less than a fifth of a cent.
	if end := p.run(fixTheAnswer+" --max-cost 0.005", "limit", 1); *end.CostUSD < 0.005 || *end.CostUSD > 0.007 {
		p.Errorf("it spent $%v", *end.CostUSD)
	}
}
