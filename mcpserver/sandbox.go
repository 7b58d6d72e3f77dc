package mcpserver

import (
	"context"
	"strings"
	"time"

	"ralph/loop"
	"ralph/loop/control"
)

// SandboxAction is what ralph_sandbox is asked to do.
type SandboxAction string

// These are the actions that a [SandboxFunc] can carry out.
const (
	SandboxStatus SandboxAction = "status"
	SandboxUp     SandboxAction = "up"
	SandboxClean  SandboxAction = "clean"
	// SandboxApprove only asks the user to approve the access to the host that the project's devcontainer requests. The
	// server uses this action itself, and does not offer it to clients.
	SandboxApprove SandboxAction = "approve"
)

// SandboxFunc carries out an action on a project's sandbox. If the project's devcontainer requests access to the host
// that has not been approved yet, the function calls `approve` with a list of those requests.
type SandboxFunc func(
	ctx context.Context, p *control.Project, action SandboxAction, approve func(requests []string) bool,
) (SandboxState, error)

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

// firstUpWait is how long a call of ralph_sandbox waits after it has started the action "up". That is long enough to
// report a missing container engine, but does not keep the caller waiting while an image is built.
const firstUpWait = time.Second

func manageSandbox(ctx context.Context, c call, args sandboxArgs) (result, error) {
	flight := &c.project.sandbox
	act := func(ctx context.Context) (result, error) {
		state, err := useSandbox(ctx, c, args.Action)
		if err != nil {
			return result{}, err
		}
		r, err := c.currentResult()
		r.Sandbox = &state
		r.Next = ""
		return r, err
	}

	pending := flight.peek()
	if args.Action == SandboxStatus {
		r, err := act(ctx)
		if pending != nil {
			r.Checking = !pending.finished()
			r.Next = "Call ralph_sandbox with the action " + pending.key + " again to get its result."
		}
		return r, err
	}
	if args.Action == SandboxUp && pending == nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, firstUpWait)
		defer cancel()
	}
	return flight.join(ctx, c, slowWork{key: string(args.Action), run: act})
}

// useSandbox carries out an action on the sandbox. If the project's devcontainer asks for access to the host, the
// person must approve that first.
func useSandbox(ctx context.Context, c call, action SandboxAction) (SandboxState, error) {
	var notApproved error
	state, err := c.server.options.Sandbox(ctx, c.project.Project, action, func(requests []string) bool {
		if !c.person.canBeAsked {
			return false
		}
		notApproved = c.person.confirm("The devcontainer of " + c.project.Root + " asks to:\n- " +
			strings.Join(requests, "\n- ") + "\n\nAllow that?")
		return notApproved == nil
	})
	if notApproved != nil {
		return state, notApproved
	}
	return state, err
}

// approveSandbox asks the person to approve the access to the host that the project's devcontainer requests. It runs
// before a background loop starts, because a background runner cannot ask anyone. It does nothing if the loop is not
// sandboxed, or if the client cannot ask its user.
func approveSandbox(ctx context.Context, c call, contract loop.Contract) error {
	if !contract.Sandboxed || !c.person.canBeAsked {
		return nil
	}
	_, err := useSandbox(ctx, c, SandboxApprove)
	return err
}
