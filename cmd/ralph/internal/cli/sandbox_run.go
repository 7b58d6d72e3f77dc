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
func (a *app) takeSandboxed(ctx context.Context, p project, j job) (*control.Loop, error) {
	s, err := sandbox.Open(ctx, a.sandboxOptions(p, j.Draft.Settings))
	if err != nil {
		return nil, err
	}
	defer s.Close()
	if j.Restart != "" {
		return restart(ctx, p, j)
	}
	return s.Take(ctx, p.Project, j.Draft, j.Fresh)
}

// driveSandboxed runs the loop in a container until it ends, and records that end.
func (a *app) driveSandboxed(ctx context.Context, p project, l *control.Loop, j job) (loop.State, error) {
	options, log := a.sandboxOptions(p, j.Draft.Settings), l.Runs.Appender(sandboxLog)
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
	j.Draft.Settings.Notify, j.Draft.Settings.Sandbox, j.Draft.Settings.Origins = config.Notify{}, config.Sandbox{}, nil
	j.Draft.Settings.Typed = nil
	data, err := json.Marshal(j)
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

// driveInside is the ordinary runner, with the host in its audience.
func (a *app) driveInside(ctx context.Context) error {
	a.inside = true
	relay, audience := sandbox.NewInside(a.stdin, a.stdout), &audience{app: a}
	p, err := control.Open(".", control.Options{
		OnAgent: relay.Agent,
		Options: store.Options{Getenv: a.getenv, Inside: true, OnEvent: func(s loop.State, e loop.Event) {
			relay.Flush()
			audience.event(s, e)
		}},
	})
	if err != nil {
		return err
	}
	defer p.Close()
	audience.project = p
	ctx, stop := interruptible(ctx)
	defer stop()
	var j job
	l, err := relay.TakeOver(ctx, p, &j, stop)
	if err != nil {
		return err
	}
	defer l.Close()
	if err := relay.KeepPreTool(j.Draft.Settings.Hooks); err != nil {
		return err
	}
	_, err = a.drive(ctx, project{p, audience}, l, j, ui.NewScreen(io.Discard, a.getenv))
	return errors.Join(err, relay.Close())
}
