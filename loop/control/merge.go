package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"ralph/loop"
)

// merge is the queue in which isolated work lands, one task at a time: rebase
// on the tip, run the gates on the merged tree, commit, fast-forward.
func (l *Loop) merge(ctx context.Context, t *trial) error {
	l.queue.Lock()
	defer l.queue.Unlock()
	return l.atMain(ctx, t.work.worker, func(main bench) error {
		if err := l.unresolved(ctx, t); err != nil {
			return err
		}
		scan, err := l.scan(ctx, t.state, main)
		if err := cmp.Or(err, onBranch(t.state, scan.Branch)); err != nil {
			return err
		}
		if scan.Head != t.work.base.Head {
			if err := l.rebase(ctx, t, scan.Head); err != nil {
				return err
			}
		}
		j := t.judgement()
		if !j.Outcome.Lands() {
			return &refusal{}
		}
		inTheWay := slices.DeleteFunc(scan.Paths(), func(name string) bool { return !slices.Contains(t.work.touched, name) })
		if len(inTheWay) > 0 {
			return &BlockedError{fmt.Sprintf("%q changes %s, where you have uncommitted changes; commit them, then run `ralph resume`", j.Turn.Title, Some(inTheWay))}
		}
		return l.withFiles(func() error {
			return l.commit(ctx, t, &j, func() error {
				s, err := l.record(loop.Event{Landing: &j})
				if err != nil {
					return err
				}
				// From here on the landing is seen through, even if the loop is ending.
				return l.deliver(context.WithoutCancel(ctx), s, main, &j)
			})
		})
	})
}

// unresolved refuses work that would go with its worktree, or that still has the markers of a conflict in it.
func (l *Loop) unresolved(ctx context.Context, t *trial) error {
	if names := t.work.unstorable; len(names) > 0 {
		return refuse("git commit", "No commit can hold "+Some(names)+". Remove a nested repository's .git, and ignore or delete a file over 100 MiB.")
	}
	if !t.worker().Job.Rebased {
		return nil
	}
	now, err := t.work.checkpoint(ctx)
	if err != nil {
		return err
	}
	files, err := t.work.repo.Conflicted(ctx, t.work.base.Tree, now.Tree)
	if err != nil || len(files) == 0 {
		return err
	}
	return conflict(files)
}

func conflict(files []string) *refusal {
	return refuse("git merge", "Other tasks have landed meanwhile, and your work has been moved onto theirs. These files conflict:\n"+
		strings.Join(files, "\n")+"\nResolve the conflict markers in them so that both their change and yours hold.")
}

// rebase moves the work onto tip and runs the gates there.
func (l *Loop) rebase(ctx context.Context, t *trial, tip string) error {
	w := t.work
	now, err := w.checkpoint(ctx)
	if err != nil {
		return err
	}
	packed, err := w.repo.Pack(ctx, now, t.worker().Turn.Title)
	if err != nil {
		return err
	}
	if t.state, err = l.record(loop.Event{Queued: &loop.Rebase{Worker: w.worker, Work: packed, Onto: tip}}); err != nil {
		return err
	}
	conflicts, err := w.repo.Rebase(ctx, packed, tip)
	if err != nil {
		return err
	}
	if err := l.furnish(w.bench); err != nil {
		return err
	}
	if t.books, err = l.books(t.state); err != nil {
		return err
	}
	if len(conflicts) == 0 {
		if t.evidence.Gates, err = l.runGates(ctx, t.state, w.bench, *t.worker().Turn, t.books.list); err != nil {
			return err
		}
		for i, gate := range t.evidence.Gates {
			if !gate.Passed {
				t.evidence.Gates[i].Output = "(This is after your work was moved onto that of other tasks, which landed meanwhile.)\n" + gate.Output
			}
		}
	}
	if t.work, err = l.reexamine(ctx, t.state, w.bench); err != nil || len(conflicts) == 0 {
		return err
	}
	return conflict(conflicts)
}

// deliver brings a commit that was made in a worktree to the project's tree,
// with the books, and sets j.Tree to that tree. It can be repeated after a crash.
func (l *Loop) deliver(ctx context.Context, s loop.State, main bench, j *loop.Judgement) error {
	from, to := s.Workers[j.Turn.Worker].Job.Base.Head, j.Tree.Head
	s.Pins = j.Pins
	books, err := l.allBooks(s)
	if err != nil {
		return err
	}
	if head := main.repo.Resolve(ctx, "HEAD"); head == from {
		obstacles, err := main.repo.Advance(ctx, from, to, books.holds)
		if err != nil {
			return err
		}
		if len(obstacles) > 0 {
			return &BlockedError{fmt.Sprintf("%q would overwrite your %s; move or commit that, then run `ralph resume`", j.Turn.Title, Some(obstacles))}
		}
	} else if !main.repo.Descends(ctx, head, to) {
		return errMovedOn
	}
	if err := errors.Join(books.write(main.root, books.names()), main.repo.Forget(ctx, l.branchOf(j.Turn.Task))); err != nil {
		return err
	}
	j.Tree, err = l.checkpoint(ctx, s, main)
	return err
}

var errMovedOn = &BlockedError{"the branch was moved while a task was landing on it; run `ralph resume`"}

// finishLandings completes the fast-forwards that a dead runner had begun.
func (l *Loop) finishLandings(ctx context.Context, s loop.State) error {
	for worker, w := range s.Workers {
		if w.Landing == nil {
			continue
		}
		j := *w.Landing
		err := l.atMain(ctx, worker, func(main bench) error { return l.deliver(ctx, s, main, &j) })
		if err == nil {
			_, err = l.record(loop.Event{Judged: &j})
		}
		// If the branch has moved on, or a file is in the way, the turn is simply judged again.
		if _, blocked := errors.AsType[*BlockedError](err); err != nil && !blocked {
			return err
		}
	}
	return nil
}
