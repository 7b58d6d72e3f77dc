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

// The code in this file replaces a disposable container, such as a pod, that has vanished or was removed to make room.
// The workspace's files are on the host, so only the work of the program that was running is lost.

// maxLosses is how many times in a row a workspace may lose its container in the middle of its work before the loop is
// blocked.
const maxLosses = 3

// tenure records whether a machine needs to keep its disposable container, and how often it has lost one.
type tenure struct {
	// isHeld is true from a call of Hold until Release. isReplaced says that the container has been lost or removed
	// since the last call of Hold.
	isHeld, isReplaced bool
	losses             int
	whyLost            func() string
}

// Hold keeps a disposable container for a series of programs, until Release. It starts the container at once, so that
// the wait for one does not use up a gate's time limit. The result isNew says that the container has been replaced
// since the last Hold. If containers are not disposable, Hold does nothing.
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

// Release ends a Hold. The container may then be removed to make room for another workspace's container.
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

// wake marks a disposable container as busy before it is used. If the container has vanished while idle, wake forgets
// it, so that a new one is started.
func (m *machine) wake(ctx context.Context) {
	if !m.run.isDisposable || m.box.session == nil {
		return
	}
	wasTaken := m.run.room.set(m, busy) == taken
	if !m.isHeld && !m.hasRun && (wasTaken || m.box.session.link.IsBroken()) {
		m.drop(ctx)
	}
}

// drop removes the container and resets what the machine knows about it, so that the next program gets a new one.
func (m *machine) drop(ctx context.Context) {
	_ = m.box.leave()
	// The error is ignored. If the cluster cannot be reached now, the driver removes the container later.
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

// fault handles a failure of the container. If a disposable container, such as a pod, has vanished, that normally ends
// only the current turn or step. Repeated losses, and all other failures, stop the loop.
func (m *machine) fault(ctx context.Context, err error) error {
	lost, isLost := errors.AsType[*workspace.LostError](m.unlessLost(ctx, err))
	if !isLost {
		return m.box.fault(ctx, err)
	}
	// Abandon ends the current [workspace.Attempt], so that its step runs again. If a gate has lost its container
	// outside any attempt, the whole loop stops instead, so that the gate does not count as red.
	if !workspace.Abandon(ctx, lost) && !m.box.hasAgent {
		return m.box.fault(ctx, link.ErrBroken)
	}
	return lost
}

// unlessLost returns err unchanged, unless it was caused by the loss of a disposable container. In that case it drops
// the container, and returns a [workspace.LostError] with the reason. After maxLosses losses in a row, it also blocks
// the loop.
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
