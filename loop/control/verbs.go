package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"ralph/loop"
)

// EndedError says that a verb needs a live loop, and the latest has ended.
type EndedError struct{ State loop.State }

func (e *EndedError) Error() string {
	if e.State.Status == loop.StatusCompleted {
		return fmt.Sprintf("loop %s is completed; start another with `ralph run` or `ralph start`", e.State.ID)
	}
	return fmt.Sprintf("loop %s has ended (%s); continue it with `ralph resume`, or start another", e.State.ID, e.State.Status)
}

// live returns the latest loop and its status, with an [*EndedError] if it has ended.
func (p *Project) live() (*Loop, loop.State, error) {
	l, err := p.Loop()
	if err != nil {
		return nil, loop.State{Project: p.Root}, err
	}
	s, err := l.Status()
	if err == nil && !s.Status.Live() {
		err = &EndedError{s}
	}
	return l, s, err
}

// request appends an event to the live loop.
func (p *Project) request(event loop.Event) (loop.State, error) {
	l, s, err := p.live()
	if err != nil {
		return s, err
	}
	return l.update(func(s loop.State) ([]loop.Event, error) {
		if !s.Status.Live() {
			return nil, &EndedError{s}
		}
		return []loop.Event{event}, nil
	})
}

// Pause holds the loop after the iteration in flight.
func (p *Project) Pause() (loop.State, error) {
	return p.request(loop.Event{Requested: loop.RequestPause})
}

// Stop ends the loop after the iteration in flight.
func (p *Project) Stop(ctx context.Context) (loop.State, error) {
	s, err := p.request(loop.Event{Requested: loop.RequestStop})
	if err != nil || s.Contract.Driver == loop.DriverRunner || s.Status != loop.StatusPaused {
		return s, err
	}
	reply, err := p.Proceed(ctx)
	return reply.State, err
}

// Cancel ends the loop at once. A runner does that itself, as soon as it has
// stopped its agents, so the state that is returned may still be live.
func (p *Project) Cancel(ctx context.Context, reason string) (loop.State, error) {
	l, s, err := p.live()
	reason = loop.Headline(reason)
	end := loop.End{Status: loop.StatusStopped, Reason: cmp.Or(reason, "cancelled")}
	switch {
	case s.Status == loop.StatusInterrupted:
		// What its runner left behind is stopped, and the same command will not continue it.
		if l, _, err = p.takeEnded(ctx); err != nil {
			return s, err
		}
		defer l.Close()
		return l.record(loop.Event{Ended: &end})
	case err != nil:
		return s, err
	case s.Contract.Driver != loop.DriverRunner:
		return l.End(ctx, end)
	}
	return p.request(loop.Event{Requested: loop.RequestCancel, Why: reason})
}

// Steer adds a note to the next prompt of every worker. A loop that has ended keeps it until it is resumed.
func (p *Project) Steer(note string) (loop.State, error) {
	switch note = strings.TrimSpace(note); {
	case note == "":
		return loop.State{}, errors.New("the note is empty; say what the agent should know")
	case len(note) > loop.MaxMessage:
		return loop.State{}, fmt.Errorf("the note is over the limit of %d bytes; put the details in a file and name that", loop.MaxMessage)
	}
	l, s, err := p.live()
	if ended := (*EndedError)(nil); err != nil && (!errors.As(err, &ended) || s.Status == loop.StatusCompleted) {
		return s, err
	}
	if _, err := l.record(loop.Event{Steered: note}); err != nil {
		return s, err
	}
	return l.Status()
}

// ErrNeedsRunner is the error of Resume for a runner's loop that has ended. See [Project.Restart].
var ErrNeedsRunner = errors.New("the loop has no runner")

// Resume ends a pause or cuts a wait short, and replaces the limits with what
// raise makes of them. A loop that has no runner is also continued after its
// end, and its reply holds the next prompt. A completed loop stays as it is.
func (p *Project) Resume(ctx context.Context, raise func(loop.Limits) loop.Limits) (Reply, error) {
	l, err := p.Loop()
	if err != nil {
		return Reply{}, err
	}
	s, err := l.Status()
	if err != nil {
		return Reply{}, err
	}
	if err := os.RemoveAll(filepath.Join(p.Root, pauseFile)); err != nil {
		return Reply{State: s}, err
	}
	limits, byRunner := raise(s.Contract.Limits), s.Contract.Driver == loop.DriverRunner
	switch {
	case s.Status == loop.StatusCompleted:
		return Reply{State: s}, nil
	case s.Status.Live():
		if s, err = p.request(loop.Event{Resumed: &loop.Resume{Limits: changedLimits(s, limits)}}); err != nil || byRunner {
			return Reply{State: s}, err
		}
		return p.Proceed(ctx)
	case byRunner:
		return Reply{State: s}, ErrNeedsRunner
	}
	if l, err = p.Restart(ctx, limits); err != nil {
		return Reply{State: s}, err
	}
	defer l.Close()
	return l.advance(ctx, nil)
}

// Reached ends the wait for a model service that answers again.
func (l *Loop) Reached() error {
	_, err := l.record(loop.Event{Resumed: &loop.Resume{Reached: true}})
	return err
}
