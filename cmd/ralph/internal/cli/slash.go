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

// slashCommands parses the arguments of ralph's slash commands, such as /ralph:loop, which a user types in a chat with
// an agent. Each slash command takes the same flags as the matching command on ralph's command line.
type slashCommands struct{ app *app }

// flagHolder returns a dummy cobra command "ralph NAME", which only holds flags and is never run. It has the name of a
// real command, so that an error about a flag can point the user to that command's help.
func flagHolder(name string) *cobra.Command {
	cmd := &cobra.Command{Use: name}
	(&cobra.Command{Use: "ralph"}).AddCommand(cmd)
	cmd.Flags().SetOutput(io.Discard)
	return cmd
}

// loop parses the arguments of /ralph:loop, and returns a draft of the loop that they ask for. The command takes the
// flags of `ralph start`. The parameter `dir` is the folder that the agent works in.
func (s slashCommands) loop(
	ctx context.Context, p *control.Project, dir, arguments string,
) (none draft.Draft, fresh bool, err error) {
	cmd := flagHolder("start")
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

	// Relative paths in the arguments start from the agent's folder.
	s.app.dir = dir
	request, err := goal.request(s.app, words)
	if err != nil {
		return none, false, err
	}
	request.Driver = loop.DriverHook
	d, err := goal.draft(ctx, s.app, p, request)
	if limits := d.Contract.Limits; limits.CostUSD > 0 || limits.Tokens > 0 {
		d.Warnings = append(d.Warnings,
			"The limits on cost and tokens count only the critic: a hook is not told what the conversation spends.")
	}
	capErr := refuseSpendingCap(cmd.Flags())
	return d, goal.fresh, errors.Join(err, capErr)
}

// resume parses the arguments of /ralph:resume, which takes the same flags for limits as `ralph resume`. It returns a
// function that applies those flags to a loop's limits.
func (slashCommands) resume(l *control.Loop, arguments string) (func(loop.Limits) loop.Limits, error) {
	cmd := flagHolder("resume")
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
	capErr := refuseSpendingCap(cmd.Flags())
	return settings.LimitsOver, errors.Join(err, capErr)
}

// refuseSpendingCap returns an error for --max-cost or --max-tokens, which a loop in a conversation cannot enforce.
func refuseSpendingCap(flags *pflag.FlagSet) error {
	if flags.Changed("max-cost") || flags.Changed("max-tokens") {
		return loop.Problemf("a hook is not told what a conversation spends").
			Fix("use --max-iterations, or `ralph run` for a cap on cost or tokens")
	}
	return nil
}
