package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"ralph/loop"
	"ralph/loop/workspace"
	"ralph/sandbox/internal/link"
)

// This file replaces a disposable container that is lost or given up. The copy's files are on the host, so only the
// program that was running is lost with the container.

// maxLosses is how often in a row a copy may lose its container in the middle of its work before the loop is blocked.
const maxLosses = 3

// tenure tracks a machine's hold on a disposable container.
type tenure struct {
	// isHeld is true from Hold until Release. isReplaced says that a container has gone since the last Hold.
	isHeld, isReplaced bool
	losses             int
	whyLost            func() string
}

// Hold starts a disposable container at once, so that waiting for one does not count against a gate's time limit.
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

// rest marks the container as not busy. Nothing may be running in it, and its files must have been fetched.
func (m *machine) rest() {
	switch {
	case m.box.session == nil:
	case m.isHeld:
		m.run.room.set(m, held)
	default:
		m.losses = 0
		m.run.room.set(m, idle)
	}
}

// wake marks the container as busy. If it went away while nobody held it, it is replaced without any loss.
func (m *machine) wake(ctx context.Context) {
	if !m.run.isDisposable || m.box.session == nil {
		return
	}
	wasTaken := m.run.room.set(m, busy) == taken
	if !m.isHeld && !m.hasRun && (wasTaken || m.box.session.link.IsBroken()) {
		m.drop(ctx)
	}
}

// drop forgets the container, so that the next program gets a new one.
func (m *machine) drop(ctx context.Context) {
	_ = m.box.leave()
	// If the cluster cannot be reached now, the driver removes the container later.
	_ = m.run.sandbox.driver.Down(context.WithoutCancel(ctx), m.box.name)
	m.git.isPointed = false
	m.hasRun = false
	m.isReplaced = true
	m.run.room.set(m, absent)
}

// isLost reports whether an error was caused by the loss of a disposable container.
func (m *machine) isLost(err error) bool {
	return m.run.isDisposable && err != nil &&
		(errors.Is(err, link.ErrBroken) || m.box.session != nil && m.box.session.link.IsBroken())
}

// fault is like [box.fault], except that the loss of a disposable container ends only the current turn or step.
func (m *machine) fault(ctx context.Context, err error) error {
	lost, isLost := errors.AsType[*workspace.LostError](m.unlessLost(ctx, err))
	if !isLost {
		return m.box.fault(ctx, err)
	}
	// Outside an attempt, a gate that did not run would count as red, so the whole loop stops instead.
	if !workspace.Abandon(ctx, lost) && !m.box.hasAgent {
		return m.box.fault(ctx, link.ErrBroken)
	}
	return lost
}

// unlessLost returns err as it is, unless the container was lost. Then it drops the container, and returns the reason.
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
	m.losses++
	switch {
	case ctx.Err() != nil:
	case m.losses >= maxLosses:
		problem := loop.Problemf("the container %s was lost %d times in a row: %s", m.box.name, m.losses, why)
		m.run.stop(loop.Block(problem.Fix("fix that, and go on with %s", loop.TermResume)))
	case m.guest.ForChecks && !m.box.hasAgent:
		m.run.loop.Warn(fmt.Sprintf("The container %s was lost, so its work is done again in a new one: %s.",
			m.box.name, why))
	}
	return &workspace.LostError{Why: why}
}
