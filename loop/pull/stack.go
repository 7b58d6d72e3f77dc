package pull

import (
	"iter"
	"slices"

	"ralph/loop"
)

// stack is what a loop's journal says about the branches of its tasks.
type stack struct {
	// order lists the tasks in the order of their first landing. The field `landings` counts how often each task's work
	// has landed or been taken back.
	order    []string
	landings map[string]int
	branches map[string]loop.TaskBranch
	// baseline is the gates' result before any task.
	baseline []loop.GateResult
}

func readStack(events iter.Seq2[loop.Event, error]) (*stack, error) {
	s := &stack{landings: map[string]int{}, branches: map[string]loop.TaskBranch{}}
	land := func(task string) {
		s.landings[task]++
		if s.landings[task] == 1 {
			s.order = append(s.order, task)
		}
	}
	for e, err := range events {
		switch {
		case err != nil:
			return nil, err
		case e.Checked != nil && s.baseline == nil:
			s.baseline = e.Checked.Gates
		case e.Judged != nil && e.Judged.Outcome.Lands() && e.Judged.Commit != "":
			land(e.Judged.Turn.Task)
		case e.Settled != nil && e.Settled.Refusal == nil && e.Settled.Work != nil && e.Settled.By == "":
			land(e.Settled.Errand.Task)
		case e.Noted != nil && e.Noted.Branched != nil:
			s.branches[e.Noted.Branched.Task] = *e.Noted.Branched
		}
	}
	return s, nil
}

// holds returns the tasks whose commits are on the branch of the given task, including that task.
func (s *stack) holds(task string) []string {
	var tasks []string
	for task != "" && !slices.Contains(tasks, task) {
		b := s.branches[task]
		tasks, task = append(append(tasks, task), b.With...), b.On
	}
	return tasks
}
