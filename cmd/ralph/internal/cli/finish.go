package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"ralph/cmd/ralph/internal/exit"
	"ralph/loop"
	"ralph/loop/control"
	"ralph/loop/report"
)

func mergeCommand(a *app) *cobra.Command {
	return a.aboutLoop(&cobra.Command{
		Use:   "merge",
		Short: "Bring the loop's branch into the current one",
		Long: "Bring the loop's branch into the current one, with the gates run on the result.\n" +
			"If they fail, if there is a conflict, or if a file of yours is in the way, nothing changes.",
		Example: "  ralph diff --stat && ralph merge",
		Args:    arguments(0, 0),
		RunE: a.changingLoop(func(ctx context.Context, l *control.Loop, _ []string) error {
			announceWait(a, l)
			done, err := l.Merge(ctx)
			if err != nil {
				return err
			}
			s, err := l.Status()
			if err != nil {
				return err
			}
			return acknowledge(a, s, report.Decided(done))
		}),
	})
}

func discardCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "discard",
		Short: "Remove an ended loop's branch, workspaces and refs",
		Long: "Remove an ended loop's branch, workspaces and refs. It says what goes, and asks first.\n" +
			"Work that is on your own branch stays, and so does the loop's report.",
		Example: "  ralph discard\n  ralph discard --loop 3k9 --yes",
		Args:    arguments(0, 0),
	}
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask")
	cmd.RunE = a.changingLoop(func(ctx context.Context, l *control.Loop, _ []string) error {
		left, err := l.Leftovers(ctx)
		if err != nil {
			return err
		}
		for _, warning := range left.Warnings {
			a.Progress().Warn(warning)
		}
		sentence := "Loop " + l.ID + " has left nothing to discard."
		if !left.IsEmpty() {
			a.Progress().Text("This removes, of loop " + l.ID + ":\n  " + strings.Join(left.Lines(), "\n  "))
			if err := confirmDiscard(a, *yes); err != nil {
				return err
			}
			left, err = l.DiscardWork(ctx)
			if err != nil {
				return err
			}
			sentence = "Discarded loop " + l.ID + ". Until git prunes them, the commits can still be had by their ids."
		}
		if a.JSON {
			return a.PrintJSON(left)
		}
		a.Out().Text(sentence)
		return nil
	})
	return a.aboutLoop(cmd)
}

func confirmDiscard(a *app, yes bool) error {
	person := a.Person()
	switch {
	case yes:
		return nil
	case person == nil:
		return loop.Problemf("there is no terminal at which to ask you").Fix("add --yes")
	case !person.Agrees("Discard that?"):
		a.Progress().Text("Nothing was discarded.")
		return exit.Stopped
	}
	return nil
}
