package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"ralph/loop"
	"ralph/loop/config"
	"ralph/loop/control"
	"ralph/loop/draft"
)

// listFlags name a task list.
type listFlags struct {
	path, group string
	// set holds --config, if the command has that.
	set *pflag.FlagSet
}

// isEmpty reports whether the user has left the choice of the list to ralph.
func (named listFlags) isEmpty() bool {
	return named.path == "" && named.group == "" && (named.set == nil || !named.set.Lookup("config").Changed)
}

// list reads the list that the user named, else the latest loop's, else the project's own.
func (a *app) list(p project, named listFlags) (control.TaskList, error) {
	s, err := p.Status(a.loop)
	if err != nil && a.loop != "" {
		return control.TaskList{}, err
	}
	if goal := s.Contract.Goal; named.isEmpty() && goal.List != "" &&
		(s.Status != loop.StatusCompleted || isFile(filepath.Join(p.Root, goal.List))) {
		return p.Tasks(a.loop, goal.List, goal.Group)
	}
	settings, err := a.settings(p, named.set)
	if err != nil {
		return control.TaskList{}, err
	}
	path, err := draft.FindList(p.Files(), settings, a.path(named.path), named.group)
	switch {
	case errors.Is(err, draft.ErrNoList) && s.ID != "" && s.Contract.Goal.List == "" && s.Contract.Goal.Preset == "":
		return p.Tasks(a.loop, "", "") // a plain prompt is a list of one task
	case errors.Is(err, draft.ErrNoList):
		return control.TaskList{}, loop.Problemf("there is no prd.json or IMPLEMENTATION_PLAN.md here").
			Fix("name a list, as in `ralph tasks PATH`")
	case err != nil:
		return control.TaskList{}, err
	}
	return p.Tasks(a.loop, path, named.group)
}

// listToChange is list for a command that changes tasks. It does not guess between the lists of several live loops.
func (a *app) listToChange(p project, named listFlags) (control.TaskList, error) {
	if named.isEmpty() && len(p.Live()) > 1 {
		if _, err := p.LoopToChange(a.loop); err != nil {
			return control.TaskList{}, err
		}
	}
	return a.list(p, named)
}

func (a *app) tasksCommand() *cobra.Command {
	var named listFlags
	cmd := &cobra.Command{
		Use: "tasks [PATH]", Short: "Show the task list as ralph reads it",
		Example: "  ralph tasks\n  ralph tasks docs/todo.md --json", Args: arguments(0, 1),
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				named.path = args[0]
			}
			p, err := a.open(a.dir)
			if err != nil {
				return err
			}
			// A list can be read wherever it is.
			if _, inside := p.Files().Relative(p.Root, a.path(named.path)); !inside {
				if p, err = a.open(filepath.Dir(a.path(named.path))); err != nil {
					return err
				}
			}
			list, err := a.list(p, named)
			if err != nil {
				return err
			}
			return a.printTasks(list)
		},
	}
	cmd.PersistentFlags().StringVar(&named.group, "group", "", "only the tasks of tasks/_groups/`NAME`.json")
	named.set = cmd.PersistentFlags()
	config.AddConfigFlag(named.set)
	cmd.AddCommand(decider{a, &named}.commands()...)
	cmd.AddCommand(
		a.taskCommand(&named, control.TaskList.Skip, "is set aside", &cobra.Command{
			Use: "skip ID", Short: "Set a task aside; work on it is kept under a ref", Example: "  ralph tasks skip US-004",
		}),
		a.taskCommand(&named, control.TaskList.Retry, "is open again", &cobra.Command{
			Use: "retry ID", Short: "Open a task again that is set aside or blocked", Example: "  ralph tasks retry US-004 && ralph resume",
		}),
	)
	return a.aboutLoop(cmd)
}

func (a *app) printTasks(list control.TaskList) error {
	if !a.json {
		a.out().Tasks(list.Tasks, list.Aside)
		for _, omission := range list.Omissions {
			a.progress().Warn(omission.String())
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
	return a.printJSON(result)
}

// taskCommand completes a command that changes one task.
func (a *app) taskCommand(named *listFlags, change func(control.TaskList, context.Context, string) error, result string, cmd *cobra.Command) *cobra.Command {
	cmd.Flags().StringVar(&named.path, "tasks", "", "the task list at `PATH`")
	cmd.Args = arguments(1, 1)
	cmd.RunE = a.inProject(func(ctx context.Context, p project, args []string) error {
		list, err := a.listToChange(p, *named)
		if err == nil {
			err = change(list, ctx, args[0])
		}
		return a.changedTasks(p, *named, fmt.Sprintf("Task %s %s.", args[0], result), err)
	})
	cmd.ValidArgsFunction = completeTask(a, named, func(task loop.Task) bool { return task.Mark != loop.Done })
	return a.aboutLoop(cmd)
}

// changedTasks ends a command that changed tasks, unless err says that it failed.
func (a *app) changedTasks(p project, named listFlags, sentence string, err error) error {
	if err != nil {
		return err
	}
	if !a.json {
		a.out().Text(sentence)
		return nil
	}
	list, err := a.list(p, named)
	if err != nil {
		return err
	}
	return a.printTasks(list)
}

func (a *app) resetCommand() *cobra.Command {
	return a.aboutLoop(&cobra.Command{
		Use: "reset", Short: "Clear failed attempts, and open every task again that was set aside",
		Long: "Clear failed attempts, open every task again that was set aside, " +
			"and remove .ralph-pause and .ralph-done.",
		Example: "  ralph reset && ralph resume", Args: arguments(0, 0),
		RunE: a.inProject(func(ctx context.Context, p project, _ []string) error {
			list, err := a.listToChange(p, listFlags{})
			if err != nil {
				return err
			}
			if err := list.Reset(ctx); err != nil {
				return err
			}
			sentence := "Attempts are cleared, and " + loop.Plural(len(list.Aside), "task") + " reopened."
			removed, err := list.RemoveSignals()
			if len(removed) > 0 {
				sentence += " Removed " + strings.Join(removed, " and ") + "."
			}
			return a.changedTasks(p, listFlags{}, sentence, err)
		}),
	})
}
