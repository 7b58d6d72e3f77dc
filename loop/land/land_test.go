package land_test

import (
	"context"
	"testing"

	"ralph/loop"
	"ralph/loop/draft"
	"ralph/loop/land"
	"ralph/loop/proc"
	"ralph/loop/repo"
	"ralph/loop/store/storetest"
	"ralph/loop/workspace"
	"ralph/loop/workspace/inplace"
	"ralph/loop/workspace/worktree"
)

// landing is the work on a list's first task, captured and accepted.
type landing struct {
	user    *storetest.Project
	loop    *storetest.Loop
	queue   *land.Queue
	request land.Request
}

const project = `printf -- '- [ ] Greet\n- [ ] Part\n' > tasks.md; echo one | tee a.txt > b.txt; commit first
`

// prepare starts a loop in project, after the script before, and runs the script work as its agent would.
func prepare(t *testing.T, kind loop.WorkspaceKind, before, work string) landing {
	ctx, user := t.Context(), storetest.New(t, project+before)
	l := user.Start(draft.Request{List: "tasks.md", Workspace: kind})
	begun, stored := l.BeginTurn(), l.Loop.Loop
	tree, err := inplace.Open(ctx, stored, l.Trusted)
	storetest.Must(t, err)
	var provider workspace.Provider = inplace.Provider{Tree: tree}
	if kind == loop.Worktree {
		provider = worktree.NewProvider(stored, l.Trusted, nil)
	}
	ws, err := provider.Open(ctx, 0)
	storetest.Must(t, err)
	exit, err := ws.Run(ctx, proc.Command{Argv: proc.Shell(work)})
	storetest.Must(t, err)
	storetest.Equal(t, "the exit of the work", exit, proc.Exit{})
	captured, err := provider.Collect(ctx, 0)
	storetest.Must(t, err)

	queue, err := land.NewQueue(ctx, stored, l.Trusted, tree, &worktree.Checkouts{Loop: stored, Trusted: l.Trusted})
	storetest.Must(t, err)
	candidate, err := queue.Builder.Candidate(ctx, l.Now().Workers[0].Job.Base, captured.Checkpoint)
	storetest.Must(t, err)
	return landing{user, l, queue, land.Request{
		Candidate: candidate, Captured: captured.Checkpoint, Workspace: ws.Files(), HooksMayRewrite: true,
		Judgement: loop.Judgement{Turn: begun, Outcome: loop.Accepted},
	}}
}

func (l landing) land(t *testing.T) *land.Setback {
	setback, err := l.queue.Land(t.Context(), l.request)
	storetest.Must(t, err)
	return setback
}

func inEachKind(t *testing.T, test func(*testing.T, loop.WorkspaceKind)) {
	for _, kind := range []loop.WorkspaceKind{loop.InPlace, loop.Worktree} {
		t.Run(string(kind), func(t *testing.T) { test(t, kind) })
	}
}

func TestWorkLandsAsOneCommitWithItsTickAndWithoutTheUsersChanges(t *testing.T) {
	inEachKind(t, func(t *testing.T, kind loop.WorkspaceKind) {
		l := prepare(t, kind, "echo mine > b.txt; echo mine | tee loose.txt > staged.txt; git add staged.txt",
			"echo two > a.txt; touch new.txt")
		storetest.Equal(t, "the setback", l.land(t), nil)
		storetest.Equal(t, "the history", l.user.Sh("git log --format=%s"), "feat: greet\nfirst")
		storetest.Equal(t, "the commit", l.user.Sh("git diff --name-only HEAD~ HEAD"), "a.txt\nnew.txt\ntasks.md")
		storetest.Equal(t, "the files", l.user.Sh("cat a.txt b.txt tasks.md"), "two\nmine\n- [x] Greet\n- [ ] Part")
		storetest.Equal(t, "the user's changes", l.user.Sh("git status --porcelain"),
			" M b.txt\nA  staged.txt\n?? loose.txt")
	})
}

func TestAHookThatRefusesLandsNothing(t *testing.T) {
	inEachKind(t, func(t *testing.T, kind loop.WorkspaceKind) {
		l := prepare(t, kind, "hook pre-commit 'echo not like this; exit 1'", "echo two > a.txt")
		storetest.Equal(t, "the setback", l.land(t),
			&land.Setback{Refusal: land.FailedCommit("not like this")})
		storetest.Equal(t, "the history and the list", l.user.Sh("git log --format=%s; head -1 tasks.md"),
			"first\n- [ ] Greet")
	})
}

func TestWhatAHookRewritesJoinsTheWorkBeforeItLands(t *testing.T) {
	inEachKind(t, func(t *testing.T, kind loop.WorkspaceKind) {
		l := prepare(t, kind, "hook pre-commit 'echo tidy > a.txt; git add a.txt'", "echo untidy > a.txt")
		setback := l.land(t)
		if setback == nil {
			t.Fatal("the work has landed with a rewrite that no gate has seen")
		}
		storetest.Equal(t, "the rewrites", setback.Rewrites.Paths(), []string{"a.txt"})

		var err error
		l.request.Candidate, err = l.queue.Builder.Join(t.Context(), l.request.Candidate, setback.Rewrites)
		storetest.Must(t, err)
		storetest.Equal(t, "the second setback", l.land(t), nil)
		storetest.Equal(t, "the file", l.user.Sh("git show HEAD:a.txt; cat a.txt; git status --porcelain"),
			"tidy\ntidy")
	})
}

func TestACommitOfTheUsersInPlaceSendsTheWorkBack(t *testing.T) {
	l := prepare(t, loop.InPlace, "", "echo two > a.txt")
	l.user.Sh("git commit -q --allow-empty -m mine")
	storetest.Equal(t, "the setback", l.land(t), &land.Setback{BranchMoved: true})
	storetest.Equal(t, "the history and the list", l.user.Sh("git log --format=%s; head -1 tasks.md"),
		"mine\nfirst\n- [ ] Greet")
}

func TestNoFileOfTheUsersIsOverwritten(t *testing.T) {
	for _, test := range []struct{ name, meanwhile, file string }{
		{"an edited file", "echo mine > a.txt", "a.txt"},
		{"an edited file that the work deletes", "echo mine > b.txt", "b.txt"},
		{"a staged version", "echo mine > a.txt; git add a.txt; echo one > a.txt", "a.txt"},
		{"an untracked file", "mkdir new; echo mine > new/file", "new/file"},
		{"an ignored file", "mkdir -p new .git/info; echo new >> .git/info/exclude; echo mine > new/file", "new/file"},
		{"a file in a new folder's place", "echo mine > new", "new"},
	} {
		t.Run(test.name, func(t *testing.T) {
			l := prepare(t, loop.Worktree, "", "echo two > a.txt; rm b.txt; mkdir new; echo two > new/file")
			l.user.Sh(test.meanwhile)
			const view = "git rev-parse HEAD; git ls-files --stage; grep -r '' *"
			before := l.user.Sh(view)
			storetest.Equal(t, "the setback", l.land(t), nil)
			s := l.loop.Now()
			storetest.Equal(t, "the user's tree", l.user.Sh(view), before)
			storetest.Equal(t, "why the branch stays", s.Unmerged, "the change would overwrite your "+test.file)
			storetest.Equal(t, "the work on the loop's branch", l.user.Sh("git show "+s.OwnBranch()+":new/file"), "two")

			l.user.Sh("git reset -q --hard; rm -rf new")
			storetest.Must(t, l.queue.FollowAgain(t.Context()))
			storetest.Equal(t, "the files once the way is free",
				l.user.Sh("cat new/file; head -1 tasks.md; git status --porcelain"), "two\n- [x] Greet")
			storetest.Equal(t, "the branches", l.user.Sh("git branch"), "* main")
		})
	}
}

func TestTheLoopsWorkGoesOnTopOfTheUsersCommitsOnlyIfItHoldsThere(t *testing.T) {
	for _, test := range []struct {
		name, meanwhile string
		red             bool
		history, told   string
	}{
		{"it fits", "echo mine > b.txt", false, "feat: greet\nmine\nfirst", ""},
		{"it conflicts", "echo mine > a.txt", false, "mine\nfirst", "conflicts with your new commits in a.txt"},
		{"it turns a gate red", "echo mine > b.txt", true, "mine\nfirst",
			"does not pass the gates on top of your new commits"},
	} {
		t.Run(test.name, func(t *testing.T) {
			l := prepare(t, loop.Worktree, "", "echo two > a.txt")
			l.user.Sh(test.meanwhile + "; commit mine")
			storetest.Equal(t, "the setback", l.land(t), nil)
			storetest.Must(t, l.queue.CatchUp(t.Context(),
				func(_ context.Context, at loop.Checkpoint) ([]loop.GateResult, error) {
					storetest.Equal(t, "the tree that is checked",
						l.user.Sh("git show "+at.Tree+":a.txt "+at.Tree+":b.txt"), "two\nmine")
					return []loop.GateResult{{Command: "make test", Passed: !test.red}}, nil
				}))
			storetest.Equal(t, "the user's history", l.user.Sh("git log --format=%s; git status --porcelain"),
				test.history)
			storetest.Equal(t, "the work", l.user.Sh("git show "+l.loop.Now().WorkBranch()+":a.txt"), "two")
			storetest.Says(t, l.loop.Notes(), test.told)
		})
	}
}

func TestWorkDoesNotLandOnATipThatAnotherProcessHasMoved(t *testing.T) {
	l := prepare(t, loop.Worktree, "", "echo two > a.txt")
	checked := l.loop.Now().Tree
	moved := repo.Clean(l.user.Sh("echo other > b.txt; commit other; git rev-parse HEAD"))
	storetest.Must(t, l.queue.RecordCheckFrom(t.Context(), checked, loop.Check{Tree: moved}))
	storetest.Equal(t, "the setback", l.land(t), &land.Setback{BranchMoved: true})

	storetest.Must(t, l.queue.RecordCheckFrom(t.Context(), checked, loop.Check{Tree: checked}))
	storetest.Equal(t, "the loop's tree after a check that began before the move", l.loop.Now().Tree, moved)
	storetest.Equal(t, "the history", l.user.Sh("git log --format=%s"), "other\nfirst")
}

// TestABranchThatTheUserMakesDuringALandingDoesNotTakeTheWorkAway switches branch from a filter, which git runs while
// ralph writes the landed files.
func TestABranchThatTheUserMakesDuringALandingDoesNotTakeTheWorkAway(t *testing.T) {
	l := prepare(t, loop.Worktree, "", "echo two > a.txt")
	l.user.Sh(`git config filter.switch.smudge "cd $PWD; git branch mine; git symbolic-ref HEAD refs/heads/mine; cat"
echo 'a.txt filter=switch' > .git/info/attributes`)
	storetest.Equal(t, "the setback", l.land(t), nil)
	storetest.Equal(t, "the branch", l.user.Sh("git branch --show-current"), "mine")
	storetest.Equal(t, "the work on both branches", l.user.Sh("git show main:a.txt mine:a.txt"), "two\ntwo")
}

func TestATaskThatTheUserResetsAwayIsNeverOpenOnATreeThatHasItsWork(t *testing.T) {
	l := prepare(t, loop.Worktree, "", "echo two > a.txt")
	storetest.Equal(t, "the setback", l.land(t), nil)
	first := l.user.Sh("git reset -q --hard HEAD~; git rev-parse HEAD")
	// An idle worker wakes at each event, and reads the latest state.
	l.loop.Project.Options.OnEvent = func(loop.State, loop.Event) {
		if s := l.loop.Now(); s.Counts().Done == 0 {
			storetest.Equal(t, "the commit that the task would start from", s.Tree.Head, first)
		}
	}
	noGates := func(context.Context, loop.Checkpoint) ([]loop.GateResult, error) { return nil, nil }
	storetest.Must(t, l.queue.CatchUp(t.Context(), noGates))
	storetest.Equal(t, "the tasks that are done", l.loop.Now().Counts().Done, 0)
}
