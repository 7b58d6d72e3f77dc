package draft

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"ralph/loop"
	"ralph/loop/config"
	"ralph/loop/folder"
	"ralph/loop/plan"
	"ralph/loop/tasks"
)

// This file finds a new loop's task list, and fills in the loop's goal from it.

func (d *drafter) follow(context.Context) error {
	switch c := &d.Contract; {
	case !d.request.Follow:
	case c.Goal.List == "":
		return loop.Problemf("--follow waits for new tasks in a list, and a prompt has none").
			Fix("name a list with %s", loop.TermTasks)
	case c.Sandboxed && c.Goal.Issues.IsZero():
		return loop.Problemf("a sandboxed loop cannot follow your list").
			Fix("leave out --follow, and run the same command again when there are new tasks")
	}
	return nil
}

// ErrNoList is the error of FindList when no list is named and the project has none.
var ErrNoList = loop.Problemf("there is no prompt and no task list").
	Fix("give a prompt, name a list with %s, or write prd.json or %s", loop.TermTasks, plan.Index)

// FindList returns the slash-separated path of the task list that the user has named, in the parameter `name` or in the
// settings. If the user has named none, it looks for a list in the project.
func FindList(project folder.Folder, settings config.Settings, name, group string) (string, error) {
	if name == "" && group != "" && project.Has("tasks") {
		name = "tasks"
	}
	if name = cmp.Or(name, settings.PRD.Path); name == "" {
		return ownList(project, settings.Here)
	}
	path, inside := project.Relative(string(project), name)
	if !inside {
		return "", loop.Problemf("the task list %s is outside the project %s", name, project).
			Fix("move it in, or name its project with %s", loop.TermProject)
	}
	return path, nil
}

// ownList looks for the task list in a project whose user has named none. The parameter `here` is the current folder.
func ownList(project folder.Folder, here string) (string, error) {
	switch found := tasks.Choose(project, cmp.Or(here, ".")); len(found) {
	case 0:
		return "", ErrNoList
	case 1:
		return found[0], nil
	default:
		return "", loop.Problemf("the project has several task lists: %s", strings.Join(found, ", ")).
			Fix("name one with %s", loop.TermTasks)
	}
}

// warnOfOtherLists warns the user if the project has other lists with open tasks, besides the chosen list.
func (d *drafter) warnOfOtherLists(chosen string) {
	others := slices.DeleteFunc(tasks.Find(d.root, cmp.Or(d.Settings.Here, ".")), func(name string) bool {
		list, err := tasks.Open(d.root, name, "")
		return name == chosen || err != nil || loop.Count(list.Tasks).Open == 0
	})
	if len(others) > 0 {
		d.warn("The list is %s, but the project also has %s. Name another with %s.",
			chosen, loop.Abbreviate(others), loop.TermTasks)
	}
}

func (d *drafter) listGoal() (err error) {
	goal, name := &d.Contract.Goal, d.request.List
	if goal.Preset == loop.PresetBuild {
		goal.Progress = cmp.Or(goal.Progress, plan.Progress)
		if name == "" && d.request.Group == "" && d.root.Has(plan.Index) {
			name = plan.Index
		}
	}
	isNamed := name != "" || d.request.Group != "" || d.Settings.PRD.Path != ""
	goal.Group, goal.Follow, goal.Issues = d.request.Group, d.request.Follow, d.request.Issues
	if goal.List, err = FindList(d.root, d.Settings, name, goal.Group); err != nil {
		if goal.Preset == loop.PresetBuild && name == "" {
			return plan.ErrNoPlan
		}
		return err
	}
	if !isNamed {
		d.warnOfOtherLists(goal.List)
	}
	d.list, err = tasks.Open(d.root, goal.List, goal.Group)
	if errors.Is(err, tasks.ErrEmpty) && goal.Follow {
		if goal.Issues.IsZero() {
			d.warn("The loop begins by waiting. %v.", err)
		}
		d.list, err = tasks.OpenFor(d.root, *goal)
	}
	if errors.Is(err, fs.ErrNotExist) && !d.root.Has(goal.List) {
		return loop.Problemf("%v", err).Fix("check the path of the task list")
	} else if err != nil {
		return err
	}
	d.Omissions = d.list.Omissions()
	d.Counts = loop.Count(d.list.Tasks)

	prompt, guardrails := tasks.Beside(d.root, goal.List)
	goal.Guardrails = cmp.Or(goal.Guardrails, guardrails)
	if prompt = cmp.Or(d.Settings.PRD.Prompt, prompt); prompt != "" {
		text, err := ReadPrompt(filepath.Join(d.project.Root, prompt))
		if err != nil {
			return err
		}
		goal.Prompt = strings.TrimSpace(goal.Prompt + "\n" + text)
		d.prompts = append(d.prompts, prompt)
	}
	if dir := d.list.WorkingDirectory; dir != "" && goal.Dir == "" {
		if path, inside := d.root.Relative(d.project.Root, dir); !inside {
			d.warn("The list's working directory %s is not in this project, so the project's root is used.", dir)
		} else if path != "." {
			goal.Dir = path
		}
	}
	return nil
}
