package control

import (
	"context"
	"fmt"
	"slices"

	"ralph/loop"
	"ralph/loop/store"
)

// checkClosed is a loop's last check. For each task that the loop has ticked, it runs that task's own checks. If those
// all pass, it runs the gates that run only at the end. A task that fails its check, or has broken such a gate, is
// opened again.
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

// runEndGates runs all the gates, including those that run only at the end of a loop, and normally returns their
// results. A red gate among them leads to a repair task.
//
// If it finds that a task in `closed` broke a gate that runs only at the end, it returns that task as a [loop.Relapse].
// The results that it returns are then the previous ones, s.BaselineGates.
func runEndGates(
	ctx context.Context, p *parts, s loop.State, closed []loop.Task,
) ([]loop.GateResult, []loop.Relapse, error) {
	gates, err := p.verifier.End(ctx, s)
	first := slices.IndexFunc(gates, func(g loop.GateResult) bool { return !g.Passed })
	// Look for the task that broke a gate only if some gate is red and the gates run in copies of the project. The
	// search checks out earlier trees, which ralph cannot do in the user's own folder.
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

// steps lists the trees that a loop has had, the oldest first. For each tree, tasks holds the id of the task that made
// it, or "" if no task did.
type steps struct {
	trees []loop.Checkpoint
	tasks []string
}

// stepsSinceGreen returns the loop's trees, the oldest first, since the gate with the given command last passed. The
// first is the tree on which it passed, and the last is `present`. If the gate has not passed since the loop's start or
// its latest rollback, the trees begin at that point.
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
