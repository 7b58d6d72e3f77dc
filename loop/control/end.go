package control

import (
	"context"
	"fmt"
	"os"
	"time"

	"ralph/loop"
	"ralph/loop/proc"
	"ralph/loop/store"
	"ralph/loop/workspace/worktree"
)

// interruptPoll is how often ralph checks whether another process has cancelled the loop. Each poll costs one stat. A
// file watcher is not used, because closing one would take a short-lived process longer than its whole step.
const interruptPoll = 50 * time.Millisecond

// Interruptible returns a context that ends when the loop is cancelled, its time is up, or its journal cannot be read.
// It does not watch for those events if the loop has already ended and this process only carries out an errand.
func (l *Loop) Interruptible(ctx context.Context) (context.Context, context.CancelFunc) {
	if l.onErrand {
		return context.WithCancel(ctx)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		for poll, beat := time.Tick(interruptPoll), time.Tick(store.Heartbeat); ; {
			if s, err := l.State(); err != nil {
				cancel(err)
			} else if end, ok := s.Interruption(store.Now()); ok {
				cancel(&loop.StopCause{End: end})
			}
			select {
			case <-ctx.Done():
				return
			case <-poll:
			case <-beat:
				l.DriveLock().Stamp()
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}

// End ends the loop, unless it has ended already. It first undoes any illegal edits from turns that were not judged, so
// that they are not later mistaken for a person's edits. Call it only when none of the loop's agents is running.
func (l *Loop) End(ctx context.Context, end loop.End) (loop.State, error) {
	s, err := l.State()
	if err != nil || !s.Status.Live() {
		return s, err
	}
	if l.reachesWorkspaces(s) {
		if err := l.closeWorkspaces(context.WithoutCancel(ctx), s, end, time.Time{}); err != nil {
			end.MayHaveIllegalEdits = true
			l.Warn("The work tree could not be put in order: " + Explain(err).Error())
		}
	}
	return l.recordEnd(end)
}

func (l *Loop) recordEnd(end loop.End) (loop.State, error) {
	s, err := l.Update(func(s loop.State) ([]loop.Event, error) {
		if !s.Status.Live() {
			return nil, nil
		}
		return []loop.Event{{Ended: &end}}, nil
	})
	if err != nil {
		return s, err
	}
	if !s.MayHaveIllegalEdits {
		l.project.MarkSettled(l.ID)
	}
	return s, l.Journal.Sync()
}

// closeWorkspaces finishes any landing, saves all unfinished work, and removes what the loop no longer needs. The
// parameter diedAt is the time at which the loop's driver died, or zero if it has not died.
func (l *Loop) closeWorkspaces(ctx context.Context, s loop.State, end loop.End, diedAt time.Time) error {
	p, err := l.parts(ctx, s)
	if err != nil {
		return err
	}
	stoppedAt := diedAt
	if diedAt.IsZero() {
		stoppedAt = time.Now()
	}
	// A git process may have been killed if the driver has died, or if the runner has stopped an agent in the project's
	// own folder. Delete any lock files and temporary folders that it has left.
	if !diedAt.IsZero() || s.Contract.Driver == loop.DriverRunner && s.HasJobInPlace() {
		p.project.ClearDebris(s, stoppedAt)
	}
	if err := p.queue.FinishLandings(ctx); err != nil {
		return err
	}
	if err := p.workspaces.Close(ctx, diedAt); err != nil {
		return err
	}
	if s.Contract.InWorktrees() && s.Status != loop.StatusPaused {
		if err := catchUpUsersCopy(ctx, p); err != nil {
			return err
		}
		p.queue.Users.WarnIfBehind(ctx)
	}
	// Refresh git's index, because it has no modification times for the files that landings wrote. Some git commands
	// would otherwise report those files as changed.
	if (s.Contract.Goal.List != "" || s.Contract.InWorktrees()) && diedAt.IsZero() {
		p.git.Index().Refresh(ctx)
	}
	if drafter, ok := p.project.Runner.(*worktree.Drafter); ok {
		if err := drafter.Close(ctx); err != nil {
			return err
		}
	}
	return removeCheckouts(ctx, p, s, end, stoppedAt)
}

// removeCheckouts removes the checkouts of the gates and the critic, unless a resumed loop would need them.
func removeCheckouts(ctx context.Context, p *parts, s loop.State, end loop.End, stoppedAt time.Time) error {
	if end.Status == loop.StatusCompleted {
		p.anchor.release(ctx)
	} else {
		p.anchor.hold(ctx)
	}
	if err := p.criticsCopies.Remove(); err != nil {
		return err
	}
	if end.Status == loop.StatusCompleted {
		// Delete the folder of test reports. It is only a cache, so a failure to delete it is ignored.
		_ = os.RemoveAll(p.loop.ReportsDir())
	}
	// An unfinished loop in place keeps the gates' checkouts, in case it is resumed. New checkouts would be filled with
	// the project's ignored files, which an agent may have changed by now.
	if !s.Contract.InWorktrees() && s.Baselined && end.Status != loop.StatusCompleted {
		p.copies.Rest(stoppedAt)
		return nil
	}
	if err := p.copies.Remove(); err != nil {
		return err
	}
	return os.RemoveAll(p.loop.SetupDir())
}

// needsRecovery reports whether a loop must be cleaned up, given that no process holds its drive lock. It must if an
// agent's illegal edits may remain. It also must if the journal shows it as live with a runner, because that runner has
// then died.
func needsRecovery(s loop.State) bool {
	return s.MayHaveIllegalEdits || s.Status.Live() && s.Contract.Driver == loop.DriverRunner
}

// recoverLoop cleans up after a loop's runner, if the runner has died or could not clean up by itself. The caller holds
// the start lock.
func recoverLoop(ctx context.Context, p *Project, id string) error {
	l := p.newLoop(p.Unshared(id))
	s, err := l.State()
	if err != nil || !needsRecovery(s) || l.DriveLock().IsHeld() {
		return err
	}
	died := l.DriveLock().DeadBy(s.UpdatedAt)
	if l, err = l.tryToDrive(ctx); err != nil {
		return err
	}
	defer l.Close()
	// Read the state again under the drive lock, because the runner may have ended the loop properly in the meantime.
	if s, err = l.State(); err != nil || !needsRecovery(s) {
		return err
	}
	// The events below get the time of the runner's last event, so that the time since then does not count against the
	// loop's time limit.
	l.Clock = s.UpdatedAt
	if stopped, err := sweep(l.Loop); err != nil {
		return err
	} else if stopped || died.After(time.Now()) {
		died = time.Now()
	}
	end := s.End
	if s.Status.Live() {
		end = store.RunnerDied()
	}
	end.MayHaveIllegalEdits = false
	if l.reachesWorkspaces(s) {
		if err := l.closeWorkspaces(context.WithoutCancel(ctx), s, end, died); err != nil {
			return loop.Problemf("loop %s left the work tree untidy: %v", s.ID, Explain(err)).
				Fix("fix that, or give the loop up with `ralph run --new`")
		}
	}
	if _, err := l.Record(append(l.caller().CutShort(s), loop.Event{Ended: &end})...); err != nil {
		return err
	}
	p.MarkSettled(id)
	return nil
}

// sweep stops the processes that a dead ralph left running, and reports whether there were any.
func sweep(l *store.Loop) (bool, error) {
	stopped, err := proc.Sweep(l.ID)
	if err != nil {
		return false, fmt.Errorf("stop what an earlier ralph left running: %w", err)
	}
	if stopped > 0 {
		l.Warn(fmt.Sprintf("Stopped what an earlier ralph left running (%d in all).", stopped))
	}
	return stopped > 0, nil
}
