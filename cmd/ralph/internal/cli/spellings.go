package cli

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"ralph/cmd/ralph/internal/launch"
	"ralph/loop"
	"ralph/loop/spelling"
)

// execute runs a command line. It first translates any names of commands and flags from other loop runners to ralph's
// names.
func execute(a *app, args []string) error {
	root := rootCommand(a)
	line, err := spelling.Translate(args, grammar{root})
	if err != nil {
		return err
	}
	for _, remark := range line.Remarks {
		a.Progress().Warn(remark)
	}
	a.line = line
	root.SetArgs(line.Args)
	return root.Execute()
}

// grammar describes ralph's commands to [spelling.Translate].
type grammar struct{ root *cobra.Command }

func (g grammar) command(name string) *cobra.Command {
	for _, cmd := range g.root.Commands() {
		if cmd.Name() == name {
			return cmd
		}
	}
	return nil
}

func (g grammar) HasCommand(name string) bool { return g.command(name) != nil }

func (g grammar) Flag(command, name string) (known, takesValue bool) {
	for _, flags := range []*pflag.FlagSet{g.command(command).Flags(), g.root.PersistentFlags()} {
		var flag *pflag.Flag
		if long, isLong := strings.CutPrefix(name, "--"); isLong {
			flag = flags.Lookup(long)
		} else if len(name) == 2 {
			flag = flags.ShorthandLookup(name[1:])
		}
		if flag != nil {
			return true, flag.NoOptDefVal == ""
		}
	}
	return false, false
}

func (g grammar) isRunFlag(name string) bool {
	run := g.command("run")
	return run != nil && run.Flags().Lookup(name) != nil
}

func (grammar) HasFile(word string) bool {
	_, err := os.Stat(word)
	return err == nil
}

// nextTaskCommand returns the hidden command `ralph next-task`, which skips the current task without being given its
// id. It exists for users of copilot-ralph-mode, another loop runner.
func nextTaskCommand(a *app) *cobra.Command {
	return a.aboutLoop(&cobra.Command{
		Use:    "next-task",
		Hidden: true,
		Args:   arguments(0, 0),
		RunE: a.inProject(func(ctx context.Context, p *launch.Project, _ []string) error {
			l, err := p.LoopToChange(a.loopID)
			if err != nil {
				return err
			}
			s, err := l.Status()
			if err != nil {
				return err
			}
			if s.Contract.Goal.List == "" || len(s.Workers) > 1 {
				return loop.Problemf("loop %s does not go through a list one task at a time", s.ID).
					Fix("name a task with `ralph tasks skip ID`, or end the loop with %s", loop.TermCancel)
			}
			list, err := p.Tasks(s.ID, s.Contract.Goal.List, s.Contract.Goal.Group)
			if err != nil {
				return err
			}
			task, found := loop.Find(list.Tasks, s.Workers[0].Job.Task)
			if !found || task.Mark != loop.Open {
				task, found = loop.Pick(list.Tasks, nil)
			}
			if !found {
				return loop.Problemf("no task is open").Fix("see `ralph tasks`")
			}
			if err := list.Skip(ctx, task.ID); err != nil {
				return err
			}
			sentence := fmt.Sprintf("Task %[1]s is set aside. `ralph tasks retry %[1]s` opens it again.", task.ID)
			return printChangedTasks(a, p, listFlags{}, sentence)
		}),
	})
}
