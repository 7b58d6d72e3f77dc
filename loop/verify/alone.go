package verify

import (
	"context"

	"ralph/loop"
	"ralph/loop/workspace"
)

// Alone runs the gates and a task's own checks on a commit that has the task's work without the rest of the loop's
// work. If the dependencies cannot be installed there, that failure is the only result. If the cause is an outage of
// the package registry, Alone returns an error too.
func (v Verifier) Alone(
	ctx context.Context, s loop.State, worker int, task, commit string,
) ([]loop.GateResult, error) {
	turn := outsideTurn(s)
	turn.Worker, turn.Task = worker, task
	// The commit lacks the pending tasks' work, so their checks must not run.
	s.Pending = nil
	r, release, err := v.takeAlone(ctx, s, turn, loop.Checkpoint{Head: commit, Tree: commit})
	if err != nil {
		return nil, err
	}
	defer release()
	switch failure, err := r.ws.Install(ctx, workspace.ForWork); {
	case err != nil:
		return nil, err
	case failure != nil:
		return []loop.GateResult{*failure}, r.outage(ctx, *failure, loop.Span{})
	}
	return r.runAll(ctx)
}
