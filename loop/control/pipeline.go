package control

import (
	"context"
	"errors"
	"slices"

	"ralph/loop"
	"ralph/loop/land"
)

// This file is the way of a task. It is the same for every driver, number of workers and kind of workspace:
//
//	open the workspace → agent → undo illegal edits → capture → candidate commit
//	    → gates and proof, on a clean checkout → critic → land
//
// [Loop.Work] or the agent itself takes the first two steps. After the capture, everything works on object ids.

// judge takes the turn of a worker whose agent has ended through the rest of the way. It can be repeated after a
// crash. It records no judgement while the claim waits for the critic, or if the work has to be captured again.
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
	j, err := judgeFairly(ctx, e)
	// The critic takes long, so it is asked outside the queue. Approved work then goes through again.
	for err == nil && j.Outcome == loop.AskCritic {
		err = e.examination.askCritic(ctx, p, e.subject(), j, slices.Concat(e.gatesRewrite, e.result.After.Untracked))
		switch critique := e.examination.critique; {
		case err != nil, critique == nil:
			return err
		case critique.Approved:
			j, err = judgeFairly(ctx, e)
		default:
			j, err = e.judgement(ctx)
		}
	}
	switch {
	case errors.Is(err, errCaptureAgain):
		return nil
	case err != nil:
		return err
	case e.landed:
		return e.afterLanding(ctx, j)
	}
	return e.recordUnlanded(ctx, j)
}

// errCaptureAgain says that the user has committed in the agent's folder since the work was captured.
var errCaptureAgain = errors.New("the work must be captured again")

// checkAndLand judges the candidate by its gates and its proof, and lands it if it is accepted. Work that may land holds the queue
// for all of that, so that it lands on the very tree that it was checked on.
func checkAndLand(ctx context.Context, e *evaluation) (loop.Judgement, error) {
	if e.mayLand() {
		defer e.queue.Enter()()
		if err := e.moveOntoTip(ctx); err != nil {
			return loop.Judgement{}, err
		}
	}
	for {
		if err := e.runGates(ctx); err != nil {
			return loop.Judgement{}, err
		}
		if err := e.prove(ctx); err != nil {
			return loop.Judgement{}, err
		}
		j, err := e.judgement(ctx)
		if err != nil || !e.state.Lands(j) {
			return j, err
		}
		setback, err := e.queue.Land(ctx, land.Request{
			Candidate: e.candidate, Captured: e.work.Checkpoint, Workspace: e.workspace.Files(),
			Resumed: e.work.Resumed, Judgement: j, HooksMayRewrite: !e.hooksHaveRewritten,
		})
		switch {
		case err != nil:
			return j, err
		case setback == nil:
			e.landed = true
			e.copies.Landed(j.Turn)
			return j, e.catchUpIfBehind(ctx)
		case setback.BranchMoved:
			return j, errCaptureAgain
		case setback.Refusal != nil:
			e.refuse(*setback.Refusal)
			e.evidence.Refusal = &setback.Cause
			return e.judgement(ctx)
		}
		// A hook has rewritten files, and the gates must see that too.
		e.hooksHaveRewritten = true
		if err := e.join(ctx, setback.Rewrites); err != nil {
			return j, err
		}
	}
}
