package land

import (
	"context"
	"slices"

	"ralph/loop"
	"ralph/loop/protect"
	"ralph/loop/repo"
	"ralph/loop/secret/leak"
	"ralph/loop/store"
	"ralph/loop/workspace"
)

// Revision is a person's change to what has landed for one task.
type Revision struct {
	Task loop.Task
	// Mark is the task's new mark in the list.
	Mark loop.Mark
	// Adds is a change that is to land, or nil. Removes holds the landed changes that are to be taken off the branch,
	// the oldest first.
	Adds    *loop.Span
	Removes []loop.Span
	// Mixed identifies the changes in Removes that may also contain the user's own edits, which were committed together
	// with the task's work. Removing the task's work must keep those edits.
	Mixed []loop.MixedLanding
	// Judgement is used to write the message of the revision's commit.
	Judgement loop.Judgement
	// IsOwn reports whether ralph has made the given commit for this loop. A revision never removes or rewrites any
	// other commit.
	IsOwn func(commit string) bool
	// ChecksInPlace says that Check runs in the project's own folder, where it always sees the user's changes.
	ChecksInPlace bool
	// Check runs the gates on the revision's result. If it returns an error, the revision is refused.
	Check Checker
}

// reviser carries out one revision.
type reviser struct {
	Revision
	queue *Queue
	git   *repo.Repo
	state loop.State
	files protect.TaskFiles
	done  loop.Settlement
	// undoes holds the changes that take the task's own work back, in the order in which they apply.
	undoes []loop.Span
}

// Revise carries out a revision, and records the errand's result in the journal. If the revision is refused, the branch
// is not moved and the task keeps its mark. The caller must have called [Queue.Enter].
func Revise(ctx context.Context, q *Queue, revision Revision, done loop.Settlement) (loop.Settlement, error) {
	s, files, err := q.trusted.Current()
	if err != nil {
		return done, err
	}
	r := &reviser{Revision: revision, queue: q, git: q.git, state: s, files: files, done: done}
	r.done.Branch, r.done.From = s.WorkBranch(), s.Tree.Head
	if err := r.checkBranch(ctx); err != nil {
		return done, err
	}
	if err := r.findUndoes(ctx); err != nil {
		return done, err
	}
	c, err := r.candidate(ctx)
	if err != nil {
		return done, err
	}
	move := loop.Span{From: r.done.From, To: c.Commit}
	if err := refuseOverwriting(ctx, r.git, r.done.Branch, move, files); err != nil {
		return done, err
	}
	checkout, err := q.carryUsersChanges(ctx, r.landedTree(), c.Commit)
	if err != nil {
		return done, err
	}
	r.done.Gates, err = r.Check(ctx, checkout)
	if err != nil {
		return done, err
	}
	if r.Mark == loop.Done {
		if err := r.checkWithoutNewChanges(ctx, checkout); err != nil {
			return done, err
		}
	}
	changes, err := r.git.Diff(ctx, move.From, move.To)
	if err != nil {
		return done, err
	}
	r.done.Files = changes.Without(files.Holds).Paths()
	err = q.loop.Project.BranchLock().Hold(func() error {
		return q.loop.WithFilesLock(func() error { return r.land(ctx, c) })
	})
	return r.done, err
}

// hasOtherJob reports whether the project's folder holds unfinished work on another task.
func (r *reviser) hasOtherJob() bool {
	return r.state.HasJobInPlace() && r.state.Workers[0].Job.Task != r.Task.ID
}

// landedTree returns the loop's tree without any unfinished work.
func (r *reviser) landedTree() loop.Checkpoint {
	if r.state.HasJobInPlace() {
		return r.state.Workers[0].Job.Base
	}
	return r.state.Tree
}

// checkBranch returns an error unless the branch is at the commit where ralph has left it. It also returns an error if
// the branch ends with commits of another task that is unfinished.
func (r *reviser) checkBranch(ctx context.Context) error {
	s := r.state
	if r.hasOtherJob() && r.landedTree().Head != s.Tree.Head {
		return loop.Problemf("the branch ends with commits of the unfinished task %q", s.Workers[0].Job.Title).
			Fix("let the loop finish that task first, or skip it")
	}
	if head := headOf(ctx, r.git, r.done.Branch); head != s.Tree.Head && !r.isCutShort(ctx, head) {
		return errMoved(r.done.Branch)
	}
	return nil
}

// isCutShort reports whether it was ralph, and not a person, that left the loop's own branch at the unexpected commit
// `head`. That is so if ralph was killed during an earlier errand after it had moved the branch, or if it has not
// created the branch yet.
func (r *reviser) isCutShort(ctx context.Context, head string) bool {
	return r.isOnOwnBranch() && head == r.git.Refs().Resolve(ctx, r.queue.loop.Ref("tip"))
}

func (r *reviser) isOnOwnBranch() bool {
	return r.state.Unmerged != "" || r.state.Contract.KeepsOwnBranch()
}

// candidate returns a candidate with the revision's changes to the code. The task's new mark is added when the
// candidate lands.
func (r *reviser) candidate(ctx context.Context) (Candidate, error) {
	parent := r.state.Tree.Head
	tree, err := r.revisedTree(ctx, parent)
	if err != nil {
		return Candidate{}, err
	}
	if len(r.Removes) > 0 {
		lifted, err := r.lift(ctx)
		if err != nil {
			return Candidate{}, err
		}
		r.done.Replaced, r.done.Reverted = lifted, lifted == nil
		parent = r.done.Renamed(parent)
	}
	if len(r.done.Replaced) > 0 {
		tree = parent
	}
	c := Candidate{Base: repo.Clean(parent), Work: loop.Checkpoint{Head: parent, Tree: tree}}
	if c.Touched, err = r.git.Diff(ctx, parent, tree); err != nil {
		return c, err
	}
	if len(c.Touched) == 0 {
		c.Work.Tree = parent
	}
	if r.Adds != nil {
		if err := r.checkAdded(ctx, c); err != nil {
			return c, err
		}
	}
	c.Commit, err = r.git.Commits().FromCheckpoint(ctx, c.Work, "wip: the work that is being checked")
	return c, err
}

// revisedTree returns tree with the revision's changes made to it.
func (r *reviser) revisedTree(ctx context.Context, tree string) (string, error) {
	changes := slices.Clone(r.undoes)
	leftOut := r.files.Holds
	if r.Adds != nil {
		notWork, err := r.queue.trusted.NotWork()
		if err != nil {
			return "", err
		}
		changes, leftOut = append(changes, *r.Adds), notWork
	}
	for _, change := range changes {
		patched, conflicts, err := r.git.Trees().Transplant(ctx, change, tree, leftOut)
		if err != nil {
			return "", err
		}
		if len(conflicts) > 0 {
			return "", &ConflictError{Files: conflicts}
		}
		tree = patched
	}
	return tree, nil
}

// ConflictError names the files in which a revision conflicts with later work.
type ConflictError struct{ Files []string }

func (e *ConflictError) Error() string {
	return "it conflicts with later changes to " + loop.Abbreviate(e.Files)
}

// checkAdded returns an error if the work that a person accepts has conflict markers or secrets. No commit may hold
// either, even at a person's request.
func (r *reviser) checkAdded(ctx context.Context, c Candidate) error {
	conflicted, err := r.git.Trees().Conflicted(ctx, c.Base.Head, c.Work.Tree)
	if err != nil {
		return err
	}
	if len(conflicted) > 0 {
		return &ConflictError{Files: conflicted}
	}
	leaks := workspace.Leaks{Loop: r.queue.loop, Trusted: r.queue.trusted, Git: r.git}
	found, err := leaks.OfLoop(r.state).InChanges(ctx, c.Base.Head, c.Touched)
	if err == nil && len(found) > 0 {
		return loop.Problemf("its work holds %s", loop.Abbreviate(leak.Describe(found))).
			Fix("have the task done again without that, or commit the work yourself")
	}
	return err
}

// land commits the candidate with the task's new mark, moves the branch, and records the errand's result in the
// journal.
func (r *reviser) land(ctx context.Context, c Candidate) error {
	q := r.queue
	e, err := q.newEntry(ctx)
	if err != nil {
		return err
	}
	r.state.Pins = e.state.Pins
	if !loop.IsSynthetic(r.Task.ID) {
		if e.after.List, err = e.after.List.Mark(r.Mark, r.Task.ID); err != nil {
			return err
		}
	}
	if r.done.To, err = r.commit(ctx, c, &e.after); err != nil {
		return err
	}
	if r.Adds != nil {
		r.done.Work = &loop.Span{From: r.done.From, To: r.done.To}
	}
	// The rest of the revision cannot be cancelled, so that it completes even if the person presses Ctrl-C.
	ctx = context.WithoutCancel(ctx)
	if r.done.Moved, err = r.handover(ctx); err != nil {
		return err
	}
	if err := r.moveBranch(ctx, e.after); err != nil {
		return err
	}
	pins, err := r.publish(ctx, e)
	if err != nil {
		return err
	}
	return q.trusted.Record(loop.Event{Pinned: &pins}, loop.Event{Settled: &r.done})
}

func (r *reviser) commit(ctx context.Context, c Candidate, files *protect.TaskFiles) (string, error) {
	if !r.state.MakesCommits() {
		return c.Work.Head, nil
	}
	j := r.Judgement
	if r.done.Reverted {
		j.Summary = "revert: " + loop.Headline(r.Task.Title) + "\n"
		for _, landed := range r.Removes {
			j.Summary += "\nThis reverts commit " + landed.To + "."
		}
	}
	made, setback, err := r.queue.committer(r.state).commit(ctx, Request{Candidate: c, Judgement: j}, files)
	if setback != nil {
		return "", loop.Problemf("git refused the commit: %s", setback.Refusal.Output).Fix("fix that, and try again")
	}
	return made.id, err
}

// handover returns the loop's tree, moved onto the revision's new commit. If the project's folder holds an unfinished
// job on another task, that job's checkpoints are moved too.
func (r *reviser) handover(ctx context.Context) (*loop.Handover, error) {
	s := r.state
	moved := &loop.Handover{Midway: true, Tree: s.Tree}
	points := []*loop.Checkpoint{&moved.Tree}
	if r.hasOtherJob() {
		moved.Job, moved.Parked = s.Workers[0].Job.Bounds, s.Workers[0].Parked.Bounds
		points = append(points, &moved.Job.Base, &moved.Job.Safe, &moved.Parked.Base, &moved.Parked.Safe)
	}
	for _, point := range points {
		if point.Tree == "" || point.Head == r.done.To {
			continue
		}
		carried, err := r.queue.carryUsersChanges(ctx, *point, r.done.To)
		if err == nil && point.Index != "" {
			carried.Index, err = r.git.Trees().Restage(ctx, *point, r.done.To)
		}
		if err != nil {
			return nil, err
		}
		*point = carried
	}
	return moved, nil
}

func (r *reviser) moveBranch(ctx context.Context, files protect.TaskFiles) error {
	from, to, l := r.done.From, r.done.To, r.queue.loop
	if from == to {
		return nil
	}
	if len(r.done.Replaced) > 0 {
		r.done.Ref = l.Ref("before-" + string(r.done.Errand.Kind) + "-" + store.Now().Format("150405.000"))
		err := r.git.Refs().Keep(ctx, r.done.Ref, repo.Clean(from), "the branch before a task was taken back")
		if err != nil {
			return err
		}
	}
	if head := headOf(ctx, r.git, r.done.Branch); r.isCutShort(ctx, head) {
		from = head
	}
	if r.isOnOwnBranch() && r.otherBranchHas(ctx, r.done.From) {
		r.done.Followed = r.done.From
	}
	if err := moveAnyBranch(ctx, r.git, r.done.Branch, loop.Span{From: from, To: to}, files); err != nil {
		return err
	}
	if !r.isOnOwnBranch() {
		return nil
	}
	return r.git.Refs().Keep(ctx, l.Ref("tip"), repo.Clean(to), "landed work")
}

// publish stores the task files and the protected files, as the revision has left them, as the trusted copies. It
// updates the user's task files too, and returns the checksums of the trusted copies.
func (r *reviser) publish(ctx context.Context, e *entry) (loop.Pins, error) {
	q, s := r.queue, r.state
	changes, err := r.git.Diff(ctx, r.done.From, r.done.To)
	if err != nil {
		return s.Pins, err
	}
	if s.Pins, err = e.store(); err != nil {
		return s.Pins, err
	}
	protected := changes.Only(protect.Matcher(s.Contract)).Without(e.after.Holds).Paths()
	if s.Pins.Protected, err = q.trusted.StoreFromTree(ctx, s, r.done.To, protected); err != nil {
		return s.Pins, err
	}
	if s.Contract.InWorktrees() {
		s.Tree = r.done.Moved.Tree
		return q.Users.show(ctx, s, e.after)
	}
	q.project.Landed(s, changes)
	return s.Pins, e.after.Write(q.project.Files(), e.after.Names())
}
