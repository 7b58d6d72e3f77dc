//go:build unix

package proc

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// roster is the path of a folder with an empty file for each running command, or "" on a system that needs no roster.
// macOS needs a roster, because it hides the environment of programs such as /bin/sh, and with it their marks.
type roster string

// rosterEntry describes a command on a roster. The entry is stored in the name of the command's file.
type rosterEntry struct {
	mark mark
	processID
}

const entryFormat = "%x-%d-%d"

func (r roster) file(e rosterEntry) string {
	return filepath.Join(string(r), fmt.Sprintf(entryFormat, uint64(e.mark), e.pid, e.born))
}

// add puts a command on the roster, and returns a function that takes the command off again. A failure to write the
// command's file is ignored, because [Sweep] also looks for the command's mark.
func (r roster) add(e rosterEntry) (remove func()) {
	_ = os.MkdirAll(string(r), 0o700)
	_ = os.WriteFile(r.file(e), nil, 0o600)
	return func() { _ = os.Remove(r.file(e)) }
}

// abandoned returns the pids of an owner's commands that another process put on the roster, and that are still alive.
// It removes the commands that have ended from the roster.
func (r roster) abandoned(owner string) map[int]bool {
	files, _ := os.ReadDir(string(r))
	if len(files) == 0 {
		return nil
	}
	table, err := processes()
	if err != nil {
		return nil // Sweep lists the processes again, and reports the error then.
	}
	pids := map[int]bool{}
	for _, file := range files {
		var e rosterEntry
		if _, err := fmt.Sscanf(file.Name(), entryFormat, &e.mark, &e.pid, &e.born); err != nil {
			continue
		}
		if !slices.ContainsFunc(table, func(p process) bool { return p.processID == e.processID }) {
			_ = os.Remove(r.file(e))
		} else if e.mark.ownedBy(owner) && !e.mark.inProgress() {
			pids[e.pid] = true
		}
	}
	return pids
}
