package control

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"ralph/loop"
	"ralph/loop/draft"
	"ralph/loop/store"
)

// TurnResult is what an agent that drives its own loop reports at the end of a turn.
type TurnResult struct {
	// Driver says how the result arrived: through a tool or a command (self), or through a stop hook.
	Driver loop.Driver
	// Message is the agent's summary or final message. If it holds the promise, it counts as a claim.
	Message string
	Claim   bool
	// Blocked is the reason why the agent cannot go on with its task, if it cannot.
	Blocked string
}

// Reply is ralph's answer to an agent that drives its own loop.
type Reply struct {
	State loop.State
	// Judged is the judgement of the turn, if one was made.
	Judged *loop.Judgement
	// Noted says that the claim was only recorded. The runner judges it when the agent's turn ends.
	Noted bool
	// Prompt is the next turn's prompt, and PromptFile is a file that holds it. Both are empty if the loop has ended,
	// is paused or is waiting.
	Prompt, PromptFile string
}

// Accepted reports whether the turn's work has landed.
func (r Reply) Accepted() bool { return r.Judged != nil && r.Judged.Outcome.Lands() }

// Begin starts a loop that has no runner, runs the baseline, and returns the first prompt.
func (p *Project) Begin(ctx context.Context, d draft.Draft, fresh bool) (Reply, error) {
	l, err := p.Start(ctx, d, fresh)
	if err != nil {
		return Reply{}, err
	}
	defer l.Close()
	return advance(ctx, l, nil)
}

// Advance judges the current turn of a loop that has no runner, and begins the next turn. If two calls overlap, the
// turn is judged only once, and both calls get the same reply. A caller that is not the loop's driver, such as an agent
// that ralph's runner has started, can only have its claim recorded.
func (l *Loop) Advance(ctx context.Context, result TurnResult) (Reply, error) {
	s, err := l.live()
	switch {
	case err != nil:
		return Reply{State: s}, err
	case len(result.Message) > draft.MaxPrompt:
		problem := loop.Problemf("the summary is over the limit of %d KiB", draft.MaxPrompt>>10)
		return Reply{State: s}, problem.Fix("shorten it")
	// Only the loop's driver may ask for a judgement. Any other caller, including a process that the loop has started,
	// only gets its claim recorded. A critic or a gate runs during a judgement, so it would wait for ever if it asked
	// for another one.
	case s.Contract.Driver != result.Driver, l.project.Options.Getenv("RALPH_LOOP_ID") == s.ID:
		return noteClaim(l.Loop, result)
	}
	cursor, err := l.Cursor()
	if err != nil {
		return Reply{State: s}, err
	}
	driving, err := l.drive(ctx)
	if err != nil {
		return Reply{State: s}, err
	}
	defer driving.Close()
	handedIn := &result
	if now, err := l.State(); err != nil || now.Turns != s.Turns || !now.Status.Live() {
		handedIn = nil
	}
	reply, err := advance(ctx, driving, handedIn)
	for entry := range l.Journal.Entries(cursor) {
		if j := entry.Event.Judged; j != nil && reply.Judged == nil {
			reply.Judged = j
		}
	}
	return reply, err
}

// noteClaim records a claim by an agent that a runner has started. The runner judges it when the agent ends.
func noteClaim(l *store.Loop, result TurnResult) (Reply, error) {
	getenv := l.Project.Options.Getenv
	number, _ := strconv.Atoi(cmp.Or(getenv("RALPH_WORKER"), "1"))
	worker := number - 1
	s, err := l.Update(func(s loop.State) ([]loop.Event, error) {
		switch {
		case s.Contract.Driver == loop.DriverHook:
			return nil, loop.Problemf("loop %s is moved on by the stop hook of its conversation", s.ID).
				Fix("there, end your turn, with the promise if the task is done")
		case !result.Claim || s.Contract.Driver != loop.DriverRunner || getenv("RALPH_LOOP_ID") != s.ID:
			return nil, loop.Problemf("loop %s is not waiting for you", s.ID).
				Fix("end your turn, or follow it with %s", loop.TermStatus)
		case getenv("RALPH_ROLE") == string(loop.RoleCritic):
			return nil, loop.Problemf("a critic gives a verdict, and makes no claim").Fix("end your message with it")
		case worker < 0 || worker >= len(s.Workers) || !s.Workers[worker].Working():
			return nil, loop.Problemf("no agent of loop %s is at work, so there is nothing to claim", s.ID).
				Fix("see %s", loop.TermStatus)
		}
		return []loop.Event{{Claimed: &loop.Claim{Worker: worker, Summary: loop.Account(result.Message, "")}}}, nil
	})
	return Reply{State: s, Noted: err == nil}, err
}

// advance ends the current turn with `result`, and moves the loop on to the next prompt. If `result` is nil, it ends no
// turn. The caller must hold the drive lock.
func advance(caller context.Context, l *Loop, result *TurnResult) (Reply, error) {
	ctx, stop := l.Interruptible(caller)
	defer stop()
	err := recordTurnResult(ctx, l, result)
	var step loop.Step
	if err == nil {
		step, err = l.Step(ctx, 0, 0)
	}
	_, stopped := errors.AsType[*loop.StopCause](err)
	_, blocked := errors.AsType[*loop.BlockedError](err)
	switch {
	case stopped, blocked:
		_, err = l.End(ctx, EndOf(err))
	case err == nil && step.Do == loop.Finish:
		_, err = l.End(ctx, step.End)
	}
	err = cmp.Or(err, l.Journal.Sync())
	if err != nil {
		// An error here does not end the loop, so the agent can repeat its call to [Loop.Advance] and carry on.
		s, _ := l.State()
		return Reply{State: s}, err
	}
	return l.Prompt(caller)
}

func recordTurnResult(ctx context.Context, l *Loop, result *TurnResult) error {
	s, err := l.State()
	if err != nil {
		return err
	}
	p, err := l.parts(ctx, s)
	if err != nil {
		return err
	}
	w := s.Workers[0]
	if !w.Working() {
		return recoverTurn(ctx, p, s, result)
	}
	if result == nil {
		return nil
	}
	told, err := l.brief(ctx, s, *w.Turn)
	if err != nil {
		return err
	}
	run := loop.Run{Role: w.Turn.Role(), Agent: w.Turn.Agent, Claimed: result.Claim}
	run.Ending.Kind = loop.Finished
	run.Blocked = loop.Excerpt(strings.Join(strings.Fields(result.Blocked), " "), loop.MaxQuestion)
	return recordRun(p, s, p.project, run, result.Message, told)
}

// recoverTurn cleans up in case an earlier ralph process was killed during a judgement or the baseline. If the current
// turn has not been judged yet and `result` holds a claim, recoverTurn records that claim.
func recoverTurn(ctx context.Context, p *parts, s loop.State, result *TurnResult) error {
	if _, err := sweep(p.loop); err != nil {
		return err
	}
	p.project.ClearDebris(s, p.loop.DriveLock().DeadBy(s.UpdatedAt))
	if err := p.queue.FinishLandings(ctx); err != nil {
		return err
	}
	_, err := p.loop.Update(func(s loop.State) ([]loop.Event, error) {
		if s.Workers[0].Turn == nil || result == nil || !result.Claim {
			return nil, nil
		}
		return []loop.Event{{Claimed: &loop.Claim{Summary: loop.Account(result.Message, "")}}}, nil
	})
	return err
}

// Prompt returns the prompt of the current turn. It does not change the loop.
func (l *Loop) Prompt(ctx context.Context) (Reply, error) {
	s, err := l.Status()
	working := slices.IndexFunc(s.Workers, loop.Worker.Working)
	if err != nil || !s.Status.Live() || working < 0 {
		return Reply{State: s}, err
	}
	t := *s.Workers[working].Turn
	told, err := l.brief(ctx, s, t)
	if err != nil {
		return Reply{State: s}, err
	}
	reply := Reply{State: s, Prompt: told.prompt}
	if s.Contract.Driver != loop.DriverRunner {
		reply.PromptFile = l.caller().SavePrompt(t, t.Role(), told.prompt)
	}
	return reply, nil
}

// Proceed returns a live loop's prompt. If the loop has no runner and no turn is under way, Proceed first moves the
// loop on to its next turn. It never ends a turn that has begun.
func (l *Loop) Proceed(ctx context.Context) (Reply, error) {
	s, err := l.live()
	if err != nil {
		return Reply{State: s}, err
	}
	if s.Contract.Driver == loop.DriverRunner || s.Workers[0].Working() {
		return l.Prompt(ctx)
	}
	driving, err := l.drive(ctx)
	if err != nil {
		return Reply{State: s}, err
	}
	defer driving.Close()
	return advance(ctx, driving, nil)
}
