package workspace

import (
	"context"
	"errors"

	"ralph/loop"
	"ralph/loop/agent"
)

// LostError says that a copy's container has gone, and that the sandbox will make another. No one is at fault, and what
// was under way there has to be done again.
type LostError struct{ Why string }

func (e *LostError) Error() string { return e.Why }

// IsLost reports whether err is a [LostError].
func IsLost(err error) bool {
	_, isLost := errors.AsType[*LostError](err)
	return isLost
}

type attemptKey struct{}

// Attempt runs a step that can be repeated after a crash. If a container is lost during the step, the step's context
// ends, so that no gate counts as red, and Attempt returns the [LostError]. The caller then does the step again.
func Attempt(ctx context.Context, step func(context.Context) error) error {
	attempt, abandon := context.WithCancelCause(ctx)
	defer abandon(nil)
	err := step(context.WithValue(attempt, attemptKey{}, abandon))
	if cause := context.Cause(attempt); err != nil && IsLost(cause) {
		return cause
	}
	return err
}

// Abandon ends the attempt that ctx belongs to, and reports whether there was one.
func Abandon(ctx context.Context, lost *LostError) bool {
	abandon, found := ctx.Value(attemptKey{}).(context.CancelCauseFunc)
	if found {
		abandon(lost)
	}
	return found
}

// VoidedBy returns the result of an agent's run, which counts for nothing if its machine has failed with err.
func VoidedBy(err error, result agent.Result) agent.Result {
	if err == nil {
		return result
	}
	result.Ending, result.Message = loop.Ending{Kind: loop.Aborted, Detail: err.Error()}, ""
	if IsLost(err) {
		result.Ending.Kind = loop.Lost
	}
	return result
}
