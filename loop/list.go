package loop

import (
	"cmp"
	"slices"
)

// This file combines a task list with what only the loop knows about its tasks, such as which of them are pending or
// set aside.

// Tasks returns the list with the marks that only the loop knows. Among the tasks that are open in the list's file, a
// pending task is marked [Provisional] or [Awaiting], and a task that was set aside is marked [Blocked]. For a loop
// with no list, Tasks returns the prompt as the only task.
func (s State) Tasks(list []Task) []Task {
	if s.Contract.Goal.List == "" {
		list = []Task{s.promptTask()}
	}
	if len(s.Pending)+len(s.Aside) == 0 {
		return list
	}
	marks := make(map[string]Mark, len(s.Pending)+len(s.Aside))
	for _, id := range s.Provisional() {
		marks[id] = Provisional
	}
	for _, id := range s.Awaiting() {
		marks[id] = Awaiting
	}
	for _, aside := range s.Aside {
		marks[aside.Task] = Blocked
	}
	list = slices.Clone(list)
	for i := range list {
		if mark, ok := marks[list[i].ID]; ok && list[i].Mark == Open {
			list[i].Mark = mark
		}
	}
	return list
}

// Task returns the task with the given id. It is a task from the list, or one that ralph has made up, such as
// [RepairTask].
func (s State) Task(list []Task, id string) Task {
	switch id {
	case PromptTask:
		return s.promptTask()
	case RepairTask:
		return Task{ID: id, Mark: Open, Title: "Make the remaining gates pass",
			Body: "No other task is left, but not every gate is green. Find the cause and fix it."}
	case ReviewTask:
		pass := s.Contract.Reviews.Prompts[s.Cycle.Pass]
		return Task{ID: id, Mark: Open, Title: "Review: " + pass.Name, Body: pass.Prompt}
	}
	task, _ := Find(list, id)
	return task
}

func (s State) promptTask() Task {
	goal := s.Contract.Goal
	task := Task{ID: PromptTask, Mark: Open, Title: Headline(goal.Prompt), Body: goal.Prompt}
	if s.PromptDone {
		task.Mark = Done
	}
	return task
}

// IsAside reports whether the task was set aside.
func (s State) IsAside(task string) bool {
	return slices.ContainsFunc(s.Aside, func(a Aside) bool { return a.Task == task })
}

// Reopenings returns an event for each set-aside task that a person has since ticked, removed, rewritten or unblocked
// in the list. After the event, the task is no longer set aside.
func (s State) Reopenings(list []Task) []Event {
	var events []Event
	for _, aside := range s.Aside {
		task, listed := Find(list, aside.Task)
		isOpenAgain := task.Mark == Open && (aside.Marked || !aside.Is(task))
		if !IsSynthetic(aside.Task) && (!listed || task.Mark == Done || isOpenAgain) {
			events = append(events, Event{Reopened: &Reopen{Task: aside.Task}})
		}
	}
	return events
}

// GaveUp says why work on a task has been given up. It returns "" if the task is still open.
func (s State) GaveUp(task Task) string {
	switch {
	case s.IsAside(task.ID):
		return "it was skipped"
	case task.Mark == Blocked:
		return "the agent marked it blocked: " + cmp.Or(Headline(task.Notes), "it gave no reason")
	case task.Mark != Open:
		return "it is no longer open in the list"
	}
	return ""
}
