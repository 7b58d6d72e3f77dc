package land

import (
	"context"
	"path"
	"slices"

	"ralph/loop"
	"ralph/loop/folder"
	"ralph/loop/protect"
	"ralph/loop/repo"
	"ralph/loop/tasks"
)

// Checker runs the gates on a tree of the loop, outside any iteration.
type Checker func(ctx context.Context, at loop.Checkpoint) ([]loop.GateResult, error)

// maxCatchUps is how many times in a row a loop tries to catch up with new commits on the user's branch. If the branch
// keeps moving, the next landing tries again.
const maxCatchUps = 3

// CatchUp brings a loop in worktrees up to date with the user's checkout. It takes in the user's new commits, and drops
// the uncommitted changes that the user has discarded. The caller must have called [Queue.Enter].
//
// If the user's branch lacks some landed work, that work is rebased onto the new commits and checked again. Work that
// conflicts with them or has been pushed is not rebased.
func (q *Queue) CatchUp(ctx context.Context, check Checker) error {
	if err := q.followCommits(ctx, check); err != nil {
		return err
	}
	return q.dropWithdrawn(ctx, check)
}

// dropWithdrawn removes from the loop's tree the uncommitted changes that the user has since discarded or stashed.
func (q *Queue) dropWithdrawn(ctx context.Context, check Checker) error {
	s, err := q.loop.State()
	if err != nil || !s.Contract.InWorktrees() || s.Tree.Tree == s.Tree.Head {
		return err
	}
	carried, err := q.git.Diff(ctx, s.Tree.Head, s.Tree.Tree)
	if err != nil {
		return err
	}
	missing, edited, err := q.git.Disk().Compare(ctx, carried)
	withdrawn := missing.Without(repo.Colliding(edited))
	if err != nil || len(withdrawn) == 0 {
		return err
	}
	tree := s.Tree
	tree.Tree = tree.Head
	if kept := carried.Without(repo.Among(withdrawn.Paths())); len(kept) > 0 {
		if tree.Tree, err = q.git.Trees().Apply(ctx, tree.Head, kept); err != nil {
			return err
		}
	}
	gates, err := check(ctx, tree)
	if err != nil {
		return err
	}
	return q.RecordCheckFrom(ctx, s.Tree, loop.Check{Gates: gates, Tree: tree})
}

func (q *Queue) followCommits(ctx context.Context, check Checker) error {
	for range maxCatchUps {
		s, err := q.loop.State()
		if err != nil || !s.Contract.InWorktrees() || s.Contract.KeepsOwnBranch() {
			return err
		}
		head := q.branchOf(s).head(ctx)
		switch {
		case head == "", head == s.Tree.Head && s.Unmerged == "":
			return nil
		case s.Unmerged != "" && (head == s.Followed || q.git.History().Descends(ctx, s.Tree.Head, head)):
			return q.FollowAgain(ctx)
		case head == q.refused:
			return nil
		}
		if err := q.moveOnto(ctx, s, head, check); err != nil {
			return err
		}
	}
	return nil
}

// FollowAgain tries again to fast-forward the user's branch to the loop's work, if an earlier attempt has failed.
func (q *Queue) FollowAgain(ctx context.Context) error {
	s, files, err := q.trusted.Current()
	if err != nil || s.Unmerged == "" {
		return err
	}
	var unmerged string
	err = q.loop.Project.BranchLock().Hold(func() error {
		unmerged, err = q.branchOf(s).follow(context.WithoutCancel(ctx), s.Tree.Head, files)
		return err
	})
	if err != nil || unmerged != "" {
		return err
	}
	merged := loop.Handover{Midway: true, Merged: true, Tree: s.Tree}
	if _, err := q.loop.Record(loop.Event{Continued: &merged}); err != nil {
		return err
	}
	return q.Users.Update(ctx)
}

// moveOnto makes `head`, the latest commit on the user's branch, the loop's new tree. Any of the loop's work that this
// commit lacks is put on top of it. If that work conflicts, has been pushed or then breaks a gate, the loop keeps its
// old tree.
func (q *Queue) moveOnto(ctx context.Context, s loop.State, head string, check Checker) error {
	// The branch lock keeps another loop from moving the branch again while the gates run.
	release, err := q.loop.Project.BranchLock().Take(ctx)
	if err != nil {
		return err
	}
	defer release()
	if now, err := q.loop.State(); err != nil || now.Tree != s.Tree {
		return err
	}
	tip := head
	if s.Unmerged != "" && !q.git.History().Descends(ctx, head, s.Tree.Head) && !HasWorkOf(ctx, q.git, head, s) {
		if tip, err = q.replay(ctx, s, head); err != nil || tip == "" {
			q.refused = head
			return err
		}
	}
	tree, err := q.carryUsersChanges(ctx, s.Tree, tip)
	if err != nil {
		return err
	}
	if err := q.acceptCommittedProtected(ctx, s.Tree.Head, tip); err != nil {
		return err
	}
	gates, err := check(ctx, tree)
	if err != nil {
		return err
	}
	if landed := (loop.Job{BaselineGates: s.BaselineGates}); tip != head && len(landed.Broken(gates)) > 0 {
		q.loop.Warn("The loop's work does not pass the gates on top of your new commits, so it stays on " +
			s.OwnBranch() + ".")
		q.refused = head
		return nil
	}
	return q.loop.WithFilesLock(func() error {
		b, err := q.newBatch()
		if err != nil {
			return err
		}
		if err := q.acceptCommittedList(ctx, b, s.Tree.Head, tip); err != nil {
			return err
		}
		if err := q.reopenRemoved(ctx, b, repo.Clean(tip)); err != nil {
			return err
		}
		return q.recordCheck(ctx, b, loop.Check{Gates: gates, Tree: tree})
	})
}

// HasWorkOf reports whether a branch already has the changes of a loop that is recorded as unmerged. That happens if
// the user has copied the loop's commits to the branch with a rebase or a squash.
func HasWorkOf(ctx context.Context, git *repo.Repo, branch string, s loop.State) bool {
	head := git.Refs().Resolve(ctx, branch)
	if head == "" {
		return false
	}
	if git.History().HasChangesOf(ctx, head, s.Tree.Head) {
		return true
	}
	work, err := git.Diff(ctx, s.Followed, s.Tree.Head)
	if err != nil {
		return false
	}
	goal := s.Contract.Goal
	work = work.Without(func(name string) bool { return name == goal.List || name == goal.Progress })
	lacking, err := git.Diff(ctx, head, s.Tree.Head)
	return err == nil && len(work) > 0 && len(lacking.Only(repo.Among(work.Paths()))) == 0
}

// replay copies the loop's commits that the user's branch lacks onto the commit `head`, as a rebase does, and returns
// the last copy. It returns "" if the commits conflict with `head`, or have already been pushed.
func (q *Queue) replay(ctx context.Context, s loop.State, head string) (string, error) {
	commits, err := q.git.History().Between(ctx, s.Followed, s.Tree.Head)
	if err != nil {
		return "", err
	}
	unpushed, err := q.git.History().Unpushed(ctx, s.Followed, s.Tree.Head)
	if err != nil || len(unpushed) < len(commits) {
		return "", err
	}
	for _, id := range slices.Backward(commits) {
		old, err := q.git.Commits().Read(ctx, id)
		if err != nil {
			return "", err
		}
		moved, conflicts, err := q.Builder.move(ctx, 0, repo.Clean(old.Parent), repo.Clean(id), repo.Clean(head))
		if err != nil {
			return "", err
		}
		if len(conflicts) > 0 {
			q.loop.Warn("The loop's work conflicts with your new commits in " + loop.Abbreviate(conflicts) +
				", so it stays on " + s.OwnBranch() + ".")
			return "", nil
		}
		if changes, err := q.git.Diff(ctx, head, moved.Tree); err != nil {
			return "", err
		} else if len(changes) == 0 {
			// The commit would change nothing, because the user has already copied it to their branch. So it is
			// skipped.
			continue
		}
		head, err = q.git.Commits().Create(ctx, repo.Commit{Parent: head, Tree: moved.Tree, Message: old.Message})
		if err != nil {
			return "", err
		}
	}
	return head, nil
}

// acceptCommittedProtected updates the trusted copies of the protected files that the user has changed between the
// commits `old` and `tip`. Otherwise the gates would go on running an old version of their script.
func (q *Queue) acceptCommittedProtected(ctx context.Context, old, tip string) error {
	s, files, err := q.trusted.Current()
	if err != nil {
		return err
	}
	changes, err := q.git.Diff(ctx, old, tip)
	if changes = changes.Only(protect.Matcher(s.Contract)).Without(files.Holds); err != nil || len(changes) == 0 {
		return err
	}
	return q.trusted.TrustTree(ctx, tip, changes.Paths())
}

// acceptCommittedList updates the trusted list from the commit `tip`, if the user has changed the list since the commit
// `old`. Otherwise the loop's next commit would undo the user's edit. The update is added to the batch.
func (q *Queue) acceptCommittedList(ctx context.Context, b *batch, old, tip string) error {
	files, err := b.taskFiles()
	if err != nil || files.Goal.List == "" {
		return err
	}
	changes, err := q.git.Diff(ctx, old, tip)
	if err != nil {
		return err
	}
	isListed := func(name string) bool { return files.List.Files[name] != nil || folder.Within(name, files.Goal.List) }
	if len(changes.Only(isListed)) == 0 {
		return nil
	}
	// Every changed Markdown file is read too, because the list may link to new files that describe tasks.
	mayBeLinked := changes.Only(func(name string) bool { return isListed(name) || path.Ext(name) == ".md" })
	names := slices.Concat(files.ListNames(), mayBeLinked.Paths())
	committed, err := readFiles(ctx, q.git, tip, names)
	if err != nil {
		return err
	}
	list, err := tasks.OpenFor(committed, files.Goal)
	if err != nil {
		return loop.Block(loop.Problemf("the list that you have committed cannot be read: %v", err).
			Fix("fix it and run %s", loop.TermResume))
	}
	pins, err := protect.UserCopy{Trusted: q.trusted}.AcceptCommitted(b.state, files, list)
	if err != nil {
		return err
	}
	b.add(b.state.Reopenings(list.Tasks)...)
	b.add(loop.Event{Pinned: &pins})
	return nil
}
