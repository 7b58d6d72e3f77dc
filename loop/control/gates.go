package control

import (
	"context"
	"fmt"
	"slices"

	"ralph/loop"
	"ralph/loop/gate"
	"ralph/loop/tasks"
)

// runGates runs, in b, the contract's gates and then the task's own. If all are
// green it runs those of the provisional tasks too, because a tick is at stake.
func (l *Loop) runGates(ctx context.Context, s loop.State, b bench, turn loop.Turn, list *tasks.List) ([]loop.GateResult, error) {
	var results []loop.GateResult
	run := func(g loop.Gate, own bool) error {
		if i := slices.IndexFunc(results, func(r loop.GateResult) bool { return r.Command == g.Command }); i >= 0 {
			results[i].Own = results[i].Own || own
			return nil
		}
		log := l.turnLog(turn.Seq, fmt.Sprintf("gate-%d.log", len(results)+1))
		result := gate.Run(ctx, g, gate.Options{
			Dir: b.workDir(s), Env: s.Env(turn, turn.Role()), Owner: l.ID, Log: log, OutputChars: s.Contract.Style.OutputChars,
		})
		if result.Own, result.Log = own, log.close(); !b.isolated && s.Contract.Goal.Dir == "" {
			result.Log = l.project.shown(result.Log)
		}
		results = append(results, result)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		// A gate runs the agent's code, which must not get to change the next gate or the commit.
		return l.withFiles(func() error {
			undone, err := l.restoreProtected(s, b, true)
			if err != nil {
				return err
			}
			return l.recordUndone(undone)
		})
	}
	verify := func(task string, own bool) error {
		for _, command := range s.Task(list.Tasks, task).Verify {
			if err := run(loop.Gate{Command: command}, own); err != nil {
				return err
			}
		}
		return nil
	}

	for _, g := range s.Contract.Gates {
		if err := run(g, false); err != nil {
			return nil, err
		}
	}
	if err := verify(turn.Task, true); err != nil || !loop.AllGreen(results) {
		return results, err
	}
	for _, task := range s.Provisional {
		if err := verify(task, false); err != nil {
			return nil, err
		}
	}
	return results, nil
}
