package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"ralph/loop"
)

// Turnover is what an agent that drives its own loop hands in at the end of a turn.
type Turnover struct {
	// Driver is the way in which it came: through a tool or command (self), or a stop hook.
	Driver loop.Driver
	// Message is the agent's summary or final message. The promise in it is a claim.
	Message string
	Claim   bool
}

// Reply is what such an agent is told in return.
type Reply struct {
	State loop.State
	// Judged is the judgement of the turn, if one was made.
	Judged *loop.Judgement
	// Noted says that the claim was recorded, and is judged when the agent's turn ends.
	Noted bool
	// Prompt is that of the next turn, and PromptFile a copy. Both are empty if
	// the loop has ended, is paused or is waiting.
	Prompt, PromptFile string
}

// Accepted reports whether the turn's work has landed.
func (r Reply) Accepted() bool { return r.Judged != nil && r.Judged.Outcome.Lands() }

// Begin starts a loop that has no runner, runs the baseline, and returns the first prompt.
func (p *Project) Begin(ctx context.Context, d Draft, fresh bool) (Reply, error) {
	l, err := p.Start(ctx, d, fresh)
	if err != nil {
		return Reply{}, err
	}
	defer l.Close()
	return l.advance(ctx, nil)
}

// Advance judges the turn in flight of a loop that has no runner, and begins the
// next. A call that overlaps another joins it, and gets the same reply.
func (p *Project) Advance(ctx context.Context, turnover Turnover) (Reply, error) {
	l, s, err := p.live()
	switch {
	case err != nil:
		return Reply{State: s}, err
	case len(turnover.Message) > MaxPrompt:
		return Reply{State: s}, fmt.Errorf("the summary is over the limit of %d KiB; shorten it", MaxPrompt>>10)
	// A critic or a gate of this very loop would wait for ever for the judgement that it is a part of.
	case s.Contract.Driver != turnover.Driver, p.options.Getenv("RALPH_LOOP_ID") == s.ID:
		return l.claim(turnover)
	}
	cursor, err := l.Cursor()
	if err != nil {
		return Reply{State: s}, err
	}
	release, err := p.awaitDrive(ctx)
	if err != nil {
		return Reply{State: s}, err
	}
	defer release()
	handIn := &turnover
	if now, err := l.State(); err != nil || now.Turns != s.Turns || !now.Status.Live() {
		handIn = nil
	}
	reply, err := l.advance(ctx, handIn)
	for entry := range l.Entries(cursor) {
		if j := entry.Event.Judged; j != nil && reply.Judged == nil {
			reply.Judged = j
		}
	}
	return reply, err
}

// claim records the claim of an agent that a runner spawned, which that runner will judge.
func (l *Loop) claim(turnover Turnover) (Reply, error) {
	getenv := l.project.options.Getenv
	worker, _ := strconv.Atoi(cmp.Or(getenv("RALPH_WORKER"), "1"))
	s, err := l.update(func(s loop.State) ([]loop.Event, error) {
		switch worker--; {
		case s.Contract.Driver == loop.DriverHook:
			return nil, fmt.Errorf("loop %s is moved on by the stop hook of its conversation; there, end your turn, with the promise if the task is done", s.ID)
		case !turnover.Claim || s.Contract.Driver != loop.DriverRunner || getenv("RALPH_LOOP_ID") != s.ID:
			return nil, fmt.Errorf("loop %s is not waiting for you; end your turn, or follow it with `ralph status`", s.ID)
		case getenv("RALPH_ROLE") == string(loop.RoleCritic):
			return nil, errors.New("a critic gives a verdict, and makes no claim; end your message with it")
		case worker < 0 || worker >= len(s.Workers) || !s.Workers[worker].Working():
			return nil, fmt.Errorf("no agent of loop %s is at work, so there is nothing to claim; see `ralph status`", s.ID)
		}
		return []loop.Event{{Claimed: &loop.Claim{Worker: worker, Summary: loop.Account(turnover.Message, "")}}}, nil
	})
	return Reply{State: s, Noted: err == nil}, err
}

// advance ends the turn in flight with turnover, if there is one, and steps on
// to the next prompt. The caller holds the drive lock.
func (l *Loop) advance(caller context.Context, turnover *Turnover) (Reply, error) {
	ctx, stop := l.Interruptible(caller)
	defer stop()
	err := l.handIn(ctx, turnover)
	var step loop.Step
	if err == nil {
		step, err = l.Step(ctx, 0, 0)
	}
	var ended *EndError
	var blocked *BlockedError
	switch {
	case errors.As(err, &ended), errors.As(err, &blocked):
		_, err = l.End(ctx, EndOf(err))
	case err == nil && step.Do == loop.Finish:
		_, err = l.End(ctx, step.End)
	}
	if err = cmp.Or(err, l.journal.Sync()); err != nil {
		// The loop stays live, and the same call takes it up where it stopped.
		s, _ := l.State()
		return Reply{State: s}, err
	}
	return l.Prompt(caller)
}

func (l *Loop) handIn(ctx context.Context, turnover *Turnover) error {
	s, err := l.State()
	if err != nil {
		return err
	}
	w := s.Workers[0]
	if !w.Working() {
		// Whoever was judging or taking the baseline may have been killed.
		if _, err := l.sweep(); err != nil {
			return err
		}
		if l.clearDebris(ctx, s, l.project.lastHeartbeat(s).Add(3*heartbeat)); w.Turn == nil || turnover == nil || !turnover.Claim {
			return nil
		}
		_, err := l.record(loop.Event{Claimed: &loop.Claim{Summary: loop.Account(turnover.Message, "")}})
		return err
	}
	if turnover == nil {
		return nil
	}
	return l.atMain(ctx, 0, func(b bench) error {
		task, text, err := l.prompt(ctx, s, *w.Turn)
		if err != nil {
			return err
		}
		run := loop.Run{Role: w.Turn.Role(), Agent: w.Turn.Agent, Ending: loop.Ending{Kind: loop.Finished}, Claimed: turnover.Claim}
		return l.heard(s, b, run, turnover.Message, text, task)
	})
}

// Prompt returns the prompt of the turn in flight. It changes nothing.
func (l *Loop) Prompt(ctx context.Context) (Reply, error) {
	s, err := l.Status()
	working := slices.IndexFunc(s.Workers, loop.Worker.Working)
	if err != nil || !s.Status.Live() || working < 0 {
		return Reply{State: s}, err
	}
	turn := *s.Workers[working].Turn
	_, text, err := l.prompt(ctx, s, turn)
	if err != nil {
		return Reply{State: s}, err
	}
	reply := Reply{State: s, Prompt: text}
	if s.Contract.Driver != loop.DriverRunner {
		reply.PromptFile = l.saveText(turn.Seq, string(turn.Role())+"-prompt.md", text)
	}
	return reply, nil
}

// Proceed moves a live loop that has no runner on to its next prompt, without ending a turn in flight.
func (p *Project) Proceed(ctx context.Context) (Reply, error) {
	l, s, err := p.live()
	if err != nil {
		return Reply{State: s}, err
	}
	if s.Contract.Driver == loop.DriverRunner || s.Workers[0].Working() {
		return l.Prompt(ctx)
	}
	release, err := p.awaitDrive(ctx)
	if err != nil {
		return Reply{State: s}, err
	}
	defer release()
	return l.advance(ctx, nil)
}
