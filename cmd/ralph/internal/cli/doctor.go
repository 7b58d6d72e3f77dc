package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/spf13/cobra"

	"ralph/cmd/ralph/internal/exit"
	"ralph/cmd/ralph/internal/launch"
	"ralph/cmd/ralph/internal/setup"
	"ralph/cmd/ralph/internal/ui"
	"ralph/loop/config"
	"ralph/loop/report"
	"ralph/loop/store"
)

// exitUnwell is the exit code of `ralph doctor` if one of its checks has failed.
const exitUnwell exit.Code = 1

func doctorCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check what a loop needs, and say how to fix what is missing",
		Long: "Check the configuration, git, the agents, their logins and model services, the gates, the task list,\n" +
			"installed hooks, the container engine or the cluster, the devcontainer and the sleep inhibitor.\n" +
			"No model is called. Exits 1 if a check fails.",
		Example: "  ralph doctor\n  ralph doctor --backend codex --sandbox",
		Args:    arguments(0, 0),
	}
	cmd.RunE = a.inProject(func(ctx context.Context, p *launch.Project, _ []string) error {
		states, err := store.StateDir(a.Getenv)
		if err != nil {
			return err
		}
		checks := setup.Doctor(ctx, setup.DoctorOptions{
			Sources:  a.sources(p.Project, cmd.Flags()),
			StateDir: states, ProjectState: p.Dir(),
		})
		if ctx.Err() != nil {
			return ctx.Err()
		}
		well := !slices.ContainsFunc(checks, func(c setup.Check) bool { return c.Status == setup.Failure })
		if a.JSON {
			err = a.PrintJSON(struct {
				OK     bool          `json:"ok"`
				Checks []setup.Check `json:"checks"`
			}{well, checks})
		} else {
			showChecks(a, checks)
		}
		if err == nil && !well {
			return exitUnwell
		}
		return err
	})
	config.AddDoctorFlags(cmd.Flags())
	return a.withJSON(cmd)
}

func showChecks(a *app, checks []setup.Check) {
	look, width := a.Out().Look(), 0
	for _, c := range checks {
		width = max(width, len(c.Name))
	}
	tones := map[setup.Status]report.Tone{setup.OK: report.Good, setup.Warning: report.Doubt, setup.Failure: report.Bad}
	for _, c := range checks {
		if c.Name == setup.RoleCheck {
			// The YAML of the Kubernetes Role is printed after all the checks, and without formatting, so that the user
			// can copy it.
			defer fmt.Fprint(a.Stdout, "\nThe least Role that ralph needs on the cluster:\n\n"+c.Detail)
			continue
		}
		badge := ui.ToneBadge(tones[c.Status])
		text := report.OneLine(c.Detail)
		lead := look.Badge(badge) + " " + ui.Pad(report.OneLine(c.Name), width) + "  "
		lines := look.Hang(lead, ui.Normal, text)
		if c.Fix != "" {
			fixLead := ui.Pad("", ansi.StringWidth(lead)) + "fix: "
			lines = append(lines, look.Hang(fixLead, badge.Ink, report.OneLine(c.Fix))...)
		}
		// These lines are written straight to standard output, because Screen.Text would remove their colours. OneLine
		// has already removed any control characters from their text.
		fmt.Fprintln(a.Stdout, strings.Join(lines, "\n"))
	}
}
