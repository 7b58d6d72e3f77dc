package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"ralph/loop"
	"ralph/loop/report"
)

func (a *app) acceptCommand(named *listFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use: "accept [ID]", Short: "Close a task that has no proof, and waits for you",
		Long:    "Close a task on your own word. Its gates must still be green. The id may be left out if only one task waits.",
		Example: "  ralph tasks accept US-004", Args: arguments(0, 1),
	}
	cmd.Flags().StringVar(&named.path, "tasks", "", "the task list at `PATH`")
	cmd.RunE = a.inProject(func(ctx context.Context, p project, args []string) error {
		list, err := a.listToChange(p, *named)
		if err != nil {
			return err
		}
		task, s, err := list.Accept(ctx, strings.Join(args, ""))
		sentence := fmt.Sprintf("Accepted %s.", report.Name(task.Task, task.Title))
		switch {
		case slices.Contains(s.Provisional(), task.Task):
			sentence += " It gets its tick when the gates next pass."
		case s.Status == loop.StatusCompleted:
			sentence += " The loop has completed."
		case len(s.Awaiting()) > 0:
			sentence += " Next: " + report.AcceptCommand(s)
		default:
			sentence += " The loop has other work left; see `ralph report`."
		}
		return a.changedTasks(p, *named, sentence, err)
	})
	return a.aboutLoop(cmd)
}
