//go:build unix

package proc

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// roster is a folder with an empty file for each command that is running. It is for a system that hides the
// environment of some programs, as macOS does for /bin/sh, so that their marks cannot be read. "" is no roster.
type roster string

// entry is a command on a roster. Its time of birth keeps a later process with the same pid from passing for it.
type entry struct {
	mark mark
	id
}

const entryFormat = "%x-%d-%d"

func (r roster) file(e entry) string {
	return filepath.Join(string(r), fmt.Sprintf(entryFormat, uint64(e.mark), e.pid, e.born))
}

// add puts a command on the roster, and returns what takes it off. If that fails, only its mark can find it.
func (r roster) add(e entry) (remove func()) {
	_ = os.MkdirAll(string(r), 0o700)
	_ = os.WriteFile(r.file(e), nil, 0o600)
	return func() { _ = os.Remove(r.file(e)) }
}

// left returns the commands of an owner that another process has put on the roster and that are still alive.
// It takes those that have ended off.
func (r roster) left(owner string) map[int]bool {
	files, _ := os.ReadDir(string(r))
	if len(files) == 0 {
		return nil
	}
	table, err := processes()
	if err != nil {
		return nil // the sweep reports that
	}
	pids := map[int]bool{}
	for _, file := range files {
		var e entry
		if _, err := fmt.Sscanf(file.Name(), entryFormat, &e.mark, &e.pid, &e.born); err != nil {
			continue
		}
		if !slices.ContainsFunc(table, func(p process) bool { return p.id == e.id }) {
			_ = os.Remove(r.file(e))
		} else if e.mark.ownedBy(owner) && !e.mark.inProgress() {
			pids[e.pid] = true
		}
	}
	return pids
}
