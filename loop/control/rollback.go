package control

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"ralph/loop"
)

// Rollback returns the work tree, the branch and the list's ticks to the end of
// an iteration of the latest loop, which must have ended. Iteration 0 is its
// start, and a negative one stands for the one before the last.
func (p *Project) Rollback(ctx context.Context, iteration int) (back loop.Rollback, err error) {
	l, s, err := p.takeEnded(ctx)
	if err != nil {
		return back, err
	}
	defer l.Close()
	if iteration < 0 {
		iteration = max(s.Iteration-1, 0)
	}
	switch {
	case l.mirrors(s):
		return back, fmt.Errorf("a sandboxed loop cannot be rolled back from here; use git on its branch, %s", s.Branch)
	case iteration > s.Iteration || !s.Baselined:
		return back, fmt.Errorf("the loop has no iteration %d; name one from 0 to %d", iteration, s.Iteration)
	}
	then, now, err := l.history(iteration)
	if err != nil {
		return back, err
	}
	back = loop.Rollback{Iteration: iteration, Tree: then.Tree, Provisional: then.Provisional, PromptDone: then.PromptDone}
	if worker, open := then.MainJob(); open {
		back.Job = then.Workers[worker].Job
	}
	back.Tasks = slices.DeleteFunc(slices.Concat(slices.Sorted(maps.Keys(now.ticked)), now.Provisional), func(id string) bool {
		return then.ticked[id] || slices.Contains(then.Provisional, id) && !now.ticked[id]
	})
	err = l.atMain(ctx, 0, func(main bench) error {
		books, err := readBooks(main.root, s.Contract.Goal)
		if err != nil {
			return err
		}
		if err := l.returnTree(ctx, s, main, &back); err != nil {
			return err
		}
		return l.withFiles(func() error { return l.returnTicks(s, main, books, back, slices.Collect(maps.Keys(then.ticked))) })
	})
	return back, err
}

// moment is a state, and the tasks that the loop had ticked by then.
type moment struct {
	loop.State
	ticked map[string]bool
}

// history returns the moment at the end of an iteration, and the present one.
func (l *Loop) history(iteration int) (then, now moment, err error) {
	now.ticked = map[string]bool{}
	past := false
	for event, err := range l.Events() {
		if err != nil {
			return then, now, err
		}
		now.State = now.Apply(event)
		var ticked []string
		switch {
		case event.Judged != nil:
			ticked, past = event.Judged.Ticked, past || event.Judged.Turn.Iteration > iteration
		case event.Checked != nil:
			ticked = event.Checked.Ticked
		case event.RolledBack != nil:
			ticked = event.RolledBack.Ticked
			clear(now.ticked)
			past = past || now.Iteration == iteration
		case event.Shelved == nil:
			continue
		}
		maps.Copy(now.ticked, setOf(ticked))
		if !past {
			then = moment{now.State, maps.Clone(now.ticked)}
		}
	}
	return then, now, nil
}

// returnTree restores the rollback's tree, with what a person has changed since the loop ended laid over it.
func (l *Loop) returnTree(ctx context.Context, s loop.State, main bench, back *loop.Rollback) error {
	tree, err := l.checkpoint(ctx, s, main)
	if err := errors.Join(err, onBranch(s, main.repo.Branch(ctx))); err != nil {
		return err
	}
	if tree.Head != s.Tree.Head {
		return errors.New("the branch has moved since the loop ended, and a rollback would take those commits too; use git revert")
	}
	edited, err := main.repo.ChangedPaths(ctx, s.Tree.Tree, tree.Tree)
	if err != nil {
		return err
	}
	for _, point := range []*loop.Checkpoint{&back.Tree, &back.Job.Base, &back.Job.Safe} {
		if point != &back.Tree && back.Job.Task == "" {
			break
		}
		if point.Tree, err = main.repo.Overlay(ctx, point.Tree, tree.Tree, edited); err != nil {
			return err
		}
	}
	ref := l.ref("rollback-" + now().Format("150405.000"))
	undone, err := l.goBack(ctx, s, main, back.Tree, ref, "undone by a rollback")
	if undone {
		back.Ref = ref
	}
	return err
}

// returnTicks opens the rollback's tasks and closes those that were ticked then, and records it.
func (l *Loop) returnTicks(s loop.State, main bench, found bookkeeping, back loop.Rollback, ticked []string) error {
	back.Ticked = ticked
	books, err := found.ticked(stillOpen(found, ticked))
	if done := marked(books, loop.Done, back.Tasks); err == nil && len(done) > 0 {
		books.list, err = books.list.Mark(loop.Open, done...)
	}
	if err != nil {
		return err
	}
	pins, err := l.pin(s.Pins, books, bookkeeping{})
	if err := errors.Join(err, books.write(main.root, books.differing(found))); err != nil {
		return err
	}
	return l.settle(loop.Event{RolledBack: &back}, loop.Event{Pinned: &pins})
}
