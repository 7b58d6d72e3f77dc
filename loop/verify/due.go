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
	// isOwn marks a check of the current task, and isProvisional a check of a task that awaits its tick.
	isOwn, isProvisional bool
}

// due lists the gates to run: the contract's gates for this time, the task's own checks, and then the checks of the
// provisional tasks.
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
		// An end gate that a task was reopened for is slow, so it runs only for a claim.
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

// slowGate is how long a gate must take to be skipped after a red one. A quicker gate runs, since its output may help.
const slowGate = time.Second

// runAll runs the gates that are due. Those of the provisional tasks run only if all the others are green, because only
// then is a tick at stake.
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

// canSkip reports whether a slow gate can be skipped, because the results so far already hold the job up.
func (r runner) canSkip(g dueGate, results []loop.GateResult) bool {
	if r.job == nil || len(r.job.Broken(results)) == 0 {
		return false
	}
	before, _ := r.job.Before(g.Command)
	return before.Wall >= slowGate || g.IsPutOff()
}

// isCutShort reports whether the results lack a gate that has to pass.
func (r runner) isCutShort(results []loop.GateResult) (bool, error) {
	due, err := r.due()
	return slices.ContainsFunc(due, func(g dueGate) bool {
		return !g.isProvisional && !slices.ContainsFunc(results, isOf(g.Command))
	}), err
}
