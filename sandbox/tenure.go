package sandbox

import (
	"cmp"
	"context"
	"errors"

	"ralph/loop"
	"ralph/loop/workspace"
	"ralph/sandbox/internal/link"
)

// This file replaces a disposable container that is lost or given up. The copy's files are on the host, so all that
// goes with the container is what was under way in it.

// maxLosses is how often in a row a copy may lose its container in the middle of its work before the loop is blocked.
const maxLosses = 3

// tenure is what a machine knows of its hold on a disposable container.
type tenure struct {
	// isHeld lasts from Hold to Release, and isReplaced says that a container has gone since the last Hold.
	isHeld, isReplaced bool
	losses             int
	whyLost            func() string
}

// Hold starts a disposable container at once, so that the wait for one counts against no gate's time.
func (m *machine) Hold(ctx context.Context) (isNew bool, err error) {
	if !m.run.isDisposable {
		return false, nil
	}
	m.isHeld = false
	m.wake(ctx)
	if err := m.start(ctx); err != nil {
		return false, m.fault(ctx, err)
	}
	m.run.room.set(m, held)
	isNew, m.isReplaced, m.isHeld = m.isReplaced, false, true
	return isNew, nil
}

// Release lets the container go to another copy that needs its room.
func (m *machine) Release() {
	m.isHeld = false
	m.rest()
}

// rest is for a container in which nothing runs, and whose files have been fetched.
func (m *machine) rest() {
	switch {
	case m.session == nil:
	case m.isHeld:
		m.run.room.set(m, held)
	default:
		m.losses = 0
		m.run.room.set(m, idle)
	}
}

// wake keeps the container for a program. If it has gone while no one held it, nothing is lost.
func (m *machine) wake(ctx context.Context) {
	if !m.run.isDisposable || m.session == nil {
		return
	}
	wasTaken := m.run.room.set(m, busy) == taken
	if !m.isHeld && !m.hasRun && (wasTaken || m.session.link.IsBroken()) {
		m.drop(ctx)
	}
}

// drop forgets the container, so that the next program gets a new one.
func (m *machine) drop(ctx context.Context) {
	_ = m.leave()
	_ = m.run.sandbox.driver.Down(context.WithoutCancel(ctx), m.name) // The driver sees to one that it cannot reach now.
	m.isPointed, m.hasRun, m.isReplaced = false, false, true
	m.run.room.set(m, absent)
}

// isLost reports whether err comes of the loss of a disposable container.
func (m *machine) isLost(err error) bool {
	return m.run.isDisposable && err != nil &&
		(errors.Is(err, link.ErrBroken) || m.session != nil && m.session.link.IsBroken())
}

// fault is [box.fault], except that the loss of a disposable container only ends the turn or the step in flight.
func (m *machine) fault(ctx context.Context, err error) error {
	lost, isLost := errors.AsType[*workspace.LostError](m.unlessLost(ctx, err))
	if !isLost {
		return m.box.fault(ctx, err)
	}
	// Outside an attempt, nothing would keep a gate that did not run from counting as red.
	if !workspace.Abandon(ctx, lost) && !m.hasAgent {
		return m.box.fault(ctx, link.ErrBroken)
	}
	return lost
}

// unlessLost returns err, unless the container was lost. Then it drops the container, and says why.
func (m *machine) unlessLost(ctx context.Context, err error) error {
	if !m.isLost(err) || workspace.IsLost(err) {
		return err
	}
	if m.run.room.set(m, busy) == taken {
		m.drop(ctx)
		return &workspace.LostError{Why: "its room was needed for another"}
	}
	why := link.ErrBroken.Error()
	if m.whyLost != nil {
		why = cmp.Or(m.whyLost(), why)
	}
	m.drop(ctx)
	switch m.losses++; {
	case ctx.Err() != nil:
	case m.losses >= maxLosses:
		m.run.stop(loop.Block(loop.Problemf("the container %s was lost %d times in a row: %s", m.name, m.losses, why).
			Fix("mend that, and go on with %s", loop.TermResume)))
	case m.guest.ForChecks && !m.hasAgent:
		m.run.loop.Warn("The container " + m.name + " was lost, so its work is done again in a new one: " + why + ".")
	}
	return &workspace.LostError{Why: why}
}
