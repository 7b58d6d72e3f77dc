package control

import (
	"context"
	"slices"
	"strings"

	"ralph/loop"
)

// Accept closes a task that waits for a person, and returns it with the loop's new state. Id may be "" if only one task
// waits. The gates must still be green. A loop that has ended and has nothing else to do completes.
func (list TaskList) Accept(ctx context.Context, id string) (loop.Pending, loop.State, error) {
	task, err := list.awaiting(id)
	if err != nil {
		return task, list.state, err
	}
	l := list.loop
	switch {
	case l.project.Options.Getenv("RALPH_LOOP_ID") != "":
		err = loop.Problemf("an agent of a loop cannot accept work").Fix("leave that to the person who started it")
	case list.state.Status.Live():
		err = acceptWhileLive(ctx, l, task)
	default:
		err = l.project.withStartLock(ctx, false, func() error { return acceptAfterEnd(ctx, l, task) })
	}
	if err != nil {
		return task, list.state, err
	}
	s, err := l.State()
	return task, s, err
}

// awaiting finds the task that a person means to accept.
func (list TaskList) awaiting(id string) (loop.Pending, error) {
	ids := list.state.Awaiting()
	switch {
	case len(ids) == 0:
		return loop.Pending{}, loop.Problemf("no task waits for you to accept it").Fix("see what the loop needs with %s", loop.TermStatus)
	case id == "" && len(ids) == 1:
		id = ids[0]
	case id == "":
		return loop.Pending{}, loop.Problemf("several tasks wait for you: %s", strings.Join(ids, ", ")).Fix("name one")
	case !slices.Contains(ids, id):
		return loop.Pending{}, loop.Problemf("task %s does not wait for you", id).Fix("name one that does: %s", strings.Join(ids, ", "))
	}
	pending := list.state.Pending
	return pending[slices.IndexFunc(pending, func(p loop.Pending) bool { return p.Task == id })], nil
}

func acceptance(task loop.Pending) loop.Event {
	return loop.Event{Reopened: &loop.Reopen{Task: task.Task, Accepted: true}}
}

// acceptWhileLive only records the acceptance, since an agent may be at work in the project.
// The task gets its tick when the gates are next green.
func acceptWhileLive(ctx context.Context, l *Loop, task loop.Pending) error {
	driving, err := l.drive(ctx)
	if err != nil {
		return err
	}
	defer driving.Close()
	_, err = driving.request(acceptance(task))
	return err
}

// acceptAfterEnd takes a loop up for as long as it needs to tick the task, and ends it again. It calls no agent.
func acceptAfterEnd(ctx context.Context, ended *Loop, task loop.Pending) error {
	l, s, err := takeEnded(ctx, ended)
	if err != nil {
		return err
	}
	defer l.Close()
	if err := continueEnded(ctx, l, s, s.Contract.Limits); err != nil {
		return err
	}
	end, err := tickAccepted(ctx, l, task, s.End)
	if _, endErr := l.End(ctx, end); err == nil {
		err = endErr
	}
	return err
}

// tickAccepted returns the end that the loop has come to, which is the earlier one if there is work left.
func tickAccepted(ctx context.Context, l *Loop, task loop.Pending, earlier loop.End) (loop.End, error) {
	s, err := l.State()
	if err != nil {
		return earlier, err
	}
	if !slices.Contains(s.Awaiting(), task.Task) {
		return workLeft(), loop.Problemf("the work on %q is no longer on the branch, or the task has changed", task.Title).
			Fix("have it done again with %s", loop.TermResume)
	}
	p, err := l.parts(ctx, s)
	if err != nil {
		return earlier, err
	}
	if err := acceptIfGreen(ctx, p, s, task); err != nil {
		return earlier, err
	}
	for {
		s, files, err := l.trusted.Current()
		if err != nil {
			return earlier, err
		}
		// No limit keeps finished work from its tick.
		s.Contract.Limits = loop.Limits{}
		switch step := s.Next(loop.Situation{List: files.List.Tasks, Now: s.UpdatedAt}); {
		case step.Do == loop.Finish:
			return step.End, nil
		case step.Do == loop.RunGates, step.Do == loop.FinalCheck:
			err = act(ctx, p, s, 0, step.Do)
		case earlier.Status == loop.StatusBlocked:
			return workLeft(), nil
		default:
			return earlier, nil
		}
		if err != nil {
			return earlier, err
		}
	}
}

func workLeft() loop.End { return loop.End{Status: loop.StatusStopped, Reason: "a task is open again"} }

// acceptIfGreen runs the gates, and the task's own, on the last work that has landed. If they pass, it records the
// acceptance, and the tick too unless unfinished work stands in the project's folder.
func acceptIfGreen(ctx context.Context, p *parts, s loop.State, task loop.Pending) error {
	at := s.Tree
	if s.HasJobInPlace() {
		at = s.Workers[0].Job.Base
	}
	gates, err := p.verifier.BaseOf(ctx, s.Apply(acceptance(task)), at)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(gates, func(g loop.GateResult) bool { return !g.Passed }); i >= 0 {
		return loop.Problemf("%s, so the task cannot be closed", gates[i]).Fix("see %s, and mend that first", gates[i].Log)
	}
	if _, err := p.loop.Record(acceptance(task)); err != nil || s.HasJobInPlace() {
		return err
	}
	return p.queue.RecordCheck(ctx, loop.Check{Gates: gates, Tree: at})
}
