package mcpserver

import (
	"context"
	"time"
)

// SandboxAction is what ralph_sandbox is asked to do.
type SandboxAction string

// The sandbox actions.
const (
	SandboxStatus SandboxAction = "status"
	SandboxUp     SandboxAction = "up"
	SandboxClean  SandboxAction = "clean"
	// SandboxApprove only asks about what the devcontainer wants. No client can name it.
	SandboxApprove SandboxAction = "approve"
)

// SandboxState is the project's sandbox after an action.
type SandboxState struct {
	Containers []Container `json:"containers"`
	Removed    []string    `json:"removed,omitempty"`
	Notes      []string    `json:"notes,omitempty"`
}

// Container is one of the project's containers.
type Container struct {
	Name    string `json:"name"`
	Role    string `json:"role"`
	Running bool   `json:"running"`
}

// upPatience lets a first call of up report a missing engine, but not wait for a build.
const upPatience = time.Second

func (c call) sandbox(ctx context.Context, args sandboxArgs) (result, error) {
	flight := &c.project.sandbox
	act := func(ctx context.Context) (result, error) {
		state, err := c.useSandbox(ctx, args.Action)
		if err != nil {
			return result{}, err
		}
		r, err := c.now()
		r.Sandbox, r.Next = &state, ""
		return r, err
	}
	switch k := flight.peek(); {
	case args.Action == SandboxStatus:
		r, err := act(ctx)
		if k != nil {
			r.Checking, r.Next = !k.finished(), "Call ralph_sandbox with the action "+k.key+" again to get its result."
		}
		return r, err
	case args.Action == SandboxUp && k == nil:
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, upPatience)
		defer cancel()
	}
	return c.join(ctx, slowWork{flight: flight, key: string(args.Action), work: act})
}
