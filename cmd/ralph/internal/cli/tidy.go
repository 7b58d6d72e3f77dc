package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"ralph/cmd/ralph/internal/launch"
	"ralph/loop"
	"ralph/loop/control"
	"ralph/loop/plan"
)

func rollbackCommand(a *app) *cobra.Command {
	return a.aboutLoop(&cobra.Command{
		Use:   "rollback [N]",
		Short: "Return the tree to the end of iteration N, keeping what is undone under a ref",
		Long: "Return the files, the branch and the ticks to the end of iteration N of the latest loop.\n" +
			"0 is the loop's start. With no N, the last iteration is undone.",
		Example: "  ralph rollback 3",
		Args:    arguments(0, 1),
		RunE: a.changingLoop(func(ctx context.Context, l *control.Loop, args []string) (err error) {
			iteration := -1
			if len(args) > 0 {
				iteration, err = strconv.Atoi(args[0])
				if err != nil || iteration < 0 {
					return loop.Problemf("%q is no iteration", args[0]).Fix("give its number, which `ralph log` shows")
				}
			}
			back, err := l.Rollback(ctx, iteration)
			switch {
			case err != nil:
				return err
			case a.JSON:
				return a.PrintJSON(back)
			case back.KeptAt() == "":
				a.Out().Text(fmt.Sprintf("The tree is already as iteration %d left it.", back.Iteration))
			default:
				const format = "The tree is back at iteration %d, with %s reopened. What was undone is in %s."
				a.Out().Text(fmt.Sprintf(format, back.Iteration, loop.Plural(len(back.Tasks), "task"), back.KeptAt()))
			}
			if len(back.Commits) > 0 {
				a.Out().Text("Taken off the branch: " + loop.Abbreviate(back.Commits))
			}
			return nil
		}),
	})
}

// tidied is the result of `ralph archive` or `ralph clean`. It lists the plan's files that were moved or deleted, and
// names the folder to which `ralph archive` moved them.
type tidied struct {
	Archive string   `json:"archive,omitempty"`
	Files   []string `json:"files"`
}

func archiveCommand(a *app) *cobra.Command {
	return planFilesCommand(a, &cobra.Command{
		Use:     "archive",
		Short:   "Move the plan and PROGRESS.md to .ralph/TIMESTAMP/",
		Example: "  ralph archive",
	}, func(root *os.Root) (done tidied, err error) {
		done.Archive, done.Files, err = plan.Archive(root, time.Now())
		return done, err
	})
}

func cleanCommand(a *app) *cobra.Command {
	return planFilesCommand(a, &cobra.Command{
		Use:     "clean",
		Short:   "Delete the plan, its task files and PROGRESS.md",
		Example: "  ralph clean",
	}, func(root *os.Root) (done tidied, err error) {
		done.Files, err = plan.Clean(root)
		return done, err
	})
}

// planFilesCommand makes cmd, which is `ralph archive` or `ralph clean`, call `remove` when it is run. That function
// moves or deletes the plan's files. It is not called if a loop is live.
func planFilesCommand(a *app, cmd *cobra.Command, remove func(*os.Root) (tidied, error)) *cobra.Command {
	cmd.Args = arguments(0, 0)
	cmd.RunE = a.inProject(func(ctx context.Context, p *launch.Project, _ []string) error {
		root, err := os.OpenRoot(p.Root)
		if err != nil {
			return err
		}
		defer func() { _ = root.Close() }()
		var done tidied
		err = p.WhileIdle(ctx, func() (err error) {
			done, err = remove(root)
			return err
		})
		switch {
		case err != nil && !errors.Is(err, plan.ErrNoPlan):
			return err
		case a.JSON:
			return a.PrintJSON(tidied{done.Archive, append([]string{}, done.Files...)})
		case err != nil:
			a.Out().Text("There is no plan here, so nothing was done.")
		case done.Archive != "":
			a.Out().Text(fmt.Sprintf("Moved %s to %s.", loop.Abbreviate(done.Files), done.Archive))
		default:
			a.Out().Text(fmt.Sprintf("Deleted %s.", loop.Abbreviate(done.Files)))
		}
		return nil
	})
	return a.withJSON(cmd)
}
