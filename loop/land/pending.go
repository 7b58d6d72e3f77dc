package land

import (
	"context"
	"fmt"

	"ralph/loop"
	"ralph/loop/protect"
)

// Withdrawals finds the pending tasks that should no longer wait for a tick, and returns an event for each that ends
// its pending state. A task qualifies if a person has ticked it by hand, or if the list no longer has it. It also
// qualifies if its commit is missing or reverted in the history of the commit `tip`.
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
