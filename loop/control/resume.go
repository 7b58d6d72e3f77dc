package control

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"ralph/loop"
	"ralph/loop/agent"
	"ralph/loop/proc"
)

// Recover cleans up after a runner that died, or could not do so itself: it stops
// the processes that were left, undoes their illegal edits, and records the
// interruption. Call it before reading the project's configuration, which those
// edits may have changed.
func (p *Project) Recover(ctx context.Context) error {
	l, err := p.own()
	if err != nil {
		return nil // there is nothing to recover, and the verb that follows reports why
	}
	if s, _ := l.State(); !needsRecovery(s) {
		return nil
	}
	release, err := p.takeDrive(ctx)
	if err != nil {
		return err
	}
	defer release()
	return l.recover(ctx)
}

// needsRecovery reports whether a loop must be cleaned up after, given that no one drives it.
func needsRecovery(s loop.State) bool {
	return s.Untidy || s.Status.Live() && s.Contract.Driver == loop.DriverRunner
}

// recover is Recover for a caller that holds the drive lock.
func (l *Loop) recover(ctx context.Context) error {
	s, err := l.State()
	if err != nil || !needsRecovery(s) {
		return err
	}
	// The time since the runner's last word is not the loop's.
	l.clock = s.UpdatedAt
	defer func() { l.clock = time.Time{} }()
	died := l.project.lastHeartbeat(s).Add(3 * heartbeat)
	if stopped, err := l.sweep(); err != nil {
		return err
	} else if stopped {
		died = time.Now()
	}
	if !l.mirrors(s) {
		l.clearDebris(ctx, s, died)
		leave := func(ctx context.Context, s loop.State, b bench) error { return l.leftAt(ctx, s, b, died) }
		if err := l.tidy(context.WithoutCancel(ctx), s, leave); err != nil {
			return fmt.Errorf("loop %s left the work tree untidy: %w", s.ID, Explain(err))
		}
	}
	end := s.End
	if end.Untidy = false; s.Status.Live() {
		end = runnerDied
	}
	_, err = l.record(append(l.cutShort(s), loop.Event{Ended: &end})...)
	return err
}

// cutShort returns the runs that the runner did not live to record, with the spending that their logs show.
func (l *Loop) cutShort(s loop.State) []loop.Event {
	var events []loop.Event
	for worker, w := range s.Workers {
		role, index, calling := w.Calling()
		if !calling || index < 0 || index >= len(s.Contract.Agents) {
			continue
		}
		output, err := l.OpenRunFile(l.outputLog(w.Turn.Seq, role).name)
		if err != nil {
			continue
		}
		usage := agent.Spent(s.Contract.Agents[index], io.LimitReader(output, maxRunFile))
		_ = output.Close()
		if usage.Tokens() > 0 || usage.Cost() > 0 {
			events = append(events, loop.Event{Ran: &loop.Run{
				Worker: worker, Role: role, Agent: index, Ending: loop.Ending{Kind: loop.Aborted}, Usage: usage,
			}})
		}
	}
	return events
}

// leftAt records the project's tree as it was when the runner died, going by the
// dates of commits and files. Days may have passed, and what came later is a
// person's. So is a branch that has been switched or rewritten: nothing is mended.
func (l *Loop) leftAt(ctx context.Context, s loop.State, b bench, died time.Time) error {
	now, err := l.checkpoint(ctx, s, b)
	if err != nil || now == s.Tree || onBranch(s, b.repo.Branch(ctx)) != nil || !b.repo.Descends(ctx, now.Head, s.Tree.Head) {
		return err
	}
	changed, err := b.repo.ChangedPaths(ctx, s.Tree.Tree, now.Tree)
	if err != nil {
		return err
	}
	left := s.Tree
	if head := b.repo.HeadAt(ctx, died); head != "" && b.repo.Descends(ctx, head, s.Tree.Head) {
		left.Head = head
	}
	left.Tree, err = b.repo.Overlay(ctx, s.Tree.Tree, now.Tree, slices.DeleteFunc(changed, func(name string) bool {
		info, err := b.root.Lstat(name)
		return err == nil && info.ModTime().After(died)
	}))
	if err == nil {
		_, err = l.record(loop.Event{Left: &left})
	}
	return err
}

// sweep stops what a dead ralph left running, and reports whether there was any.
func (l *Loop) sweep() (bool, error) {
	stopped, err := proc.Sweep(l.ID)
	if err != nil {
		return false, fmt.Errorf("stop what an earlier ralph left running: %w", err)
	}
	if stopped > 0 {
		l.warn(fmt.Sprintf("Stopped what an earlier ralph left running (%d in all).", stopped))
	}
	return stopped > 0, nil
}

// takeEnded returns the latest loop, which must have ended, with the right to drive it.
func (p *Project) takeEnded(ctx context.Context) (*Loop, loop.State, error) {
	if _, err := p.Loop(); err != nil {
		return nil, loop.State{}, err
	}
	release, err := p.takeDrive(ctx)
	if err != nil {
		return nil, loop.State{}, err
	}
	s, err := p.makeWay(ctx, false)
	var l *Loop
	if err == nil {
		l, err = p.own()
	}
	if err != nil {
		release()
		return nil, s, err
	}
	l.release = release
	return l, s, nil
}

// WhileIdle calls do while no loop is live or can start. If one is live, the error is an [*ActiveError].
func (p *Project) WhileIdle(ctx context.Context, do func() error) error {
	release, err := p.takeDrive(ctx)
	if err != nil {
		return err
	}
	defer release()
	if _, err := p.makeWay(ctx, false); err != nil {
		return err
	}
	return do()
}

// Restart continues the latest loop, which must have ended, under new limits.
// The caller drives the loop, and closes it.
func (p *Project) Restart(ctx context.Context, limits loop.Limits) (*Loop, error) {
	l, _, err := p.takeEnded(ctx)
	if err != nil {
		return nil, err
	}
	if err := l.restart(ctx, limits); err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

func (l *Loop) restart(ctx context.Context, limits loop.Limits) error {
	s, err := l.State()
	if err != nil {
		return err
	}
	resumed := loop.Event{Resumed: &loop.Resume{Limits: changedLimits(s, limits), Restarted: true}}
	if l.mirrors(s) {
		_, err := l.record(resumed)
		return err
	}
	return l.atMain(ctx, 0, func(main bench) error { return l.adopt(ctx, main, resumed) })
}

func changedLimits(s loop.State, limits loop.Limits) *loop.Limits {
	if limits == s.Contract.Limits {
		return nil
	}
	return &limits
}
