package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"ralph/loop"
	"ralph/loop/control"
	"ralph/loop/report"
	"ralph/loop/store"
)

func (a *app) statusCommand() *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use: "status", Short: "Show where the loop stands", Example: "  ralph status\n  ralph status --all --json", Args: arguments(0, 0),
		RunE: func(*cobra.Command, []string) error {
			if all {
				return a.statusOfAll()
			}
			p, err := a.open(a.dir)
			if err != nil {
				return err
			}
			s, err := p.Status(a.loop)
			if err != nil {
				return err
			}
			if a.json {
				return a.printJSON(s.Summary(time.Now()))
			}
			a.out().Status(s, time.Now())
			return nil
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, "list the live loops, or else the latest, of every project")
	return a.aboutLoop(cmd)
}

func (a *app) statusOfAll() error {
	states, err := control.All(store.Options{Getenv: a.getenv})
	if err != nil {
		return err
	}
	if !a.json {
		a.out().Projects(states, time.Now())
		return nil
	}
	return a.printSummaries(states)
}

func (a *app) loopsCommand() *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use: "loops", Short: "List the project's loops, the newest first", Example: "  ralph loops", Args: arguments(0, 0),
		RunE: a.inProject(func(_ context.Context, p project, _ []string) error {
			if a.json {
				return a.printSummaries(p.Loops())
			}
			a.out().Loops(p.Loops(), time.Now())
			return nil
		}),
	})
}

// completeLoop offers the shell the ids of the project's loops.
func (a *app) completeLoop(*cobra.Command, []string, string) (ids []cobra.Completion, _ cobra.ShellCompDirective) {
	if p, err := a.open(a.dir); err == nil {
		for _, s := range p.Loops() {
			ids = append(ids, cobra.CompletionWithDesc(s.ID, report.OneLine(report.Goal(s.Contract.Goal))))
		}
	}
	return ids, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
}

func (a *app) printSummaries(states []loop.State) error {
	summaries := make([]loop.Summary, len(states))
	for i, s := range states {
		summaries[i] = s.Summary(time.Now())
	}
	return a.printJSON(summaries)
}

// acknowledge ends a command that changed a loop: with its summary, or with one sentence.
func (a *app) acknowledge(s loop.State, sentence string) error {
	if a.json {
		return a.printJSON(s.Summary(time.Now()))
	}
	a.out().Text(sentence)
	return nil
}

func (a *app) logCommand() *cobra.Command {
	var follow, troubles bool
	cmd := &cobra.Command{
		Use: "log", Short: "Print the loop's history", Example: "  ralph log --errors\n  ralph log -f", Args: arguments(0, 0),
		RunE: a.inProject(func(ctx context.Context, p project, _ []string) error {
			l, err := p.Loop(a.loop)
			if err != nil {
				return err
			}
			var cursor int64
			screen := a.out()
			printNew := func() error {
				for entry, err := range l.Journal.Entries(cursor) {
					switch cursor = entry.Cursor; {
					case err != nil:
						return err
					case troubles && !report.IsTrouble(entry.Event):
					case !a.json:
						screen.LogLine(entry.Event)
					default:
						if err := a.printJSON(entry.Event); err != nil {
							return err
						}
					}
				}
				return nil
			}
			if !follow {
				return printNew()
			}
			_, waitErr := p.Await(ctx, l.ID, func(s loop.State) bool {
				err = printNew()
				return err != nil || !s.Status.Live()
			})
			if err != nil {
				return err
			}
			return waitErr
		}),
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on printing until the loop ends")
	cmd.Flags().BoolVar(&troubles, "errors", false, "print only what went wrong")
	return a.aboutLoop(cmd)
}
