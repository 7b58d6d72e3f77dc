package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"ralph/cmd/ralph/internal/exit"
	"ralph/cmd/ralph/internal/launch"
	"ralph/cmd/ralph/internal/setup"
	"ralph/cmd/ralph/internal/ui"
	"ralph/loop/config"
)

func initCommand(a *app) *cobra.Command {
	var options setup.InitOptions
	var yes bool
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Set the project up: ralph.toml, specs/, and an empty plan",
		Long: "Create ralph.toml, specs/, plan/, IMPLEMENTATION_PLAN.md and PROGRESS.md, " +
			"and have git ignore ralph's local files.\n" +
			"On a terminal it asks for the settings. It overwrites nothing, so it is safe to run again.",
		Example: "  ralph init\n  ralph init --yes --prompts",
		Args:    arguments(0, 0),
		RunE: a.inProject(func(ctx context.Context, p *launch.Project, _ []string) error {
			options.Root, options.Getenv = p.Root, a.Getenv
			if !yes && !a.JSON && a.IsInteractive(a.Progress()) {
				options.Ask = func(settings config.Document, existing bool) (config.Document, error) {
					return setup.Wizard{In: a.Stdin, Out: a.Stderr}.Ask(ctx, settings, existing)
				}
			}
			result, err := setup.Init(options)
			if errors.Is(err, setup.ErrLeft) {
				a.Progress().Text("Nothing was changed.")
				return exit.Interrupted
			}
			if !a.JSON {
				showInit(a, result, err == nil)
			} else if err == nil {
				return a.PrintJSON(result)
			}
			return err
		}),
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "ask nothing, and take what is detected")
	cmd.Flags().BoolVar(&options.Prompts, "prompts", false, "copy the prompts of plan, build and review, for editing")
	cmd.Flags().BoolVar(&options.Devcontainer, "devcontainer", false,
		"copy the sandbox's default container, for editing")
	return a.withJSON(cmd)
}

func showInit(a *app, result setup.Result, succeeded bool) {
	list := func(verb string, names []string) {
		if len(names) > 0 {
			a.Out().Text(strings.Join(a.Out().Look().Hang(verb+" ", ui.Normal, strings.Join(names, ", ")), "\n"))
		}
	}
	list("Created", result.Created)
	list("Updated", result.Updated)
	list("Kept   ", result.Kept)
	for _, note := range result.Notes {
		a.Progress().Warn(note)
	}
	if succeeded {
		a.Out().Text("\nNext: `ralph doctor` checks the set-up. Then `ralph run \"TASK\"`,\n" +
			"or describe the work in specs/ and run `ralph plan`.")
	}
}
