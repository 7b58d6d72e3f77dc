package control

import (
	"context"
	"errors"
	"time"

	"ralph/loop"
)

// EndError is the cause with which [Loop.Interruptible] ends its context.
type EndError struct{ End loop.End }

func (e *EndError) Error() string { return "the loop is " + string(e.End.Status) + ": " + e.End.Reason }

// interruptPoll is how soon a cancel from another process is noticed. A look is one
// stat; a file watcher would cost a short-lived process more to close than its whole step.
const interruptPoll = 50 * time.Millisecond

// Interruptible returns a context that ends when work on the loop must stop at
// once: it was cancelled, its time is up, or its journal is gone.
func (l *Loop) Interruptible(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		for poll, beat := time.Tick(interruptPoll), time.Tick(heartbeat); ; {
			if s, err := l.State(); err != nil {
				cancel(err)
			} else if end, ok := s.Interruption(now()); ok {
				cancel(&EndError{end})
			}
			select {
			case <-ctx.Done():
				return
			case <-poll:
			case <-beat:
				l.project.beat()
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}

// EndOf is the end of a loop whose driver was stopped by err.
func EndOf(err error) loop.End {
	var ended *EndError
	var blocked *BlockedError
	switch {
	case errors.As(err, &ended):
		return ended.End
	case errors.As(err, &blocked):
		return loop.End{Status: loop.StatusBlocked, Reason: blocked.Reason, Unfinished: true}
	case errors.Is(err, context.Canceled):
		return loop.End{Status: loop.StatusInterrupted, Reason: "a signal arrived", Unfinished: true}
	}
	return loop.End{Status: loop.StatusFailed, Reason: Explain(err).Error(), Unfinished: true}
}

// End ends the loop, unless it has ended already. No agent of it may be running.
// It first puts right whatever an unjudged turn has left, so that a later edit
// can be trusted to be a person's.
func (l *Loop) End(ctx context.Context, end loop.End) (loop.State, error) {
	s, err := l.State()
	if err != nil || !s.Status.Live() {
		return s, err
	}
	if !l.mirrors(s) {
		if s.Contract.Driver == loop.DriverRunner && end.Status != loop.StatusCompleted {
			l.clearDebris(ctx, s, time.Now())
		}
		if err := l.tidy(context.WithoutCancel(ctx), s, l.leave); err != nil {
			end.Untidy = true
			l.warn("The work tree could not be put in order: " + Explain(err).Error())
		}
	}
	return l.end(end)
}

func (l *Loop) end(end loop.End) (loop.State, error) {
	s, err := l.update(func(s loop.State) ([]loop.Event, error) {
		if !s.Status.Live() {
			return nil, nil
		}
		return []loop.Event{{Ended: &end}}, nil
	})
	if err != nil {
		return s, err
	}
	return s, l.journal.Sync()
}

// clearDebris clears up after the git of a turn, or of ralph, that was killed before a time. None may be running.
func (l *Loop) clearDebris(ctx context.Context, s loop.State, before time.Time) {
	since := s.UpdatedAt
	for _, w := range s.Workers {
		if w.Job.Task != "" && w.Since.Before(since) {
			since = w.Since
		}
	}
	if main, err := l.repo(context.WithoutCancel(ctx), l.project.Root); err == nil {
		main.ClearDebris(since, before)
	}
}

// tidy puts every bench in order. Leave does that for the project's own tree, if a job is in it.
func (l *Loop) tidy(ctx context.Context, s loop.State, leave func(context.Context, loop.State, bench) error) error {
	if err := l.finishLandings(ctx, s); err != nil {
		return err
	}
	s, err := l.State()
	if err != nil {
		return err
	}
	for worker, w := range s.Workers {
		if w.Job.Task == "" || s.Status == loop.StatusPaused {
			continue
		}
		if !s.Isolated(w.Job.Task) {
			err = l.atMain(ctx, worker, func(b bench) error {
				if err := l.guard(b, true); err != nil {
					return err
				}
				s, err := l.State()
				if err != nil {
					return err
				}
				return leave(ctx, s, b)
			})
		} else if w.Working() && l.holdsWork(worker, w.Job) {
			err = l.atWorktree(ctx, worker, func(b bench) error { return l.guard(b, true) })
		}
		if err != nil {
			return err
		}
	}
	if s, err = l.State(); err != nil {
		return err
	}
	return l.clearWorktrees(ctx, s)
}

// leave mends the project's tree after an agent that has only just been stopped, and records how it is left.
func (l *Loop) leave(ctx context.Context, s loop.State, b bench) error {
	scan, err := l.mend(ctx, s, b)
	if blocked := (*BlockedError)(nil); errors.As(err, &blocked) {
		return nil // the tree is not the loop's to touch
	} else if err != nil {
		return err
	}
	books, err := l.books(s)
	// A tick that the agent committed, and that no judgement is to come for, must not stay on the branch.
	if w := s.Workers[b.worker]; err == nil && w.Run == nil {
		_, err = l.revert(ctx, s, b, w.Job, scan, books.holds)
	}
	if err != nil {
		return err
	}
	tree, err := l.checkpoint(ctx, s, b)
	if err == nil && tree != s.Tree {
		_, err = l.record(loop.Event{Left: &tree})
	}
	return err
}
