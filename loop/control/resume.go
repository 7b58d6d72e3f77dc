package control

import (
	"context"
	"errors"

	"ralph/loop"
	"ralph/loop/store"
)

// ErrNeedsRunner is what Resume returns for an ended loop that a runner drove. Use [Loop.Restart] for such a loop.
var ErrNeedsRunner = errors.New("the loop has no runner")

// Resume ends a pause or cuts a wait short. It passes the loop's limits to the function `raise`, which returns the new
// limits. Resume also continues an ended loop that its agent or a stop hook drives, and the reply then holds the next
// prompt. For an ended loop that a runner drove, it returns [ErrNeedsRunner]. A completed loop stays as it is.
func (l *Loop) Resume(ctx context.Context, raise func(loop.Limits) loop.Limits) (Reply, error) {
	s, err := l.Status()
	if err != nil {
		return Reply{}, err
	}
	if _, err := l.signalFile(store.PauseFile).remove(); err != nil {
		return Reply{State: s}, err
	}
	limits, byRunner := raise(s.Contract.Limits), s.Contract.Driver == loop.DriverRunner
	switch {
	case s.Status == loop.StatusCompleted:
		return Reply{State: s}, nil
	case s.Discarded:
		return Reply{State: s}, errDiscarded(s)
	case s.Status.Live():
		s, err = l.request(loop.Event{Resumed: &loop.Resume{Limits: changedLimits(s, limits)}})
		if err != nil || byRunner {
			return Reply{State: s}, err
		}
		return l.Proceed(ctx)
	case byRunner:
		return Reply{State: s}, ErrNeedsRunner
	}
	driving, err := l.Restart(ctx, limits)
	if err != nil {
		return Reply{State: s}, err
	}
	defer driving.Close()
	return advance(ctx, driving, nil)
}

// Restart continues a loop that has ended, under new limits. The caller drives the loop that it returns, and closes it.
func (l *Loop) Restart(ctx context.Context, limits loop.Limits) (driving *Loop, err error) {
	err = l.project.withStartLock(ctx, false, func() error {
		driving, err = restart(ctx, l, limits)
		return err
	})
	return driving, err
}

// restart is Restart for a caller that holds the start lock.
func restart(ctx context.Context, l *Loop, limits loop.Limits) (*Loop, error) {
	driving, s, err := takeEnded(ctx, l)
	if err != nil {
		return nil, err
	}
	if err := continueEnded(ctx, driving, s, limits); err != nil {
		driving.Close()
		return nil, err
	}
	return driving, nil
}

// takeEnded takes the drive lock of a loop that has ended. It returns an error if the loop is live or discarded, or
// cannot run beside another loop that is live. The caller holds the start lock.
func takeEnded(ctx context.Context, l *Loop) (*Loop, loop.State, error) {
	s, err := l.State()
	if err != nil {
		return nil, s, err
	}
	if s.Status.Live() {
		return nil, s, Active(s)
	}
	if s.Discarded {
		return nil, s, errDiscarded(s)
	}
	if err := l.project.CheckRoom(s.Contract); err != nil {
		return nil, s, err
	}
	driving, err := l.tryToDrive(ctx)
	return driving, s, err
}

func continueEnded(ctx context.Context, l *Loop, s loop.State, limits loop.Limits) error {
	if err := l.project.MarkLive(l.Loop); err != nil {
		return err
	}
	resumed := loop.Event{Resumed: &loop.Resume{Limits: changedLimits(s, limits), Restarted: true}}
	if s.Contract.Sandboxed {
		// A sandboxed loop cannot accept the user's edits until its sandbox is open, because a container may hold
		// unsaved work or share the user's folder. Setting `restarted` makes [Loop.UseSandbox] accept them.
		l.restarted = true
		_, err := l.Record(resumed)
		return err
	}
	p, err := l.parts(ctx, s)
	if err != nil {
		return err
	}
	return acceptUserEdits(ctx, p, resumed)
}

func changedLimits(s loop.State, limits loop.Limits) *loop.Limits {
	if limits == s.Contract.Limits {
		return nil
	}
	return &limits
}
