package land

import (
	"context"
	"slices"

	"ralph/loop"
	"ralph/loop/repo"
	"ralph/loop/secret/leak"
	"ralph/loop/workspace"
)

// Candidate is a task's work as a commit. That commit is on no branch, and does not have the task's tick yet.
type Candidate struct {
	// Base is the tree that the task started from, and Work is that tree with the task's changes. Both include the
	// user's uncommitted changes. The Head of Work is the commit's parent.
	Base, Work loop.Checkpoint
	// Touched is what the task has changed in Base.
	Touched repo.Changes
	// Commit holds only the task's own changes. It is the parent itself if there are none.
	Commit string
	// Own is what Commit changes in its parent.
	Own repo.Changes
	// Private lists the private files that Work has, and that the commit leaves out.
	Private leak.Privates
	// Shared lists the committed files that also hold uncommitted changes of the user's.
	Shared []string
	// users lists the files whose changes are the user's, and stay out of the commit.
	users []string
}

// Checkout returns what the gates see: the commit plus the user's uncommitted changes.
func (c Candidate) Checkout() loop.Checkpoint {
	at := loop.Checkpoint{Head: c.Commit, Tree: c.Work.Tree, Submodules: c.Work.Submodules}
	if len(c.users) == 0 {
		at.Tree = c.Commit
	}
	return at
}

// StandsOn reports whether the work has been done on a tree, or moved onto it.
func (c Candidate) StandsOn(at loop.Checkpoint) bool {
	return c.Base.Head == at.Head && c.Base.Tree == at.Tree
}

// Candidate makes the candidate of the work that was done on base.
func (q *Queue) Candidate(ctx context.Context, base, work loop.Checkpoint) (Candidate, error) {
	c := Candidate{Base: base, Work: work, Commit: work.Head}
	notWork, err := q.trusted.NotWork()
	if err != nil {
		return c, err
	}
	touched, err := q.git.Diff(ctx, base.Tree, work.Tree)
	if err != nil {
		return c, err
	}
	c.Touched = touched.Without(notWork)
	uncommitted, err := q.git.Diff(ctx, work.Head, work.Tree)
	if err != nil {
		return c, err
	}
	// A file that the agent has committed and then changed back belongs to the task too.
	committed, err := q.git.Diff(ctx, base.Head, work.Head)
	if err != nil {
		return c, err
	}
	users, err := q.git.Diff(ctx, base.Head, base.Tree)
	if err != nil {
		return c, err
	}
	isOwn := repo.Among(c.Touched.Paths(), committed.Without(notWork).Without(repo.Among(users.Paths())).Paths())
	if c.Private, err = q.privateAmong(ctx, work.Head, uncommitted.Only(isOwn), users); err != nil {
		return c, err
	}
	isCommitted := func(name string) bool { return isOwn(name) && !c.Private.Holds(name) }
	own := uncommitted.Only(isCommitted)
	c.users = uncommitted.Without(isCommitted).Paths()
	if own, err = q.withoutUsersLines(ctx, &c, own, users); err != nil {
		return c, err
	}
	c.Own = own
	if len(own) == 0 {
		return c, nil
	}
	tree := work.Tree
	if len(c.users) > 0 {
		if tree, err = q.git.Trees().Apply(ctx, work.Head, own); err != nil {
			return c, err
		}
	}
	alone := loop.Checkpoint{Head: work.Head, Tree: tree}
	c.Commit, err = q.git.Commits().FromCheckpoint(ctx, alone, "wip: the work that is being checked")
	return c, err
}

// privateAmong returns the private files among some changes to the commit parent. They occur only in place, where the
// snapshot has private files that the user left there and that the agent may have edited.
func (q *Queue) privateAmong(ctx context.Context, parent string, changes, users repo.Changes) (leak.Privates, error) {
	s, err := q.loop.State()
	if err != nil || s.Contract.InWorktrees() {
		return nil, err
	}
	leaks := workspace.Leaks{Loop: q.loop, Trusted: q.trusted, Git: q.git}
	check := leaks.OfWorker(s, 0, q.project.Files())
	check.Users = users.Paths()
	return check.PrivateAmong(ctx, parent, changes)
}

// withoutUsersLines takes the user's uncommitted lines out of the files that the task has changed too, if git can tell
// them apart. It does so only in worktrees, where the user may discard those lines in the meantime.
func (q *Queue) withoutUsersLines(ctx context.Context, c *Candidate, own, users repo.Changes) (repo.Changes, error) {
	s, err := q.loop.State()
	if err != nil || !s.Contract.InWorktrees() {
		return own, err
	}
	usersVersion := map[string]repo.Entry{}
	for _, change := range users {
		usersVersion[change.Path] = change.To
	}
	for i, change := range own {
		theirs, isShared := usersVersion[change.Path]
		if !isShared || !theirs.Exists() || !change.To.Exists() {
			continue
		}
		alone, ok, err := q.git.Objects().MergeFile(ctx, theirs, change.To, change.From)
		if err != nil {
			return nil, err
		}
		if ok {
			own[i].To, c.users = alone, append(c.users, change.Path)
		} else {
			c.Shared = append(c.Shared, change.Path)
		}
	}
	return own, nil
}

// Rewrites returns what a gate or a hook has changed in the tracked files of the candidate's checkout. After is that
// checkout now. Files with uncommitted changes of the user's are left out.
func (q *Queue) Rewrites(ctx context.Context, c Candidate, after loop.Checkpoint) (repo.Changes, error) {
	notWork, err := q.trusted.NotWork()
	if err != nil {
		return nil, err
	}
	changes, err := q.git.Diff(ctx, c.Checkout().Tree, after.Tree)
	changes = changes.Without(notWork).Without(repo.Among(c.users))
	return slices.DeleteFunc(changes, func(change repo.Change) bool {
		return !change.From.Exists() || change.From.IsSubmodule()
	}), err
}

// Join returns the candidate with rewrites as a part of its work.
func (q *Queue) Join(ctx context.Context, c Candidate, rewrites repo.Changes) (Candidate, error) {
	work := c.Work
	var err error
	if work.Tree, err = q.git.Trees().Apply(ctx, work.Tree, rewrites); err != nil {
		return c, err
	}
	return q.Candidate(ctx, c.Base, work)
}

// MoveOnto returns the candidate with its work moved onto a newer tree of the loop, and the files that conflict.
func (q *Queue) MoveOnto(
	ctx context.Context, worker int, c Candidate, onto loop.Checkpoint,
) (Candidate, []string, error) {
	work, conflicts, err := q.move(ctx, worker, c.Base, c.Work, onto)
	if err != nil {
		return c, nil, err
	}
	moved, err := q.Candidate(ctx, onto, work)
	return moved, conflicts, err
}

// DiffersOnlyInTicks reports whether two checkpoints have the same files, apart from the list and the progress file. It
// compares each with the tree from, because those two diffs are usually cached.
func (q *Queue) DiffersOnlyInTicks(ctx context.Context, from string, a, b loop.Checkpoint) (bool, error) {
	_, files, err := q.trusted.Current()
	if err != nil {
		return false, err
	}
	inA, err := q.git.Diff(ctx, from, a.Tree)
	if err != nil {
		return false, err
	}
	inB, err := q.git.Diff(ctx, from, b.Tree)
	differing := slices.Concat(inA.After(inB), inB.After(inA)).Without(files.Holds)
	return len(differing) == 0 && a.Submodules == b.Submodules, err
}
