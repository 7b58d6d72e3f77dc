package issues

import (
	"fmt"
	"slices"

	"ralph/loop"
)

// List builds a task list from issues. The tasks in `fixed` stay as they are, even if their issues have changed. List
// also returns one sentence about each issue that it leaves out.
func List(all []Issue, fixed []loop.Task) (tasks []loop.Task, leftOut []string) {
	tasks = slices.Clone(fixed)
	listed, ids := map[string]bool{}, map[string]string{}
	for _, task := range fixed {
		listed[task.ID] = true
	}
	for _, issue := range all {
		ids[issue.URL] = issue.ID()
	}
	// unlisted returns the URL of an open issue that blocks the given issue and is not on the task list. It returns ""
	// if there is none.
	unlisted := func(issue Issue) string {
		for _, blocker := range issue.BlockedBy.Nodes {
			if blocker.State == "OPEN" && !listed[ids[blocker.URL]] {
				return blocker.URL
			}
		}
		return ""
	}
	// An issue is listed only after all the issues that block it. So issues that block each other are never listed.
	for count := -1; count != len(tasks); {
		count = len(tasks)
		for _, issue := range all {
			if listed[issue.ID()] || issue.Unfit != "" || unlisted(issue) != "" {
				continue
			}
			task := issue.task()
			for _, blocker := range issue.BlockedBy.Nodes {
				if listed[ids[blocker.URL]] {
					task.DependsOn = append(task.DependsOn, ids[blocker.URL])
				}
			}
			tasks, listed[task.ID] = append(tasks, task), true
		}
	}
	for _, issue := range all {
		why := issue.Unfit
		if why == "" {
			why = "it is blocked by " + unlisted(issue) + ", which is open and is no task of this loop"
		}
		if !listed[issue.ID()] {
			leftOut = append(leftOut, fmt.Sprintf("Issue %d is left out, because %s.", issue.Number, why))
		}
	}
	isGone := func(id string) bool { return !listed[id] }
	for i, task := range tasks {
		tasks[i].DependsOn = slices.DeleteFunc(slices.Clone(task.DependsOn), isGone)
	}
	slices.SortFunc(tasks, func(a, b loop.Task) int { return a.Issue - b.Issue })
	return tasks, leftOut
}
