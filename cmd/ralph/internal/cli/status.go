package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"ralph/cmd/ralph/internal/launch"
	"ralph/loop"
	"ralph/loop/control"
	"ralph/loop/store"
)

func statusCommand(a *app) *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show where the loop stands",
		Example: "  ralph status\n  ralph status --all --json",
		Args:    arguments(0, 0),
		RunE: func(*cobra.Command, []string) error {
			if all {
				return statusOfAll(a)
			}
			p, err := a.Open(a.dir)
			if err != nil {
				return err
			}
			s, err := p.Status(a.loopID)
			if err != nil {
				return err
			}
			if a.JSON {
				return a.PrintJSON(s.Summary(time.Now()))
			}
			a.Out().Status(s, time.Now())
			return nil
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, "list the live loops, or else the latest, of every project")
	return a.aboutLoop(cmd)
}

func statusOfAll(a *app) error {
	states, err := control.All(store.Options{Getenv: a.Getenv})
	if err != nil {
		return err
	}
	if !a.JSON {
		a.Out().Projects(states, time.Now())
		return nil
	}
	return printSummaries(a, states)
}

func loopsCommand(a *app) *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use:     "loops",
		Short:   "List the project's loops, the newest first",
		Example: "  ralph loops",
		Args:    arguments(0, 0),
		RunE: a.inProject(func(_ context.Context, p *launch.Project, _ []string) error {
			if a.JSON {
				return printSummaries(a, p.Loops())
			}
			a.Out().Loops(p.Loops(), time.Now())
			return nil
		}),
	})
}

func printSummaries(a *app, states []loop.State) error {
	summaries := make([]loop.Summary, len(states))
	for i, s := range states {
		summaries[i] = s.Summary(time.Now())
	}
	return a.PrintJSON(summaries)
}

// acknowledge prints the result of a command that has changed a loop. It normally prints `sentence`. With --json, it
// prints the loop's summary instead.
func acknowledge(a *app, s loop.State, sentence string) error {
	if a.JSON {
		return a.PrintJSON(s.Summary(time.Now()))
	}
	a.Out().Text(sentence)
	return nil
}
