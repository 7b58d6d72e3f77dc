package cli

import (
	"cmp"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"ralph/cmd/ralph/internal/setup/install"
	"ralph/loop"
	"ralph/loop/report"
	"ralph/loop/store"
)

func installCommand(a *app) *cobra.Command {
	return connectCommand(a, install.Install, "installed", &cobra.Command{
		Use:   "install [CLIENT...]",
		Short: "Connect ralph to an agent or editor",
		Long: `Set up ralph's MCP server, hooks, slash commands, skills and custom agents in a client's own way.

CLIENT is claude, codex, gemini, copilot, cursor, vscode, claude-desktop, zed or opencode.
With none, every client found on this machine is set up. Your own settings and comments are kept.`,
		Example: "  ralph install claude\n  ralph install --project --dry-run",
	})
}

func uninstallCommand(a *app) *cobra.Command {
	return connectCommand(a, install.Uninstall, "removed", &cobra.Command{
		Use:     "uninstall [CLIENT...]",
		Short:   "Take out what install put in, except what you have changed since",
		Example: "  ralph uninstall claude\n  ralph uninstall --project",
	})
}

// planner works out the changes that `install` or `uninstall` makes for the named clients.
type planner func(clients []string, options install.Options) (*install.Plan, error)

// connectCommand adds the flags and the action to the command `install` or `uninstall`. The parameter `done` is the
// verb with which the command reports its result, such as "installed".
func connectCommand(a *app, makePlan planner, done string, cmd *cobra.Command) *cobra.Command {
	inProject := cmd.Flags().Bool("project", false, "in this project's settings, not your own")
	dryRun := cmd.Flags().Bool("dry-run", false, "show the changes as a diff, and make none")
	cmd.ValidArgs = install.Clients()
	cmd.Args = cobra.ArbitraryArgs
	cmd.RunE = func(_ *cobra.Command, names []string) error {
		options, err := installOptions(a, *inProject)
		if err != nil {
			return err
		}
		plan, err := makePlan(names, options)
		if err != nil {
			return err
		}
		diff := ""
		if *dryRun {
			diff = plan.Diff()
		} else if err := plan.Apply(); err != nil {
			return err
		}
		if a.JSON {
			return a.PrintJSON(struct {
				Clients []install.Result `json:"clients"`
				Diff    string           `json:"diff,omitempty"`
			}{append([]install.Result{}, plan.Results...), diff})
		}
		if _, err := fmt.Fprint(a.Stdout, report.Clean(diff)); err != nil {
			return err
		}
		showConnections(a, plan.Results, done, *dryRun)
		return nil
	}
	return a.withJSON(cmd)
}

func installOptions(a *app, inProject bool) (install.Options, error) {
	home, homeErr := os.UserHomeDir()
	stateDir, stateErr := store.StateDir(a.Getenv)
	binary, err := os.Executable()
	options := install.Options{Home: home, StateDir: stateDir, Binary: binary, Getenv: a.Getenv}
	if err := cmp.Or(homeErr, stateErr, err); err != nil || !inProject {
		return options, err
	}
	p, err := a.Open(a.dir)
	if err != nil {
		return options, err
	}
	defer p.Close()
	if isHome(p.Root, home) {
		return options, loop.Problemf("%s is your home folder, not a project", p.Root).Fix("leave out --project")
	}
	options.Project = p.Root
	return options, nil
}

func isHome(dir, home string) bool {
	one, err := os.Stat(dir)
	other, otherErr := os.Stat(home)
	return err == nil && otherErr == nil && os.SameFile(one, other)
}

func showConnections(a *app, results []install.Result, done string, dryRun bool) {
	screen := a.Out()
	if dryRun {
		screen, done = a.Progress(), "would be "+done
	}
	if len(results) == 0 {
		screen.Text("Nothing is installed here. To remove what someone else installed, name the client.")
	}
	for _, r := range results {
		line := r.Client + ": nothing to change."
		if len(r.Files) > 0 {
			line = fmt.Sprintf("%s: %s (%s).", r.Client, done, loop.Plural(len(r.Files), "file"))
		}
		if r.Next != "" && !dryRun {
			line += " Next, " + r.Next + "."
		}
		screen.Text(line)
		for _, kept := range r.Kept {
			a.Progress().Warn("Kept " + kept + ".")
		}
	}
}
