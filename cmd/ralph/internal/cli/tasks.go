package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"ralph/cmd/ralph/internal/launch"
	"ralph/loop"
	"ralph/loop/config"
	"ralph/loop/control"
	"ralph/loop/draft"
	"ralph/loop/repo"
)

// listFlags holds the flags with which the user chooses a task list.
type listFlags struct {
	path, group string
	// set is the flag set that holds --config. It is nil if the command has no such flag.
	set *pflag.FlagSet
}

// isEmpty reports whether the user has left the choice of the list to ralph.
func (named listFlags) isEmpty() bool {
	return named.path == "" && named.group == "" && (named.set == nil || !named.set.Lookup("config").Changed)
}

// readList reads the task list that the user named. If they named none, it reads the list of the latest loop, or of the
// loop that --loop names. If that loop has no list, readList looks for one in the project.
func readList(a *app, p *launch.Project, named listFlags) (control.TaskList, error) {
	s, err := p.Status(a.loopID)
	if err != nil && a.loopID != "" {
		return control.TaskList{}, err
	}
	goal := s.Contract.Goal
	// The list of a completed loop is used only if its file still exists, because the list may have been archived
	// since.
	hasList := goal.List != "" && (s.Status != loop.StatusCompleted || isFile(filepath.Join(p.Root, goal.List)))
	if named.isEmpty() && hasList {
		return p.Tasks(a.loopID, goal.List, goal.Group)
	}
	settings, err := config.Load(a.sources(p.Project, named.set))
	if err != nil {
		return control.TaskList{}, err
	}
	path, err := draft.FindList(p.Files(), settings, a.path(named.path), named.group)
	switch {
	case errors.Is(err, draft.ErrNoList) && s.ID != "" && goal.List == "" && goal.Preset == "":
		return p.Tasks(a.loopID, "", "") // A plain prompt is a list of one task.
	case errors.Is(err, draft.ErrNoList):
		return control.TaskList{}, loop.Problemf("there is no prd.json or IMPLEMENTATION_PLAN.md here").
			Fix("name a list, as in `ralph tasks PATH`")
	case err != nil:
		return control.TaskList{}, err
	}
	return p.Tasks(a.loopID, path, named.group)
}

// readListToChange reads the task list for a command that changes tasks. It returns an error if several loops are live
// and the user has named neither a loop nor a list.
func readListToChange(a *app, p *launch.Project, named listFlags) (control.TaskList, error) {
	if named.isEmpty() && len(p.Live()) > 1 {
		if _, err := p.LoopToChange(a.loopID); err != nil {
			return control.TaskList{}, err
		}
	}
	return readList(a, p, named)
}

func tasksCommand(a *app) *cobra.Command {
	var named listFlags
	cmd := &cobra.Command{
		Use:     "tasks [PATH]",
		Short:   "Show the task list as ralph reads it",
		Example: "  ralph tasks\n  ralph tasks docs/todo.md --json",
		Args:    arguments(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				named.path = args[0]
			}
			p, err := a.Open(a.dir)
			if err != nil {
				return err
			}
			// If the named task list is outside this project, the project that holds the list is opened instead.
			if _, inside := p.Files().Relative(p.Root, a.path(named.path)); !inside {
				p, err = a.Open(filepath.Dir(a.path(named.path)))
				if err != nil {
					return err
				}
			}
			list, err := readList(a, p, named)
			if err != nil {
				return err
			}
			if list.TickedOn != "" && list.TickedOn != repo.Open(p.Root, "").Head().Branch(cmd.Context()) {
				a.Progress().Warn("The loop has closed more tasks than this list shows. Its ticks are on the branch " +
					list.TickedOn + ".")
			}
			return printTasks(a, list)
		},
	}
	cmd.PersistentFlags().StringVar(&named.group, "group", "", "only the tasks of tasks/_groups/`NAME`.json")
	named.set = cmd.PersistentFlags()
	config.AddConfigFlag(named.set)
	cmd.AddCommand(decider{a, &named}.commands()...)
	cmd.AddCommand(
		taskCommand(a, &named, control.TaskList.Skip, "is set aside", &cobra.Command{
			Use:     "skip ID",
			Short:   "Set a task aside; work on it is kept under a ref",
			Example: "  ralph tasks skip US-004",
		}),
		taskCommand(a, &named, control.TaskList.Retry, "is open again", &cobra.Command{
			Use:     "retry ID",
			Short:   "Open a task again that is set aside or blocked",
			Example: "  ralph tasks retry US-004 && ralph resume",
		}),
	)
	return a.aboutLoop(cmd)
}

func printTasks(a *app, list control.TaskList) error {
	if !a.JSON {
		a.Out().Tasks(list.Tasks, list.Aside)
		for _, omission := range list.Omissions {
			a.Progress().Warn(omission.String())
		}
		return nil
	}
	type next struct {
		ID    string `json:"id"`
		Title string `json:"title"`
	}
	result := struct {
		loop.Counts
		Next  *next       `json:"next"`
		Tasks []loop.Task `json:"tasks"`
	}{Counts: loop.Count(list.Tasks), Tasks: list.Tasks}
	if task, ok := loop.Pick(list.Tasks, nil); ok {
		result.Next = &next{task.ID, task.Title}
	}
	return a.PrintJSON(result)
}

// taskChange is a method of a task list that changes the task with the given id.
type taskChange func(list control.TaskList, ctx context.Context, id string) error

// taskCommand adds the flags and the action to a command that changes one task. When the change is made, the command
// prints "Task", the task's id and the phrase `result`, such as "is set aside".
func taskCommand(a *app, named *listFlags, change taskChange, result string, cmd *cobra.Command) *cobra.Command {
	cmd.Flags().StringVar(&named.path, "tasks", "", "the task list at `PATH`")
	cmd.Args = arguments(1, 1)
	cmd.RunE = a.inProject(func(ctx context.Context, p *launch.Project, args []string) error {
		list, err := readListToChange(a, p, *named)
		if err != nil {
			return err
		}
		if err := change(list, ctx, args[0]); err != nil {
			return err
		}
		sentence := fmt.Sprintf("Task %s %s.", args[0], result)
		if l := list.Loop(); l != nil {
			sentence += whatNext(l)
		}
		return printChangedTasks(a, p, *named, sentence)
	})
	cmd.ValidArgsFunction = completeTask(a, named, func(task loop.Task) bool { return task.Mark != loop.Done })
	return a.aboutLoop(cmd)
}

// printChangedTasks prints the result of a command that has changed tasks. It normally prints `sentence`. With --json,
// it prints the task list instead.
func printChangedTasks(a *app, p *launch.Project, named listFlags, sentence string) error {
	if !a.JSON {
		a.Out().Text(sentence)
		return nil
	}
	list, err := readList(a, p, named)
	if err != nil {
		return err
	}
	return printTasks(a, list)
}

func resetCommand(a *app) *cobra.Command {
	return a.aboutLoop(&cobra.Command{
		Use:   "reset",
		Short: "Clear failed attempts, and open every task again that was set aside",
		Long: "Clear failed attempts, open every task again that was set aside, " +
			"and remove .ralph-pause and .ralph-done.",
		Example: "  ralph reset && ralph resume",
		Args:    arguments(0, 0),
		RunE: a.inProject(func(ctx context.Context, p *launch.Project, _ []string) error {
			list, err := readListToChange(a, p, listFlags{})
			if err != nil {
				return err
			}
			if err := list.Reset(ctx); err != nil {
				return err
			}
			sentence := "Attempts are cleared, and " + loop.Plural(len(list.Aside), "task") + " reopened."
			removed, err := list.RemoveSignals()
			if err != nil {
				return err
			}
			if len(removed) > 0 {
				sentence += " Removed " + strings.Join(removed, " and ") + "."
			}
			return printChangedTasks(a, p, listFlags{}, sentence)
		}),
	})
}
