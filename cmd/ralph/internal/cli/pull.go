package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"ralph/cmd/ralph/internal/exit"
	"ralph/cmd/ralph/internal/launch"
	"ralph/loop"
	"ralph/loop/config"
	"ralph/loop/control"
	"ralph/loop/draft"
	"ralph/loop/report"
)

func pullRequestCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pr",
		Short: "Push the loop's work, and open or update its pull request",
		Long: `Push the loop's work, and open or update its pull request.

With --fix, ralph then works on its red checks and review comments, for at most three rounds.
The rounds spend from the loop's own limits, which are totals and may be raised.`,
		Example: "  ralph pr\n  ralph pr --fix --max-cost 30",
		Args:    arguments(0, 0),
	}
	fix := cmd.Flags().Bool("fix", false, "wait for the checks, and work on the red ones and on the review comments")
	config.AddLimitFlags(cmd.Flags())
	cmd.RunE = a.inProject(func(ctx context.Context, p *launch.Project, _ []string) error {
		l, err := p.LoopToChange(a.loopID)
		if err != nil {
			return err
		}
		if *fix {
			return fixPullRequests(ctx, a, p, l, cmd.Flags())
		}
		result, err := l.PullRequest(ctx)
		if err != nil {
			return err
		}
		if a.JSON {
			return a.PrintJSON(result)
		}
		a.Out().Text(result.String())
		return nil
	})
	return a.aboutLoop(cmd)
}

// fixPullRequests carries out `ralph pr --fix`. If the work on any pull request did not complete, it returns the exit
// code for the first such pull request.
func fixPullRequests(ctx context.Context, a *app, p *launch.Project, l *control.Loop, flags *pflag.FlagSet) error {
	all, err := control.Fixer{
		Sources: config.Sources{Base: a.dir, Flags: flags},
		Tell:    func(text string) { a.Progress().Text(text) },
		Run: func(ctx context.Context, d draft.Draft) (loop.State, error) {
			run := launch.Request{Draft: d, Fresh: true}
			round, err := p.Take(ctx, run)
			if err != nil {
				return loop.State{}, err
			}
			defer round.Close()
			return p.Drive(ctx, round, run, a.Progress())
		},
	}.Fix(ctx, l)
	if a.JSON && err == nil {
		err = a.PrintJSON(all)
	} else if !a.JSON {
		for _, fixed := range all {
			a.Out().Text(fmt.Sprintf("%s  %s", fixed.URL, report.Ending(fixed.State, fixed.Reason)))
		}
	}
	i := slices.IndexFunc(all, func(f control.Fixed) bool { return f.State != loop.StatusCompleted })
	if i >= 0 && err == nil {
		return exit.For(all[i].State)
	}
	return err
}
