// Package land brings accepted work onto the branch. Every loop lands work in the same way, whether it has one worker
// or several. The candidate gets its ticks and becomes a commit, with the project's hooks and signing. Then the branch
// moves to that commit.
//
// A landing never overwrites or removes a file of the user's, and checks for that at the moment of landing. If such a
// file keeps ralph from moving the user's branch, a loop in worktrees goes on with a branch of its own.
package land

import (
	"context"
	"errors"
	"sync"

	"ralph/loop"
	"ralph/loop/folder"
	"ralph/loop/protect"
	"ralph/loop/repo"
	"ralph/loop/store"
	"ralph/loop/workspace"
	"ralph/loop/workspace/inplace"
	"ralph/loop/workspace/worktree"
)

// Queue lands the work of one loop, one task at a time.
type Queue struct {
	loop      *store.Loop
	trusted   *protect.Trusted
	git       *repo.Repo
	project   *inplace.Tree
	checkouts workspace.Checkouts

	// Builder makes the candidates that the queue lands. Users keeps the user's copy of the task files up to date.
	Builder Builder
	Users   UsersFiles

	turnstile sync.Mutex
	// refused is the last commit of the user's onto which the loop's work could not be moved. ralph does not try that
	// commit again.
	refused string
}

// NewQueue returns the queue of a loop. The parameter `project` is the user's own folder.
func NewQueue(
	ctx context.Context, l *store.Loop, trusted *protect.Trusted, project *inplace.Tree, checkouts workspace.Checkouts,
) (*Queue, error) {
	git, err := l.Repo(ctx)
	return &Queue{
		loop: l, trusted: trusted, git: git, project: project, checkouts: checkouts,
		Builder: Builder{loop: l, trusted: trusted, git: git, project: project.Files(), checkouts: checkouts},
		Users:   UsersFiles{loop: l, trusted: trusted, git: git},
	}, err
}

// Enter waits until no other worker of this process is landing work or otherwise changing the loop's current tree. Call
// leave to let the next worker do so. Other processes are kept out by the project's branch lock.
func (q *Queue) Enter() (leave func()) {
	q.turnstile.Lock()
	return q.turnstile.Unlock
}

// Request is accepted work that is to land.
type Request struct {
	Candidate Candidate
	// Captured is the worker's tree as its agent left it.
	Captured loop.Checkpoint
	// Workspace is the agent's folder, in which the agent may have written a progress entry.
	Workspace folder.Folder
	Judgement loop.Judgement
	// Resumed says that the task's unfinished work was saved on a branch earlier. Landing the task deletes that branch.
	Resumed bool
	// HooksMayRewrite allows git's hooks to change files. If they do, Land does not land the work, and returns their
	// changes in [Setback.Rewrites] so that they can be added to the candidate.
	HooksMayRewrite bool
}

// Setback says why work has not landed. Exactly one of Refusal, Rewrites and BranchMoved is set, and no judgement has
// been recorded.
type Setback struct {
	// Refusal is git's refusal of the commit. The agent sees it as one more red gate.
	Refusal *loop.GateResult
	// Cause says why git refused the commit, as far as ralph can tell from git's output.
	Cause loop.Refusal
	// Rewrites holds the changes that a git hook has made to the files. The work must pass the gates with these changes
	// before it can land.
	Rewrites repo.Changes
	// BranchMoved says that the branch has moved away from the commit on which the work is based. For a loop in the
	// project's own folder, it means that the user has committed since the work was captured.
	BranchMoved bool
}

// FailedCommit returns the output of a `git commit` that has failed, in the form of a red gate.
func FailedCommit(output string) *loop.GateResult {
	return &loop.GateResult{Command: "git commit", ExitCode: 1, Output: output, Own: true}
}

// Refusal returns ralph's own refusal of some work, in the form of a red gate whose command is `step`. The parameter
// `reason` is a short clause for people, and `details` tells the agent what to do.
func Refusal(step, reason, details string) *loop.GateResult {
	return &loop.GateResult{Command: step, Reason: reason, Output: details, Own: true}
}

// Land ticks and commits the work, moves the branch and records the judgement. If the work cannot land, it returns a
// setback that says why. The caller must have called [Queue.Enter].
func (q *Queue) Land(ctx context.Context, request Request) (setback *Setback, err error) {
	release, err := q.loop.Project.BranchLock().Take(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	err = q.loop.WithFilesLock(func() error {
		setback, err = q.land(ctx, request)
		return err
	})
	return setback, err
}

func (q *Queue) land(ctx context.Context, request Request) (*Setback, error) {
	j, c := request.Judgement, request.Candidate
	e, err := q.newEntry(ctx)
	if err != nil {
		return nil, err
	}
	s := e.state
	if s.Contract.InWorktrees() && !c.StandsOn(s.Tree) {
		return &Setback{BranchMoved: true}, nil
	}
	j.Ticked = s.Ticks(j)
	if err := e.add(request.Workspace, j); err != nil {
		return nil, err
	}
	made := commit{id: c.Work.Head}
	if s.Commits(j) {
		var setback *Setback
		made, setback, err = q.committer(s).commit(ctx, request, &e.after)
		if err != nil || setback != nil {
			return setback, err
		}
	}
	if j.Pins, err = e.store(); err != nil {
		return nil, err
	}
	// The protected files that the task was allowed to change are trusted in their new version from now on.
	unlocked := c.Touched.Only(protect.Matcher(s.Contract)).Paths()
	if j.Pins.Protected, err = q.trusted.StoreFromTree(ctx, s, c.Work.Tree, unlocked); err != nil {
		return nil, err
	}
	j.Undone = s.Workers[j.Turn.Worker].Undone
	j.Unchecked = made.unchecked || s.GatesReadProject && s.Contract.InWorktrees()
	if made.id != c.Base.Head && !s.Shadow {
		j.Commit = made.id
	}
	if made.id != c.Work.Head {
		j.Stat.Commits++
		j.Landed.Commits++
	}

	// The rest of the landing cannot be cancelled, so that it completes even if the loop is ending.
	ctx = context.WithoutCancel(ctx)
	if j.Tree, err = q.destination(ctx, s, request, made.id); err != nil {
		return nil, err
	}
	if !s.Contract.InWorktrees() && made.id == c.Work.Head {
		// This landing makes no commit. If the gates have rewritten files in their checkout, copy those changes
		// straight into the project's folder.
		err = q.folderOf(s).write(ctx, request.Captured.Tree, c.Work.Tree)
	} else {
		_, err = q.loop.Record(loop.Event{Landing: &j})
	}
	if err != nil {
		return nil, err
	}
	if request.Resumed {
		q.deleteTaskBranch(ctx, j)
	}
	err = q.deliver(ctx, s, c.Work.Head, j)
	if errors.Is(err, errBranchMoved) {
		return &Setback{BranchMoved: true}, nil
	}
	return nil, err
}

// destination returns the checkpoint that the loop will be at after a landing: the given commit, together with the
// changes that stay uncommitted. It is stored in the [loop.Event.Landing] event before the branch moves.
func (q *Queue) destination(
	ctx context.Context, s loop.State, request Request, commit string,
) (loop.Checkpoint, error) {
	if !s.Contract.InWorktrees() {
		captured := request.Captured
		return loop.Checkpoint{Head: commit, Tree: captured.Tree, Index: captured.Index}, nil
	}
	return q.carryUsersChanges(ctx, s.Tree, commit)
}

// carryUsersChanges returns the loop's tree for the new commit `tip`. The tree keeps the user's uncommitted changes
// from the checkpoint `old`, in the files that the new commits do not touch.
func (q *Queue) carryUsersChanges(ctx context.Context, old loop.Checkpoint, tip string) (loop.Checkpoint, error) {
	tree := loop.Checkpoint{Head: tip, Tree: tip, Submodules: old.Submodules}
	if old.Tree == old.Head {
		return tree, nil
	}
	carried, err := q.git.Trees().CarryOver(ctx, old.Head, old.Tree, tip)
	if carried != "" {
		tree.Tree = carried
	}
	return tree, err
}

// deliver moves the branch from the commit `parent` to the judgement's commit, writes the task files, and records the
// judgement. It can be repeated after a crash.
func (q *Queue) deliver(ctx context.Context, s loop.State, parent string, j loop.Judgement) error {
	landed := s
	landed.Pins = j.Pins
	after, err := q.trusted.TaskFiles(landed)
	if err != nil {
		return err
	}
	if s.Contract.InWorktrees() {
		if j.Unmerged, err = q.branchOf(s).follow(ctx, j.Tree.Head, after); err != nil {
			return err
		}
		landed.Tree, landed.Unmerged = j.Tree, j.Unmerged
		if j.Pins, err = q.Users.show(ctx, landed, after); err != nil {
			return err
		}
	} else if j.Tree, err = q.folderOf(s).advance(ctx, parent, j.Tree, after); err != nil {
		return err
	}
	return q.trusted.Record(loop.Event{Judged: &j})
}

// FinishLandings completes the landings that a dead driver had begun.
func (q *Queue) FinishLandings(ctx context.Context) error {
	s, err := q.loop.State()
	if err != nil {
		return err
	}
	for _, w := range s.Workers {
		if w.Landing == nil {
			continue
		}
		err := q.loop.Project.BranchLock().Hold(func() error {
			return q.loop.WithFilesLock(func() error { return q.finishLanding(ctx, *w.Landing) })
		})
		// It is no error if the landing is blocked or the branch has moved on. The turn is then judged again.
		_, isBlocked := errors.AsType[*loop.BlockedError](err)
		if err != nil && !isBlocked && !errors.Is(err, errBranchMoved) {
			return err
		}
	}
	return nil
}

func (q *Queue) finishLanding(ctx context.Context, j loop.Judgement) error {
	s, err := q.loop.State()
	if err != nil {
		return err
	}
	made, err := q.git.Commits().Read(ctx, j.Tree.Head)
	if err != nil {
		// The commit cannot be read, probably because git has pruned it. This is reported as a moved branch, so that
		// the turn is judged again.
		return errBranchMoved
	}
	if s.Contract.InWorktrees() {
		q.deleteTaskBranch(ctx, j)
	}
	return q.deliver(ctx, s, made.Parent, j)
}

// deleteTaskBranch deletes the branch with a task's unfinished work. Call it only after the landing is in the journal.
func (q *Queue) deleteTaskBranch(ctx context.Context, j loop.Judgement) {
	q.git.Branches().Delete(ctx, worktree.BranchOf(q.loop.ID, j.Turn.Task))
}

// Record writes a judgement that lands nothing to the journal, and adds the turn's entry to the progress file. The
// parameter `agents` is the folder in which the agent worked.
func (q *Queue) Record(ctx context.Context, agents folder.Folder, j loop.Judgement) error {
	return q.loop.WithFilesLock(func() error {
		e, err := q.newEntry(ctx)
		if err != nil {
			return err
		}
		if err := e.add(agents, j); err != nil {
			return err
		}
		j.Undone = e.state.Workers[j.Turn.Worker].Undone
		if j.Pins, err = q.publishEntry(ctx, e); err != nil {
			return err
		}
		return q.trusted.Record(loop.Event{Judged: &j})
	})
}
