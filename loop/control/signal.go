package control

import (
	"errors"
	"path"
	"slices"

	"ralph/loop/store"
)

// signalPaths returns where the pause file or the done file may be put: in the project's root, or beside the list.
func (l *Loop) signalPaths(name string) []string {
	// If the state cannot be read, only the project's root is searched.
	s, _ := l.State()
	return signalPaths(s.Contract.Goal.List, name)
}

func signalPaths(list, name string) []string {
	return slices.Compact([]string{name, path.Join(path.Dir(list), name)})
}

// RemoveSignals removes the pause and done files that would hold up a loop on the list, and returns their paths.
func (list TaskList) RemoveSignals() (removed []string, err error) {
	project := list.project.Files()
	files := slices.Concat(signalPaths(list.Path, store.PauseFile), signalPaths(list.Path, store.DoneFile))
	for _, file := range files {
		if !project.Has(file) {
			continue
		}
		if err := project.Remove(file); err != nil {
			return removed, err
		}
		removed = append(removed, file)
	}
	return removed, nil
}

func (l *Loop) hasSignal(name string) bool {
	return slices.ContainsFunc(l.signalPaths(name), l.project.Files().Has)
}

func (l *Loop) removeSignal(name string) error {
	var errs []error
	for _, file := range l.signalPaths(name) {
		errs = append(errs, l.project.Files().Remove(file))
	}
	return errors.Join(errs...)
}
