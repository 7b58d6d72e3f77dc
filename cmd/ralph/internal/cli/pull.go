package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"ralph/loop"
	"ralph/loop/control"
	"ralph/loop/pull"
	"ralph/loop/report"
)

func (a *app) pullRequestCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "pr", Short: "Push the loop's work, and open or update its pull request",
		Example: "  ralph pr", Args: arguments(0, 0),
	}
	cmd.RunE = a.changingLoop(func(ctx context.Context, l *control.Loop, _ []string) error {
		result, err := l.PullRequest(ctx)
		if err != nil {
			return err
		}
		if a.json {
			return a.printJSON(result)
		}
		a.out().Text(result.String())
		return nil
	})
	return a.aboutLoop(cmd)
}

// lastWords is how long a loop that has had a signal still tries to reach GitHub.
const lastWords = 2 * time.Minute

// finishWithPullRequest does what --pr asks for. The work is safe already, so a failure is reported and no more.
func finishWithPullRequest(ctx context.Context, l *control.Loop) {
	if ctx.Err() != nil { // the signal has only ended a wait for new tasks
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), lastWords)
		defer cancel()
	}
	switch _, err := l.PullRequest(ctx); {
	case errors.Is(err, pull.ErrNoCommits):
		l.Note(loop.Note{Text: "No pull request was opened, because nothing was committed."})
	case err != nil:
		l.Warn(report.Capital(err.Error()) + ". To try again, run `ralph pr`.")
	}
}
