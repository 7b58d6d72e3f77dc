package control

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"ralph/loop"
	"ralph/loop/journal"
	"ralph/loop/plan"
)

// This file keeps in step the loop files that no commit carries between a checkout and its clone.

// maxShown is how many files a preset's document may have.
const maxShown = 10_000

// loopFiles reads a preset's documents and, on the host, the guardrails and an untracked list.
func (m *Mirror) loopFiles(s loop.State, onHost bool) (files journal.Files, err error) {
	goal := s.Contract.Goal
	files = journal.Files{}
	return files, m.loop.atMain(context.Background(), 0, func(main bench) error {
		names, _ := fs.Glob(main.root.FS(), plan.Dir+"/*")
		names = slices.DeleteFunc(append(names, plan.Index, reviewFile), func(name string) bool { return !isProduct(goal.Preset, name) })
		if onHost {
			names = append(names, guardrailsFile, goal.Guardrails)
			if books, err := readBooks(main.root, goal); err == nil {
				names = append(names, untracked(main, books, slices.Collect(maps.Keys(books.list.Files)))...)
			}
		}
		for _, name := range names {
			if file, err := readFile(main.root, name); err == nil && file.Mode.IsRegular() {
				files[name] = file
			}
		}
		return nil
	})
}

// untracked returns those of the books' names whose changes do not come back in commits.
func untracked(main bench, books bookkeeping, names []string) []string {
	tracked := func(name string) bool { return name != "" && main.repo.Tracks(context.Background(), name) }
	listTracked := len(names) > 0 && tracked(books.goal.List)
	return slices.DeleteFunc(names, func(name string) bool {
		return name == books.goal.Progress && tracked(name) || name != books.goal.Progress && listTracked
	})
}

// writeFiles gives the clone the host's loop files.
func (parcel Parcel) writeFiles(root *os.Root) error {
	var errs []error
	for name, file := range parcel.Files {
		errs = append(errs, writeData(root, name, file.Data))
	}
	if parcel.PauseFile {
		return errors.Join(append(errs, writeData(root, pauseFile, nil))...)
	}
	return errors.Join(append(errs, root.RemoveAll(pauseFile))...)
}

// show keeps the host's untracked books, and a preset's documents, current.
func (m *Mirror) show(main bench, parcel Parcel) error {
	m.mu.Lock()
	shown := maps.Clone(m.shown)
	m.mu.Unlock()
	s, err := m.loop.State()
	if err == nil {
		err = m.showBooks(main, s, parcel.Events, shown)
	}
	for name, file := range parcel.Files {
		if err != nil || !isProduct(s.Contract.Goal.Preset, name) || name != path.Clean(name) {
			continue
		}
		old := shown[name].Data
		if shown[name] = file; len(shown) > maxShown || sizeOf(shown) > maxPinned {
			return fmt.Errorf("the sandbox's documents are over the limit of %d files or %d MiB", maxShown, maxPinned>>20)
		}
		err = m.replace(main.root, name, old, file.Data)
	}
	m.mu.Lock()
	m.shown = shown
	m.mu.Unlock()
	return err
}

func sizeOf(files journal.Files) (size int) {
	for _, file := range files {
		size += len(file.Data)
	}
	return size
}

// showBooks writes the books that events change. The sandbox chooses their content, but
// no name beyond a new task file beside one of the host's own: its list can link to any file.
func (m *Mirror) showBooks(main bench, s loop.State, events []loop.Event, shown journal.Files) error {
	before, err := m.loop.allBooks(s)
	if err != nil {
		return err
	}
	for _, event := range events {
		s = s.Apply(event) // the caller has checked that s admits it
	}
	after, err := m.loop.allBooks(s)
	if err != nil {
		return err
	}
	ours := func(name string) bool {
		_, known := shown[name]
		return known && before.holds(name) && !main.repo.Tracks(context.Background(), name)
	}
	for _, name := range untracked(main, after, after.differing(before)) {
		beside := func(old string) bool { return path.Dir(old) == path.Dir(name) && path.Dir(name) != "." && ours(old) }
		if name == after.goal.List || name == after.goal.Progress || ours(name) ||
			!exists(filepath.Join(main.root.Name(), name)) && !Protects(s.Contract, name) && slices.ContainsFunc(before.names(), beside) {
			err = errors.Join(err, m.replace(main.root, name, before.content(name), after.content(name)))
			shown[name] = journal.File{Data: after.content(name)}
		}
	}
	return err
}

// replace writes one of the host's files, and first saves it if a person has changed it from old.
func (m *Mirror) replace(root *os.Root, name string, old, content []byte) error {
	if have, err := readFile(root, name); err == nil && !bytes.Equal(have.Data, old) && !bytes.Equal(have.Data, content) {
		saved, err := m.loop.setAway(root, name)
		if err != nil {
			return err
		}
		m.loop.warn(fmt.Sprintf("%s was edited while the sandbox worked on it; the edit is in %s. Pause the loop to edit it.", name, saved))
	}
	return writeData(root, name, content)
}
