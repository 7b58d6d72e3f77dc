package control

import (
	"context"
	"errors"
	"fmt"
	"time"

	"ralph/loop"
	"ralph/loop/store"
	"ralph/loop/workspace"
)

// retryFaults calls the function `do`, and calls it again after a pause each time that it fails with a
// [loop.FaultError]. [loop.FaultPause] sets the length of the pauses and the number of retries.
func retryFaults(ctx context.Context, l *store.Loop, do func() error) error {
	for failures := 1; ; failures++ {
		err := do()
		if _, mayPass := errors.AsType[*loop.FaultError](err); !mayPass {
			return err
		}
		pause, again := loop.FaultPause(failures)
		if !again {
			return err
		}
		l.Note(loop.Note{Text: fmt.Sprintf("Trying again in %s: %s", loop.Duration(pause), loop.Word(err, nil).Cause)})
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(pause):
		}
	}
}

// withoutRetry returns the error inside a [loop.FaultError], so that no caller retries a step that has already used up
// its retries. It returns any other error unchanged.
func withoutRetry(err error) error {
	if fault, ok := errors.AsType[*loop.FaultError](err); ok {
		return fault.Err
	}
	return err
}

// machineFault returns the error for a failure that no agent can repair.
func machineFault(cause string) error {
	return loop.Fault(loop.Problemf("%s", cause).Fix("fix that, and go on with %s", loop.TermResume))
}

// judgeWithRetries runs [checkAndLand], and finds out whether a failure is the fault of the work or of the machine.
// After a fault of the machine, the failed step is tried again. If the step keeps failing, judgeWithRetries returns an
// error and not a judgement.
func judgeWithRetries(ctx context.Context, e *evaluation) (j loop.Judgement, err error) {
	err = retryFaults(ctx, e.loop, func() error {
		if j, err = checkWithControl(ctx, e); err != nil {
			return err
		}
		// Git has refused to commit the work, although a test commit without the work succeeded. That points to the
		// work, but a git hook may also have failed by chance. So the work gets one more try.
		if j.Refusal != nil && j.Control != nil && j.Control.Passed {
			e.forgetFailure()
			if j, err = checkWithControl(ctx, e); err != nil {
				return err
			}
		}
		if j.Outcome != loop.MachineFault {
			return nil
		}
		e.forgetFailure()
		return machineFault(j.Reason)
	})
	return j, withoutRetry(err)
}

// checkWithControl runs [checkAndLand]. If a gate, the set-up or the commit fails, and the machine may be at fault, it
// tries the same step without the task's work and judges the turn again with that result.
func checkWithControl(ctx context.Context, e *evaluation) (loop.Judgement, error) {
	j, err := checkAndLand(ctx, e)
	if err != nil || e.landed {
		return j, err
	}
	failed, isDue := e.state.Suspect(j)
	if !isDue {
		return j, nil
	}
	var control loop.GateResult
	if j.Refusal == nil {
		control, err = e.verifier.OnBase(ctx, e.subject(), failed.Command)
	} else {
		control, err = e.commitOnBase(ctx, failed)
	}
	if err != nil {
		return j, err
	}
	e.evidence.Control = &control
	return e.judgement(ctx)
}

// commitOnBase tries to make a commit on the tree that the task started from. The result shows whether git's refusal of
// the candidate is the fault of the work or of the machine.
func (e *evaluation) commitOnBase(ctx context.Context, refused loop.GateResult) (loop.GateResult, error) {
	copies := e.verifier.Checkouts
	if e.checksInPlace {
		copies = e.copies
	}
	trial, err := e.queue.TryCommit(ctx, copies, e.worker, e.candidate.Base)
	switch {
	case e.checksInPlace && !trial.Signing && !trial.Result.FailsLike(refused):
		// The test commit was made in a copy of the project, and this project is known not to work properly in copies.
		// So its failure counts only if it resembles the failure of the real commit.
		trial.Result.Passed = true
	case trial.Cause() != "":
		e.evidence.Refusal = &trial.Refusal
	}
	return trial.Result, err
}

// forgetFailure clears the result of the failed step, so that the next attempt runs that step again. If the failed step
// was git's commit, the results of the gates and the critic are kept.
func (e *evaluation) forgetFailure() {
	ev := &e.evidence
	if ev.Refusal != nil {
		ev.Gates = ev.Gates[:len(ev.Gates)-1]
	} else {
		e.checked = nil
	}
	ev.Refusal, ev.Control = nil, nil
}

// checkCommits finds out whether git will accept a commit at all, before any money is spent on an agent.
func checkCommits(ctx context.Context, p *parts, baseline loop.Check) error {
	var copies workspace.Checkouts
	if baseline.WhyGatesInPlace == "" {
		copies = p.verifier.Checkouts
	}
	trial, err := p.queue.TryCommit(ctx, copies, 0, baseline.Tree)
	switch {
	case err != nil, trial.Result.Passed:
		return err
	case trial.Cause() != "":
		return machineFault(trial.Cause() + ": " + trial.Result.LastWords())
	}
	// Failing commit hooks cause a warning and do not block the loop, because a hook may run the very tests that the
	// first task is to fix.
	p.loop.Warn("The commit hooks refuse the project as it is, so no work can land until that is fixed: " +
		trial.Result.LastWords())
	return nil
}
