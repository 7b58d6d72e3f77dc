package control

import (
	"context"
	"slices"

	"ralph/loop"
	"ralph/loop/protect"
)

// An errand is carried out by the loop that did the work. But `ralph status`, `report` and `resume` are about the
// latest loop, which has its own trusted copy of the list. If that loop has ended, nothing else would update the copy.

// tellSuccessor passes the result of a loop's errand on to the latest loop on the same list. It does nothing unless
// that loop has ended, and has its ticks on the branch that is checked out.
func tellSuccessor(ctx context.Context, l *Loop, done loop.Settlement) error {
	s, files, err := l.trusted.Current()
	if err != nil || s.Contract.Goal.List == "" {
		return err
	}
	later := successor(l, s.Contract.Goal)
	if later == nil || !goesByUsersList(ctx, later) {
		return nil
	}
	users, err := protect.ReadTaskFiles(l.project.Files(), s.Contract.Goal)
	if err != nil {
		return err
	}
	// A mark that is only on the earlier loop's own branch does not count until that is merged.
	marks := marksOf(files)
	settled := slices.DeleteFunc(slices.Clone(users.List.Tasks), func(task loop.Task) bool {
		isConcerned := done.Errand.Kind == loop.MergeWork || task.ID == done.Errand.Task
		return !isConcerned || task.Mark != marks[task.ID]
	})
	decision := loop.Settlement{Errand: done.Errand, Title: done.Title, Work: done.Work, By: l.ID}
	return later.WithFilesLock(func() error { return takeMarks(later, settled, &decision) })
}

// successor returns the latest loop with a goal's tasks, or nil if there is none after l.
func successor(l *Loop, goal loop.Goal) *Loop {
	ids := l.project.IDs()
	for _, id := range ids[:max(slices.Index(ids, l.ID), 0)] {
		later := l.project.shared(l.project.Unshared(id))
		if s, err := later.Status(); err == nil && s.Contract.Goal.SameWork(goal) {
			return later
		}
	}
	return nil
}

// goesByUsersList reports whether a loop has ended with its ticks on the branch that is checked out. The user's list
// then says where the loop's tasks stand.
func goesByUsersList(ctx context.Context, l *Loop) bool {
	s, err := l.Status()
	if err != nil || s.Status.Live() || s.Discarded || hasTicksElsewhere(s) {
		return false
	}
	git, err := l.Repo(ctx)
	return err == nil && git.Head().Branch(ctx) == s.Branch
}

func marksOf(files protect.TaskFiles) map[string]loop.Mark {
	marks := map[string]loop.Mark{}
	for _, task := range files.List.Tasks {
		marks[task.ID] = task.Mark
	}
	return marks
}

// takeMarks gives an ended loop's trusted list the marks of some tasks, which the user's list has already. If that
// changes anything, it records the person's decision too, unless that is nil, and
// updates the loop's status.
func takeMarks(l *Loop, tasks []loop.Task, decision *loop.Settlement) error {
	s, before, err := l.trusted.Current()
	if err != nil {
		return err
	}
	after, marks := before, marksOf(before)
	for _, task := range tasks {
		if mark, isListed := marks[task.ID]; !isListed || mark == task.Mark {
			continue
		}
		if after.List, err = after.List.Mark(task.Mark, task.ID); err != nil {
			return err
		}
	}
	if after.List == before.List {
		return nil
	}
	pins, err := l.trusted.Store(s.Pins, after, before)
	if err != nil {
		return err
	}
	// The user's list has not fallen behind.
	pins.Shown = s.Pins.Shown
	events := append(s.Reopenings(after.List.Tasks), loop.Event{Pinned: &pins})
	// The decision would end this loop's own job on the task, whose work a resume has yet to put away.
	holdsTask := func(w loop.Worker) bool { return w.Job.Task == decision.Errand.Task }
	if decision != nil && decision.Errand.Kind != loop.MergeWork && !slices.ContainsFunc(s.Workers, holdsTask) {
		events = append(events, loop.Event{Settled: decision})
	}
	if err := l.trusted.Record(events...); err != nil {
		return err
	}
	return updateEnd(l)
}
