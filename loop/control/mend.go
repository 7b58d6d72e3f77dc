package control

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"ralph/loop"
	"ralph/loop/repo"
)

// This file undoes what an agent can do with git to work that is not its own.

// mend scans the project's tree and puts its branch, history and uncommitted
// files right. It reports whether that changed a file, which the gates must then see.
func (l *Loop) mend(ctx context.Context, s loop.State, b bench) (scan repo.Scan, changed bool, err error) {
	if scan, err = l.scan(ctx, s, b); err != nil || b.isolated {
		return scan, false, err
	}
	job := s.Workers[b.worker].Job
	for _, step := range []func(context.Context, loop.State, bench, loop.Job, repo.Scan) (mending, error){
		l.mendBranch, l.mendHistory, l.mendWipe, l.commitUndone,
	} {
		did, err := step(ctx, s, b, job, scan)
		if err == nil && did != mendedNothing {
			scan, err = l.scan(ctx, s, b)
		}
		if err != nil {
			return scan, false, err
		}
		changed = changed || did == mendedFiles
	}
	return scan, changed, nil
}

type mending int

const (
	mendedNothing mending = iota
	mendedGit
	mendedFiles
)

// onBranch returns a [*BlockedError] unless branch is the loop's. A commit or a
// restore on any other would touch what is not the loop's.
func onBranch(s loop.State, branch string) error {
	if s.Shadow || branch == s.Branch {
		return nil
	}
	return &BlockedError{fmt.Sprintf("the work tree was moved from %s to %s; move it back and run `ralph resume`, or start afresh with --new",
		cmp.Or(s.Branch, "a detached head"), cmp.Or(branch, "a detached head"))}
}

// mendBranch brings back a work tree that was moved to a branch with nothing on it but the job's work.
func (l *Loop) mendBranch(ctx context.Context, s loop.State, b bench, job loop.Job, scan repo.Scan) (mending, error) {
	moved := onBranch(s, scan.Branch)
	if moved == nil || !b.repo.Descends(ctx, scan.Head, job.Safe.Head) || !b.repo.AddedSince(ctx, job.Safe.Head, scan.Head, job.Since) {
		return mendedNothing, moved
	}
	tip := job.Safe.Head
	if s.Branch != "" {
		tip = b.repo.Resolve(ctx, "refs/heads/"+s.Branch)
	}
	if !b.repo.Descends(ctx, scan.Head, tip) {
		return mendedNothing, moved
	}
	if err := b.repo.Return(ctx, scan.Head, s.Branch, tip); err != nil {
		return mendedNothing, err
	}
	return mendedGit, l.recordUndone([]loop.Undo{{Worker: b.worker, Path: "HEAD", Why: "the loop works on " + cmp.Or(s.Branch, "no branch")}})
}

// mendHistory puts back the commits that an amend or a reset took off the branch, and the files that went with them.
func (l *Loop) mendHistory(ctx context.Context, s loop.State, b bench, job loop.Job, scan repo.Scan) (mending, error) {
	if b.repo.Descends(ctx, scan.Head, job.Safe.Head) {
		return mendedNothing, nil
	}
	now, err := b.repo.Checkpoint(ctx, scan)
	if err != nil {
		return mendedNothing, err
	}
	kept := l.ref(fmt.Sprint("rewritten-", s.Turns))
	if _, err := b.repo.Keep(ctx, kept, now, "the branch as the agent rewrote it"); err != nil {
		return mendedNothing, err
	}
	fork, _ := b.repo.MergeBase(ctx, job.Safe.Head)
	_, dropped, err := l.reverted(ctx, s, b, fork, job.Safe.Head, now)
	if err == nil {
		err = b.repo.PutBack(ctx, job.Safe.Head, scan.Head, dropped)
	}
	if err == nil {
		err = b.repo.Rewind(ctx, scan.Head, job.Safe.Head)
	}
	if err != nil {
		return mendedNothing, err
	}
	return mendedFiles, l.recordUndone([]loop.Undo{{Worker: b.worker, Path: "HEAD", Why: "earlier commits may not be rewritten", Saved: kept}})
}

// reverted lists the files that changed from one tree to another, and those of them that are as in the first again.
func (l *Loop) reverted(ctx context.Context, s loop.State, b bench, from, to string, now loop.Checkpoint) (all, back []string, err error) {
	spared, err := l.spared(s, b)
	if err != nil {
		return nil, nil, err
	}
	if all, err = b.repo.ChangedPaths(ctx, from, to); err != nil {
		return nil, nil, err
	}
	all = slices.DeleteFunc(all, spared)
	differing, err := b.repo.ChangedPaths(ctx, from, now.Tree)
	still := setOf(differing)
	return all, slices.DeleteFunc(slices.Clone(all), func(name string) bool { return still[name] }), err
}

// mendWipe puts back the changes that were uncommitted before the task, if they
// have all gone, or all of the new files, or all of the rest: that is the mark
// of git stash, clean or checkout. To remove only some is a task's own business.
func (l *Loop) mendWipe(ctx context.Context, s loop.State, b bench, job loop.Job, scan repo.Scan) (mending, error) {
	if job.Base == repo.Clean(job.Base.Head) {
		return mendedNothing, nil
	}
	now, err := b.repo.Checkpoint(ctx, scan)
	if err != nil {
		return mendedNothing, err
	}
	all, back, err := l.reverted(ctx, s, b, job.Base.Head, job.Base.Tree, now)
	if err != nil || len(back) == 0 {
		return mendedNothing, err
	}
	added, err := b.repo.ChangedPaths(ctx, job.Base.Head, job.Base.Tree, "--diff-filter=A")
	if err != nil {
		return mendedNothing, err
	}
	isNew, isBack := setOf(added), setOf(back)
	survivors := map[bool]bool{} // by isNew
	for _, name := range all {
		survivors[isNew[name]] = survivors[isNew[name]] || !isBack[name]
	}
	wiped := slices.DeleteFunc(back, func(name string) bool { return survivors[isNew[name]] })
	if len(wiped) == 0 {
		return mendedNothing, nil
	}
	if err := b.repo.PutBack(ctx, job.Base.Tree, scan.Head, wiped); err != nil {
		return mendedNothing, err
	}
	return mendedFiles, l.recordUndone([]loop.Undo{{Worker: b.worker, Path: Some(wiped), Why: "uncommitted work from before the task may not be discarded"}})
}

// commitUndone takes back, in a commit, the undone edits that the agent had
// committed itself. Otherwise the branch would keep them if the task never landed.
func (l *Loop) commitUndone(ctx context.Context, s loop.State, b bench, job loop.Job, scan repo.Scan) (mending, error) {
	undone := s.Workers[b.worker].Undone
	return l.revert(ctx, s, b, job, scan, func(name string) bool {
		return slices.ContainsFunc(undone, func(u loop.Undo) bool { return u.Path == name })
	})
}

// revert commits, as they are now, those files that match and that the agent has committed otherwise.
func (l *Loop) revert(ctx context.Context, s loop.State, b bench, job loop.Job, scan repo.Scan, match func(string) bool) (mending, error) {
	wanted := repo.Scan{Head: scan.Head, Dirty: slices.Concat(scan.Dirty, scan.Left)}.Without(func(d repo.Dirty) bool { return !match(d.Path) })
	if len(wanted.Dirty) == 0 || !s.Contract.SCM.Commit {
		return mendedNothing, nil
	}
	committed, err := b.repo.ChangedPaths(ctx, job.Safe.Head, scan.Head)
	wanted = wanted.Without(func(d repo.Dirty) bool { return !slices.Contains(committed, d.Path) })
	if err != nil || len(wanted.Dirty) == 0 {
		return mendedNothing, err
	}
	if _, err := b.repo.Commit(ctx, wanted, "revert: restore "+loop.Headline(Some(wanted.Paths()))); err != nil {
		l.warn("The agent committed edits that ralph undid, and undoing them in a commit failed: " + err.Error())
	}
	return mendedGit, nil
}
