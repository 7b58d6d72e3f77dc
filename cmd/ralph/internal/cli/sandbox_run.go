package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"ralph/cmd/ralph/internal/ui"
	"ralph/loop"
	"ralph/loop/config"
	"ralph/loop/control"
	"ralph/loop/store"
	"ralph/sandbox"
)

// sandboxLog is the run file with the output of pulls, builds and lifecycle commands.
const sandboxLog = "sandbox.log"

// takeSandboxed starts or continues the host's mirror of a sandboxed loop. It returns at once.
func (a *app) takeSandboxed(ctx context.Context, p project, run runRequest) (*control.Loop, error) {
	s, err := sandbox.Open(ctx, a.sandboxOptions(p, run.Draft.Settings))
	if err != nil {
		return nil, err
	}
	defer s.Close()
	if run.Restart != "" {
		return restart(ctx, p, run)
	}
	return s.Take(ctx, p.Project, run.Draft, run.Fresh)
}

// driveSandboxed runs the loop in a container until it ends, and records that end.
func (a *app) driveSandboxed(ctx context.Context, p project, l *control.Loop, run runRequest) (loop.State, error) {
	options, log := a.sandboxOptions(p, run.Draft.Settings), l.Runs.Appender(sandboxLog)
	show := options.Progress
	options.Note, options.Progress = l.Warn, func(line string) {
		show(line)
		_, _ = fmt.Fprintln(log, line)
	}
	s, err := sandbox.Open(ctx, options)
	if err != nil {
		return l.End(ctx, control.EndOf(err))
	}
	defer s.Close()
	l.Note(loop.Note{Text: "Starting the sandbox."})
	// The host notifies, so its webhook stays here, as do its paths.
	run.Draft.Settings.Notify, run.Draft.Settings.Sandbox, run.Draft.Settings.Origins = config.Notify{}, config.Sandbox{}, nil
	run.Draft.Settings.Typed = nil
	data, err := json.Marshal(run)
	if err != nil {
		return l.End(ctx, control.EndOf(err))
	}
	return s.Drive(ctx, l, data)
}

// insideCommands are the subcommands of `ralph sandbox` that the host runs in a container.
func (a *app) insideCommands() []*cobra.Command {
	return []*cobra.Command{{
		Use: sandbox.ServeCommand, Hidden: true, Args: arguments(0, 0),
		RunE: func(*cobra.Command, []string) error { return sandbox.Serve(a.stdin, a.stdout) },
	}, {
		Use: sandbox.ConnectCommand + " PROXY HOST PORT", Hidden: true, Args: arguments(3, 3),
		RunE: func(cmd *cobra.Command, args []string) error {
			return sandbox.Connect(cmd.Context(), args[0], args[1], args[2], a.stdin, a.stdout)
		},
	}, {
		Use: sandbox.LoopCommand, Hidden: true, Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error { return a.driveInside(cmd.Context()) },
	}}
}

// driveInside is the ordinary runner, with the host among its observers.
func (a *app) driveInside(ctx context.Context) error {
	a.inside = true
	relay, watching := sandbox.NewInside(a.stdin, a.stdout), &observers{app: a}
	p, err := control.Open(".", control.Options{
		OnAgent: relay.Agent,
		Options: store.Options{Getenv: a.getenv, Inside: true, OnEvent: func(s loop.State, e loop.Event) {
			relay.Flush()
			watching.event(s, e)
		}},
	})
	if err != nil {
		return err
	}
	defer p.Close()
	watching.project = p
	ctx, stop := interruptible(ctx)
	defer stop()
	var run runRequest
	l, err := relay.TakeOver(ctx, p, &run, stop)
	if err != nil {
		return err
	}
	defer l.Close()
	if err := relay.KeepPreTool(run.Draft.Settings.Hooks); err != nil {
		return err
	}
	_, err = a.drive(ctx, project{p, watching}, l, run, ui.NewScreen(io.Discard, a.getenv))
	return errors.Join(err, relay.Close())
}
