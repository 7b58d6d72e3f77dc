package verify

import (
	"context"

	"ralph/loop"
	"ralph/loop/workspace"
)

// OnBase runs a gate, or the user's set-up command, on the tree that the work's task started from. That shows whether
// the command fails even without the work.
func (v Verifier) OnBase(ctx context.Context, w Work, command string) (loop.GateResult, error) {
	passed := loop.GateResult{Command: command, Passed: true}
	r, release, err := v.takeAlone(ctx, w.State, w.Turn, w.Base)
	if err != nil {
		return passed, err
	}
	defer release()
	// If the gates run in the user's own folder, ralph cannot take the task's work out to try the command without it.
	// So the command is assumed to pass on the task's base.
	if r.isInProject() {
		return passed, nil
	}
	isSetup := command == w.State.Contract.Parallel.Setup
	occasion := workspace.ForBase
	if isSetup {
		occasion = workspace.Again
	}
	switch failure, err := r.ws.Install(ctx, occasion); {
	case failure != nil:
		return *failure, err
	case err != nil, isSetup:
		return passed, err
	}
	return r.run(ctx, gateOf(w.State.Contract, command), "gate-on-base.log")
}
