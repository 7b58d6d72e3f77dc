package verify

import (
	"context"

	"ralph/loop"
	"ralph/loop/workspace"
)

// Alone runs the gates and a task's own checks in a worker's checkout, on a commit that has the task without the rest
// of the loop's work. If the dependencies cannot be installed there, that is the one result.
func (v Verifier) Alone(
	ctx context.Context, s loop.State, worker int, task, commit string,
) ([]loop.GateResult, error) {
	turn := outsideTurn(s)
	turn.Worker, turn.Task = worker, task
	s.Pending = nil // the commit lacks their work
	r, release, err := v.takeAlone(ctx, s, turn, loop.Checkpoint{Head: commit, Tree: commit})
	if err != nil {
		return nil, err
	}
	defer release()
	switch failure, err := r.ws.Install(ctx, workspace.ForWork); {
	case err != nil:
		return nil, err
	case failure != nil:
		return []loop.GateResult{*failure}, nil
	}
	return r.runAll(ctx)
}
