package verify

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"ralph/loop"
	"ralph/loop/workspace"
)

// Closed runs the `verify` commands of the given finished tasks on the loop's current tree. It returns the tasks whose
// check fails twice in a row. A check that has already passed on this tree does not run again.
func (v Verifier) Closed(ctx context.Context, s loop.State, tasks []loop.Task) ([]loop.Relapse, error) {
	results := map[string]loop.GateResult{}
	for _, result := range s.BaselineGates {
		if result.Passed && s.BaselineFresh {
			results[result.Command] = result
		}
	}
	known := greensOn(v.Loop, s, s.Tree)
	for _, result := range known.Gates {
		results[result.Command] = result
	}
	isUnknown := func(command string) bool { return results[command].Command == "" }
	if !slices.ContainsFunc(tasks, func(t loop.Task) bool { return slices.ContainsFunc(t.Verify, isUnknown) }) {
		return nil, nil
	}
	r, release, err := v.take(ctx, s, outsideTurn(s), s.Tree)
	if err != nil {
		return nil, err
	}
	defer release()
	if err := r.install(ctx, workspace.ForBase); err != nil {
		return nil, err
	}
	var relapses []loop.Relapse
	for _, task := range tasks {
		r.turn.Task = task.ID
		for _, command := range task.Verify {
			if isUnknown(command) {
				if results[command], err = r.runClosed(ctx, command, len(results)+1); err != nil {
					return nil, err
				}
			}
			if !results[command].Passed {
				relapses = append(relapses, loop.Relapse{Task: task.ID, Title: task.Title, Gate: results[command]})
				break
			}
		}
	}
	known.add(v.Loop, s.Contract, slices.Collect(maps.Values(results))).save(v.Loop)
	return relapses, nil
}

// runClosed runs a closed task's own check. If the check fails, it may be flaky, or may need something that the loop's
// gates build. So runClosed then runs the gates, and the check once more.
func (r runner) runClosed(ctx context.Context, command string, number int) (loop.GateResult, error) {
	g, logName := loop.Gate{Command: command}, fmt.Sprintf("closed-%d.log", number)
	result, err := r.run(ctx, g, logName)
	if err != nil || result.Passed {
		return result, err
	}
	for i, earlier := range r.state.Contract.GatesAt(loop.WhenClaim) {
		if _, err := r.run(ctx, earlier, fmt.Sprintf("closed-gate-%d.log", i+1)); err != nil {
			return result, err
		}
	}
	return r.run(ctx, g, logName)
}
