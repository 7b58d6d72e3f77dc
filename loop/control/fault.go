package control

import (
	"context"
	"errors"
	"fmt"
	"time"

	"ralph/loop"
	"ralph/loop/store"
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
		if j, err = checkAndLand(ctx, e); err != nil {
			return err
		}
		if suspect, ok := e.state.Suspect(j); ok {
			if j, err = e.tryOnBase(ctx, suspect); err != nil {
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

// tryOnBase tries a failed step on the last good commit, and judges the turn again with the result.
func (e *evaluation) tryOnBase(ctx context.Context, failed loop.GateResult) (loop.Judgement, error) {
	if e.evidence.Refusal == nil {
		result, err := e.verifier.OnBase(ctx, e.subject(), failed.Command)
		if err != nil {
			return loop.Judgement{}, err
		}
		e.evidence.Control = &result
		return e.judgement(ctx)
	}
	trial, err := e.queue.TryCommit(ctx, e.worker, e.candidate.Base, !e.checksInPlace)
	if err != nil {
		return loop.Judgement{}, err
	}
	e.evidence.Control = &trial.Result
	if trial.Cause() != "" {
		e.evidence.Refusal = &trial.Refusal
	}
	return e.judgement(ctx)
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
	trial, err := p.queue.TryCommit(ctx, 0, baseline.Tree, baseline.Unfaithful == "")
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
