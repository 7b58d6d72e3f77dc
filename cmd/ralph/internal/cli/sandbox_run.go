package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"ralph/hooks"
	"ralph/loop"
	"ralph/loop/control"
	"ralph/loop/runner"
	"ralph/sandbox"
)

// sandboxLog is the run file with the output of pulls, builds and lifecycle commands.
const sandboxLog = "sandbox.log"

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
	l, settings := r.Loop, r.Settings
	options, log := a.sandboxOptions(p, settings), l.Runs.Appender(sandboxLog)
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
	ctx, run, err := s.Attach(ctx, l, sandbox.Needs{
		Executable: r.Executable, Services: settings.Services, ServiceLog: l.Runs.Appender(runner.ServicesLog),
		AgentEnv: func(state loop.State) []string { return []string{hooks.SandboxEnv(state, settings.Hooks)} },
	})
	defer func() {
		if err := run.Close(ctx); err != nil {
			l.Warn("The sandbox could not be put away: " + err.Error())
		}
	}()
	if err != nil {
		return l.End(ctx, control.EndOf(err))
	}
	// The containers run the services, and the project's settings must not learn this machine's variables.
	r.Settings.Services, r.Getenv = nil, run.Getenv
	return r.Run(ctx)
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
