package control

import (
	"context"
	"os"
	"path/filepath"

	"ralph/loop"
)

// Step does whatever the step function asks of a worker until only its driver
// can go on: an agent must be called (Begin or Work), there is nothing to do for
// now (Idle), or the loop is to end (Finish). Last is that of [loop.Situation].
// The caller must hold the right to drive.
func (l *Loop) Step(ctx context.Context, worker, last int) (loop.Step, error) {
	for ctx.Err() == nil {
		s, step, err := l.decide(worker, last)
		if err != nil {
			return step, err
		}
		switch step.Do {
		case loop.Idle, loop.Begin, loop.Work, loop.Finish:
			return step, nil
		case loop.Pause:
		case loop.Continue:
			err = l.atMain(ctx, worker, func(b bench) error { return l.adopt(ctx, b) })
		case loop.RunGates:
			err = l.atMain(ctx, worker, func(b bench) error { return l.check(ctx, b) })
		case loop.Weigh:
			err = l.atBench(ctx, s, worker, func(b bench) error { return l.judge(ctx, b) })
		case loop.Shelve:
			err = l.atMain(ctx, worker, func(b bench) error { return l.shelve(ctx, s, b) })
		}
		if err != nil {
			return step, err
		}
	}
	return loop.Step{}, context.Cause(ctx)
}

const doneReason = doneFile + " was found"

// decide asks the step function, and records its decision where that is an event.
func (l *Loop) decide(worker, last int) (loop.State, loop.Step, error) {
	var step loop.Step
	done := filepath.Join(l.project.Root, doneFile)
	stopping := exists(done)
	s, err := l.update(func(s loop.State) ([]loop.Event, error) {
		list, err := l.listAt(s)
		if err != nil {
			return nil, err
		}
		var events []loop.Event
		at := now()
		if stopping {
			events = append(events, loop.Event{At: at, Requested: loop.RequestStop, Why: doneReason})
			s = s.Apply(events[0])
		}
		pausing := exists(filepath.Join(l.project.Root, pauseFile))
		switch step = s.Next(loop.Situation{Worker: worker, List: list.Tasks, PauseFile: pausing, Last: last, Now: at}); step.Do {
		case loop.Begin:
			events = append(events, loop.Event{At: at, Began: &step.Turn})
		case loop.Pause:
			events = append(events, loop.Event{At: at, Paused: true})
		default:
		}
		return events, nil
	})
	if stopping && err == nil {
		_ = os.RemoveAll(done)
	}
	return s, step, err
}
