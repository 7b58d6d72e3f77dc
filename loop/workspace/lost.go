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

// Attempt runs a step that is safe to repeat after a crash. If a container is lost during the step, Attempt cancels the
// step's context, so that the loss is not taken for a failed gate. It then returns the [LostError], and the caller runs
// the step again.
func Attempt(ctx context.Context, step func(context.Context) error) error {
	attempt, abandon := context.WithCancelCause(ctx)
	defer abandon(nil)
	err := step(context.WithValue(attempt, attemptKey{}, abandon))
	if cause := context.Cause(attempt); err != nil && IsLost(cause) {
		return cause
	}
	return err
}

// Abandon cancels the step that [Attempt] is running with ctx, because a container has been lost. It reports false if
// ctx does not come from Attempt.
func Abandon(ctx context.Context, lost *LostError) bool {
	abandon, found := ctx.Value(attemptKey{}).(context.CancelCauseFunc)
	if found {
		abandon(lost)
	}
	return found
}

// VoidedBy discards the outcome of an agent's run if the machine that ran the agent has failed with the error `err`. It
// then returns the result without the agent's final message, and marked as lost or aborted. If `err` is nil, it returns
// the result unchanged.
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
