package land

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"ralph/loop"
	"ralph/loop/protect"
	"ralph/loop/repo"
)

// merger merges a loop's branch into the branch that is checked out.
type merger struct {
	queue *Queue
	git   *repo.Repo
	state loop.State
	files protect.TaskFiles
	// tip is the commit to merge, which holds the loop's work.
	tip  string
	done loop.Settlement
}

// MergeTerms says what the result of a merge must satisfy.
type MergeTerms struct {
	// Check runs the gates on the merged result. If it returns an error, the merge is refused.
	Check Checker
	// TakenBack holds the changes of the tasks that a person has dropped or asked to have redone. The merged result
	// must not contain these changes.
	TakenBack []TaskChange
}

// TaskChange is one change that was made for a task.
type TaskChange struct {
	Task   string
	Change loop.Span
}

// MergeConflict is the error for a merge that ralph refuses because of conflicts. The user can still merge with git,
// and resolve the conflicts by hand.
type MergeConflict struct{ error }

func (c MergeConflict) Unwrap() error { return c.error }

// Merge merges the loop's branch into the branch that is checked out, and records the errand's result in the journal.
// If the merge is refused, no branch is moved. The caller must have called [Queue.Enter].
func Merge(ctx context.Context, q *Queue, terms MergeTerms, done loop.Settlement) (loop.Settlement, error) {
	s, files, err := q.trusted.Current()
	if err != nil {
		return done, err
	}
	m := &merger{queue: q, git: q.git, state: s, files: files, tip: workTip(ctx, q.git, s), done: done}
	m.done.Branch, m.done.From = q.git.Head().Read(ctx)
	if m.done.To, err = m.result(ctx); err != nil {
		return done, err
	}
	if err := m.refuseTakenBack(ctx, terms.TakenBack); err != nil {
		return done, err
	}
	checkout, err := q.carryUsersChanges(ctx, s.Tree, m.done.To)
	if err != nil {
		return done, err
	}
	m.done.Gates = s.BaselineGates
	if m.done.To != m.done.From && !isChecked(s, m.done.To) {
		if m.done.Gates, err = terms.Check(ctx, checkout); err != nil {
			return done, err
		}
	}
	if m.done.To != m.done.From && s.Unmerged != "" && !s.Contract.KeepsOwnBranch() && m.done.Branch == s.Branch {
		m.done.Moved = &loop.Handover{Midway: true, Merged: true, Tree: checkout}
	}
	err = q.loop.Project.BranchLock().Hold(func() error {
		return q.loop.WithFilesLock(func() error { return m.land(context.WithoutCancel(ctx)) })
	})
	return m.done, err
}

// MergeNeedsGates reports whether a merge would now give a commit on which the gates have not run.
func MergeNeedsGates(ctx context.Context, git *repo.Repo, s loop.State) bool {
	head, tip := git.Refs().Resolve(ctx, "HEAD"), workTip(ctx, git, s)
	history := git.History()
	return !history.Descends(ctx, head, tip) && (!history.Descends(ctx, tip, head) || !isChecked(s, tip))
}

// isChecked reports whether all the gates have run on a commit, including the gates that run only at the end of a loop.
func isChecked(s loop.State, commit string) bool {
	return commit == s.Tree.Head && s.BaselineFresh && len(s.EndGatesNotRun()) == 0
}

// refuseTakenBack refuses a merge whose result still has work that was taken back on the loop's branch. That happens
// if the user had already copied the work to their own branch, by a squash, a rebase or a cherry-pick.
func (m *merger) refuseTakenBack(ctx context.Context, takenBack []TaskChange) error {
	if m.done.To == m.done.From || m.done.To == m.tip {
		return nil
	}
	for _, work := range takenBack {
		inResult, err := m.filesWith(ctx, work.Change, m.done.To)
		if err != nil {
			return err
		}
		redone, err := m.filesWith(ctx, work.Change, m.tip)
		if err != nil {
			return err
		}
		if left := inResult.Without(repo.Among(redone.Paths())); len(left) > 0 {
			const format = "this branch has its own copy of the work on %s that you took back, in %s"
			return loop.Problemf(format, work.Task, loop.Abbreviate(left.Paths())).
				Fix("take that change out of this branch, and merge again")
		}
	}
	return nil
}

// filesWith returns the files of `commit` that still contain some part of `change`. It reverts the change on that
// commit, and lists the files that differ as a result.
func (m *merger) filesWith(ctx context.Context, change loop.Span, commit string) (repo.Changes, error) {
	without, _, err := m.git.Trees().Transplant(ctx, change.Reversed(), commit, m.files.Holds)
	if err != nil {
		return nil, err
	}
	return m.git.Diff(ctx, commit, without)
}

// workTip returns the commit that a merge brings in. That is the loop's last commit, unless the user has added commits
// to the branch with the loop's work. Then it is that branch's latest commit.
func workTip(ctx context.Context, git *repo.Repo, s loop.State) string {
	if head := headOf(ctx, git, s.WorkBranch()); head != "" && git.History().Descends(ctx, head, s.Tree.Head) {
		return head
	}
	return s.Tree.Head
}

// result returns the commit at which the user's branch will be after the merge. It creates a merge commit if neither
// branch contains the other.
func (m *merger) result(ctx context.Context) (string, error) {
	head, history := m.done.From, m.git.History()
	switch {
	case history.Descends(ctx, head, m.tip):
		return head, nil
	case history.Descends(ctx, m.tip, head):
		return m.tip, nil
	}
	base, err := history.MergeBase(ctx, head, m.tip)
	if err != nil {
		return "", loop.Problemf("this branch shares no history with %s", m.state.WorkBranch()).
			Fix("switch to one that does")
	}
	tree, err := m.mergedTree(ctx, base)
	if err != nil {
		return "", err
	}
	if err := m.queue.acceptCommittedProtected(ctx, base, head); err != nil {
		return "", err
	}
	message := "Merge branch '" + cmp.Or(m.state.WorkBranch(), m.tip) + "'"
	return m.git.Commits().Create(ctx, repo.Commit{Parent: head, Merged: m.tip, Tree: tree, Message: message})
}

func (m *merger) mergedTree(ctx context.Context, base string) (string, error) {
	head := m.done.From
	tree, conflicts, err := m.git.Trees().Transplant(ctx, loop.Span{From: base, To: m.tip}, head, nil)
	if err != nil || len(conflicts) == 0 {
		return tree, err
	}
	// Try the conflicts again with git's own merge, which also follows renames. That merge needs a checkout, so it is
	// skipped if the gates run in the project's own folder.
	if m.state.WhyGatesInPlace == "" && slices.ContainsFunc(conflicts, m.isCode) {
		moved, remaining, err := m.queue.Builder.move(ctx, 0, repo.Clean(base), repo.Clean(m.tip), repo.Clean(head))
		if err != nil {
			return "", err
		}
		tree, conflicts = moved.Tree, remaining
	}
	files, ok := m.mergedTaskFiles(ctx, base)
	if len(conflicts) > 0 && (!ok || slices.ContainsFunc(conflicts, m.isCode)) {
		problem := loop.Problemf("the loop's work conflicts with this branch in %s", loop.Abbreviate(conflicts)).
			Fix("resolve that with `git merge %s`", m.state.WorkBranch())
		return "", MergeConflict{problem}
	}
	return withFiles(ctx, m.git, tree, files, conflicts)
}

func (m *merger) isCode(name string) bool { return !m.files.Holds(name) }

// mergedTaskFiles merges the loop's marks, tasks and progress entries into the user's committed task files. It returns
// false if one of the commits has no readable list. Git cannot merge these files, because it sees a conflict between a
// tick and any edit on the next line.
func (m *merger) mergedTaskFiles(ctx context.Context, base string) (protect.TaskFiles, bool) {
	var versions []protect.TaskFiles
	for _, commit := range []string{m.done.From, base, m.tip} {
		files := protect.TaskFiles{Goal: m.files.Goal, List: listAt(ctx, m.git, commit, m.files)}
		if files.List == nil {
			return files, false
		}
		if name := files.Goal.Progress; name != "" {
			found, _ := readFiles(ctx, m.git, commit, []string{name})
			files.Progress = found[name]
		}
		versions = append(versions, files)
	}
	users, before, loops := versions[0], versions[1], versions[2]
	users.List = protect.MergeLists(users.List, before.List, loops.List)
	users.Progress = slices.Concat(users.Progress, bytes.TrimPrefix(loops.Progress, before.Progress))
	return users, true
}

func (m *merger) land(ctx context.Context) error {
	q, move := m.queue, loop.Span{From: m.done.From, To: m.done.To}
	if move.From == move.To {
		return q.trusted.Record(loop.Event{Settled: &m.done})
	}
	if err := moveAnyBranch(ctx, m.git, m.done.Branch, move, m.files); err != nil {
		return err
	}
	m.done.Followed = m.state.Tree.Head
	b, err := q.newBatch()
	if err != nil {
		return err
	}
	if m.done.Moved != nil {
		m.git.Branches().Delete(ctx, m.state.OwnBranch())
		if err := q.acceptCommittedList(ctx, b, m.state.Tree.Head, move.To); err != nil {
			return err
		}
	}
	s := b.state
	// If git tracks the task list, the merge has just brought all the loop's marks into the list in the user's folder.
	// That list now matches the trusted copy, and an empty Pins.Shown records this fact.
	if q.Users.tracked(ctx, move.To, m.files)(s.Contract.Goal.List) {
		s.Pins.Shown = ""
	}
	return b.record(loop.Event{Pinned: &s.Pins}, loop.Event{Settled: &m.done})
}
