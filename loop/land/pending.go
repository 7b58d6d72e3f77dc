package land

import (
	"context"
	"fmt"

	"ralph/loop"
	"ralph/loop/protect"
)

// Withdrawals returns the events that reopen each pending task whose landed work no longer counts. That happens if the
// list now has another task under its id, or if its commit has been reverted or taken off the branch at tip.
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
