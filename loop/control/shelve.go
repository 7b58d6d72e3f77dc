package control

import (
	"context"
	"slices"

	"ralph/loop"
)

// shelve ends a job whose task is no longer open. Its work is kept under a ref,
// and the tree returns to what it was, unless a person has closed the task.
func (l *Loop) shelve(ctx context.Context, s loop.State, main bench) error {
	job := s.Workers[main.worker].Job
	list, err := l.List(s)
	if err != nil {
		return err
	}
	shelf := loop.Shelf{Worker: main.worker, Task: job.Task, Tree: s.Tree}
	switch {
	case s.Isolated(job.Task):
		shelf.Ref, err = l.putAway(ctx, s, main.worker)
	case s.Task(list.Tasks, job.Task).Mark == loop.Done:
		shelf.Tree, err = l.checkpoint(ctx, s, main)
	default:
		shelf.Tree = job.Safe
		_, err = l.goBack(ctx, s, main, job.Safe, l.ref(job.Task), "wip: "+loop.Headline(job.Title))
		// It may have been kept by a try that a crash cut short.
		if main.repo.Resolve(ctx, l.ref(job.Task)) != "" {
			shelf.Ref = l.ref(job.Task)
		}
	}
	if err != nil {
		return err
	}
	return l.withFiles(func() error { return l.settle(loop.Event{Shelved: &shelf}) })
}

// goBack returns b to a checkpoint, and keeps what that undoes under ref. It reports whether there was any.
func (l *Loop) goBack(ctx context.Context, s loop.State, b bench, to loop.Checkpoint, ref, message string) (bool, error) {
	// A restore that is cut short would leave neither tree.
	ctx = context.WithoutCancel(ctx)
	scan, err := l.scan(ctx, s, b)
	if err == nil && !b.isolated {
		err = onBranch(s, scan.Branch)
	}
	if err != nil {
		return false, err
	}
	spared, err := l.spared(s, b)
	if err != nil {
		return false, err
	}
	now, err := b.repo.Checkpoint(ctx, scan)
	if err != nil {
		return false, err
	}
	changed, err := b.repo.ChangedPaths(ctx, now.Tree, to.Tree)
	if err != nil || now.Head == to.Head && len(slices.DeleteFunc(changed, spared)) == 0 {
		return false, err
	}
	if _, err := b.repo.Keep(ctx, ref, now, message); err != nil {
		return false, err
	}
	return true, b.repo.Restore(ctx, now, to, spared)
}
