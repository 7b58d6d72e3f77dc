package cli

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"ralph/hooks"
	"ralph/loop"
	"ralph/loop/config"
	"ralph/loop/control"
	"ralph/loop/runner"
	"ralph/loop/store"
	"ralph/sandbox"
)

// takeSandboxed starts or continues a sandboxed loop. It returns at once.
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

// driveSandboxed is [runner.Runner.Run] for a loop whose programs run in containers.
func (a *app) driveSandboxed(ctx context.Context, p project, r runner.Runner) (loop.State, error) {
	ctx, run, release, err := attach(ctx, a, p, r.Loop, r.Settings)
	defer release()
	if err != nil {
		return r.Loop.End(ctx, control.EndOf(err))
	}
	// The containers run the services, and the project's settings must not learn this machine's variables.
	r.Settings.Services, r.Getenv = nil, run.Getenv
	return r.Run(ctx)
}

// attachForErrand is a [control.SandboxOpener].
func attachForErrand(ctx context.Context, a *app, p project, l *control.Loop) (context.Context, func(), error) {
	settings, err := l.Settings(config.Sources{})
	if err != nil {
		return ctx, nil, err
	}
	ctx, _, release, err := attach(ctx, a, p, l, settings)
	if err != nil {
		release()
	}
	return ctx, release, err
}

// attach gives a loop its sandbox. Call release after the loop's end, also if there is an error.
func attach(
	ctx context.Context, a *app, p project, l *control.Loop, settings config.Settings,
) (_ context.Context, _ *sandbox.Run, release func(), _ error) {
	options, log := a.sandboxOptions(p, settings), l.Runs.Appender(store.SandboxLog)
	show := options.Progress
	options.Note, options.Progress = l.Warn, func(line string) {
		show(line)
		_, _ = fmt.Fprintln(log, line)
	}
	// A note also reaches someone who follows the loop from a chat.
	options.Stage = func(text string) { l.Note(loop.Note{Text: text + "."}) }
	s, err := sandbox.Open(ctx, options)
	if err != nil {
		return ctx, nil, func() {}, err
	}
	l.Note(loop.Note{Text: "Starting the sandbox."})
	executable, _ := os.Executable()
	ctx, run, err := s.Attach(ctx, l, sandbox.Needs{
		Executable: executable, Services: settings.Services, ServiceLog: l.Runs.Appender(runner.ServicesLog),
		AgentEnv: func(state loop.State) []string { return []string{hooks.SandboxEnv(state, settings.Hooks)} },
	})
	return ctx, run, func() {
		if err := run.Close(ctx); err != nil {
			l.Warn("The sandbox could not be put away: " + err.Error())
		}
		s.Close()
	}, err
}

// callHost runs a command of an agent in a container, for which the host answers.
func (a *app) callHost(socket string, args []string) error {
	code, err := sandbox.CallTool(context.Background(), socket, args, a.stdin, a.stdout, a.stderr)
	if err == nil && code != 0 {
		return exitCode(code)
	}
	return err
}

// insideCommands are the subcommands of `ralph sandbox` that the host runs in a container.
func (a *app) insideCommands() []*cobra.Command {
	commands := []*cobra.Command{{
		Use: sandbox.ConnectCommand + " PROXY HOST PORT", Hidden: true, Args: arguments(3, 3),
		RunE: func(cmd *cobra.Command, args []string) error {
			return sandbox.Connect(cmd.Context(), args[0], args[1], args[2], a.stdin, a.stdout)
		},
	}}
	for _, name := range sandbox.GuestCommands() {
		commands = append(commands, &cobra.Command{
			Use: name, Hidden: true, Args: arguments(0, 0),
			// The container's variables set none of these commands' flags.
			PersistentPreRun: func(*cobra.Command, []string) {},
			RunE: func(cmd *cobra.Command, _ []string) error {
				ctx, stop := interruptible(cmd.Context())
				defer stop()
				return sandbox.Guest(ctx, name, a.stdin, a.stdout, a.stderr)
			},
		})
	}
	return commands
}
