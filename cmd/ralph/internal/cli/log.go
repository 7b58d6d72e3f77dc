package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"ralph/cmd/ralph/internal/console"
	"ralph/cmd/ralph/internal/launch"
	"ralph/loop"
	"ralph/loop/control"
	"ralph/loop/report"
)

func logCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "log",
		Short:   "Print the loop's history",
		Example: "  ralph log --errors\n  ralph log -f",
		Args:    arguments(0, 0),
	}
	follow := cmd.Flags().BoolP("follow", "f", false, "go on printing until the loop ends")
	onlyErrors := cmd.Flags().Bool("errors", false, "print only what went wrong")
	cmd.RunE = a.inProject(func(ctx context.Context, p *launch.Project, _ []string) error {
		l, err := p.Loop(a.loopID)
		if err != nil {
			return err
		}
		log := &logPrinter{console: a.Console, loop: l, onlyErrors: *onlyErrors}
		if !*follow {
			return log.printNew()
		}
		var printErr error
		_, waitErr := p.Await(ctx, l.ID, func(s loop.State) bool {
			printErr = log.printNew()
			return printErr != nil || !s.Status.Live()
		})
		return cmp.Or(printErr, waitErr)
	})
	return a.aboutLoop(cmd)
}

// logPrinter prints a loop's journal, and remembers how far it has come.
type logPrinter struct {
	console    *console.Console
	loop       *control.Loop
	onlyErrors bool
	cursor     int64
}

// printNew prints the events that have been added since its last call.
func (p *logPrinter) printNew() error {
	screen := p.console.Out()
	for entry, err := range p.loop.Journal.Entries(p.cursor) {
		if err != nil {
			return err
		}
		p.cursor = entry.Cursor
		if p.onlyErrors && !report.IsTrouble(entry.Event) {
			continue
		}
		if !p.console.JSON {
			screen.LogLine(entry.Event)
		} else if err := p.console.PrintJSON(entry.Event); err != nil {
			return err
		}
	}
	return nil
}
