package control

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"

	"ralph/loop"
	"ralph/loop/tasks"
)

// guard undoes the edits in b that no agent may make, and records what it undid.
// Once the agent has ended, it also takes the legal edits of the list into the
// good copy, and takes a tick back as the claim that it is.
func (l *Loop) guard(b bench, ended bool) error {
	return l.withFiles(func() error {
		s, err := l.State()
		if err != nil || !ended && (s.Status != loop.StatusRunning || !s.Baselined) {
			return err
		}
		return l.guardLocked(s, b, ended)
	})
}

func (l *Loop) guardLocked(s loop.State, b bench, ended bool) error {
	undone, err := l.restoreProtected(s, b, ended)
	if err := errors.Join(err, l.recordUndone(undone)); err != nil {
		return err
	}
	good, err := l.allBooks(s)
	if err != nil {
		return err
	}
	if err := l.guardProgress(b, good); err != nil {
		return err
	}
	return l.guardList(s, b, good, ended)
}

func (l *Loop) guardList(s loop.State, b bench, good bookkeeping, ended bool) error {
	if good.goal.List == "" {
		return nil
	}
	own := ""
	if turn := s.Workers[b.worker].Turn; turn != nil && s.Isolated(turn.Task) == b.isolated {
		own = turn.Task
	}
	// A worktree's copy lacks what other workers have done since it was made, and that is no edit.
	base := good.list
	if given, ok := l.given.Load(b.worker); ok && b.isolated {
		base = given.(*tasks.List)
	}
	edit := good.list.Merge(base, b.root.FS(), own)
	if !ended && len(edit.Illegal) == 0 {
		return nil
	}
	if err := l.undoIllegal(b, edit.Illegal); err != nil {
		return err
	}
	kept := good
	if kept.list = edit.Kept; ended {
		if edit.Claimed {
			kept.list = edit.Unclaimed
		}
		if err := l.takeIn(s, b, good, kept, edit.Claimed); err != nil {
			return err
		}
	}
	if len(edit.Illegal) == 0 && edit.Kept == base {
		return nil
	}
	if b.isolated {
		l.given.Store(b.worker, kept.list)
	}
	return kept.write(b.root, slices.Sorted(maps.Keys(kept.list.Files)))
}

func (l *Loop) recordUndone(undone []loop.Undo) error {
	events := make([]loop.Event, len(undone))
	for i := range undone {
		events[i].Undid = &undone[i]
	}
	if len(events) == 0 {
		return nil
	}
	_, err := l.record(events...)
	return err
}

func (l *Loop) undoIllegal(b bench, illegal []tasks.Illegal) error {
	var undone []loop.Undo
	for _, edit := range illegal {
		undo, err := l.undo(b, edit.Path, edit.Why)
		if err != nil {
			return err
		}
		undone = append(undone, undo)
	}
	return l.recordUndone(undone)
}

// takeIn makes kept the good copy.
func (l *Loop) takeIn(s loop.State, b bench, good, kept bookkeeping, claimed bool) error {
	var events []loop.Event
	if claimed && s.Workers[b.worker].Claim == nil {
		events = append(events, loop.Event{Claimed: &loop.Claim{Worker: b.worker}})
	}
	if changed := kept.differing(good); len(changed) > 0 {
		if b.isolated {
			var err error
			if kept, err = l.share(good, kept); err != nil {
				return err
			}
		}
		pins, err := l.pin(s.Pins, kept, good)
		if err != nil {
			return err
		}
		events = append(events, loop.Event{Pinned: &pins})
	}
	if len(events) == 0 {
		return nil
	}
	_, err := l.record(events...)
	return err
}

// share writes a worker's legal edits of the list into the project's own copy,
// and returns them with the tasks that a person has appended there.
func (l *Loop) share(good, kept bookkeeping) (bookkeeping, error) {
	root, err := os.OpenRoot(l.project.Root)
	if err != nil {
		return kept, err
	}
	defer func() { _ = root.Close() }()
	kept.list = kept.list.Reconcile(root.FS(), "").Kept
	return kept, kept.write(root, kept.differing(good))
}

// guardProgress keeps the progress file append-only.
func (l *Loop) guardProgress(b bench, good bookkeeping) error {
	name := good.goal.Progress
	if name == "" || b.isolated {
		return nil
	}
	have, err := readFile(b.root, name)
	if err == nil && have.Mode.IsRegular() && bytes.HasPrefix(have.Data, good.progress) ||
		errors.Is(err, fs.ErrNotExist) && len(good.progress) == 0 {
		return nil
	}
	undo, err := l.undo(b, name, "it may only be appended to")
	if err != nil {
		return err
	}
	return errors.Join(l.recordUndone([]loop.Undo{undo}), good.write(b.root, []string{name}))
}
