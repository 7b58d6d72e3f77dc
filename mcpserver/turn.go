package mcpserver

import (
	"context"

	"ralph/loop"
	"ralph/loop/control"
)

func iterate(ctx context.Context, c call, args iterateArgs) (result, error) {
	return endTurn(ctx, c, control.TurnResult{Driver: loop.DriverSelf, Message: args.Summary, Blocked: args.Blocked})
}

func complete(ctx context.Context, c call, args turnArgs) (result, error) {
	turn := control.TurnResult{Driver: loop.DriverSelf, Message: args.Summary, Claim: true}
	if c.server.spawnedBy == "" {
		return endTurn(ctx, c, turn)
	}
	l, err := c.project.Loop(c.server.spawnedBy)
	if err != nil {
		return result{}, loop.Problemf("loop %s is not waiting for your claim", c.server.spawnedBy).Fix("end your turn")
	}
	return advance(ctx, c, l, turn)
}

// endTurn ends the calling model's turn, and returns the judgement and the next prompt. Judging may take longer than
// one tool call can wait. The result then has Checking set, and the caller must repeat the call.
func endTurn(ctx context.Context, c call, turn control.TurnResult) (result, error) {
	judge := func(ctx context.Context) (result, error) {
		l, err := c.project.LoopToDrive(c.loopID)
		if err != nil {
			return result{}, err
		}
		if err := checkCallerDrives(l); err != nil {
			return result{}, err
		}
		c.guardFiles()
		return advance(ctx, c, l, turn)
	}
	return c.project.turns.join(ctx, c, slowWork{endsTurn: true, run: judge})
}

// checkCallerDrives returns an error if the loop is live and ralph's runner or a stop hook drives it. The server cannot
// tell who is calling, so a claim from an unrelated conversation would otherwise be taken for a claim by the loop's own
// agent.
func checkCallerDrives(l *control.Loop) error {
	s, err := l.Status()
	switch {
	case err != nil:
		return err
	case !s.Status.Live():
		// A loop that has ended (the case above) is not an error here. [control.Loop.Advance] runs later, and tells the
		// caller that the loop has ended.
	case s.Contract.Driver == loop.DriverRunner:
		return loop.Problemf("loop %s is worked on by ralph's own agents", s.ID).
			Fix("follow it with ralph_status, or add a note with ralph_steer")
	case s.Contract.Driver == loop.DriverHook:
		return loop.Problemf("loop %s is judged when its own conversation stops", s.ID).
			Fix("if its prompt came to you, end your turn as that says")
	}
	return nil
}

func advance(ctx context.Context, c call, l *control.Loop, turn control.TurnResult) (result, error) {
	reply, err := l.Advance(ctx, turn)
	r, err := c.replyResult(reply, err)
	if reply.Noted {
		r.Next = "Your claim is recorded. End your turn now: ralph checks it then."
	} else if turn.Claim {
		r.Accepted = new(reply.Accepted())
	}
	return r, err
}
