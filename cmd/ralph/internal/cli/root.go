// Package cli is ralph's command line: the commands, their flags and their help. Each command is a function that
// takes the shared app and returns a cobra command, and commandGroups lists them.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"ralph/cmd/ralph/internal/console"
	"ralph/cmd/ralph/internal/exit"
	"ralph/cmd/ralph/internal/launch"
	"ralph/loop"
	"ralph/loop/config"
	"ralph/loop/control"
	"ralph/loop/journal"
	"ralph/sandbox"
)

// Main runs the command in os.Args and returns its exit code. The parameter `driver` makes the containers of sandboxed
// loops. If it is nil, the settings choose the container engine.
func Main(version string, driver sandbox.Driver) int {
	a := &app{Host: launch.Host{Console: console.Standard(), Driver: driver}, version: version}
	args := os.Args[1:]
	if socket := a.Getenv(sandbox.LinkVariable); socket != "" && sandbox.IsTool(args) {
		return exitCodeOf(a, callHost(a, socket, args))
	}
	return exitCodeOf(a, execute(a, args))
}

// exitCodeOf returns the exit code for a command's error. It prints the error too, unless the error is an [exit.Code]
// or a cancellation. A damaged journal gives exit.Failed. Any other printed error gives exit.Usage, because a command
// whose loop has begun reports its result as an exit.Code.
func exitCodeOf(a *app, err error) int {
	var code exit.Code
	switch {
	case err == nil:
		return 0
	case errors.As(err, &code):
		return int(code)
	case errors.Is(err, context.Canceled):
		return int(exit.Interrupted)
	}
	a.Progress().Error(control.Explain(err))
	if errors.Is(err, journal.ErrDamaged) {
		return int(exit.Failed)
	}
	return int(exit.Usage)
}

// group is one section of ralph's help text: a heading, and the commands that are listed under it.
type group struct {
	title    string
	commands []*cobra.Command
}

func commandGroups(a *app) []group {
	return []group{
		{"Run a loop", []*cobra.Command{
			runCommand(a), planCommand(a), buildCommand(a), reviewCommand(a), resumeCommand(a), backgroundCommand(a),
		}},
		{"Follow and steer it", []*cobra.Command{
			statusCommand(a), loopsCommand(a), watchCommand(a), logCommand(a),
			pauseCommand(a), stopCommand(a), cancelCommand(a), steerCommand(a),
			tasksCommand(a), guardrailCommand(a), rollbackCommand(a), resetCommand(a),
		}},
		{"Decide on its work", []*cobra.Command{
			reportCommand(a), diffCommand(a), mergeCommand(a), pullRequestCommand(a), discardCommand(a),
		}},
		{"Drive one by hand", []*cobra.Command{
			startCommand(a), promptCommand(a), iterateCommand(a), completeCommand(a),
		}},
		{"Look after the project", []*cobra.Command{
			initCommand(a), doctorCommand(a),
			metricsCommand(a), archiveCommand(a), cleanCommand(a),
		}},
		{"Isolate and connect", []*cobra.Command{
			sandboxCommand(a),
			mcpCommand(a), installCommand(a), uninstallCommand(a), hookCommand(a),
		}},
	}
}

func rootCommand(a *app) *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use: "ralph",
		Long: "ralph runs a coding agent in a loop until the work is really done.\n" +
			"It takes the agent's word for nothing: your tests decide.",
		Example: `  ralph run "Make the failing tests pass"
  ralph run --tasks prd.json --max-cost 20 --detach`,
		Version:                    a.version,
		SilenceUsage:               true,
		SilenceErrors:              true,
		SuggestionsMinimumDistance: 2,
		Args:                       noSubcommand,
		RunE:                       func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			return config.FillFromEnv(cmd.Flags(), a.Getenv)
		},
	}
	root.SetIn(a.Stdin)
	root.SetOut(a.Stdout)
	root.SetErr(a.Stderr)
	root.SetVersionTemplate("ralph {{.Version}}\n")
	root.SetFlagErrorFunc(flagError)
	root.PersistentFlags().StringVarP(&a.dir, "directory", "C", "", "work in the project that holds `DIR`")
	root.PersistentFlags().BoolVar(&a.Verbose, "verbose", false, "log each step to standard error")
	_ = root.MarkPersistentFlagDirname("directory")
	for _, g := range commandGroups(a) {
		root.AddGroup(&cobra.Group{ID: g.title, Title: g.title + ":"})
		for _, command := range g.commands {
			command.GroupID = g.title
			root.AddCommand(command)
		}
	}
	root.AddCommand(versionCommand(a), nextTaskCommand(a))
	// Cobra's `completion` command is created now, so that ralph can make it reject an unknown shell. By default, the
	// command would print its help and exit with 0.
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		completion.Args, completion.RunE = root.Args, root.RunE
		completion.Short = "Print the completion script for a shell"
		completion.Example = "  source <(ralph completion bash)"
	}
	return root
}

// noSubcommand checks the arguments of a command that has subcommands and takes no argument of its own. It reports any
// argument as an unknown command, and suggests a similar subcommand if there is one.
func noSubcommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	cmd.SuggestionsMinimumDistance = 2
	if like := cmd.SuggestionsFor(args[0]); len(like) > 0 {
		return loop.Problemf("unknown command %q", args[0]).Fix("did you mean `%s %s`?", cmd.CommandPath(), like[0])
	}
	return loop.Problemf("unknown command %q", args[0]).Fix("`%s --help` lists them", cmd.CommandPath())
}

// arguments returns a check that a command has been given no fewer than `least` and no more than `most` arguments.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		usage := strings.TrimSuffix(cmd.UseLine(), " [flags]")
		switch {
		case len(args) < least:
			return loop.Problemf("an argument is missing").Fix("the form is `%s`", usage)
		case len(args) > most:
			return loop.Problemf("unexpected argument %q", args[most]).Fix("the form is `%s`", usage)
		}
		return nil
	}
}

// flagError adds advice to an error about a command's flags. For an unknown flag, it suggests the flag that the user
// probably meant.
func flagError(cmd *cobra.Command, err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && unknown.GetSpecifiedShortnames() == "" {
		name := unknown.GetSpecifiedName()
		if (grammar{cmd.Root()}).isRunFlag(name) {
			return loop.Problemf("%v", err).Fix("it is a flag of `ralph run`, and `%s --help` lists this one's",
				cmd.CommandPath())
		}
		nearest, least := "", min(len(name)/2, 3)+1
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			// Hidden flags and --pr are never suggested for a mistyped flag. The name "pr" is so short that it
			// resembles any short typo, and a user who took that suggestion would open a pull request.
			if flag.Hidden || flag.Name == "pr" {
				return
			}
			if distance := levenshtein.ComputeDistance(name, flag.Name); distance < least {
				nearest, least = flag.Name, distance
			}
		})
		if nearest != "" {
			return loop.Problemf("%v", err).Fix("did you mean --%s?", nearest)
		}
	}
	return loop.Problemf("%v", err).Fix("see `%s --help`", cmd.CommandPath())
}

func versionCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print ralph's version",
		Example: "  ralph version",
		Args:    arguments(0, 0),
		RunE: func(*cobra.Command, []string) error {
			if a.JSON {
				return a.PrintJSON(struct {
					Version string `json:"version"`
				}{a.version})
			}
			_, err := fmt.Fprintln(a.Stdout, "ralph", a.version)
			return err
		},
	}
	return a.withJSON(cmd)
}
