package cli

import (
	"github.com/spf13/cobra"

	"ralph/cmd/ralph/internal/exit"
	"ralph/hooks"
	"ralph/loop"
	"ralph/loop/control"
)

func hookCommand(a *app) *cobra.Command {
	var scope string
	cmd := &cobra.Command{
		Use:   "hook AGENT EVENT",
		Short: "Answer an agent's hook; `ralph install` sets the agent up to call it",
		Long: `Read a hook's payload from standard input and print ralph's decision.

AGENT is claude, codex, gemini, copilot or cursor.
EVENT is start, prompt, pre-tool, stop or end; for cursor also response.
The exit code is 0 or 1, never 2, which agents read as "go on".`,
		Example: "  ralph hook claude stop < payload.json",
		// This empty function replaces the root command's PersistentPreRunE, which fills flags from environment
		// variables. So the agent's environment cannot set any flag.
		PersistentPreRun: func(*cobra.Command, []string) {},
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			defer func() {
				if crash := recover(); crash != nil {
					err = loop.Problemf("the hook crashed (%v)", crash).Fix("the agent goes on without it")
				}
				err = hookFailure(a, err)
			}()
			if err := arguments(2, 2)(cmd, args); err != nil {
				return err
			}
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			return hooks.Hook{
				Agent: args[0], Event: hooks.Event(args[1]), Scope: scope, Dir: a.dir, Getenv: a.Getenv,
				Open: a.openForClient, Draft: slashCommands{a}.loop, Limits: slashCommands{a}.resume,
			}.Run(ctx, a.Stdin, a.Stdout)
		},
	}
	cmd.Flags().StringVar(&scope, "scope", "", "the installation that calls: `user` or project")
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return hookFailure(a, flagError(cmd, err)) })
	return cmd
}

// hookFailure prints err and returns exit code 1, or returns nil if err is nil. Other commands exit with 2 after an
// error, but an agent reads that code from a hook as an order to keep working.
func hookFailure(a *app, err error) error {
	if err == nil {
		return nil
	}
	a.Progress().Error(control.Explain(err))
	return exit.Code(1)
}
