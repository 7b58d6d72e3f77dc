package control

import (
	"context"
	"errors"

	"ralph/loop"
	"ralph/loop/land"
)

// This file holds the steps that every task goes through. They are the same for every driver, number of workers and
// kind of workspace:
//
//	open the workspace → agent → undo illegal edits → capture → candidate commit
//	    → a place in the queue → gates and proof, on a clean checkout → critic → the queue's front → land
//
// [Loop.Work] or the agent itself takes the first two steps. After the capture, everything works on git's object ids.

// judge takes a worker's turn through the remaining steps, once its agent has ended. It can be repeated after a crash.
// It records no judgement if the claim must wait for the critic, or if the work has to be captured again.
func judge(ctx context.Context, p *parts, worker int) error {
	e, err := newEvaluation(ctx, p, worker)
	if err != nil {
		return err
	}
	if err := e.undoIllegalEdits(); err != nil {
		return err
	}
	if err := e.capture(ctx); err != nil {
		return err
	}
	if e.state.Contract.Goal.Preset.WritesDocument() {
		return judgeDocument(ctx, e)
	}
	switch j, err := judgeWithRetries(ctx, e); {
	case errors.Is(err, errCaptureAgain), errors.Is(err, errNoVerdict):
		return nil
	case err != nil:
		return err
	case e.landed:
		return e.afterLanding(ctx, j)
	default:
		return e.recordUnlanded(ctx, j)
	}
}

var (
	// errCaptureAgain says that the user has committed in the agent's folder since the work was captured.
	errCaptureAgain = errors.New("the work must be captured again")
	// errNoVerdict says that no critic can answer yet.
	errNoVerdict = errors.New("the claim waits for its critic")
)

// checkAndLand judges the candidate, and lands it if it is accepted. If the claim loses its place in the merge queue,
// it joins the queue again and is checked again. That does not count as a failure of the task.
func checkAndLand(ctx context.Context, e *evaluation) (loop.Judgement, error) {
	for {
		p, err := joinQueue(ctx, e)
		if err != nil {
			return loop.Judgement{}, err
		}
		j, err := passQueue(ctx, e, p)
		p.leave()
		if !errors.Is(err, land.ErrDisplaced) {
			return j, err
		}
	}
}

// passQueue checks and judges the candidate while it moves up the merge queue. If the candidate is accepted, it lands
// at the front of the queue, with exactly the files that were checked. A failure is final only at the front, where no
// other claim can be the cause.
func passQueue(ctx context.Context, e *evaluation, p *place) (j loop.Judgement, err error) {
	if err := p.stack(ctx); err != nil {
		return j, err
	}
	for {
		if err := e.runGates(ctx, p); err != nil {
			return j, err
		}
		if j, err = e.examine(ctx, p); err != nil {
			return j, err
		}
		if p.isQueued {
			if err := p.reachFront(ctx); err != nil {
				return j, err
			}
			// Judge the claim again, because a person may have sent a note or skipped the task while the claim waited.
			if j, err = e.examine(ctx, p); err != nil {
				return j, err
			}
		}
		if !e.state.Lands(j) {
			return j, nil
		}
		setback, err := e.land(ctx, j)
		switch {
		case err != nil, setback == nil:
			return j, err
		case setback.BranchMoved && p.isQueued:
			return j, land.ErrDisplaced
		case setback.BranchMoved:
			return j, errCaptureAgain
		case setback.Refusal != nil:
			e.refuse(*setback.Refusal)
			e.evidence.Refusal = &setback.Cause
			return e.judgement(ctx)
		}
		// A git hook has rewritten files. Those changes are added to the candidate, and the gates run on it again.
		e.hooksHaveRewritten = true
		if err := e.join(ctx, setback.Rewrites); err != nil {
			return j, err
		}
	}
}
