package verify_test

import (
	"strings"
	"testing"
	"time"

	"ralph/loop"
	"ralph/loop/draft"
	"ralph/loop/proc"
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
	return fixture{verify.Verifier{Loop: stored, Trusted: l.Trusted, Checkouts: checkouts}, l, project}
}

// work is the project's files as a claim of the turn.
func (f fixture) work(t *testing.T, begun loop.Turn) verify.Work {
	s := f.loop.Now()
	job := s.Workers[0].Job
	now, err := f.project.Capture(t.Context())
	storetest.Must(t, err)
	git, err := f.loop.Repo(t.Context())
	storetest.Must(t, err)
	touched, err := git.Diff(t.Context(), job.Base.Tree, now.Tree)
	storetest.Must(t, err)
	return verify.Work{
		State: s, Job: job, Turn: begun, Task: s.Task(nil, begun.Task), Base: job.Base, Candidate: now.Checkpoint,
		Touched: touched, Agents: f.project, IsClaim: true,
	}
}

func (f fixture) check(t *testing.T, begun loop.Turn) verify.Result {
	result, err := f.Check(t.Context(), f.work(t, begun), nil)
	storetest.Must(t, err)
	return result
}

func TestTheBaselineShowsWhetherACopyIsFaithful(t *testing.T) {
	for _, test := range []struct{ name, gate, unfaithful, sign string }{
		{name: "a green gate", gate: "grep -q code main.txt"},
		{name: "a gate that is red in both", gate: "grep -q more main.txt"},
		{name: "a path into the project", gate: "grep -q code PROJECT/main.txt",
			unfaithful: "main.txt, in the project's own folder"},
		{name: "a path beside the project", gate: "cat ../sibling", unfaithful: "names ../sibling, which is beside"},
		{name: "a file that copies leave out", gate: "cat __pycache__/main.pyc",
			unfaithful: "fails in a copy in another way"},
		{name: "a gate that finds no code and says so", gate: "cat *.txt || echo nothing to check"},
		{name: "a hidden way into the project", gate: `cat "$(cat .where)"`,
			sign: "stays green when all but the tests is removed"},
	} {
		t.Run(test.name, func(t *testing.T) {
			p := storetest.New(t, `echo code > main.txt; echo "$PWD/main.txt" > .where; echo __pycache__ > .gitignore
				commit first
mkdir __pycache__; touch __pycache__/main.pyc ../sibling`)
			f := start(t, p, strings.ReplaceAll(test.gate, "PROJECT", p.Dir))
			at, err := f.project.Survey(t.Context())
			storetest.Must(t, err)
			baseline, err := f.TakeBaseline(t.Context(), f.project, at)
			storetest.Must(t, err)
			if (baseline.WhyGatesInPlace == "") != (test.unfaithful == "") ||
				(baseline.Sign == "") != (test.sign == "") {
				t.Fatalf("the baseline is %+v", baseline)
			}
			storetest.Says(t, baseline.WhyGatesInPlace, test.unfaithful)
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
	storetest.Equal(t, "which gates passed", []bool{result.Gates[0].Passed, result.Gates[1].Passed},
		[]bool{true, false})
	storetest.Equal(t, "the checkout afterwards", p.Sh("git show "+result.After.Tree+":main.txt"), "tidy")
	storetest.Equal(t, "the agent's files", p.Sh("cut -c-9 main.txt check.sh"), "echo exit\ngrep -q t")
}

// ask has a shell command judge the project's files as the critic.
func ask(t *testing.T, critic, work string) (*storetest.Project, loop.Critique) {
	p := storetest.New(t, "commit first")
	p.Env["RALPH_AGENT_COMMAND"] = critic
	f := start(t, p)
	begun := f.loop.BeginTurn()
	p.Sh(work)
	stored := f.loop.Loop.Loop
	checkouts := &worktree.Checkouts{Loop: stored, Trusted: f.Trusted, ForCritic: true}
	claim := prompt.Claim{Why: "there is no gate", Task: loop.Task{Criteria: []string{"It greets", "It has a test"}}}
	critique, err := verify.Critic{Loop: stored, Caller: turn.Caller{Loop: stored}, Checkouts: checkouts}.
		Ask(t.Context(), f.work(t, begun), claim, []string{"coverage.out"})
	if err != nil || critique == nil {
		t.Fatalf("there is no verdict: %v", err)
	}
	return p, *critique
}

const approve = "echo '<verdict>APPROVED</verdict>'"

func TestTheCriticJudgesACheckoutAndMayNotChangeIt(t *testing.T) {
	for _, test := range []struct {
		name, critic string
		approved     bool
		objections   string
	}{
		{"it approves", "grep -q hello new.txt && " + approve, true, ""},
		{"it objects", "echo 'It has no test.'; echo '<verdict>REJECTED</verdict>'", false, "It has no test."},
		{"it approves in spite of a criterion", "echo '2. NOT MET: none'; " + approve, false,
			`"It has a test" is not met: none`},
		{"it edits a file", "echo better > new.txt; " + approve, false, "The critic changed new.txt"},
		{"it adds a file", "touch more.txt; " + approve, false, "The critic changed more.txt"},
		{"a gate that it runs leaves a file", "touch coverage.out; " + approve, true, ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			p, critique := ask(t, test.critic, "echo hello > new.txt")
			storetest.Equal(t, "whether it approved", critique.Approved, test.approved)
			storetest.Says(t, critique.Objections(), test.objections)
			storetest.Equal(t, "the agent's files", p.Sh("ls; cat new.txt"), "new.txt\nhello")
		})
	}
}

func TestALargeDiffReachesTheCriticFileByFile(t *testing.T) {
	const critic = `prompt=$(cat); [ ${#prompt} -lt 10000 ] && echo "$prompt" | grep -c '^+small$'
for diff in $(echo "$prompt" | sed -n 's/^- [a-z]*.txt: //p'); do tail -n 1 "$diff"; done; ` + approve
	_, critique := ask(t, "sh -c "+proc.Quote(critic),
		"seq 900000 > huge.txt; seq 20000 > large.txt; echo small > small.txt")
	storetest.Says(t, critique.Reasons, "1\n(The rest of this diff is left out. Read the file itself.)\n+20000")
}

func TestOnlyQuickGatesRunBehindARedOne(t *testing.T) {
	for wall, want := range map[time.Duration]int{time.Millisecond: 2, time.Minute: 1} {
		p := storetest.New(t, "echo true > main.txt; commit first")
		f := start(t, p, runMain, "cat main.txt")
		begun := f.loop.BeginTurn()
		p.Sh("echo false > main.txt")
		work := f.work(t, begun)
		work.Job.BaselineGates[1].Wall = wall
		result, err := f.Check(t.Context(), work, nil)
		storetest.Must(t, err)
		storetest.Equal(t, "how many gates ran, with a second one of "+wall.String(), len(result.Gates), want)
	}
}

func TestAGreenGateRunsAgainIfAnotherTreeHasBeenBuiltInItsCheckoutSince(t *testing.T) {
	p := storetest.New(t, "echo built > .gitignore; echo good > main.txt; commit first")
	f := start(t, p, "cp main.txt built", "grep good built")
	begun := f.loop.BeginTurn()
	for _, step := range []struct {
		content            string
		recalled, isPassed bool
	}{{"bad", false, false}, {"bad", true, false}, {"good again", false, true}, {"bad", false, false}} {
		p.Sh("echo " + step.content + " > main.txt")
		gates := f.check(t, begun).Gates
		storetest.Equal(t, "whether the build of "+step.content+" was left out", gates[0].Recalled, step.recalled)
		storetest.Equal(t, "whether its test passed", gates[1].Passed, step.isPassed)
	}
}
