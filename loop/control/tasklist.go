package control

import (
	"context"
	"slices"

	"ralph/loop"
	"ralph/loop/protect"
	"ralph/loop/repo"
	"ralph/loop/tasks"
)

// TaskList is a task list as ralph shows it. Its tasks also carry the marks that only a loop's journal knows, such as
// that a task is pending.
type TaskList struct {
	Path  string
	Tasks []loop.Task
	Aside []loop.Aside
	// Omissions lists the parts of the list that look like tasks, but that the loop will not do.
	Omissions []tasks.Omission
	// TickedOn is the name of the loop's branch if that branch has ticks that this list lacks. Otherwise it is empty.
	TickedOn string

	project *Project
	// loop is the loop that works on this list, or nil.
	loop  *Loop
	state loop.State
	files protect.TaskFiles
}

// Tasks reads the task list at the given path in the project, and adds the marks that only a loop's journal has, such
// as that a task is pending. It uses the journal of the loop called `name` (see [Project.Status]). If that loop works
// on another list, it uses a live loop that works on this one.
func (p *Project) Tasks(name, path, group string) (TaskList, error) {
	goal := loop.Goal{List: path, Group: group}
	list := TaskList{Path: path, project: p, state: loop.State{Contract: loop.Contract{Goal: goal}}}
	// The error is ignored, so that the list can be read even if the journals are damaged.
	chosen, _ := p.Status(name)
	for _, s := range append([]loop.State{chosen}, p.Live()...) {
		if was := s.Contract.Goal; s.ID != "" && was.List == path && was.Group == group {
			list.state = s
			list.loop, _ = p.Loop(s.ID)
			break
		}
	}
	s := list.state
	var err error
	if list.isTrusted() {
		list.files, err = list.loop.trusted.TaskFiles(s)
	} else {
		list.files, err = protect.ReadTaskFiles(p.Files(), goal)
	}
	if err != nil {
		return list, err
	}
	list.Tasks = s.Tasks(list.files.List.Tasks)
	if path != "" {
		list.Omissions = list.files.List.Omissions()
	}
	if path != "" && s.Counts().Done > loop.Count(list.Tasks).Done && s.MakesCommits() {
		list.TickedOn = s.WorkBranch()
	}
	for _, aside := range s.Aside {
		if task, _ := loop.Find(list.Tasks, aside.Task); task.Mark == loop.Blocked {
			list.Aside = append(list.Aside, aside)
		}
	}
	return list, nil
}

// isTrusted reports whether the tasks are read from the loop's trusted copy instead of the user's file. They are while
// the loop runs, and while its ticks are only on a branch of its own. They always are if the loop has an imported list
// or a plain prompt, or opens a pull request for each task.
func (list TaskList) isTrusted() bool {
	s := list.state
	if loop.IsImported(list.Path) || s.Contract.SCM.EachTask {
		return list.loop != nil
	}
	return list.loop != nil && (s.Status == loop.StatusRunning || list.Path == "" || hasTicksElsewhere(s))
}

func hasTicksElsewhere(s loop.State) bool {
	return !s.Discarded && (s.Contract.KeepsOwnBranch() || s.Unmerged != "")
}

func (list TaskList) find(id string) (loop.Task, error) {
	task, ok := loop.Find(list.Tasks, id)
	if !ok {
		return task, loop.Problemf("%s has no task %q", list.Path, id).Fix("`ralph tasks` shows the ids")
	}
	return task, nil
}

// Skip sets a task aside, by recording that in the journal of the list's loop. If the list has no loop, or its loop is
// completed, Skip marks the task as blocked in the file instead.
func (list TaskList) Skip(ctx context.Context, id string) error {
	task, err := list.find(id)
	switch {
	case err != nil:
		return err
	case task.Mark != loop.Open:
		return loop.Problemf("task %s is %s", id, task.Mark).
			Fix("only an open task can be set aside; to give this one up, use `ralph tasks drop %s`", id)
	case list.loop == nil || list.state.Status == loop.StatusCompleted:
		return list.mark(ctx, loop.Blocked, id)
	}
	aside := loop.Aside{Task: id, Title: task.Title, Reason: "it was skipped", Sum: task.Sum()}
	return list.record(loop.Event{Skipped: &aside})
}

// record adds a person's decision about a task to the loop's journal. If the loop has ended, record also updates the
// loop's final status to fit the decision.
func (list TaskList) record(decision loop.Event) error {
	if _, err := list.loop.Record(decision); err != nil {
		return err
	}
	return updateEnd(list.loop)
}

// Retry opens a task again and forgets its failures. The task may be set aside, blocked, skipped or waiting for a
// person.
func (list TaskList) Retry(ctx context.Context, id string) error {
	task, err := list.find(id)
	if err != nil {
		return err
	}
	if task.Mark == loop.Awaiting {
		return list.record(loop.Event{Reopened: &loop.Reopen{Task: id, Withdrawn: true}})
	}
	if task.Mark == loop.Done {
		return loop.Problemf("task %s is done", id).Fix("to do it again, take its tick out of %s", list.Path)
	}
	return list.reopen(ctx, id, []string{id})
}

// Reset clears the record of attempts for all tasks, and reopens each task that the loop has set aside.
func (list TaskList) Reset(ctx context.Context) error {
	var ids []string
	for _, aside := range list.Aside {
		ids = append(ids, aside.Task)
	}
	return list.reopen(ctx, "", ids)
}

func (list TaskList) reopen(ctx context.Context, id string, ids []string) error {
	held := slices.Concat(list.files.Marked(loop.Blocked, ids), list.files.Marked(loop.Skipped, ids))
	if len(held) > 0 {
		if err := list.mark(ctx, loop.Open, held...); err != nil {
			return err
		}
	}
	if list.loop == nil {
		return nil
	}
	reopened := loop.Event{Reopened: &loop.Reopen{Task: id}}
	if len(ids) == 0 {
		// With no task to reopen, the event only clears the record of attempts. The loop's status does not change, so
		// the event goes straight to the journal.
		_, err := list.loop.Record(reopened)
		return err
	}
	return list.record(reopened)
}

// mark gives the tasks in `ids` a new mark in the task list. It also changes the loop's trusted copy if that copy is in
// use (see isTrusted), or if it must match the user's list (see goesByUsersList).
func (list TaskList) mark(ctx context.Context, mark loop.Mark, ids ...string) error {
	l, project := list.loop, list.project.Files()
	change := func(before protect.TaskFiles) (after protect.TaskFiles, err error) {
		after = before
		after.List, err = before.List.Mark(mark, ids...)
		if err != nil || list.isTrusted() && list.state.Contract.InWorktrees() {
			return after, err
		}
		return after, after.Write(project, after.Differing(before))
	}
	if !list.isTrusted() {
		after, err := change(list.files)
		if err != nil || l == nil || !goesByUsersList(ctx, l) {
			return err
		}
		isMarked := repo.Among(ids)
		marked := slices.DeleteFunc(slices.Clone(after.List.Tasks), func(t loop.Task) bool { return !isMarked(t.ID) })
		return l.WithFilesLock(func() error { return takeMarks(l, marked, nil) })
	}
	err := l.WithFilesLock(func() error {
		s, good, err := l.trusted.Current()
		if err != nil {
			return err
		}
		files, err := change(good)
		if err != nil {
			return err
		}
		pins, err := l.trusted.Store(s.Pins, files, good)
		if err != nil {
			return err
		}
		return l.trusted.Record(loop.Event{Pinned: &pins})
	})
	if err != nil {
		return err
	}
	p, err := l.parts(ctx, list.state)
	if err != nil {
		return err
	}
	return p.queue.Users.Update(ctx)
}
