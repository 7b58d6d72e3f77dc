package cli

import (
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"ralph/cmd/ralph/internal/exit"
	"ralph/cmd/ralph/internal/launch"
	"ralph/cmd/ralph/internal/ui/watch"
	"ralph/loop"
)

func watchCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "watch",
		Short: "Follow the loop on a full screen; leaving does not stop it",
		Long: "Follow the loop on a full screen, with keys to steer it, to open a task and to decide on it. " +
			"Leaving does not stop it.\n" +
			"Without a terminal, print its output until it ends; with --json, its status at each change.",
		Example: "  ralph run --detach && ralph watch\n  ralph watch --all",
		Args:    arguments(0, 0),
	}
	all := cmd.Flags().Bool("all", false, "every live loop, of every project")
	cmd.RunE = a.inProject(func(ctx context.Context, p *launch.Project, _ []string) error {
		if *all {
			return watchAll(ctx, a)
		}
		l, err := p.Loop(a.loopID)
		if err != nil {
			return err
		}
		if a.JSON || !a.IsInteractive(a.Out()) {
			return watchPlainly(ctx, a, watched{p, l})
		}
		return watchOnScreen(ctx, a, watched{p, l})
	})
	return a.aboutLoop(cmd)
}

func terminalFor(a *app) watch.Terminal {
	return watch.Terminal{In: a.Stdin, Out: a.Stdout, Look: a.Out().Look()}
}

// watchOnScreen shows the full-screen view of a loop. While the view is open, ralph's messages for standard error are
// discarded, so that warnings and a sandbox's progress cannot draw over the view. Those messages are also in the loop's
// logs.
func watchOnScreen(ctx context.Context, a *app, w watched) error {
	stderr := a.Stderr
	a.Stderr = io.Discard
	defer func() { a.Stderr = stderr }()
	return watch.Run(ctx, w, terminalFor(a))
}

// watchPlainly prints the loop's output as plain lines until the loop ends. With --json, it prints the loop's status at
// each change instead.
func watchPlainly(ctx context.Context, a *app, w watched) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var last loop.State
	err := w.Follow(ctx, func(news watch.News) {
		s := news.State
		if !a.JSON {
			a.Out().Text(strings.Join(append(news.Output, ""), "\n"))
		} else if !s.UpdatedAt.Equal(last.UpdatedAt) || s.End != last.End {
			if err := a.PrintJSON(s.Summary(time.Now())); err != nil {
				stop(err)
			}
		}
		last = s
		if !s.Status.Live() {
			stop(exit.OK)
		}
	})
	if !errors.Is(err, exit.OK) || a.JSON {
		return err
	}
	r, err := w.loop.Report()
	if err == nil {
		a.Out().Closing(r)
	}
	return err
}
