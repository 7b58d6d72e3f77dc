package land

import (
	"context"
	"fmt"

	"ralph/loop"
	"ralph/loop/protect"
)

// Withdrawals returns events that end the pending state of each task whose landed work should no longer earn it a tick.
// That is so if a person has ticked the task by hand, or if the list has another task under its id. It is also so if
// the task's commit has been reverted in the history of the commit `tip`, or is not in that history.
func (q *Queue) Withdrawals(ctx context.Context, s loop.State, files protect.TaskFiles, tip string) []loop.Event {
	var events []loop.Event
	for _, pending := range s.Pending {
		var why string
		task := s.Task(files.List.Tasks, pending.Task)
		switch {
		case task.Mark == loop.Done:
			why = "it has been ticked by hand"
		case !pending.Is(task):
			why = "the list no longer has that task"
		case s.Contract.SCM.Commit && !q.git.History().StillHas(ctx, tip, pending.Commit):
			why = "its commit is no longer on the branch"
		default:
			continue
		}
		events = append(events, loop.Event{
			Reopened: &loop.Reopen{Task: pending.Task, Withdrawn: true},
			Why:      fmt.Sprintf("the earlier work on %s no longer counts, since %s", pending.Task, why),
		})
	}
	return events
}
