package hooks

import (
	"fmt"
	"strings"
	"time"

	"ralph/loop"
	"ralph/loop/report"
)

// status describes where a loop stands, in a few lines.
func status(s loop.State) string {
	sum := s.Summary(time.Now())
	if sum.State == loop.StatusNone {
		return "ralph: this project has no loop."
	}
	progress := fmt.Sprintf("iteration %d", sum.Iteration)
	if sum.MaxIterations > 0 {
		progress += fmt.Sprintf(" of %d", sum.MaxIterations)
	}
	if s.Contract.Goal.List != "" {
		progress += fmt.Sprintf(", %d of %s done", sum.Tasks.Done, loop.Plural(sum.Tasks.Total, "task"))
	}

	lines := []string{
		fmt.Sprintf("ralph: %s (%s).", strings.TrimSuffix(report.Ending(sum.State, sum.Reason), "."), progress),
		fmt.Sprintf("Loop %s: %s", sum.ID, report.Goal(s.Contract.Goal)),
	}
	for _, gate := range s.Gates {
		lines = append(lines, gate.String())
	}
	return report.Clean(strings.Join(lines, "\n"))
}

// closingStatus describes a loop that has no further prompt for its conversation. Unless the loop is completed or
// stopped, the text also says how the user can go on.
func closingStatus(s loop.State, d dialect) string {
	if s.Status == loop.StatusBlocked && len(s.Awaiting()) > 0 {
		return status(s) + "\nIf the work is good, run `" + report.AcceptCommand(s) + "` in a terminal."
	}
	goOn := "\nGo on with " + d.asTyped(commandResume)
	switch s.Status {
	case loop.StatusCompleted, loop.StatusStopped:
		return status(s)
	case loop.StatusLimit:
		return status(s) + goOn + ", which takes new limits such as --max-iterations."
	default:
		return status(s) + goOn + "."
	}
}
