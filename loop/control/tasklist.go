package control

import (
	"fmt"
	"os"
	"slices"

	"ralph/loop"
	"ralph/loop/tasks"
)

// TaskList is a list as ralph reads it, with the marks that only a loop knows.
type TaskList struct {
	Path  string
	Tasks []loop.Task
	Aside []loop.Aside

	// loop is the latest one, if it works on this list.
	loop  *Loop
	state loop.State
	books bookkeeping
}

// Tasks reads the list at a path in the project. A live loop's list is its good copy.
func (p *Project) Tasks(path, group string) (TaskList, error) {
	list := TaskList{Path: path}
	s, _ := p.Status() // a list can be read whatever has become of the journal
	if goal := s.Contract.Goal; s.ID != "" && goal.List == path && goal.Group == group {
		list.loop, _ = p.Loop()
	} else {
		s = loop.State{Contract: loop.Contract{Goal: loop.Goal{List: path, Group: group}}}
	}
	root, err := os.OpenRoot(p.Root)
	if err != nil {
		return list, err
	}
	defer func() { _ = root.Close() }()
	list.state, list.books.goal = s, s.Contract.Goal
	if s.Status == loop.StatusRunning || path == "" || s.Contract.Sandboxed {
		list.books, err = list.loop.books(s)
	} else {
		list.books.list, err = tasks.Open(root.FS(), path, group)
	}
	if err != nil {
		return list, err
	}
	list.Tasks = s.Tasks(list.books.list.Tasks)
	for _, aside := range s.Aside {
		if task, _ := loop.Find(list.Tasks, aside.Task); task.Mark == loop.Blocked {
			list.Aside = append(list.Aside, aside)
		}
	}
	return list, nil
}

func (list TaskList) find(id string) (loop.Task, error) {
	task, ok := loop.Find(list.Tasks, id)
	if !ok {
		return task, fmt.Errorf("%s has no task %q; `ralph tasks` shows the ids", list.Path, id)
	}
	return task, nil
}

// Skip sets a task aside. With no loop on the list to remember that, it is marked blocked in the file.
func (p *Project) Skip(list TaskList, id string) error {
	task, err := list.find(id)
	switch {
	case err != nil:
		return err
	case task.Mark != loop.Open:
		return fmt.Errorf("task %s is %s; only an open task can be skipped", id, task.Mark)
	case list.loop == nil || list.state.Status == loop.StatusCompleted:
		return p.mark(list, loop.Blocked, id)
	}
	_, err = list.loop.record(loop.Event{Skipped: &loop.Aside{Task: id, Title: task.Title, Reason: "it was skipped"}})
	return err
}

// Retry opens a task again that is set aside, blocked or skipped, with a clean record.
func (p *Project) Retry(list TaskList, id string) error {
	task, err := list.find(id)
	if err != nil {
		return err
	}
	if task.Mark == loop.Done {
		return fmt.Errorf("task %s is done; to do it again, take its tick out of %s", id, list.Path)
	}
	return p.reopen(list, id, []string{id})
}

// Reset clears every attempt, and opens each task again that the loop set aside.
func (p *Project) Reset(list TaskList) error {
	var ids []string
	for _, aside := range list.Aside {
		ids = append(ids, aside.Task)
	}
	return p.reopen(list, "", ids)
}

func (p *Project) reopen(list TaskList, id string, ids []string) error {
	if held := slices.Concat(marked(list.books, loop.Blocked, ids), marked(list.books, loop.Skipped, ids)); len(held) > 0 {
		if err := p.mark(list, loop.Open, held...); err != nil {
			return err
		}
	}
	if list.loop == nil {
		return nil
	}
	_, err := list.loop.record(loop.Event{Reopened: &loop.Reopen{Task: id}})
	return err
}

// mark changes tasks in the list's file and, for a running loop, in the good copy too.
func (p *Project) mark(list TaskList, mark loop.Mark, ids ...string) error {
	root, err := os.OpenRoot(p.Root)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	change := func(before bookkeeping) (books bookkeeping, err error) {
		books = before
		if books.list, err = before.list.Mark(mark, ids...); err != nil {
			return books, err
		}
		return books, books.write(root, books.differing(before))
	}
	l := list.loop
	if l != nil && l.mirrors(list.state) {
		return fmt.Errorf("the list of a sandboxed loop is not changed from here; edit %s, and start a loop with --new", list.Path)
	}
	if list.state.Status != loop.StatusRunning {
		_, err := change(list.books)
		return err
	}
	return l.withFiles(func() error {
		s, err := l.State()
		if err != nil {
			return err
		}
		good, err := l.books(s)
		if err != nil {
			return err
		}
		books, err := change(good)
		if err != nil {
			return err
		}
		pins, err := l.pin(s.Pins, books, good)
		if err != nil {
			return err
		}
		return l.settle(loop.Event{Pinned: &pins})
	})
}
