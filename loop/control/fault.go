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

// patiently calls do, and again after a pause for as long as it fails with a fault that may pass.
func patiently(ctx context.Context, l *store.Loop, do func() error) error {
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

// lasting takes the mark off a fault that has had its retries.
func lasting(err error) error {
	if fault, ok := errors.AsType[*loop.FaultError](err); ok {
		return fault.Err
	}
	return err
}

// machineFault is the error for a failure that no agent can mend.
func machineFault(cause string) error {
	return loop.Fault(loop.Problemf("%s", cause).Fix("mend that, and go on with %s", loop.TermResume))
}

// judgeFairly is [checkAndLand] with the question of whose fault a failure is. It returns none that is the machine's.
func judgeFairly(ctx context.Context, e *evaluation) (j loop.Judgement, err error) {
	err = patiently(ctx, e.loop, func() error {
		if j, err = checkWithControl(ctx, e); err != nil {
			return err
		}
		// The hooks may have failed for a moment, and have got over it before the control.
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
	return j, lasting(err)
}

// checkWithControl is [checkAndLand]. It then tries a step that has failed on the last good commit, if that is due.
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

// commitOnBase is the control for a commit that was refused.
func (e *evaluation) commitOnBase(ctx context.Context, refused loop.GateResult) (loop.GateResult, error) {
	copies := e.verifier.Checkouts
	if e.checksInPlace {
		copies = e.copies
	}
	trial, err := e.queue.TryCommit(ctx, copies, e.worker, e.candidate.Base)
	switch {
	case e.checksInPlace && !trial.Signing && !trial.Result.FailsLike(refused):
		// A copy that is not like the project may fail for reasons of its own.
		trial.Result.Passed = true
	case trial.Cause() != "":
		e.evidence.Refusal = &trial.Refusal
	}
	return trial.Result, err
}

// forgetFailure has the step that failed run again. After a refused commit, the gates' result and the critic's stand.
func (e *evaluation) forgetFailure() {
	ev := &e.evidence
	if ev.Refusal != nil {
		ev.Gates = ev.Gates[:len(ev.Gates)-1]
	} else {
		e.checked = nil
	}
	ev.Refusal, ev.Control = nil, nil
}

// checkCommits finds out, before any agent is paid, whether work will be able to land on a baseline.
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
	// A hook may run the very tests that the first task is to mend.
	p.loop.Warn("The commit hooks refuse the project as it is, so no work can land until that is mended: " +
		trial.Result.LastWords())
	return nil
}
