package cli

import (
	"context"
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"ralph/cmd/ralph/internal/setup"
	"ralph/cmd/ralph/internal/ui"
	"ralph/loop/config"
)

func (a *app) initCommand() *cobra.Command {
	var options setup.InitOptions
	var yes bool
	cmd := &cobra.Command{
		Use: "init", Short: "Set the project up: ralph.toml, specs/, and an empty plan",
		Long: "Create ralph.toml, specs/, plan/, IMPLEMENTATION_PLAN.md and PROGRESS.md, and have git ignore ralph's local files.\n" +
			"On a terminal it asks for the settings. It overwrites nothing, so it is safe to run again.",
		Example: "  ralph init\n  ralph init --yes --prompts", Args: arguments(0, 0),
		RunE: a.inProject(func(ctx context.Context, p project, _ []string) error {
			options.Root, options.Getenv = p.Root, a.getenv
			if !yes && !a.json && a.attended(a.progress()) {
				options.Ask = func(settings config.Document, existing bool) (config.Document, error) {
					return setup.Wizard{In: a.stdin, Out: a.stderr}.Ask(ctx, settings, existing)
				}
			}
			result, err := setup.Init(options)
			if errors.Is(err, setup.ErrLeft) {
				a.progress().Text("Nothing was changed.")
				return exitInterrupted
			}
			if a.json && err == nil {
				return a.printJSON(result)
			}
			a.showInit(result, err == nil)
			return err
		}),
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "ask nothing, and take what is detected")
	cmd.Flags().BoolVar(&options.Prompts, "prompts", false, "copy the prompts of plan, build and review, for editing")
	cmd.Flags().BoolVar(&options.Devcontainer, "devcontainer", false, "copy the sandbox's default container, for editing")
	return a.withJSON(cmd)
}

// attended reports whether a person is at the keyboard, and screen is a terminal that can be drawn on.
func (a *app) attended(screen *ui.Screen) bool {
	in, ok := a.stdin.(*os.File)
	return ok && term.IsTerminal(int(in.Fd())) && screen.Look().Symbols
}

func (a *app) showInit(result setup.Result, whole bool) {
	if a.json {
		return
	}
	list := func(verb string, names []string) {
		if len(names) > 0 {
			a.out().Text(strings.Join(a.out().Look().Hang(verb+" ", ui.Normal, strings.Join(names, ", ")), "\n"))
		}
	}
	list("Created", result.Created)
	list("Updated", result.Updated)
	list("Kept   ", result.Kept)
	for _, note := range result.Notes {
		a.progress().Warn(note)
	}
	if whole {
		a.out().Text("\nNext: `ralph doctor` checks the set-up. Then `ralph run \"TASK\"`,\nor describe the work in specs/ and run `ralph plan`.")
	}
}
