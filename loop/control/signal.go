package control

import (
	"path"
	"slices"

	"ralph/loop/folder"
	"ralph/loop/store"
)

// signalFile is a file that a person or an agent creates to control a loop. The file .ralph-pause pauses the loop, and
// .ralph-done stops it.
type signalFile struct {
	project folder.Folder
	// paths are the places where ralph looks for the file: the project's root, and the folder of the list.
	paths []string
}

func newSignalFile(project folder.Folder, list, name string) signalFile {
	return signalFile{project, slices.Compact([]string{name, path.Join(path.Dir(list), name)})}
}

func (l *Loop) signalFile(name string) signalFile {
	// The error is ignored. If the state cannot be read, ralph looks for the file only in the project's root.
	s, _ := l.State()
	return newSignalFile(l.project.Files(), s.Contract.Goal.List, name)
}

func (f signalFile) exists() bool { return slices.ContainsFunc(f.paths, f.project.Has) }

// remove deletes the signal file from each place where it exists, and returns the paths that it has deleted.
func (f signalFile) remove() (removed []string, err error) {
	for _, file := range f.paths {
		if !f.project.Has(file) {
			continue
		}
		if err := f.project.Remove(file); err != nil {
			return removed, err
		}
		removed = append(removed, file)
	}
	return removed, nil
}

// RemoveSignals removes the pause and done files that would hold up a loop on the list, and returns their paths.
func (list TaskList) RemoveSignals() (removed []string, err error) {
	for _, name := range []string{store.PauseFile, store.DoneFile} {
		paths, err := newSignalFile(list.project.Files(), list.Path, name).remove()
		removed = append(removed, paths...)
		if err != nil {
			return removed, err
		}
	}
	return removed, nil
}
