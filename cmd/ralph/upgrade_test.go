//go:build unix

package main

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// secondHalfAgent never writes TASK.first, so such a file in a commit is work from before the upgrade.
const secondHalfAgent = `cat > /dev/null
[ "$RALPH_ROLE" != critic ] || { echo '<verdict>APPROVED</verdict>'; exit; }
echo second > "$RALPH_TASK_ID.second"
echo '<promise>DONE</promise>'
`

// storedStatus is the part of `status --json` that an upgrade must not change.
type storedStatus struct {
	State     string
	Driver    string
	Iteration int
	Limit     int `json:"max_iterations"`
	Tasks     storedCounts
}

type storedCounts struct{ Total, Done, Blocked int }

type storedReport struct {
	storedStatus
	ID, Project, Goal string
	Work              []struct{ ID, Standing, Commit, Ref string }
}

// storedLoop is a scene of testdata/upgrade/record.sh, and what ralph must make of it.
type storedLoop struct {
	scene  string
	status storedStatus
	// guardrail is a text of the project's one guardrail, if it has one.
	guardrail string
	// goOn takes an unfinished loop to its end.
	goOn func(desk)
}

func storedLoops() []storedLoop {
	var (
		all        = storedCounts{Total: 3, Done: 3}
		first      = storedCounts{Total: 3, Done: 1}
		promptOpen = storedCounts{Total: 1}
		promptDone = storedCounts{Total: 1, Done: 1}
	)
	return []storedLoop{
		{"serial_finished", storedStatus{"completed", "runner", 3, 50, all}, "Count from one", nil},
		{"serial_blocked", storedStatus{"blocked", "runner", 5, 50, storedCounts{3, 2, 1}}, "Stuck on Two", retryT2},
		{"serial_limit", storedStatus{"limit", "runner", 2, 2, first}, "", resumeWithKeptFlags},
		{"serial_cancelled", storedStatus{"stopped", "runner", 2, 50, first}, "", resumeHalfDone("T2")},
		{"serial_killed", storedStatus{"interrupted", "runner", 2, 50, first}, "", resumeHalfDone("T2")},
		{"serial_killed", storedStatus{"interrupted", "runner", 2, 50, first}, "", repeatTheCommand},
		{"serial_long", storedStatus{"limit", "runner", 28, 28, storedCounts{30, 28, 0}}, "", resumeTheLongList},
		{"parallel_finished", storedStatus{"completed", "runner", 3, 50, all}, "", nil},
		{"parallel_cancelled", storedStatus{"stopped", "runner", 3, 50, first}, "", resumeHalfDone("T2", "T3")},
		{"parallel_killed", storedStatus{"interrupted", "runner", 3, 50, first}, "", resumeHalfDone("T2", "T3")},
		{"self_finished", storedStatus{"completed", "self", 2, 20, promptDone}, "", nil},
		{"self_running", storedStatus{"running", "self", 2, 20, promptOpen}, "", claimByCommand},
		{"hook_finished", storedStatus{"completed", "hook", 2, 5, promptDone}, "", nil},
		{"hook_running", storedStatus{"running", "hook", 2, 5, promptOpen}, "", claimByHook},
		{"sandbox_finished", storedStatus{"completed", "runner", 3, 50, all}, "", nil},
		{"sandbox_limit", storedStatus{"limit", "runner", 1, 1, first}, "", nil},
		{"sandbox_half", storedStatus{"limit", "runner", 2, 2, first}, "", resumeSandboxed},
	}
}

// TestUpgrade opens what the release at commit 31a7f21 stored, and finishes the loops that it left unfinished.
func TestUpgrade(t *testing.T) {
	t.Parallel()
	for _, stored := range storedLoops() {
		t.Run(stored.scene, func(t *testing.T) {
			d := newDesk(t)
			id := d.unpack("testdata/upgrade/31a7f21/" + stored.scene + ".tar.gz")
			d.must(os.WriteFile(d.path("home/agent.sh"), []byte(secondHalfAgent), 0o644))
			stored.checkStatus(d, id)
			stored.checkReport(d, id)
			stored.checkGuardrails(d)
			d.mentions("ralph log", id, fmt.Sprint("Iteration ", stored.status.Iteration))
			if stored.goOn != nil {
				stored.goOn(d)
				stored.checkCompleted(d, id)
			}
			d.expect("git status --porcelain", " M notes.txt\n?? mine.txt")
			d.expect("cat notes.txt mine.txt", "committed\nuncommitted\nuntracked")
		})
	}
}

func (s storedLoop) checkStatus(d desk, id string) {
	var got storedReport
	d.decode("ralph status --json", &got)
	if got.storedStatus != s.status || got.ID != id || got.Project != d.path("p") {
		d.Errorf("the status is %+v, want %+v of loop %s", got, s.status, id)
	}
}

func (s storedLoop) checkReport(d desk, id string) {
	var got storedReport
	d.decode("ralph report --json", &got)
	if got.storedStatus != s.status || got.ID != id {
		d.Errorf("the report has %+v, want %+v of loop %s", got, s.status, id)
	}
	closed := 0
	for _, work := range got.Work {
		switch work.Standing {
		case "closed":
			closed++
			d.mentions("git show --name-only --format= "+work.Commit, ".second")
			d.mentions("ralph report", work.Commit[:7])
		case "stuck":
			d.expect("git show "+work.Ref+":"+work.ID+".first", "first")
			d.mentions("ralph report", work.Ref)
		}
	}
	if closed != s.status.Tasks.Done {
		d.Errorf("the report has %d closed tasks, want %d", closed, s.status.Tasks.Done)
	}
}

func (s storedLoop) checkGuardrails(d desk) {
	var got []struct{ Title, Trigger, Instruction string }
	d.decode("ralph guardrail list --json", &got)
	if s.guardrail == "" {
		if len(got) > 0 {
			d.Errorf("the guardrails are %+v, want none", got)
		}
		return
	}
	if len(got) != 1 || !strings.Contains(fmt.Sprint(got[0]), s.guardrail) {
		d.Errorf("the guardrails are %+v, want one about %q", got, s.guardrail)
	}
	// The state folder has a copy of them.
	d.mentions("mv .ralph ../aside; ralph guardrail list; rm -rf .ralph; mv ../aside .ralph", s.guardrail)
}

// checkCompleted checks that the same loop went on, and that each task has one commit on the user's branch.
func (s storedLoop) checkCompleted(d desk, id string) {
	var got storedReport
	d.decode("ralph status --json", &got)
	total := s.status.Tasks.Total
	if got.ID != id || got.State != "completed" || got.Tasks != (storedCounts{Total: total, Done: total}) {
		d.Errorf("the status is %+v, want loop %s completed\n%s", got, id, d.sh("ralph log"))
	}
	if got.Iteration < s.status.Iteration {
		d.Errorf("the count of iterations fell from %d to %d", s.status.Iteration, got.Iteration)
	}
	d.expect("git branch --show-current", "main")
	d.expect("git rev-list --count main -- '*.second'", fmt.Sprint(total))
	d.expect("git worktree list --porcelain | grep -c '^worktree '", "1")
	if s.status.Driver == "runner" {
		d.expect(`git show main:todo.md | grep -c '\[x\]'`, fmt.Sprint(total))
	}
}

// checkBothHalves checks that one commit holds the work from before the upgrade and the work from after it.
func checkBothHalves(d desk, task string) {
	d.Helper()
	files := strings.Fields(d.sh("git log --full-diff --name-only --format= main -- " + task + ".second"))
	files = slices.DeleteFunc(files, func(name string) bool { return name == "todo.md" })
	if want := []string{task + ".first", task + ".second"}; !slices.Equal(files, want) {
		d.Errorf("the commit of %s has %q, want %q\n%s", task, files, want, d.sh("ralph log"))
	}
}

func resumeHalfDone(tasks ...string) func(desk) {
	return func(d desk) {
		d.sh("ralph resume")
		for _, task := range tasks {
			checkBothHalves(d, task)
		}
	}
}

func repeatTheCommand(d desk) {
	d.sh(`ralph run --tasks todo.md --gate 'test ! -e broken' --agent-command 'sh ~/agent.sh'`)
	checkBothHalves(d, "T2")
}

func resumeWithKeptFlags(d desk) {
	d.sh("ralph resume -n 10")
	checkBothHalves(d, "T2")
	d.expect("cd; ls before.*", "before.3\nbefore.4")
}

func resumeTheLongList(d desk) {
	d.sh("ralph resume -n 30")
}

func retryT2(d desk) {
	d.sh("ralph tasks retry T2")
	d.sh("ralph resume")
}

func claimByCommand(d desk) {
	d.mentions("ralph prompt", "Write the answer", "wrote the first half")
	d.sh("echo second > answer.second; ralph complete 'feat: write the answer'")
	checkBothHalves(d, "answer")
}

func claimByHook(d desk) {
	const stop = `printf '{"session_id":"a","cwd":"%s","last_assistant_message":"<promise>DONE</promise>"}' "$PWD" |
		ralph hook claude stop --scope user`
	d.mentions(stop, `"decision":"block"`, "check.sh")
	d.sh("echo second > answer.second")
	d.sh(stop)
	checkBothHalves(d, "answer")
}

// resumeSandboxed finishes a loop that has a branch of its own, and merges that.
func resumeSandboxed(d desk) {
	if runtime.GOOS != "linux" {
		d.Skip("a container's ralph runs only on Linux")
	}
	d.sh(`CONTAINERS="$WORK/engine" ralph resume -n 50; git merge -q --ff-only work`)
	checkBothHalves(d, "T2")
}
