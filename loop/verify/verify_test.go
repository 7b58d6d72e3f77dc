package verify_test

import (
	"strings"
	"testing"

	"ralph/loop"
	"ralph/loop/draft"
	"ralph/loop/prompt"
	"ralph/loop/store/storetest"
	"ralph/loop/turn"
	"ralph/loop/verify"
	"ralph/loop/workspace/inplace"
	"ralph/loop/workspace/worktree"
)

// fixture is a loop that works in the project's own folder, and checks on copies of it.
type fixture struct {
	verify.Verifier
	loop    *storetest.Loop
	project *inplace.Tree
}

func start(t *testing.T, p *storetest.Project, gates ...string) fixture {
	l := p.Start(draft.Request{Gates: gates})
	stored := l.Loop.Loop
	project, err := inplace.Open(t.Context(), stored, l.Trusted)
	storetest.Must(t, err)
	checkouts := &worktree.Checkouts{Loop: stored, Trusted: l.Trusted}
	return fixture{verify.Verifier{Loop: stored, Trusted: l.Trusted, Checkouts: checkouts, Caller: turn.Caller{Loop: stored}}, l, project}
}

// check claims the turn's task, and runs the gates on the project's files.
func (f fixture) check(t *testing.T, begun loop.Turn) verify.Result {
	_, err := f.loop.Record(loop.Event{Claimed: &loop.Claim{}})
	storetest.Must(t, err)
	work, err := f.project.Capture(t.Context())
	storetest.Must(t, err)
	result, err := f.Work(t.Context(), begun, work.Checkpoint, f.project)
	storetest.Must(t, err)
	return result
}

func TestTheBaselineShowsWhetherACopyIsFaithful(t *testing.T) {
	for _, test := range []struct{ name, gate, unfaithful, sign string }{
		{name: "a green gate", gate: "grep -q code main.txt"},
		{name: "a gate that is red in both", gate: "grep -q more main.txt"},
		{name: "a path into the project", gate: "grep -q code PROJECT/main.txt", unfaithful: "main.txt, in the project's own folder"},
		{name: "a path beside the project", gate: "cat ../sibling", unfaithful: "names ../sibling, which is beside"},
		{name: "a file that copies leave out", gate: "cat __pycache__/main.pyc", unfaithful: "fails in a copy in another way"},
		{name: "a gate that finds no code and says so", gate: "cat *.txt || echo nothing to check"},
		{name: "a hidden way into the project", gate: `cat "$(cat .where)"`, sign: "stays green when all but the tests is removed"},
	} {
		t.Run(test.name, func(t *testing.T) {
			p := storetest.New(t, `echo code > main.txt; echo "$PWD/main.txt" > .where; echo __pycache__ > .gitignore; commit first
mkdir __pycache__; touch __pycache__/main.pyc ../sibling`)
			f := start(t, p, strings.ReplaceAll(test.gate, "PROJECT", p.Dir))
			at, err := f.project.Survey(t.Context())
			storetest.Must(t, err)
			baseline, err := f.TakeBaseline(t.Context(), f.project, at)
			storetest.Must(t, err)
			if (baseline.Unfaithful == "") != (test.unfaithful == "") || (baseline.Sign == "") != (test.sign == "") {
				t.Fatalf("the baseline is %+v", baseline)
			}
			storetest.Says(t, baseline.Unfaithful, test.unfaithful)
			storetest.Says(t, baseline.Sign, test.sign)
		})
	}
}

// runMain is a gate that runs the project's code, and is red without it.
const runMain = `code=$(cat main.txt) && eval "$code"`

func TestAClaimThatRestsOnAnIgnoredFileIsRedAndIsToldWhy(t *testing.T) {
	p := storetest.New(t, "echo '*.local' > .gitignore; echo true > main.txt; commit first")
	f := start(t, p, "pwd -P; "+runMain)
	begun := f.loop.BeginTurn()
	p.Sh("echo 'cat config.local' > main.txt; touch config.local")
	red := f.check(t, begun).Gates[0]
	storetest.Equal(t, "whether the gate passed", red.Passed, false)
	storetest.Says(t, red.Output, "passes in your folder", "no commit holds them: config.local.", "\n"+p.Dir+"\n")

	p.Sh("git add --force config.local")
	storetest.Equal(t, "whether it passes once the file is tracked", f.check(t, begun).Gates[0].Passed, true)
}

func TestGatesWriteOnlyInTheCheckoutAndCannotChangeTheNextGate(t *testing.T) {
	p := storetest.New(t, "echo true > main.txt; echo 'grep -q true main.txt' > check.sh; commit first")
	f := start(t, p, runMain, "sh check.sh")
	begun := f.loop.BeginTurn()
	p.Sh(`echo 'echo exit > check.sh; echo tidy > main.txt' > main.txt`)
	result := f.check(t, begun)
	storetest.Equal(t, "which gates passed", []bool{result.Gates[0].Passed, result.Gates[1].Passed}, []bool{true, false})
	storetest.Equal(t, "the checkout afterwards", p.Sh("git show "+result.After.Tree+":main.txt"), "tidy")
	storetest.Equal(t, "the agent's files", p.Sh("cut -c-9 main.txt check.sh"), "echo exit\ngrep -q t")
}

func TestTheCriticJudgesACheckoutAndMayNotChangeIt(t *testing.T) {
	for _, test := range []struct {
		name, critic string
		approved     bool
		reasons      string
	}{
		{"it approves", "grep -q hello new.txt && echo '<verdict>APPROVED</verdict>'", true, ""},
		{"it objects", "echo 'It has no test.'; echo '<verdict>REJECTED</verdict>'", false, "It has no test."},
		{"it edits a file", "echo better > new.txt; echo '<verdict>APPROVED</verdict>'", false, "The critic changed files"},
		{"it adds a file", "touch more.txt; echo '<verdict>APPROVED</verdict>'", false, "The critic changed files"},
	} {
		t.Run(test.name, func(t *testing.T) {
			p := storetest.New(t, "commit first")
			p.Env["RALPH_AGENT_COMMAND"] = test.critic
			f := start(t, p)
			begun := f.loop.BeginTurn()
			p.Sh("echo hello > new.txt")
			work, err := f.project.Capture(t.Context())
			storetest.Must(t, err)

			critique, err := f.Critique(t.Context(), begun, work.Checkpoint, prompt.Claim{Why: "there is no gate"})
			if err != nil || critique == nil {
				t.Fatalf("there is no verdict: %v", err)
			}
			storetest.Equal(t, "whether it approved", critique.Approved, test.approved)
			storetest.Says(t, critique.Reasons, test.reasons)
			storetest.Equal(t, "the agent's files", p.Sh("ls; cat new.txt"), "new.txt\nhello")
		})
	}
}
