package script

import (
	"context"
	"strconv"
	"time"

	"ralph/loop"
	"ralph/loop/proc"
)

// Observer returns a function to call with each event and the state after it.
// It returns when the event's scripts have; their failures are only warnings.
// The end of ctx stops any script but those that run when the loop ends.
func (s *Scripts) Observer(ctx context.Context) func(loop.State, loop.Event) {
	return func(state loop.State, e loop.Event) {
		if len(s.argv) == 0 || e.Began == nil && e.Ran == nil && e.Judged == nil && e.Ended == nil {
			return
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		switch {
		case e.Began != nil && e.Began.Role() == loop.RoleWorker:
			s.tell(ctx, preIteration, state, *e.Began)
		case e.Ran != nil:
			s.ran(ctx, state, e)
		case e.Judged != nil && e.Judged.Turn.Role() == loop.RoleWorker:
			j := e.Judged
			s.tell(ctx, postIteration, state, j.Turn, exitCode(s.agentExits[j.Turn.Worker]),
				"RALPH_OUTCOME="+string(j.Outcome), reason(j.Reason))
		case e.Ended != nil:
			s.ended(context.WithoutCancel(ctx), state, *e.Ended)
		}
	}
}

func (s *Scripts) ran(ctx context.Context, state loop.State, e loop.Event) {
	run := e.Ran
	if run.Role == loop.RoleWorker {
		s.agentExits[run.Worker] = run.Ending.ExitCode
	}
	if hold, waiting := state.Waiting(e.At); waiting && run.Ending.Kind.Transient() {
		turn := loop.Turn{Iteration: state.Iteration, Worker: run.Worker, Task: state.Workers[run.Worker].Job.Task}
		seconds := int(hold.Until.Sub(e.At).Round(time.Second).Seconds())
		s.tell(ctx, onNetworkWait, state, turn, "RALPH_WAIT_SECONDS="+strconv.Itoa(seconds), reason(hold.Reason()))
	}
}

func (s *Scripts) ended(ctx context.Context, state loop.State, end loop.End) {
	hooks := map[loop.Status][]hook{loop.StatusCompleted: {onCompletion}, loop.StatusBlocked: {onBlocked}}[end.Status]
	for _, h := range append(hooks, onExit) {
		s.tell(ctx, h, state, loop.Turn{Iteration: state.Iteration},
			exitCode(s.options.ExitCode(end.Status)), "RALPH_STATE="+string(end.Status), reason(end.Reason))
	}
}

func exitCode(code int) string  { return "RALPH_EXIT_CODE=" + strconv.Itoa(code) }
func reason(text string) string { return "RALPH_REASON=" + loop.Excerpt(text, loop.MaxMessage) }

func (s *Scripts) tell(ctx context.Context, h hook, state loop.State, turn loop.Turn, env ...string) {
	env = append(env, "RALPH_PROMISE="+state.Contract.Promise.Text)
	output, err := s.run(ctx, h, turn.Worker, proc.Command{Env: append(state.Env(turn, turn.Role()), env...), Owner: state.ID})
	if err != nil && ctx.Err() == nil && s.options.Warn != nil {
		s.options.Warn(saying(err, loop.Headline(output.LastLine())))
	}
}
