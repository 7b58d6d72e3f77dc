package control

import (
	"context"
	"errors"
	"fmt"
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
		shelf.Ref, err = l.goBack(ctx, s, main, job.Safe, l.ref(job.Task), "wip: "+loop.Headline(job.Title))
	}
	if err != nil {
		return err
	}
	return l.withFiles(func() error { return l.settle(loop.Event{Shelved: &shelf}) })
}

// goBack returns the project's tree to a checkpoint, and keeps what that undoes
// under ref. It returns ref, or "" if nothing was ever kept there.
func (l *Loop) goBack(ctx context.Context, s loop.State, main bench, to loop.Checkpoint, ref, message string) (string, error) {
	// A restore that is cut short would leave neither tree.
	ctx = context.WithoutCancel(ctx)
	now, err := l.checkpoint(ctx, s, main)
	if err != nil {
		return "", err
	}
	if now != to {
		if _, err := main.repo.Keep(ctx, ref, now, message); err != nil {
			return "", err
		}
		if err := l.restore(ctx, s, main, now, to); err != nil {
			return "", err
		}
	}
	if main.repo.Resolve(ctx, ref) == "" {
		return "", nil
	}
	return ref, nil
}

// Rollback returns the work tree, the branch and the list's ticks to the end of
// an iteration of the latest loop, which must have ended. Iteration 0 is its
// start, and a negative one stands for the one before the last.
func (p *Project) Rollback(ctx context.Context, iteration int) (loop.Rollback, error) {
	l, s, err := p.takeEnded(ctx)
	if err != nil {
		return loop.Rollback{}, err
	}
	defer l.Close()
	if iteration < 0 {
		iteration = max(s.Iteration-1, 0)
	}
	switch {
	case l.mirrors(s):
		return loop.Rollback{}, fmt.Errorf("a sandboxed loop changed nothing here; its work is on the branch %s", s.Branch)
	case iteration > s.Iteration || !s.Baselined:
		return loop.Rollback{}, fmt.Errorf("the loop has no iteration %d; name one from 0 to %d", iteration, s.Iteration)
	}
	back, err := l.rollbackTo(iteration)
	if err != nil {
		return back, err
	}
	return back, l.atMain(ctx, 0, func(main bench) error {
		if branch := main.repo.Branch(ctx); branch != s.Branch && !main.repo.Shadow() {
			return fmt.Errorf("the loop ran on the branch %s; switch to it first", s.Branch)
		}
		found, err := readBooks(main.root, s.Contract.Goal)
		if err != nil {
			return err
		}
		name := l.ref(fmt.Sprintf("rollback-%s", now().Format("150405.000")))
		if back.Ref, err = l.goBack(ctx, s, main, back.Tree, name, "undone by a rollback"); err != nil {
			return err
		}
		return l.withFiles(func() error { return l.untick(s, main, found, back) })
	})
}

// rollbackTo finds the tree at the end of an iteration, and the tasks that landed after it.
func (l *Loop) rollbackTo(iteration int) (loop.Rollback, error) {
	back := loop.Rollback{Iteration: iteration}
	var s loop.State
	for event, err := range l.Events() {
		if err != nil {
			return back, err
		}
		s = s.Apply(event)
		j := event.Judged
		switch {
		case j != nil && j.Turn.Iteration > iteration, len(back.Tasks) > 0 && j != nil:
			if j.Outcome.Lands() {
				back.Tasks = slices.Concat(back.Tasks, j.Ticked, []string{j.Turn.Task})
			}
		case event.Checked != nil && s.Iteration > iteration:
			back.Tasks = append(back.Tasks, event.Checked.Ticked...)
		case j != nil, event.Checked != nil && s.Iteration == 0:
			back.Tree = s.Tree
		}
	}
	slices.Sort(back.Tasks)
	back.Tasks = slices.Compact(slices.DeleteFunc(back.Tasks, loop.MadeUp))
	return back, nil
}

// untick opens the tasks of a rollback again, and records it.
func (l *Loop) untick(s loop.State, main bench, found bookkeeping, back loop.Rollback) error {
	done := slices.DeleteFunc(slices.Clone(back.Tasks), func(id string) bool {
		task, _ := loop.Find(found.list.Tasks, id)
		return task.Mark != loop.Done
	})
	books := found
	if len(done) > 0 {
		var err error
		if books.list, err = found.list.Mark(loop.Open, done...); err != nil {
			return err
		}
	}
	pins, err := l.pin(s.Pins, books, bookkeeping{})
	if err := errors.Join(err, books.write(main.root, books.differing(found))); err != nil {
		return err
	}
	return l.settle(loop.Event{RolledBack: &back}, loop.Event{Pinned: &pins})
}
