package cli

import (
	"context"

	"github.com/spf13/cobra"

	"ralph/cmd/ralph/internal/exit"
	"ralph/sandbox"
)

// callHost handles a ralph command that an agent runs inside a container. The ralph on the host carries it out.
func callHost(a *app, socket string, args []string) error {
	code, err := sandbox.CallTool(context.Background(), socket, args, a.Stdin, a.Stdout, a.Stderr)
	if err == nil && code != 0 {
		return exit.Code(code)
	}
	return err
}

// guestCommands are the hidden subcommands of `ralph sandbox` that the host runs inside a container.
func guestCommands(a *app) []*cobra.Command {
	commands := []*cobra.Command{{
		Use:    sandbox.ConnectCommand + " PROXY HOST PORT",
		Hidden: true,
		Args:   arguments(3, 3),
		RunE: func(cmd *cobra.Command, args []string) error {
			return sandbox.Connect(cmd.Context(), args[0], args[1], args[2], a.Stdin, a.Stdout)
		},
	}}
	for _, name := range sandbox.GuestCommands() {
		commands = append(commands, &cobra.Command{
			Use:    name,
			Hidden: true,
			Args:   arguments(0, 0),
			// This empty function replaces the root command's PersistentPreRunE, which fills flags from environment
			// variables. So the container's variables cannot set any flag.
			PersistentPreRun: func(*cobra.Command, []string) {},
			RunE: func(cmd *cobra.Command, _ []string) error {
				ctx, stop := interruptible(cmd.Context())
				defer stop()
				return sandbox.Guest(ctx, name, a.Stdin, a.Stdout, a.Stderr)
			},
		})
	}
	return commands
}
