package script

import (
	"context"
	"strconv"
	"time"

	"ralph/loop"
	"ralph/loop/proc"
)

// Observer returns a function to call with each event of a loop and the state after that event. The function runs the
// event's scripts and waits for them. A script that fails causes only a warning. When ctx ends, running scripts are
// stopped, except for the scripts that mark the end of the loop.
func (s *Scripts) Observer(ctx context.Context) func(loop.State, loop.Event) {
	return func(state loop.State, e loop.Event) {
		if len(s.argv) == 0 || e.Began == nil && e.Ran == nil && e.Judged == nil && e.Ended == nil {
			return
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		switch {
		case e.Began != nil && e.Began.Role() == loop.RoleWorker:
			s.runOrWarn(ctx, preIteration, state, *e.Began)
		case e.Ran != nil:
			s.onRun(ctx, state, e)
		case e.Judged != nil && e.Judged.Turn.Role() == loop.RoleWorker:
			j := e.Judged
			s.runOrWarn(ctx, postIteration, state, j.Turn, exitCode(s.agentExits[j.Turn.Worker]),
				"RALPH_OUTCOME="+string(j.Outcome), reason(j.Reason))
		case e.Ended != nil:
			s.onEnd(context.WithoutCancel(ctx), state, *e.Ended)
		}
	}
}

func (s *Scripts) onRun(ctx context.Context, state loop.State, e loop.Event) {
	run := e.Ran
	if run.Role == loop.RoleWorker {
		s.agentExits[run.Worker] = run.Ending.ExitCode
	}
	if hold, waiting := state.Waiting(e.At); waiting && run.Ending.Kind.Transient() {
		turn := loop.Turn{Iteration: state.Iteration, Worker: run.Worker, Task: state.Workers[run.Worker].Job.Task}
		seconds := int(hold.Until.Sub(e.At).Round(time.Second).Seconds())
		s.runOrWarn(ctx, onNetworkWait, state, turn, "RALPH_WAIT_SECONDS="+strconv.Itoa(seconds), reason(hold.Reason()))
	}
}

func (s *Scripts) onEnd(ctx context.Context, state loop.State, end loop.End) {
	hooks := []hook{onExit}
	switch end.Status {
	case loop.StatusCompleted:
		hooks = []hook{onCompletion, onExit}
	case loop.StatusBlocked:
		hooks = []hook{onBlocked, onExit}
	default:
	}
	for _, h := range hooks {
		s.runOrWarn(ctx, h, state, loop.Turn{Iteration: state.Iteration},
			exitCode(s.options.ExitCode(end.Status)), "RALPH_STATE="+string(end.Status), reason(end.Reason))
	}
}

func exitCode(code int) string  { return "RALPH_EXIT_CODE=" + strconv.Itoa(code) }
func reason(text string) string { return "RALPH_REASON=" + loop.Excerpt(text, loop.MaxMessage) }

// runOrWarn runs the user's script for the hook h, and warns if the script fails. The script gets the loop's variables,
// and those in `env`.
func (s *Scripts) runOrWarn(ctx context.Context, h hook, state loop.State, turn loop.Turn, env ...string) {
	env = append(state.Env(turn, turn.Role()), env...)
	env = append(env, "RALPH_PROMISE="+state.Contract.Promise.Text)
	output, err := s.run(ctx, h, turn.Worker, proc.Command{Env: env, Owner: state.ID})
	if err != nil && ctx.Err() == nil && s.options.Warn != nil {
		s.options.Warn(withOutput(err, loop.Headline(output.LastLine())))
	}
}
