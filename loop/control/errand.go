package control

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"ralph/loop"
	"ralph/loop/land"
	"ralph/loop/workspace"
)

// An errand runs the gates and moves the branch, which only the holder of the drive lock may do. If a runner is at
// work, the errand is passed to it through the journal. Otherwise the process that got the command takes the lock.

// refuseAgent returns an error if this process was started from within a loop, for example by its agent. That keeps
// agents from making a person's decisions. The parameter `action` names the refused action in the message.
func refuseAgent(p *Project, action string) error {
	if p.Options.Getenv("RALPH_LOOP_ID") == "" {
		return nil
	}
	return loop.Problemf("an agent of a loop cannot %s", action).Fix("leave that to the person who started it")
}

// Merge merges the loop's branch into the branch that is checked out. The gates run on the merged result first.
func (l *Loop) Merge(ctx context.Context) (loop.Settlement, error) {
	s, err := l.State()
	switch {
	case err != nil:
		return loop.Settlement{}, err
	case s.Contract.KeepsOwnBranch() && !s.Contract.SCM.Commit:
		return loop.Settlement{}, loop.Problemf("loop %s was told to make no commits", s.ID).
			Fix("apply its work with `ralph diff | git apply`")
	case !s.MakesCommits():
		return loop.Settlement{}, loop.Problemf("loop %s has no branch to merge", s.ID).
			Fix("its work is in your files already")
	}
	return runErrand(ctx, l, loop.Errand{Kind: loop.MergeWork})
}

// runErrand has an errand carried out, and returns its result. A refusal is returned as an error.
func runErrand(ctx context.Context, l *Loop, errand loop.Errand) (loop.Settlement, error) {
	done, err := awaitErrand(ctx, l, errand)
	if err != nil {
		return done, err
	}
	// Pass the result on to a later loop on the same list. A failure is only a warning, because the errand itself is
	// done and must not look refused.
	if err := tellSuccessor(ctx, l, done); err != nil {
		l.Warn("A later loop on the list may still show the tasks as they were: " + Explain(err).Error())
	}
	return done, nil
}

// awaitErrand passes an errand to the loop's runner, or carries it out here if no runner is at work.
func awaitErrand(ctx context.Context, l *Loop, errand loop.Errand) (loop.Settlement, error) {
	if err := refuseAgent(l.project, string(errand.Kind)+" work"); err != nil {
		return loop.Settlement{}, err
	}
	errand.ID = rand.Text()
	for {
		s, err := l.Status()
		switch {
		case err != nil:
			return loop.Settlement{}, err
		case s.Discarded:
			return loop.Settlement{}, errDiscarded(s)
		case !s.Baselined:
			return loop.Settlement{}, loop.Problemf("loop %s has done no work yet", s.ID).Fix("see %s", loop.TermStatus)
		case !s.Status.Live() || s.Contract.Driver != loop.DriverRunner:
			return runErrandHere(ctx, l, s, errand)
		}
		done, err := askRunner(ctx, l, errand)
		if !errors.Is(err, errRunnerLeft) {
			return done, err
		}
	}
}

var errRunnerLeft = errors.New("the loop has ended before its runner did the errand")

// askRunner writes an errand to the journal for the loop's runner, and waits until the runner has done or refused it.
func askRunner(ctx context.Context, l *Loop, errand loop.Errand) (loop.Settlement, error) {
	cursor, err := l.Cursor()
	if err != nil {
		return loop.Settlement{}, err
	}
	_, err = l.Update(func(s loop.State) ([]loop.Event, error) {
		switch {
		case !s.Status.Live():
			return nil, errRunnerLeft
		case s.Errand != nil:
			return nil, loop.Problemf("the loop has yet to do an earlier %s", s.Errand.Kind).
				Fix("try again when `ralph log` shows its result")
		}
		return []loop.Event{{Asked: &errand}}, nil
	})
	if err != nil {
		return loop.Settlement{}, err
	}
	_, err = l.project.Await(ctx, l.ID, func(s loop.State) bool {
		return !s.Status.Live() || s.Errand == nil || s.Errand.ID != errand.ID
	})
	if err != nil {
		return loop.Settlement{}, err
	}
	for entry, err := range l.Journal.Entries(cursor) {
		switch done := entry.Event.Settled; {
		case err != nil:
			return loop.Settlement{}, err
		case done == nil || done.Errand.ID != errand.ID:
		case done.Refusal != nil:
			return *done, *done.Refusal
		default:
			return *done, nil
		}
	}
	return loop.Settlement{}, errRunnerLeft
}

// ServeErrands carries out errands while the agents work, until ctx ends. It does so only for a loop in worktrees. In
// the project's own folder an errand must wait for the turn to end, and [Loop.Step] carries it out then.
func (l *Loop) ServeErrands(ctx context.Context) {
	for ctx.Err() == nil {
		changed := l.project.Changed()
		if s, err := l.State(); err == nil && s.Errand != nil && s.Contract.InWorktrees() {
			if p, err := l.parts(ctx, s); err == nil {
				// The only error is a journal that cannot be written, which ends the loop anyway.
				_ = serveErrand(ctx, p, *s.Errand)
			}
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// serveErrand carries out an errand that another process has asked for. If the errand fails, serveErrand records the
// failure in the journal, so that the asking process can show it.
func serveErrand(ctx context.Context, p *parts, errand loop.Errand) error {
	_, err := settleWithRetries(ctx, p, errand)
	if err == nil || ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return recordRefusal(p, errand, err)
}

// settleWithRetries carries out an errand, and starts it again whenever one of its containers is lost.
func settleWithRetries(ctx context.Context, p *parts, errand loop.Errand) (done loop.Settlement, err error) {
	for {
		err = workspace.Attempt(ctx, func(ctx context.Context) (err error) {
			done, err = settle(ctx, p, errand)
			return err
		})
		if !workspace.IsLost(err) {
			return done, err
		}
	}
}

func recordRefusal(p *parts, errand loop.Errand, cause error) error {
	refusal := loop.Word(Explain(cause), nil)
	_, isConflict := errors.AsType[land.MergeConflict](cause)
	refused := loop.Settlement{Errand: errand, Refusal: &refusal, IsConflict: isConflict}
	_, err := p.loop.Record(loop.Event{Settled: &refused})
	return err
}

// runErrandHere carries out an errand in this process, for a loop that has no runner at work. If the loop has ended,
// the errand does not resume it.
func runErrandHere(ctx context.Context, shared *Loop, s loop.State, errand loop.Errand) (loop.Settlement, error) {
	l, err := takeForErrand(ctx, shared, s)
	if err != nil {
		return loop.Settlement{}, err
	}
	defer l.Close()
	if s, err = l.State(); err != nil {
		return loop.Settlement{}, err
	}
	if needsSandbox(ctx, l, s, errand) {
		var release func()
		if ctx, release, err = l.project.openSandbox(ctx, l); err != nil {
			return loop.Settlement{}, err
		}
		defer release()
	}
	p, err := l.parts(ctx, s)
	if err != nil {
		return loop.Settlement{}, err
	}
	done, err := settleWithRetries(ctx, p, errand)
	if err != nil && ctx.Err() == nil {
		// The refused errand is written to the journal only so that the report does not suggest the same command again.
		// So a failure to write it is ignored.
		_ = recordRefusal(p, errand, err)
	}
	if err == nil && errand.Kind != loop.MergeWork {
		err = updateEnd(l)
	}
	if s, _ := l.State(); !s.Status.Live() {
		p.git.Index().Refresh(ctx)
		// The error is ignored, because the next loop removes any checkouts that are left.
		_ = removeCheckouts(context.WithoutCancel(ctx), p, s, s.End, time.Now())
	}
	return done, err
}

func takeForErrand(ctx context.Context, shared *Loop, s loop.State) (l *Loop, err error) {
	if s.Status.Live() {
		return shared.drive(ctx)
	}
	// Wait until the drive lock is free, because a runner that has just ended the loop may still be closing its
	// sandbox.
	if l, err = shared.drive(ctx); err != nil {
		return nil, err
	}
	l.Close()
	err = shared.project.withStartLock(ctx, false, func() error {
		l, _, err = takeEnded(ctx, shared)
		return err
	})
	if err == nil {
		l.onErrand = true
	}
	return l, err
}

// needsSandbox reports whether an errand runs any of a sandboxed loop's programs.
func needsSandbox(ctx context.Context, l *Loop, s loop.State, errand loop.Errand) bool {
	if errand.Kind != loop.MergeWork || !s.Contract.KeepsOwnBranch() {
		return s.Contract.Sandboxed
	}
	git, err := l.Repo(ctx)
	return err != nil || land.MergeNeedsGates(ctx, git, s)
}

// updateEnd updates the status of an ended loop after a person has changed its tasks.
func updateEnd(l *Loop) error {
	_, err := l.Update(func(s loop.State) ([]loop.Event, error) {
		list, err := l.trusted.ListAt(s)
		if err != nil || s.Status.Live() || s.Discarded {
			return nil, err
		}
		end := s.EndAfterChange(list.Tasks)
		end.MayHaveIllegalEdits = s.MayHaveIllegalEdits
		if end == s.End {
			return nil, nil
		}
		return []loop.Event{{Ended: &end}}, nil
	})
	return err
}
