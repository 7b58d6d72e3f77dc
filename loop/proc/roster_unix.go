//go:build unix

package proc

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// roster is the path of a folder that has an empty file for each running command. Only macOS needs a roster, and on
// other systems the path is "".
//
// ralph normally recognises a command's processes by a [mark] in their environment. But macOS does not let ralph read
// the environment of programs such as /bin/sh.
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

// add creates the file that records a running command in the roster's folder, and returns a function that deletes the
// file again. A failure to write the file is ignored, because [Sweep] can also find the command by its [mark].
func (r roster) add(e rosterEntry) (remove func()) {
	_ = os.MkdirAll(string(r), 0o700)
	_ = os.WriteFile(r.file(e), nil, 0o600)
	return func() { _ = os.Remove(r.file(e)) }
}

// abandoned returns the pids of the commands on the roster that are still alive, whose [Command.Owner] is `owner`, and
// that this process is not running itself. It also removes the commands that have ended from the roster.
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
