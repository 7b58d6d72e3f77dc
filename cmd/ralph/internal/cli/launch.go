package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"ralph/cmd/ralph/internal/exit"
	"ralph/cmd/ralph/internal/launch"
	"ralph/cmd/ralph/internal/preflight"
	"ralph/cmd/ralph/internal/ui"
	"ralph/loop"
	"ralph/loop/control"
)

// runLoop prints a description of the loop, and then runs the loop in this process. If `detach` is true, it runs the
// loop in the background instead.
func runLoop(ctx context.Context, a *app, p *launch.Project, request launch.Request, detach bool) error {
	if err := p.CheckRoom(request.Draft.Contract); err != nil && !request.Fresh {
		return err
	}
	if err := p.ProbeAgents(ctx, request.Draft.Contract, detach); err != nil {
		return err
	}
	a.Progress().Preflight(preflightOf(ctx, a, p, request))
	if detach {
		return runInBackground(ctx, a, p, request)
	}
	return runInForeground(ctx, a, p, request)
}

func runInBackground(ctx context.Context, a *app, p *launch.Project, request launch.Request) error {
	if err := p.ProbeSigner(ctx, request.Draft.Contract); err != nil {
		return err
	}
	s, err := a.Detach(ctx, p.Project, request)
	if err != nil {
		return err
	}
	follow := "ralph watch"
	if len(p.Live()) > 1 {
		follow += " --loop " + s.ID
	}
	return acknowledge(a, s, fmt.Sprintf("Loop %s runs in the background. Follow it with `%s`.", s.ID, follow))
}

// runInForeground runs a loop to its end in this process, and prints how the loop ended. It returns the exit code for
// the loop's final status.
func runInForeground(ctx context.Context, a *app, p *launch.Project, request launch.Request) error {
	l, err := p.Take(ctx, request)
	if err != nil {
		return err
	}
	defer l.Close()

	s, err := p.Drive(ctx, l, request, a.Progress())
	switch {
	case err != nil:
		a.Progress().Error(control.Explain(err))
	case a.JSON:
		// The JSON output says whether the loop's work is merged. The state that the runner returned lacks that fact,
		// so the state is read again with Status.
		if status, err := l.Status(); err == nil {
			s = status
		}
	default:
		if account, err := l.Report(); err == nil {
			a.Out().Closing(account)
		}
	}
	if a.JSON {
		_ = a.PrintJSON(s.Summary(time.Now()))
	}
	return exit.For(s.Status)
}

// backgroundCommand returns the hidden command that runs a loop in the background process that --detach starts.
func backgroundCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:    launch.BackgroundCommand + " FILE",
		Hidden: true,
		Args:   arguments(1, 1),
		RunE: a.inProject(func(ctx context.Context, p *launch.Project, args []string) error {
			return p.RunDetached(ctx, args[0])
		}),
	}
}

func preflightOf(ctx context.Context, a *app, p *launch.Project, request launch.Request) ui.Preflight {
	here, _ := p.Files().Relative(a.path("."), ".")
	return preflight.Describe(ctx, preflight.Subject{
		Host:         a.Host,
		Project:      p.Project,
		Request:      request,
		NamesProject: here != "." || a.dir != "",
	})
}

// dryRun prints the description and the first prompt of a loop, and runs nothing.
func dryRun(ctx context.Context, a *app, p *launch.Project, request launch.Request) error {
	preview, err := p.Preview(ctx, request.Draft)
	if err != nil {
		return err
	}
	if a.JSON {
		return a.PrintJSON(struct {
			Project  string        `json:"project"`
			Contract loop.Contract `json:"contract"`
			control.Preview
		}{p.Root, request.Draft.Contract, preview})
	}
	table := preflightOf(ctx, a, p, request)
	if len(preview.Argv) > 0 {
		table.Rows = append(table.Rows, ui.Row{Label: "Command", Value: strings.Join(preview.Argv, " ")})
	}
	a.Out().Preflight(table)
	a.Out().Text(cmp.Or(preview.Prompt, "No task is open."))
	return nil
}
