package cli

import (
	"context"
	"errors"

	"ralph/loop"
	"ralph/loop/control"
)

// takeSandboxed starts or continues the host's mirror of a sandboxed loop. It returns at once.
func (a *app) takeSandboxed(context.Context, project, job) (*control.Loop, error) {
	return nil, errors.ErrUnsupported
}

// driveSandboxed runs the loop in a container until it ends, and records that end.
func (a *app) driveSandboxed(context.Context, project, *control.Loop, job) (loop.State, error) {
	return loop.State{}, errors.ErrUnsupported
}
