package mcpserver

import (
	"context"
	"time"

	"ralph/loop"
)

// cancelWait is how long ralph_cancel waits for a runner to stop. An agent that ignores signals takes longer, and the
// result then says that the loop is still stopping.
const cancelWait = 50 * time.Millisecond

func cancelLoop(ctx context.Context, c call, args cancelArgs) (result, error) {
	p := c.project
	cancel := func(ctx context.Context) (result, error) {
		l, err := p.LoopToChange(c.loopID)
		if err != nil {
			return result{}, err
		}
		s, err := l.Cancel(ctx, args.Reason)
		if err != nil {
			return result{}, err
		}
		// This server may still be judging a turn of the cancelled loop in the background. That job is forgotten here,
		// so that no later tool call receives its result. The job stops by itself because the loop is cancelled.
		if s.Contract.Driver != loop.DriverRunner {
			p.turns.forget(p.turns.peek())
		}

		hasEnded := func(now loop.State) bool { return !now.Status.Live() }
		r, err := c.stateResult(c.awaitState(ctx, s.ID, cancelWait, hasEnded))
		r.Next = "The loop is cancelled, and its work is left in place."
		if r.state.Status.Live() {
			r.Next = "The loop is stopping its agents. ralph_status with wait_seconds shows when it has."
		}
		return r, err
	}
	return p.cancels.join(ctx, c, slowWork{key: c.loopID, run: cancel})
}

func recordGuardrail(_ context.Context, c call, args guardrailArgs) (result, error) {
	lesson := loop.Guardrail{Title: args.Title, Trigger: args.Trigger, Instruction: args.Instruction}
	added, err := c.project.Learn(c.loopID, lesson)
	if err != nil {
		return result{}, err
	}
	r, err := c.currentResult()
	r.Next = "The guardrail is recorded."
	if !added {
		r.Next = "That guardrail was known already."
	}
	return r, err
}

func pauseLoop(_ context.Context, c call, _ loopArgs) (result, error) {
	l, err := c.project.LoopToChange(c.loopID)
	if err != nil {
		return result{}, err
	}
	return c.stateResult(l.Pause())
}

func steerLoop(_ context.Context, c call, args steerArgs) (result, error) {
	l, err := c.project.LoopToChange(c.loopID)
	if err != nil {
		return result{}, err
	}
	r, err := c.stateResult(l.Steer(args.Note))
	r.Next = "The next prompt will carry the note."
	return r, err
}
