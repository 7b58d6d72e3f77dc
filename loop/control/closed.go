package control

import (
	"context"
	"slices"

	"ralph/loop"
)

// checkClosed runs the own checks of the tasks that the loop has closed once more, and opens those again that fail.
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
		return !now.ticked[task.ID] || task.Mark != loop.Done || len(task.Verify) == 0
	})
	relapses, err := p.verifier.Closed(ctx, s, closed)
	if err != nil {
		return err
	}
	return p.queue.RecordCheck(ctx, loop.Check{Gates: s.BaselineGates, Tree: s.Tree, Final: true, Relapses: relapses})
}
