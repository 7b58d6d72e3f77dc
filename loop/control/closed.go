package control

import (
	"context"
	"fmt"
	"slices"

	"ralph/loop"
	"ralph/loop/store"
)

// checkClosed is the last check of a loop that would complete. It runs the own checks of the tasks that the loop has
// closed, and then the gates that have been put off until the end. It opens each task again that fails one.
func checkClosed(ctx context.Context, p *parts) error {
	defer p.queue.Enter()()
	_, now, err := replayUpTo(p.loop, 0)
	if err != nil {
		return err
	}
	s, files, err := p.trusted.Current()
	if err != nil {
		return err
	}
	closed := slices.DeleteFunc(slices.Clone(files.List.Tasks), func(task loop.Task) bool {
		return !now.ticked[task.ID] || task.Mark != loop.Done
	})
	result := loop.Check{Gates: s.BaselineGates, Tree: s.Tree, Final: true}
	if result.Relapses, err = p.verifier.Closed(ctx, s, closed); err != nil {
		return err
	}
	if len(result.Relapses) == 0 && s.Contract.HasEndGates() {
		if result.Gates, result.Relapses, err = runEndGates(ctx, p, s, closed); err != nil {
			return err
		}
	}
	return p.queue.RecordCheckFrom(ctx, s.Tree, result)
}

// runEndGates returns the result of all the gates. A red one that a closed task has broken is that task's to mend,
// and is no part of the result. Any other is left to the task that repairs the gates.
func runEndGates(
	ctx context.Context, p *parts, s loop.State, closed []loop.Task,
) ([]loop.GateResult, []loop.Relapse, error) {
	gates, err := p.verifier.End(ctx, s)
	first := slices.IndexFunc(gates, func(g loop.GateResult) bool { return !g.Passed })
	// Gates that run in the user's own folder cannot be tried on an earlier tree.
	if err != nil || first < 0 || p.checksInPlace {
		return gates, nil, err
	}
	red := gates[first]
	if g, _ := s.Contract.Gate(red.Command); g.When != loop.WhenEnd {
		return gates, nil, nil
	}
	steps, err := stepsSinceGreen(p.loop, red.Command, s.Tree)
	if err != nil {
		return nil, nil, err
	}
	p.loop.Note(loop.Note{Text: fmt.Sprintf("%s at the end, so ralph looks for the task that broke it.", red)})
	culprit, err := p.verifier.Bisect(ctx, s, red.Command, steps.trees)
	if err != nil {
		return nil, nil, err
	}
	task, isClosed := loop.Find(closed, steps.tasks[culprit])
	if culprit == 0 || !isClosed {
		return gates, nil, nil
	}
	return s.BaselineGates, []loop.Relapse{{Task: task.ID, Title: task.Title, Gate: red}}, nil
}

// steps are the trees that a loop has had, each with the task that has made it, or "" if a person has.
type steps struct {
	trees []loop.Checkpoint
	tasks []string
}

// stepsSinceGreen returns the loop's trees since the last on which a gate has passed, or else since the start.
// The last is the present one.
func stepsSinceGreen(l *store.Loop, command string, present loop.Checkpoint) (steps, error) {
	var all steps
	hasPassed := func(g loop.GateResult) bool { return g.Command == command && g.Passed }
	add := func(tree loop.Checkpoint, task string, gates []loop.GateResult) {
		if slices.ContainsFunc(gates, hasPassed) {
			all = steps{}
		}
		if n := len(all.trees); n == 0 || all.trees[n-1] != tree {
			all.trees, all.tasks = append(all.trees, tree), append(all.tasks, task)
		}
	}
	for e, err := range l.Events() {
		switch {
		case err != nil:
			return all, err
		case e.Judged != nil && e.Judged.Outcome.Lands():
			add(e.Judged.Tree, e.Judged.Turn.Task, e.Judged.Gates)
		case e.RolledBack != nil:
			all = steps{}
		case e.Checked != nil:
			add(e.Checked.Tree, "", e.Checked.Gates)
		}
	}
	add(present, "", nil)
	return all, nil
}
