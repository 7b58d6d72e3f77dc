package cli

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"ralph/hooks"
	"ralph/loop"
	"ralph/loop/config"
	"ralph/loop/control"
	"ralph/loop/draft"
)

func (a *app) hookCommand() *cobra.Command {
	var scope string
	cmd := &cobra.Command{
		Use: "hook AGENT EVENT", Short: "Answer an agent's hook; `ralph install` sets the agent up to call it",
		Long: `Read a hook's payload from standard input and print ralph's decision.

AGENT is claude, codex, gemini, copilot or cursor.
EVENT is start, prompt, pre-tool, stop or end; for cursor also response.
The exit code is 0 or 1, never 2, which agents read as "go on".`,
		Example: "  ralph hook claude stop < payload.json",
		// The agent's environment sets none of this command's flags.
		PersistentPreRun: func(*cobra.Command, []string) {},
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			defer func() {
				if crash := recover(); crash != nil {
					err = loop.Problemf("the hook crashed (%v)", crash).Fix("the agent goes on without it")
				}
				err = a.hookFailure(err)
			}()
			if err := arguments(2, 2)(cmd, args); err != nil {
				return err
			}
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			return hooks.Hook{
				Agent: args[0], Event: hooks.Event(args[1]), Scope: scope, Dir: a.dir, Getenv: a.getenv,
				Open: a.openForClient, Draft: a.slashLoop, Limits: a.slashResume,
			}.Run(ctx, a.stdin, a.stdout)
		},
	}
	cmd.Flags().StringVar(&scope, "scope", "", "the installation that calls: `user` or project")
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return a.hookFailure(flagError(cmd, err)) })
	return cmd
}

// hookFailure reports an error, and turns it into the one failing exit code that blocks no agent.
func (a *app) hookFailure(err error) error {
	if err == nil {
		return nil
	}
	a.progress().Error(control.Explain(err))
	return exitCode(1)
}

// openForClient opens a project for the hook driver or the MCP server.
func (a *app) openForClient(dir string) (*control.Project, error) {
	p, err := a.open(dir)
	return p.Project, err
}

// slashCommand holds the flags of a command that was typed to an agent.
func slashCommand(name string) *cobra.Command {
	cmd := &cobra.Command{Use: name}
	(&cobra.Command{Use: "ralph"}).AddCommand(cmd)
	cmd.Flags().SetOutput(io.Discard)
	return cmd
}

// slashLoop reads /ralph:loop with the flags of `ralph start`.
func (a *app) slashLoop(ctx context.Context, p *control.Project, dir, arguments string) (none draft.Draft, fresh bool, err error) {
	cmd := slashCommand("start")
	goal := addGoalFlags(cmd.Flags(), "")
	task, err := hooks.ParseArguments(arguments, cmd.Flags())
	switch {
	case errors.Is(err, pflag.ErrHelp):
		return none, false, errors.New("give the task, and any of the flags that `ralph start --help` lists")
	case err != nil:
		return none, false, loop.Errorf("%v (a task in quotes may hold anything)", flagError(cmd, err))
	case goal.dryRun || goal.file == "-":
		return none, false, loop.Problemf("--dry-run and `-f -` need a terminal").Fix("use them with `ralph start`")
	}
	var words []string
	if task != "" {
		words = append(words, task)
	}
	a.dir = dir // from which the paths that were typed start
	request, err := a.request(goal, words)
	if err != nil {
		return none, false, err
	}
	request.Driver = loop.DriverHook
	d, err := a.draft(ctx, project{Project: p}, goal, request)
	if limits := d.Contract.Limits; limits.CostUSD > 0 || limits.Tokens > 0 {
		d.Warnings = append(d.Warnings, "The limits on cost and tokens count only the critic: a hook is not told what the conversation spends.")
	}
	return d, goal.fresh, errors.Join(err, unmetered(cmd))
}

// slashResume reads /ralph:resume with the limits of `ralph resume`.
func (a *app) slashResume(l *control.Loop, arguments string) (func(loop.Limits) loop.Limits, error) {
	cmd := slashCommand("resume")
	config.AddLimitFlags(cmd.Flags())
	extra, err := hooks.ParseArguments(arguments, cmd.Flags())
	switch {
	case err != nil:
		return nil, flagError(cmd, err)
	case extra != "":
		return nil, loop.Problemf("unexpected argument %q", strings.Fields(extra)[0]).
			Fix("resuming takes only limits, and `ralph steer` adds a note")
	}
	settings, err := l.Settings(config.Sources{Flags: cmd.Flags()})
	return settings.LimitsOver, errors.Join(err, unmetered(cmd))
}

// unmetered refuses a cap that a hook loop could not keep.
func unmetered(cmd *cobra.Command) error {
	if cmd.Flags().Changed("max-cost") || cmd.Flags().Changed("max-tokens") {
		return loop.Problemf("a hook is not told what a conversation spends").
			Fix("use --max-iterations, or `ralph run` for a cap on cost or tokens")
	}
	return nil
}
