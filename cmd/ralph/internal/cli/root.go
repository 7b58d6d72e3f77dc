// Package cli is ralph's command line. It alone knows the standard streams and
// the exit codes, and it wires the other packages together on first use.
package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"ralph/loop"
	"ralph/loop/config"
	"ralph/sandbox"
)

// Main runs the command in os.Args and returns its exit code.
// Driver makes the containers of sandboxed loops, and is nil for the Docker engine.
func Main(version string, driver sandbox.Driver) int {
	a := &app{version: version, stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, getenv: os.Getenv, driver: driver}
	if socket := a.getenv(sandbox.LinkVariable); socket != "" && sandbox.IsTool(os.Args[1:]) {
		return a.exit(a.callHost(socket, os.Args[1:]))
	}
	return a.exit(execute(a, os.Args[1:]))
}

// group is a heading of the help, with its commands.
type group struct {
	title    string
	commands []*cobra.Command
}

func (a *app) groups() []group {
	return []group{
		{"Run a loop", []*cobra.Command{
			a.runCommand(), a.planCommand(), a.buildCommand(), a.reviewCommand(), a.resumeCommand(), a.driveCommand(),
		}},
		{"Follow and steer it", []*cobra.Command{
			a.statusCommand(), a.loopsCommand(), a.watchCommand(), a.logCommand(),
			a.pauseCommand(), a.stopCommand(), a.cancelCommand(), a.steerCommand(),
			a.tasksCommand(), a.guardrailCommand(), a.rollbackCommand(), a.resetCommand(),
			a.pullRequestCommand(),
		}},
		{"Decide on its work", []*cobra.Command{a.reportCommand(), diffCommand(a), mergeCommand(a), discardCommand(a)}},
		{"Drive one by hand", []*cobra.Command{
			a.startCommand(), a.promptCommand(), a.iterateCommand(), a.completeCommand(),
		}},
		{"Look after the project", []*cobra.Command{
			a.initCommand(), a.doctorCommand(),
			a.metricsCommand(), a.archiveCommand(), a.cleanCommand(),
		}},
		{"Isolate and connect", []*cobra.Command{
			a.sandboxCommand(),
			a.mcpCommand(), a.installCommand(), a.uninstallCommand(), a.hookCommand(),
		}},
	}
}

func (a *app) root() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:  "ralph",
		Long: "ralph runs a coding agent in a loop until the work is really done.\nIt takes the agent's word for nothing: your tests decide.",
		Example: `  ralph run "Make the failing tests pass"
  ralph run --tasks prd.json --max-cost 20 --detach`,
		Version: a.version, SilenceUsage: true, SilenceErrors: true, SuggestionsMinimumDistance: 2,
		Args: noSubcommand, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return config.FillFromEnv(cmd.Flags(), a.getenv) },
	}
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetVersionTemplate("ralph {{.Version}}\n")
	root.SetFlagErrorFunc(flagError)
	root.PersistentFlags().StringVarP(&a.dir, "directory", "C", "", "work in the project that holds `DIR`")
	root.PersistentFlags().BoolVar(&a.verbose, "verbose", false, "log each step to standard error")
	_ = root.MarkPersistentFlagDirname("directory")
	for _, g := range a.groups() {
		root.AddGroup(&cobra.Group{ID: g.title, Title: g.title + ":"})
		for _, command := range g.commands {
			command.GroupID = g.title
			root.AddCommand(command)
		}
	}
	root.AddCommand(a.versionCommand(), nextTaskCommand(a))
	// Cobra's own would answer an unknown shell with its help, and succeed.
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		completion.Args, completion.RunE = root.Args, root.RunE
		completion.Short, completion.Example = "Print the completion script for a shell", "  source <(ralph completion bash)"
	}
	return root
}

// noSubcommand is the Args of a command that has subcommands and takes no argument of its own.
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

// arguments is the Args of a command that takes from least to most arguments.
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

// flagError adds the flag that was meant to the error about an unknown one.
func flagError(cmd *cobra.Command, err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && unknown.GetSpecifiedShortnames() == "" {
		name := unknown.GetSpecifiedName()
		if (grammar{cmd.Root()}).isRunFlag(name) {
			return loop.Problemf("%v", err).Fix("it is a flag of `ralph run`, and `%s --help` lists this one's",
				cmd.CommandPath())
		}
		nearest, least := "", min(len(name)/2, 3)+1
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			// --pr publishes, and is near to every short word.
			if distance := levenshtein.ComputeDistance(name, flag.Name); distance < least && !flag.Hidden && flag.Name != "pr" {
				nearest, least = flag.Name, distance
			}
		})
		if nearest != "" {
			return loop.Problemf("%v", err).Fix("did you mean --%s?", nearest)
		}
	}
	return loop.Problemf("%v", err).Fix("see `%s --help`", cmd.CommandPath())
}

func (a *app) versionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "version", Short: "Print ralph's version", Example: "  ralph version", Args: arguments(0, 0),
		RunE: func(*cobra.Command, []string) error {
			if a.json {
				return a.printJSON(struct {
					Version string `json:"version"`
				}{a.version})
			}
			_, err := fmt.Fprintln(a.stdout, "ralph", a.version)
			return err
		},
	}
	return a.withJSON(cmd)
}
