package control

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"

	"ralph/loop"
	"ralph/loop/folder"
	"ralph/loop/journal"
	"ralph/loop/plan"
	"ralph/loop/protect"
	"ralph/loop/repo"
	"ralph/loop/store"
)

// This file keeps in step the loop files that no commit carries between a checkout and its clone.

// maxShown is how many files a preset's document may have.
const maxShown = 10_000

// loopFiles reads a preset's documents and, on the host, the guardrails and an untracked list.
func (m *Mirror) loopFiles(s loop.State, onHost bool) journal.Files {
	goal := s.Contract.Goal
	files := journal.Files{}
	project := m.loop.project.Files()
	names, _ := fs.Glob(project, plan.Dir+"/*")
	names = slices.DeleteFunc(append(names, plan.Index, protect.ReviewFile), func(name string) bool { return !protect.IsProduct(goal.Preset, name) })
	if onHost {
		names = append(names, store.GuardrailsFile, goal.Guardrails)
		if taskFiles, err := protect.ReadTaskFiles(project, goal); err == nil {
			names = append(names, m.untracked(context.Background(), taskFiles, taskFiles.ListNames())...)
		}
	}
	for _, name := range names {
		if file, err := project.Read(name); err == nil && file.Mode.IsRegular() {
			files[name] = file
		}
	}
	return files
}

func (m *Mirror) tracks(ctx context.Context, name string) bool {
	return name != "" && repo.Open(m.loop.project.Root, m.loop.ID).Tracks(ctx, name)
}

// untracked returns those of the task files' names whose changes do not come back in commits.
func (m *Mirror) untracked(ctx context.Context, files protect.TaskFiles, names []string) []string {
	tracked := func(name string) bool { return m.tracks(ctx, name) }
	listTracked := len(names) > 0 && tracked(files.Goal.List)
	return slices.DeleteFunc(names, func(name string) bool {
		return name == files.Goal.Progress && tracked(name) || name != files.Goal.Progress && listTracked
	})
}

// writeFiles gives the clone the host's loop files.
func (parcel Parcel) writeFiles(root folder.Folder) error {
	var errs []error
	for name, file := range parcel.Files {
		errs = append(errs, root.WriteData(name, file.Data))
	}
	if parcel.PauseFile {
		return errors.Join(append(errs, root.WriteData(store.PauseFile, nil))...)
	}
	return errors.Join(append(errs, root.Remove(store.PauseFile))...)
}

// show keeps the host's untracked task files, and a preset's documents, current.
func (m *Mirror) show(ctx context.Context, parcel Parcel) error {
	m.mu.Lock()
	shown := maps.Clone(m.shown)
	m.mu.Unlock()
	s, err := m.loop.State()
	if err == nil {
		err = m.showTaskFiles(ctx, s, parcel.Events, shown)
	}
	for name, file := range parcel.Files {
		if err != nil || !protect.IsProduct(s.Contract.Goal.Preset, name) || name != path.Clean(name) {
			continue
		}
		old := shown[name].Data
		if shown[name] = file; len(shown) > maxShown || sizeOf(shown) > protect.MaxStored {
			return fmt.Errorf("the sandbox's documents are over the limit of %d files or %d MiB", maxShown, protect.MaxStored>>20)
		}
		err = m.replace(name, old, file.Data)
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

// showTaskFiles writes the task files that events change. The sandbox chooses their content, but
// no name beyond a new task file beside one of the host's own: its list can link to any file.
func (m *Mirror) showTaskFiles(ctx context.Context, s loop.State, events []loop.Event, shown journal.Files) error {
	before, err := m.loop.trusted.TaskFiles(s)
	if err != nil {
		return err
	}
	for _, event := range events {
		s = s.Apply(event) // the caller has checked that s admits it
	}
	after, err := m.loop.trusted.TaskFiles(s)
	if err != nil {
		return err
	}
	ours := func(name string) bool {
		_, known := shown[name]
		return known && before.Holds(name) && !m.tracks(ctx, name)
	}
	for _, name := range m.untracked(ctx, after, after.Differing(before)) {
		beside := func(old string) bool { return path.Dir(old) == path.Dir(name) && path.Dir(name) != "." && ours(old) }
		if name == after.Goal.List || name == after.Goal.Progress || ours(name) ||
			!m.loop.project.Files().Has(name) && !protect.Matcher(s.Contract)(name) && slices.ContainsFunc(before.Names(), beside) {
			err = errors.Join(err, m.replace(name, before.Content(name), after.Content(name)))
			shown[name] = folder.File{Data: after.Content(name)}
		}
	}
	return err
}

// replace writes one of the host's files, and first saves it if a person has changed it from old.
func (m *Mirror) replace(name string, old, content []byte) error {
	root := m.loop.project.Files()
	if have, err := root.Read(name); err == nil && !bytes.Equal(have.Data, old) && !bytes.Equal(have.Data, content) {
		saved, err := m.loop.Runs.Quarantine(root, name)
		if err != nil {
			return err
		}
		m.loop.Warn(fmt.Sprintf("%s was edited while the sandbox worked on it; the edit is in %s. Pause the loop to edit it.", name, saved))
	}
	return root.WriteData(name, content)
}
