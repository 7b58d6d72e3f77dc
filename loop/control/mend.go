package control

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"ralph/loop"
	"ralph/loop/repo"
)

// This file deals with what an agent can do with git to work that is not its own.

// mend scans a bench, after putting the project's branch and history right.
func (l *Loop) mend(ctx context.Context, s loop.State, b bench) (repo.Scan, error) {
	scan, err := l.scan(ctx, s, b)
	if err != nil || b.isolated {
		return scan, err
	}
	job := s.Workers[b.worker].Job
	for _, step := range []func(context.Context, loop.State, bench, loop.Job, repo.Scan) (bool, error){l.mendBranch, l.mendHistory, l.commitUndone} {
		mended, err := step(ctx, s, b, job, scan)
		if err == nil && mended {
			scan, err = l.scan(ctx, s, b)
		}
		if err != nil {
			return scan, err
		}
	}
	return scan, nil
}

// onBranch returns a [*BlockedError] unless branch is the loop's. A commit or a
// restore on any other would touch what is not the loop's.
func onBranch(s loop.State, branch string) error {
	if s.Shadow || branch == s.Branch {
		return nil
	}
	return &BlockedError{fmt.Sprintf("the work tree was moved from %s to %s; move it back and run `ralph resume`, or start afresh with --new",
		cmp.Or(s.Branch, "a detached head"), cmp.Or(branch, "a detached head"))}
}

// mendBranch brings back a work tree that was moved to a branch with nothing on it but the job's
// work. If the loop's own branch is gone, the new one is its new name.
func (l *Loop) mendBranch(ctx context.Context, s loop.State, b bench, job loop.Job, scan repo.Scan) (bool, error) {
	moved := onBranch(s, scan.Branch)
	if moved == nil {
		return false, nil
	}
	tip := job.Safe.Head
	if s.Branch != "" {
		tip = b.repo.Resolve(ctx, "refs/heads/"+s.Branch)
	}
	switch {
	case !b.repo.AddedSince(ctx, job.Safe.Head, scan.Head, job.Since) || !b.repo.Descends(ctx, scan.Head, tip):
		return false, moved
	case tip == "" && scan.Branch != "":
		_, err := l.record(loop.Event{Renamed: scan.Branch})
		return false, err
	}
	if err := b.repo.Return(ctx, scan.Head, s.Branch, tip); err != nil {
		return false, err
	}
	return true, l.recordUndone([]loop.Undo{{Worker: b.worker, Path: "HEAD", Why: "the loop works on " + cmp.Or(s.Branch, "no branch")}})
}

// mendHistory puts back the commits that an amend or a reset took off the branch, and the files that went with them.
func (l *Loop) mendHistory(ctx context.Context, s loop.State, b bench, job loop.Job, scan repo.Scan) (bool, error) {
	if b.repo.Descends(ctx, scan.Head, job.Safe.Head) || b.repo.Keeps(ctx, scan.Head, job.Safe.Head) {
		return false, nil
	}
	now, err := b.repo.Checkpoint(ctx, scan)
	if err != nil {
		return false, err
	}
	kept := l.ref(fmt.Sprint("rewritten-", s.Turns))
	if _, err := b.repo.Keep(ctx, kept, now, "the branch as the agent rewrote it"); err != nil {
		return false, err
	}
	fork, _ := b.repo.MergeBase(ctx, job.Safe.Head)
	dropped, err := l.reverted(ctx, s, b, fork, job.Safe.Head, now)
	if err == nil {
		err = b.repo.PutBack(ctx, job.Safe.Head, scan.Head, dropped)
	}
	if err == nil {
		err = b.repo.Rewind(ctx, scan.Head, job.Safe.Head)
	}
	if err != nil {
		return false, err
	}
	return true, l.recordUndone([]loop.Undo{{Worker: b.worker, Path: "HEAD", Why: "earlier commits may not be rewritten", Saved: kept}})
}

// reverted lists the files that changed from one tree to another, and that are as in the first again.
func (l *Loop) reverted(ctx context.Context, s loop.State, b bench, from, to string, now loop.Checkpoint) ([]string, error) {
	spared, err := l.spared(s, b)
	if err != nil {
		return nil, err
	}
	changed, err := b.repo.ChangedPaths(ctx, from, to)
	if err != nil {
		return nil, err
	}
	differing, err := b.repo.ChangedPaths(ctx, from, now.Tree)
	still := setOf(differing)
	return slices.DeleteFunc(changed, func(name string) bool { return still[name] || spared(name) }), err
}

// noteDiscarded warns when a turn has discarded changes that were uncommitted
// before its task, and keeps them under a ref. It puts nothing back, because to
// undo or delete them may be the very task.
func (l *Loop) noteDiscarded(ctx context.Context, t *trial) error {
	w := t.work
	if w.base == repo.Clean(w.base.Head) || !w.changed {
		return nil
	}
	now, err := w.checkpoint(ctx)
	if err != nil {
		return err
	}
	gone, err := l.reverted(ctx, t.state, w.bench, w.base.Head, w.base.Tree, now)
	if err != nil || len(gone) == 0 {
		return err
	}
	inTurn, err := w.repo.ChangedPaths(ctx, w.before.Tree, now.Tree)
	if gone = slices.DeleteFunc(gone, func(name string) bool { return !slices.Contains(inTurn, name) }); err != nil || len(gone) == 0 {
		return err
	}
	kept := l.ref(fmt.Sprint("discarded-", t.worker().Turn.Seq))
	if _, err := w.repo.Keep(ctx, kept, w.base, "uncommitted changes from before "+loop.Headline(t.worker().Turn.Title)); err != nil {
		return err
	}
	l.warn(fmt.Sprintf("The agent discarded uncommitted changes to %s. To get one back: git restore --source %s FILE", Some(gone), kept))
	return nil
}

// commitUndone takes back, in a commit, the edits to protected files that the agent
// had committed itself. Otherwise the branch would keep them if the task never landed.
func (l *Loop) commitUndone(ctx context.Context, s loop.State, b bench, job loop.Job, scan repo.Scan) (bool, error) {
	undone := s.Workers[b.worker].Undone
	return l.revert(ctx, s, b, job, scan, func(name string) bool {
		return Protects(s.Contract, name) && slices.ContainsFunc(undone, func(u loop.Undo) bool { return u.Path == name })
	})
}

// revert commits, as they are now, those files that match and that the agent has committed otherwise.
func (l *Loop) revert(ctx context.Context, s loop.State, b bench, job loop.Job, scan repo.Scan, match func(string) bool) (bool, error) {
	wanted := repo.Scan{Head: scan.Head, Dirty: slices.Concat(scan.Dirty, scan.Left)}.Without(func(d repo.Dirty) bool { return !match(d.Path) })
	if len(wanted.Dirty) == 0 || !s.Contract.SCM.Commit {
		return false, nil
	}
	committed, err := b.repo.ChangedPaths(ctx, job.Safe.Head, scan.Head)
	wanted = wanted.Without(func(d repo.Dirty) bool { return !slices.Contains(committed, d.Path) })
	if err != nil || len(wanted.Dirty) == 0 {
		return false, err
	}
	if _, err := b.repo.Commit(ctx, wanted, "revert: restore "+loop.Headline(Some(wanted.Paths()))); err != nil {
		l.warn("The agent committed edits that ralph undid, and undoing them in a commit failed: " + err.Error())
	}
	return true, nil
}
