// Package runner is the driver that spawns a fresh agent for each iteration.
//
// It decides nothing. Each worker asks package control for its next step. If that step is a turn, the worker calls an
// agent for it. A serial loop is simply a loop with one worker.
package runner

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"ralph/loop"
	"ralph/loop/config"
	"ralph/loop/control"
	"ralph/loop/service"
)

// ServicesLog is the name of the log file, in the loop's folder in .ralph/runs, that holds the output of the project's
// services.
const ServicesLog = "services.log"

// Runner drives one loop.
type Runner struct {
	// Loop is the loop to drive. This process must hold its drive lock.
	Loop     *control.Loop
	Settings config.Settings
	// Once makes the runner stop after one iteration.
	Once bool
	// Executable is the path of the ralph program. Agents run it to reach ralph's MCP tools and hooks.
	Executable string
	Getenv     func(string) string
	// PreTool says that the user has a script that must see each tool call.
	PreTool bool
}

// Run drives the loop to its end, and returns its last state. If ctx ends first, the loop is interrupted. When Run
// returns, none of the loop's processes is left. Run fails only if it cannot read the loop's state at the start, or
// cannot record the end.
func (r Runner) Run(ctx context.Context) (loop.State, error) {
	s, err := r.Loop.State()
	if err != nil {
		return s, err
	}
	if r.PreTool {
		r.Loop.PreTool = r.preTool
	}
	end := r.Loop.FinalEnd(control.EndOf(r.drive(ctx, s)))
	if s, err = r.Loop.End(ctx, end); err != nil {
		s.End = control.EndOf(err)
	}
	return s, err
}

// drive runs the workers until the loop ends. It returns the reason, which is never nil.
func (r Runner) drive(ctx context.Context, s loop.State) error {
	var background sync.WaitGroup
	defer background.Wait()
	ctx, stop := r.Loop.Interruptible(ctx)
	defer stop()
	background.Go(func() { r.Loop.Guard(ctx) })
	background.Go(func() { r.Loop.ServeErrands(ctx) })
	if r.Settings.NetworkCheck {
		background.Go(func() { r.probe(ctx) })
	}

	services := service.New(r.Settings.Services, service.Options{
		Dir: s.Project, Owner: s.ID, Env: []string{"RALPH_LOOP_ID=" + s.ID},
		Log: r.Loop.Runs.Appender(ServicesLog), Note: r.Loop.Note,
	})
	defer services.Stop()
	if err := ensure(ctx, services); err != nil {
		return err
	}
	last := 0
	if r.Once {
		last = s.Iteration + 1
	}
	workers, working := errgroup.WithContext(ctx)
	for worker := range s.Workers {
		workers.Go(func() error { return r.work(working, services, worker, last) })
	}
	return workers.Wait()
}

// work moves one worker until the loop ends. It asks for the worker's next step again and again, and calls an agent for
// each turn. The parameter `last` is the last iteration that may run, or zero for no such limit.
func (r Runner) work(ctx context.Context, services *service.Set, worker, last int) error {
	for {
		changed := r.Loop.Project.Changed()
		step, err := r.Loop.Step(ctx, worker, last)
		switch {
		case err != nil:
		case step.Do == loop.Finish:
			return &loop.StopCause{End: step.End}
		case step.Do == loop.Idle:
			idle(ctx, changed, step.Until)
		default:
			err = r.take(ctx, services, step.Turn)
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		} else if err != nil {
			return err
		}
	}
}

func (r Runner) take(ctx context.Context, services *service.Set, turn loop.Turn) error {
	if err := ensure(ctx, services); err != nil {
		return err
	}
	s, err := r.Loop.State()
	if err != nil {
		return err
	}
	return r.Loop.Work(ctx, turn, r.equip(s, turn))
}

func ensure(ctx context.Context, services *service.Set) error {
	if err := services.Ensure(ctx); err != nil && ctx.Err() == nil {
		return loop.Block(err)
	}
	return context.Cause(ctx)
}

// idle waits until the channel `changed` is closed, until ctx ends, or until the time `until` if that is not zero. A
// timer can be late after the machine has slept. That does no harm, because `changed` is always closed within a second.
func idle(ctx context.Context, changed <-chan struct{}, until time.Time) {
	var due <-chan time.Time
	if !until.IsZero() {
		due = time.After(time.Until(until))
	}
	select {
	case <-ctx.Done():
	case <-changed:
	case <-due:
	}
}
