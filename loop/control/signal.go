package control

import (
	"errors"
	"path"
	"slices"
)

// signalPaths returns where the pause file or the done file may be put: in the project's root, or beside the list.
func (l *Loop) signalPaths(name string) []string {
	s, _ := l.State() // without a state, the root is the only place
	return slices.Compact([]string{name, path.Join(path.Dir(s.Contract.Goal.List), name)})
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
