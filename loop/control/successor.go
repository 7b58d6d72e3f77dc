package control

import (
	"context"
	"slices"

	"ralph/loop"
	"ralph/loop/protect"
)

// An errand is carried out by the loop that did the task's work. But `ralph status`, `report` and `resume` use the
// latest loop, which has its own trusted copy of the list. If the latest loop has ended, nothing else would update its
// copy, so the code in this file does that after an errand.

// tellSuccessor passes the result of an errand from the loop l on to the latest loop that works on the same list. It
// does so only if that later loop has ended, and its ticks are on the branch that the user has checked out.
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
	// Give the later loop only the marks that are also in the user's list. A mark that is only on the earlier loop's
	// own branch must wait until that branch is merged.
	marks := marksOf(files)
	settled := slices.DeleteFunc(slices.Clone(users.List.Tasks), func(task loop.Task) bool {
		isConcerned := done.Errand.Kind == loop.MergeWork || task.ID == done.Errand.Task
		return !isConcerned || task.Mark != marks[task.ID]
	})
	decision := loop.Settlement{Errand: done.Errand, Title: done.Title, Work: done.Work, By: l.ID}
	return later.WithFilesLock(func() error { return takeMarks(later, settled, &decision) })
}

// successor returns the latest loop that began after l and works on the same tasks as `goal`, or nil if there is none.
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

// goesByUsersList reports whether the user's copy of the list shows the current marks of a loop's tasks. It does if the
// loop has ended, and its ticks are on the branch that the user has checked out.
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

// takeMarks copies the marks of the given tasks into the trusted list of a loop that has ended. The user's list must
// already have those marks. If any mark changes, takeMarks updates the loop's status.
//
// The parameter `decision` is the result of the errand that changed the marks, or nil. It is recorded with the new
// marks, unless the errand was a merge or this loop has an unfinished job on the errand's task.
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
	// Pins.Shown is the checksum of the list that ralph last wrote to the user's folder. It keeps its value, because
	// the user's list already has the new marks and is not written here.
	pins.Shown = s.Pins.Shown
	events := append(s.Reopenings(after.List.Tasks), loop.Event{Pinned: &pins})
	// If this loop has an unfinished job on the errand's task, do not record the errand's result. That would end the
	// job too early, because the job's work is not saved until the loop is resumed.
	holdsTask := func(w loop.Worker) bool { return w.Job.Task == decision.Errand.Task }
	if decision != nil && decision.Errand.Kind != loop.MergeWork && !slices.ContainsFunc(s.Workers, holdsTask) {
		events = append(events, loop.Event{Settled: decision})
	}
	if err := l.trusted.Record(events...); err != nil {
		return err
	}
	return updateEnd(l)
}
