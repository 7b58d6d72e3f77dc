package verify

import (
	"context"
	"fmt"
	"slices"
	"time"

	"ralph/loop"
)

// dueGate is one of the gates that must run now. It is a gate of the contract, or a task's own check.
type dueGate struct {
	loop.Gate
	// isOwn marks a check of the current task. The field isProvisional marks a check of a pending task that gets its
	// tick once the gates are green.
	isOwn, isProvisional bool
}

// due lists the gates to run, in order. First come the contract's gates that apply at r.when, then the task's own
// checks, and then the checks of the pending tasks that wait for green gates.
func (r runner) due() ([]dueGate, error) {
	s := r.state
	list, err := r.trusted.List(s)
	if err != nil {
		return nil, err
	}
	own := s.OwnChecks(s.Task(list.Tasks, r.turn.Task))
	var due []dueGate
	add := func(command string, isProvisional bool) {
		if !slices.ContainsFunc(due, func(g dueGate) bool { return g.Command == command }) {
			due = append(due, dueGate{gateOf(s.Contract, command), slices.Contains(own, command), isProvisional})
		}
	}
	for _, g := range s.Contract.GatesAt(r.when) {
		add(g.Command, false)
	}
	for _, command := range own {
		// A task's own checks may include a gate that normally runs only at the end of the loop, if the task was
		// reopened for breaking that gate. Such a gate is slow, so it runs only when the agent claims the task.
		if r.when != loop.WhenAlways || gateOf(s.Contract, command).When != loop.WhenEnd {
			add(command, false)
		}
	}
	for _, task := range s.Provisional() {
		for _, command := range s.Task(list.Tasks, task).Verify {
			add(command, true)
		}
	}
	return due, nil
}

// slowGate is the duration from which a gate is considered slow. A slow gate is skipped once an earlier gate's failure
// keeps the work from landing. A quick gate normally still runs, because its output may help the agent.
const slowGate = time.Second

// runAll runs the gates that are due, in order. Once a failure means that the work cannot land, it may stop early
// instead of running a slow gate. The pending tasks' checks come last and run only if everything else is green, because
// only then can those tasks be ticked.
func (r runner) runAll(ctx context.Context) ([]loop.GateResult, error) {
	due, err := r.due()
	if err != nil {
		return nil, err
	}
	var results []loop.GateResult
	for i, g := range due {
		startsProvisional := g.isProvisional && (i == 0 || !due[i-1].isProvisional)
		if startsProvisional && !loop.AllGreen(results) || r.canSkip(g, results) {
			break
		}
		if recalled, ok := r.known.recall(due[i : i+1]); ok {
			results = append(results, recalled...)
			continue
		}
		result, err := r.run(ctx, g.Gate, fmt.Sprintf("gate-%d.log", i+1))
		if err != nil {
			return results, err
		}
		result.Own = g.isOwn
		results = append(results, result)
	}
	return results, nil
}

// canSkip reports whether the gate g need not run. That is so if a failure in `results` already keeps the work from
// landing, and g is either slow or configured not to run after every turn.
func (r runner) canSkip(g dueGate, results []loop.GateResult) bool {
	if r.job == nil || len(r.job.Broken(results)) == 0 {
		return false
	}
	before, _ := r.job.Before(g.Command)
	return before.Wall >= slowGate || g.IsPutOff()
}

// isCutShort reports whether the run stopped early, so that `results` lacks a gate that has to pass.
func (r runner) isCutShort(results []loop.GateResult) (bool, error) {
	due, err := r.due()
	return slices.ContainsFunc(due, func(g dueGate) bool {
		return !g.isProvisional && !slices.ContainsFunc(results, isOf(g.Command))
	}), err
}
