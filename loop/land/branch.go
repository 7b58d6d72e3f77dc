package land

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"ralph/loop"
	"ralph/loop/protect"
	"ralph/loop/repo"
	"ralph/loop/store"
)

// usersBranch is the user's branch on which a loop in worktrees began. ralph fast-forwards it to the loop's landed work
// whenever that is possible.
type usersBranch struct {
	state loop.State
	git   *repo.Repo
	loop  *store.Loop
}

func (q *Queue) branchOf(s loop.State) usersBranch { return usersBranch{s, q.git, q.loop} }

// cannotFollow is the reason why the user's branch cannot be moved.
type cannotFollow string

func (why cannotFollow) Error() string { return string(why) }

// follow fast-forwards the user's branch to the commit `tip`. If that is not possible or not wanted, it moves the
// loop's own branch there instead, and returns the reason in `unmerged`. It does not write the task files. It can be
// repeated after a crash.
func (b usersBranch) follow(ctx context.Context, tip string, files protect.TaskFiles) (unmerged string, err error) {
	s := b.state
	if s.Contract.KeepsOwnBranch() {
		return loop.NotMerged, b.moveOwn(ctx, tip)
	}
	err = b.fastForward(ctx, tip, files)
	if err == nil {
		if s.Unmerged != "" {
			b.git.Branches().Delete(ctx, s.OwnBranch())
		}
		return "", nil
	}
	why, ok := errors.AsType[cannotFollow](err)
	if errors.Is(err, repo.ErrIndexBusy) {
		why = "another git was at work in the project"
	} else if !ok {
		return "", err
	}
	if err := b.git.Refs().Keep(ctx, b.loop.Ref("tip"), repo.Clean(tip), "landed work"); err != nil {
		return "", err
	}
	if err := b.git.Branches().Move(ctx, s.OwnBranch(), tip); err != nil {
		b.warnOfStuck(s.OwnBranch(), err)
	}
	if string(why) != s.Unmerged {
		b.loop.Note(loop.Note{Text: fmt.Sprintf("The work goes on %s, because %s.", s.OwnBranch(), why)})
	}
	return string(why), nil
}

// moveOwn fast-forwards a sandboxed loop's own branch to the commit `tip`. If the branch cannot be moved, because it is
// checked out or has diverged, moveOwn warns the user and returns no error.
func (b usersBranch) moveOwn(ctx context.Context, tip string) error {
	s, ref := b.state, b.loop.Ref("tip")
	if tip == s.Origin.Head {
		return nil
	}
	if !s.Contract.SCM.Commit {
		return b.git.Refs().Keep(ctx, s.UncommittedRef(), repo.Clean(tip), "work that was not to be committed")
	}
	if err := b.git.Refs().Keep(ctx, ref, repo.Clean(tip), "landed work"); err != nil {
		return err
	}
	if err := b.git.Branches().FastForward(ctx, s.Branch, tip); err != nil {
		b.warnOfStuck(s.Branch, err)
	}
	return nil
}

func (b usersBranch) warnOfStuck(branch string, cause error) {
	const format = "%s cannot be moved (%v), so the loop's newest work is at %s"
	b.loop.Warn(fmt.Sprintf(format, branch, cause, b.loop.Ref("tip")))
}

func (b usersBranch) name() string { return cmp.Or(b.state.Branch, "HEAD") }

// head returns the commit that the branch is at, or "" if it is gone.
func (b usersBranch) head(ctx context.Context) string {
	if b.state.Branch != "" {
		return b.git.Refs().Resolve(ctx, "refs/heads/"+b.state.Branch)
	}
	// The loop began on a detached HEAD, so HEAD stands in for the user's branch. The branch counts as gone if HEAD is
	// no longer detached, or no longer contains the commit that the loop began with.
	branch, commit := b.git.Head().Read(ctx)
	if branch == "" && b.git.History().Descends(ctx, commit, b.state.Origin.Head) {
		return commit
	}
	return ""
}

func (b usersBranch) fastForward(ctx context.Context, tip string, files protect.TaskFiles) error {
	checkedOut := true
	// The branch is moved under git's index lock, so that the user cannot switch branches after ralph has checked which
	// branch HEAD is on.
	err := b.git.Index().WithLock(func(git *repo.Repo) error {
		branch, head := git.Head().Read(ctx)
		if checkedOut = branch == b.state.Branch; !checkedOut {
			return nil
		}
		if behind, err := b.isBehind(ctx, head, tip); err != nil || !behind {
			return err
		}
		if git.WorkTree().IsMerging() {
			return cannotFollow("a merge or rebase was under way")
		}
		return moveCheckout(ctx, git, branch, loop.Span{From: head, To: tip}, files)
	})
	if checkedOut {
		return err
	}
	if behind, err := b.isBehind(ctx, b.head(ctx), tip); err != nil || !behind {
		return err
	}
	if b.git.WorkTree().IsMerging() || b.git.Branches().FastForward(ctx, b.state.Branch, tip) != nil {
		return cannotFollow(b.name() + " was in use in another work tree, or in a rebase")
	}
	return nil
}

// isBehind reports whether the branch, which is at the commit `head`, must be fast-forwarded to include the commit
// `tip`. It returns a cannotFollow error if the branch is gone, or if the two commits have diverged.
func (b usersBranch) isBehind(ctx context.Context, head, tip string) (bool, error) {
	switch {
	case head == "":
		return false, cannotFollow(b.name() + " is no longer there")
	case head == tip:
		return false, nil
	case head == b.state.Tree.Head, b.git.History().Descends(ctx, tip, head):
		return true, nil
	case b.git.History().Descends(ctx, head, tip):
		return false, nil
	}
	return false, cannotFollow(b.name() + " has new commits that the loop's work does not include")
}

// moveCheckout takes the user's files, index and checked-out branch from one commit to another, unless that would
// overwrite or remove anything of the user's. The parameter `git` must work on a copy of the index, which the caller
// drops if the move fails.
func moveCheckout(ctx context.Context, git *repo.Repo, branch string, move loop.Span, files protect.TaskFiles) error {
	// The git commands that do not depend on each other run in parallel, because each reads the whole index or a whole
	// tree.
	var looking, writing errgroup.Group
	var changes, staged, pending repo.Changes
	var obstacles []string
	looking.Go(func() (err error) {
		staged, err = git.Index().ChangesTo(ctx, move.From)
		return err
	})
	looking.Go(func() (err error) {
		if changes, err = git.Diff(ctx, move.From, move.To); err != nil {
			return err
		}
		pending, obstacles, err = git.Disk().Compare(ctx, changes.Without(files.Holds))
		return err
	})
	if err := looking.Wait(); err != nil {
		return err
	}
	obstacles = append(obstacles, stagedObstacles(ctx, git, staged, changes, files)...)
	if len(obstacles) > 0 {
		return overwriting(obstacles)
	}

	writing.Go(func() error { return writeLanded(ctx, git, pending) })
	writing.Go(func() error { return git.Index().SetEntries(ctx, changes) })
	if err := writing.Wait(); err != nil {
		return err
	}
	git.Submodules().Follow(ctx, pending)
	return git.Head().MoveOn(ctx, branch, move.From, move.To, "ralph: fast-forward")
}

// stagedObstacles returns the paths of the files in which `changes`, the changes that are about to land, would
// overwrite something that the user has staged.
func stagedObstacles(
	ctx context.Context, git *repo.Repo, staged, changes repo.Changes, files protect.TaskFiles,
) []string {
	var obstacles []string
	isChanged := repo.Colliding(changes.Paths())
	for _, users := range staged {
		// A staged change is no obstacle if the landing makes exactly the same change. It may have been staged by an
		// earlier attempt to land that was cut short.
		isLanding := slices.ContainsFunc(changes, func(c repo.Change) bool {
			return c.Path == users.Path && c.To == users.From
		})
		switch {
		case isLanding, !isChanged(users.Path):
		case files.Holds(users.Path) && isOnDisk(ctx, git, users.Path, users.From):
			// A staged edit to a task file is no obstacle if the file on disk has the same edit. The landing keeps the
			// edit on disk but unstages it, because committing the staged version would undo the new ticks.
		default:
			obstacles = append(obstacles, users.Path)
		}
	}
	return obstacles
}

func overwriting(usersFiles []string) cannotFollow {
	names := slices.Compact(slices.Sorted(slices.Values(usersFiles)))
	return cannotFollow("the change would overwrite your " + loop.Abbreviate(names))
}

// writeLanded applies landed changes to the user's files. If the changes remove a file from git and also make git
// ignore it, that file stays on disk. It may hold local settings, for example, which the user still needs.
func writeLanded(ctx context.Context, git *repo.Repo, changes repo.Changes) error {
	rules := changes.Only(repo.IsIgnoreFile)
	if len(rules) == 0 {
		return git.Disk().Write(ctx, changes)
	}
	if err := git.Disk().Write(ctx, rules); err != nil {
		return err
	}
	deleted := slices.DeleteFunc(slices.Clone(changes), func(c repo.Change) bool { return c.To.Exists() })
	written := changes.Without(repo.Among(deleted.Paths()))
	inTheWay := repo.Colliding(written.Paths())
	stays := repo.Among(git.WorkTree().Ignored(ctx, deleted.Without(inTheWay).Paths()))
	return git.Disk().Write(ctx, changes.Without(repo.IsIgnoreFile).Without(stays))
}

func isOnDisk(ctx context.Context, git *repo.Repo, name string, version repo.Entry) bool {
	pending, _, err := git.Disk().Compare(ctx, repo.Changes{{Path: name, To: version}})
	return err == nil && len(pending) == 0
}
