package land

import (
	"context"
	"slices"
	"sync"

	"ralph/loop"
	"ralph/loop/folder"
	"ralph/loop/protect"
	"ralph/loop/repo"
	"ralph/loop/secret/leak"
	"ralph/loop/store"
	"ralph/loop/workspace"
)

// Candidate is a task's work as a commit. That commit is on no branch, and does not have the task's tick yet.
type Candidate struct {
	// Base is the tree that the task started from, and Work is that tree with the task's changes. Both include the
	// user's uncommitted changes. Work.Head is the parent of the candidate's commit.
	Base, Work loop.Checkpoint
	// Touched lists the files that the task has changed, compared with Base.
	Touched repo.Changes
	// Commit is the id of a commit that holds only the task's own changes. If there are none, it is Work.Head.
	Commit string
	// Own lists the changes that Commit makes on top of Work.Head.
	Own repo.Changes
	// Private lists the key files, .env files and dependency folders that Work has, and that the commit leaves out.
	Private leak.Privates
	// Shared lists the committed files that also hold uncommitted changes of the user's.
	Shared []string
	// users lists the files whose changes are the user's, and stay out of the commit.
	users []string
}

// Checkout returns the checkpoint on which the gates run. It consists of the candidate's commit and the user's
// uncommitted changes.
func (c Candidate) Checkout() loop.Checkpoint {
	at := loop.Checkpoint{Head: c.Commit, Tree: c.Work.Tree, Submodules: c.Work.Submodules}
	if len(c.users) == 0 {
		at.Tree = c.Commit
	}
	return at
}

// StandsOn reports whether the checkpoint `at` is the candidate's base, because the work was done on it or has been
// moved onto it.
func (c Candidate) StandsOn(at loop.Checkpoint) bool {
	return c.Base.Head == at.Head && c.Base.Tree == at.Tree
}

// Builder makes candidates out of a workspace's files, and moves them onto other work. It moves no branch.
type Builder struct {
	loop      *store.Loop
	trusted   *protect.Trusted
	git       *repo.Repo
	project   folder.Folder
	checkouts workspace.Checkouts
}

// Candidate makes a candidate out of the changes between the checkpoints `base` and `work`.
func (b Builder) Candidate(ctx context.Context, base, work loop.Checkpoint) (Candidate, error) {
	c := Candidate{Base: base, Work: work, Commit: work.Head}
	notWork, err := b.trusted.NotWork()
	if err != nil {
		return c, err
	}
	commitWhole := sync.OnceValues(func() (string, error) { return b.commit(ctx, work.Head, work.Tree) })
	// If the user had no uncommitted changes, the candidate's commit nearly always holds all of work.Tree. To save
	// time, make that commit in the background while git compares the trees.
	if base.Tree == base.Head {
		var early sync.WaitGroup
		early.Go(func() { _, _ = commitWhole() })
		defer early.Wait()
	}
	touched, err := b.git.Diff(ctx, base.Tree, work.Tree)
	if err != nil {
		return c, err
	}
	c.Touched = touched.Without(notWork)
	uncommitted, err := b.git.Diff(ctx, work.Head, work.Tree)
	if err != nil {
		return c, err
	}
	// Also find the files that the agent changed in commits of its own. Such a file is part of the task's work even if
	// the agent has since changed it back.
	committed, err := b.git.Diff(ctx, base.Head, work.Head)
	if err != nil {
		return c, err
	}
	users, err := b.git.Diff(ctx, base.Head, base.Tree)
	if err != nil {
		return c, err
	}
	isOwn := repo.Among(c.Touched.Paths(), committed.Without(notWork).Without(repo.Among(users.Paths())).Paths())
	if c.Private, err = b.privateAmong(ctx, work.Head, uncommitted.Only(isOwn), users); err != nil {
		return c, err
	}
	isCommitted := func(name string) bool { return isOwn(name) && !c.Private.Holds(name) }
	own := uncommitted.Only(isCommitted)
	c.users = uncommitted.Without(isCommitted).Paths()
	if own, err = b.withoutUsersLines(ctx, &c, own, users); err != nil {
		return c, err
	}
	c.Own = own
	if len(own) == 0 {
		return c, nil
	}
	if len(c.users) == 0 {
		c.Commit, err = commitWhole()
		return c, err
	}
	tree, err := b.git.Trees().Apply(ctx, work.Head, own)
	if err != nil {
		return c, err
	}
	c.Commit, err = b.commit(ctx, work.Head, tree)
	return c, err
}

func (b Builder) commit(ctx context.Context, parent, tree string) (string, error) {
	work := loop.Checkpoint{Head: parent, Tree: tree}
	return b.git.Commits().FromCheckpoint(ctx, work, "wip: the work that is being checked")
}

// privateAmong returns the changed files that must never be committed, such as key files and .env files. It finds none
// for a loop in worktrees. Only the checkpoints of a loop in place can contain such files, because the user keeps them
// in the project's folder.
func (b Builder) privateAmong(ctx context.Context, parent string, changes, users repo.Changes) (leak.Privates, error) {
	s, err := b.loop.State()
	if err != nil || s.Contract.InWorktrees() {
		return nil, err
	}
	leaks := workspace.Leaks{Loop: b.loop, Trusted: b.trusted, Git: b.git}
	check := leaks.OfWorker(s, 0, b.project)
	check.Users = users.Paths()
	return check.PrivateAmong(ctx, parent, changes)
}

// withoutUsersLines handles the files that both the task and the user have changed. It returns the task's changes,
// `own`, without the user's uncommitted lines, if git can separate the two. A file that still holds lines of the user's
// is added to c.Shared.
//
// Lines are removed only for a loop in worktrees, where the user may discard them while the agent works.
func (b Builder) withoutUsersLines(ctx context.Context, c *Candidate, own, users repo.Changes) (repo.Changes, error) {
	s, err := b.loop.State()
	if err != nil || len(users) == 0 {
		return own, err
	}
	usersChanges, err := b.followUsersChanges(ctx, *c, users)
	if err != nil {
		return nil, err
	}
	for i, change := range own {
		theirs, isShared := usersChanges[change.Path]
		if !isShared || !theirs.To.Exists() || !change.To.Exists() {
			continue
		}
		alone, ok := repo.Entry{}, false
		if s.Contract.InWorktrees() {
			if alone, ok, err = b.git.Objects().MergeFile(ctx, theirs.To, change.To, theirs.From); err != nil {
				return nil, err
			}
		}
		if ok {
			own[i].To, c.users = alone, append(c.users, change.Path)
		} else {
			c.Shared = append(c.Shared, change.Path)
		}
	}
	return own, nil
}

// followUsersChanges returns the user's uncommitted changes, keyed by path. If the task has renamed a file, that file's
// change is also stored under the new path.
func (b Builder) followUsersChanges(
	ctx context.Context, c Candidate, users repo.Changes,
) (map[string]repo.Change, error) {
	byPath := map[string]repo.Change{}
	for _, change := range users {
		byPath[change.Path] = change
	}
	mayBeMoved := func(change repo.Change) bool { return !change.To.Exists() && byPath[change.Path].To.Exists() }
	if !slices.ContainsFunc(c.Touched, mayBeMoved) {
		return byPath, nil
	}
	oldPaths, err := b.git.Renames(ctx, c.Base.Tree, c.Work.Tree)
	for name, old := range oldPaths {
		if change, isUsers := byPath[old]; isUsers {
			byPath[name] = change
		}
	}
	return byPath, err
}

// Rewrites returns what a gate or a hook has changed in the tracked files of the candidate's checkout. The parameter
// `after` is the checkout's state after the gate or hook has run. Files with uncommitted changes of the user's are left
// out.
func (b Builder) Rewrites(ctx context.Context, c Candidate, after loop.Checkpoint) (repo.Changes, error) {
	notWork, err := b.trusted.NotWork()
	if err != nil {
		return nil, err
	}
	changes, err := b.git.Diff(ctx, c.Checkout().Tree, after.Tree)
	changes = changes.Without(notWork).Without(repo.Among(c.users))
	return slices.DeleteFunc(changes, func(change repo.Change) bool {
		return !change.From.Exists() || change.From.IsSubmodule()
	}), err
}

// Join returns a new candidate whose work includes `rewrites`, the changes that a gate or a hook has made.
func (b Builder) Join(ctx context.Context, c Candidate, rewrites repo.Changes) (Candidate, error) {
	work := c.Work
	var err error
	if work.Tree, err = b.git.Trees().Apply(ctx, work.Tree, rewrites); err != nil {
		return c, err
	}
	return b.Candidate(ctx, c.Base, work)
}

// MoveOnto moves the candidate's work on top of the checkpoint `onto`, a newer tree of the loop. It returns the new
// candidate, and the files that conflict.
func (b Builder) MoveOnto(
	ctx context.Context, worker int, c Candidate, onto loop.Checkpoint,
) (Candidate, []string, error) {
	work, conflicts, err := b.move(ctx, worker, c.Base, c.Work, onto)
	if err != nil {
		return c, nil, err
	}
	moved, err := b.Candidate(ctx, onto, work)
	return moved, conflicts, err
}

// DiffersOnlyInTicks reports whether the checkpoints `one` and `other` are the same apart from the task files. It finds
// out by comparing each with the tree `from`, because those two diffs are usually cached.
func (b Builder) DiffersOnlyInTicks(ctx context.Context, from string, one, other loop.Checkpoint) (bool, error) {
	_, files, err := b.trusted.Current()
	if err != nil {
		return false, err
	}
	inOne, err := b.git.Diff(ctx, from, one.Tree)
	if err != nil {
		return false, err
	}
	inOther, err := b.git.Diff(ctx, from, other.Tree)
	differing := slices.Concat(inOne.After(inOther), inOther.After(inOne)).Without(files.Holds)
	return len(differing) == 0 && one.Submodules == other.Submodules, err
}

// move applies the changes between `base` and `work` to the checkpoint `onto`. It returns the result and the files that
// conflict.
func (b Builder) move(
	ctx context.Context, worker int, base, work, onto loop.Checkpoint,
) (loop.Checkpoint, []string, error) {
	scratch := &lazyCheckout{checkouts: b.checkouts, worker: worker}
	defer scratch.close()
	return workspace.Move(ctx, b.git, scratch, workspace.Change{Base: base, Work: work}, onto)
}

// lazyCheckout is a workspace that gets a real checkout only when Reset is called. Moving work onto another tree seldom
// needs one.
type lazyCheckout struct {
	workspace.Workspace
	checkouts workspace.Checkouts
	worker    int
	release   func()
}

func (l *lazyCheckout) Reset(ctx context.Context, to loop.Checkpoint) error {
	var err error
	l.Workspace, l.release, err = l.checkouts.Take(ctx, l.worker, to)
	return err
}

func (l *lazyCheckout) close() {
	if l.release != nil {
		l.release()
	}
}
