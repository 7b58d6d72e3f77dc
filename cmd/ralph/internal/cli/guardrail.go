package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"ralph/cmd/ralph/internal/launch"
	"ralph/loop"
	"ralph/loop/guardrail"
)

func guardrailCommand(a *app) *cobra.Command {
	list := a.inProject(func(_ context.Context, p *launch.Project, _ []string) error {
		guardrails, err := p.Lessons(a.loopID)
		if err != nil {
			return err
		}
		if a.JSON {
			return a.PrintJSON(append([]loop.Guardrail{}, guardrails...))
		}
		a.Out().Guardrails(guardrails)
		return nil
	})
	cmd := &cobra.Command{
		Use:   "guardrail",
		Short: "Record and list the lessons that every prompt carries",
		Long: "Guardrails are lessons for later iterations and loops. " +
			"They are in .ralph/guardrails.md, which you may edit.",
		Example: `  ralph guardrail add "Run the migrations before the tests"`,
		Args:    noSubcommand,
		RunE:    list,
	}
	cmd.AddCommand(guardrailAddCommand(a), a.aboutLoop(&cobra.Command{
		Use:     "list",
		Short:   "List the project's guardrails",
		Example: "  ralph guardrail list",
		Args:    arguments(0, 0),
		RunE:    list,
	}))
	return a.aboutLoop(cmd)
}

func guardrailAddCommand(a *app) *cobra.Command {
	var g loop.Guardrail
	cmd := &cobra.Command{
		Use:     "add INSTRUCTION",
		Short:   "Record a guardrail",
		Example: `  ralph guardrail add "Run the migrations first" --trigger "Before running the tests"`,
		RunE: a.inProject(func(_ context.Context, p *launch.Project, args []string) error {
			g.Instruction = strings.Join(args, " ")
			added, err := p.Learn(a.loopID, g)
			switch {
			case err != nil:
				return err
			case a.JSON:
				return a.PrintJSON(guardrail.Tidy(g))
			case added:
				a.Out().Text("The guardrail is recorded.")
			default:
				a.Out().Text("That guardrail is already recorded.")
			}
			return nil
		}),
	}
	cmd.Flags().StringVar(&g.Title, "title", "", "a short `NAME` for it")
	cmd.Flags().StringVar(&g.Trigger, "trigger", "", "`WHEN` it applies")
	return a.aboutLoop(cmd)
}
