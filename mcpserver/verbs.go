package mcpserver

import (
	"cmp"
	"context"
	"errors"
	"time"

	"ralph/loop"
	"ralph/loop/control"
	"ralph/loop/report"
)

func (c call) status(ctx context.Context, args statusArgs) (result, error) {
	s, err := c.project.Status(c.loop)
	if err == nil && args.WaitSeconds > 0 && (s.ID == "" || s.Status.Live()) {
		was := s
		s, err = c.watch(ctx, s.ID, time.Duration(min(args.WaitSeconds, 60))*time.Second, func(s loop.State) bool {
			return s.ID != was.ID || s.Status != was.Status || !s.UpdatedAt.Equal(was.UpdatedAt)
		})
	}
	r, err := c.shown(s, err)
	r.Activity, r.RedGates = c.activity(s), redGates(s.Gates)
	if k := c.project.turns.peek(); k != nil && (!k.finished() || !c.overtaken(k)) {
		r.Checking, r.Next = !k.finished(), "Call "+k.tool+" again with the same arguments to get its result."
	}
	return r, err
}

// watch returns a loop's state once done accepts it, or when the time is up.
func (c call) watch(ctx context.Context, id string, most time.Duration, done func(loop.State) bool) (loop.State, error) {
	ctx, cancel := context.WithTimeout(ctx, most)
	defer cancel()
	ctx, release := c.server.mayWait(ctx)
	defer release()
	s, err := c.project.Await(ctx, id, done)
	if errors.Is(err, ctx.Err()) {
		err = nil
	}
	return s, err
}

func (c call) iterate(ctx context.Context, args iterateArgs) (result, error) {
	return c.endTurn(ctx, control.TurnResult{Driver: loop.DriverSelf, Message: args.Summary, Blocked: args.Blocked})
}

func (c call) complete(ctx context.Context, args turnArgs) (result, error) {
	turn := control.TurnResult{Driver: loop.DriverSelf, Message: args.Summary, Claim: true}
	if c.server.spawnedBy == "" {
		return c.endTurn(ctx, turn)
	}
	l, err := c.project.Loop(c.server.spawnedBy)
	if err != nil {
		return result{}, loop.Problemf("loop %s is not waiting for your claim", c.server.spawnedBy).Fix("end your turn")
	}
	return c.advance(ctx, l, turn)
}

func (c call) endTurn(ctx context.Context, turn control.TurnResult) (result, error) {
	return c.join(ctx, slowWork{flight: &c.project.turns, endsTurn: true, work: func(ctx context.Context) (result, error) {
		l, err := c.project.LoopToDrive(c.loop)
		if err != nil {
			return result{}, err
		}
		// The server cannot tell who is calling, so the claim of a bystander would be put down to the loop's own agent.
		switch s, err := l.Status(); {
		case err != nil, !s.Status.Live():
		case s.Contract.Driver == loop.DriverRunner:
			return result{}, loop.Problemf("loop %s is worked on by ralph's own agents", s.ID).
				Fix("follow it with ralph_status, or add a note with ralph_steer")
		case s.Contract.Driver == loop.DriverHook:
			return result{}, loop.Problemf("loop %s is judged when its own conversation stops", s.ID).
				Fix("if its prompt came to you, end your turn as that says")
		}
		c.guard()
		return c.advance(ctx, l, turn)
	}})
}

func (c call) advance(ctx context.Context, l *control.Loop, turn control.TurnResult) (result, error) {
	reply, err := l.Advance(ctx, turn)
	r, err := c.replied(reply, err)
	if reply.Noted {
		r.Next = "Your claim is recorded. End your turn now: ralph checks it then."
	} else if turn.Claim {
		r.Accepted = new(reply.Accepted())
	}
	return r, err
}

// cancelPatience is how long ralph_cancel waits to see a runner stop. An agent
// that ignores signals takes longer, and the result then says that it is stopping.
const cancelPatience = 50 * time.Millisecond

func (c call) cancel(ctx context.Context, args cancelArgs) (result, error) {
	p := c.project
	return c.join(ctx, slowWork{flight: &p.cancels, key: c.loop, work: func(ctx context.Context) (result, error) {
		l, err := p.LoopToChange(c.loop)
		if err != nil {
			return result{}, err
		}
		s, err := l.Cancel(ctx, args.Reason)
		if err != nil {
			return result{}, err
		}
		// The check that was running stops by itself, and what it then says is no answer to a later call.
		if s.Contract.Driver != loop.DriverRunner {
			p.turns.clear(p.turns.peek())
		}
		r, err := c.shown(c.watch(ctx, s.ID, cancelPatience, func(now loop.State) bool { return !now.Status.Live() }))
		if r.Next = "The loop is cancelled, and its work is left in place."; r.state.Status.Live() {
			r.Next = "The loop is stopping its agents. ralph_status with wait_seconds shows when it has."
		}
		return r, err
	}})
}

func (c call) recordGuardrail(_ context.Context, args guardrailArgs) (result, error) {
	added, err := c.project.Learn(c.loop, loop.Guardrail{Title: args.Title, Trigger: args.Trigger, Instruction: args.Instruction})
	if err != nil {
		return result{}, err
	}
	r, err := c.now()
	if r.Next = "The guardrail is recorded."; !added {
		r.Next = "That guardrail was known already."
	}
	return r, err
}

func (c call) pause(context.Context, loopArgs) (result, error) {
	l, err := c.project.LoopToChange(c.loop)
	if err != nil {
		return result{}, err
	}
	return c.shown(l.Pause())
}

func (c call) steer(_ context.Context, args steerArgs) (result, error) {
	l, err := c.project.LoopToChange(c.loop)
	if err != nil {
		return result{}, err
	}
	r, err := c.shown(l.Steer(args.Note))
	r.Next = "The next prompt will carry the note."
	return r, err
}

const (
	defaultEvents = 50
	maxEventText  = 400
)

func (c call) log(_ context.Context, args logArgs) (result, error) {
	l, err := c.project.Loop(c.loop)
	if err != nil {
		return result{}, err
	}
	r, err := c.shown(l.Status())
	if err != nil {
		return result{}, err
	}
	r.Events, r.Cursor, r.Next = []event{}, &args.Cursor, ""
	for entry, err := range l.Journal.Entries(args.Cursor) {
		if err != nil {
			return result{}, err
		}
		if e := entry.Event; !report.IsBookkeeping(e) {
			longer := r
			longer.Events = append(longer.Events, eventOf(e))
			if len(r.Events) == cmp.Or(args.Limit, defaultEvents) || len(r.Events) > 0 && quotedSize(longer) > maxBrief {
				r.More = true
				break
			}
			r = longer
		}
		*r.Cursor = entry.Cursor
	}
	withActivity := r
	withActivity.Activity = c.activity(r.state)
	if !r.More && withActivity.fits() {
		return withActivity, nil
	}
	return r, nil
}

func eventOf(e loop.Event) event {
	line := event{At: e.At.Truncate(time.Second), Text: loop.Excerpt(report.Describe(e), maxEventText), Trouble: report.IsTrouble(e)}
	switch {
	case e.Judged != nil:
		line.RedGates = redGates(e.Judged.Gates)
	case e.Checked != nil:
		line.RedGates = redGates(e.Checked.Gates)
	}
	return line
}
