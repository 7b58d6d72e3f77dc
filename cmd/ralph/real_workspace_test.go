//go:build real && unix

package main

import (
	"encoding/json"
	"path/filepath"
	"testing"

	model "ralph/scripts/modelserver"
)

const workThroughPlan = `--tasks PLAN.md --gate 'sh test.sh'`

// TestRealWorkspaces has real CLIs finish a list in the project's own folder, and in a worktree beside a busy user.
func TestRealWorkspaces(t *testing.T) {
	bin := buildStatic(t)
	for name, play := range map[string]func(agentProject){"in place": listInPlace, "detached": listBesideTheUser} {
		for _, backend := range []string{"claude", "codex"} {
			t.Run(name+"/"+backend, func(t *testing.T) {
				t.Parallel()
				p := agentProject{T: t, dir: t.TempDir(), home: model.NewHome(t), model: model.Start(t)}
				p.home.Connect(backend, p.model)
				p.home.Set("RALPH="+filepath.Join(bin, "ralph"), "RALPH_BACKEND="+backend)
				p.write("test.sh", answerTest)
				p.write("notes.txt", "committed\n")
				p.write("PLAN.md", "- [ ] Write the answer\n- [ ] Write the second part\n- [ ] Write the third part\n")
				p.sh("git init -q && git add . && git commit -qm first")
				play(p)
			})
		}
	}
}

// scriptPlan gives the model a turn and a verdict for each task. While the agent waits for the first reply of a turn,
// the user runs that turn's command in the project.
func (p agentProject) scriptPlan(user [3]string) {
	work := [3]string{
		"echo 42 > answer.txt && git rev-parse --show-toplevel > folder.txt",
		"sh test.sh && echo second > second.txt",
		"git status --short && cat second.txt > third.txt",
	}
	for i, command := range work {
		first := model.Do(func(model.Request) model.Step {
			p.sh(user[i])
			return model.Shell(command)
		})
		p.model.Add(first, model.Say(agentClaim), model.Say(approval))
	}
}

func (p agentProject) expect(script, want string) {
	p.Helper()
	if got := p.sh(script); got != want {
		p.Errorf("%s printed\n%s\nwant\n%s", script, got, want)
	}
}

func (p agentProject) expectPlanOnMain() {
	p.Helper()
	p.expect("git show main:answer.txt main:second.txt main:third.txt", "42\nsecond\nsecond")
	p.expect(`git show main:PLAN.md | grep -c '\[x\]'`, "3")
}

func listInPlace(p agentProject) {
	p.write("notes.txt", "uncommitted\n")
	p.scriptPlan([3]string{"true", "true", "true"})
	p.run(workThroughPlan, "completed", 3)

	p.expectPlanOnMain()
	p.expect("git show main:folder.txt", p.sh("git rev-parse --show-toplevel"))
	p.expect("git rev-list --count main", "4")
	p.expect("git status --short; cat notes.txt", "M notes.txt\nuncommitted")
}

func listBesideTheUser(p agentProject) {
	p.scriptPlan([3]string{
		"echo uncommitted > notes.txt",
		"echo mine > mine.txt && git add mine.txt && git commit -qm 'my own commit'",
		"git switch -qc mine && echo draft > draft.txt",
	})
	// A test that fails must not leave the loop running. There is nothing to cancel after one that passes.
	defer func() { _ = p.command(`"$RALPH" cancel`).Run() }()
	p.sh(`"$RALPH" run --detach --max-time 5m --no-inhibit-sleep ` + workThroughPlan)
	p.Log(p.sh(`"$RALPH" log --follow`))

	var status struct {
		loopEnd
		Merged bool
	}
	if err := json.Unmarshal([]byte(p.sh(`"$RALPH" status --json`)), &status); err != nil {
		p.Fatal(err)
	}
	if status.State != "completed" || status.Iteration != 3 || !status.Merged {
		p.Fatalf("the loop is %+v, want it completed and merged after 3 iterations", status)
	}

	p.expectPlanOnMain()
	if p.sh("git show main:folder.txt") == p.sh("git rev-parse --show-toplevel") {
		p.Error("the agent worked in the user's folder")
	}
	p.expect("git log --format=%s main -- mine.txt notes.txt draft.txt", "my own commit\nfirst")

	// The user is where they went, with the work that had landed by then, and with their own changes.
	p.expect("git status --short --branch", "## mine\n M notes.txt\n?? draft.txt")
	p.expect("cat notes.txt draft.txt mine.txt second.txt", "uncommitted\ndraft\nmine\nsecond")
	if p.exists("third.txt") {
		p.Error("the last task landed on the branch that the user had switched to")
	}
}
