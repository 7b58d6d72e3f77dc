package sandbox

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"ralph/loop/folder"

	"github.com/gofrs/flock"
)

// stateDir is the folder on the host in which a project's sandbox keeps its records, its locks, and the files that mark
// containers with unfetched work.
type stateDir string

func (dir stateDir) path(name string) string { return filepath.Join(string(dir), name) }

// load decodes the named JSON file into `value`. If the file is missing or half written, load leaves `value` unchanged
// and returns nil.
func (dir stateDir) load(name string, value any) error {
	data, err := os.ReadFile(dir.path(name))
	if errors.Is(err, fs.ErrNotExist) || err == nil && !json.Valid(data) {
		return nil
	} else if err != nil {
		return err
	}
	return json.Unmarshal(data, value)
}

// save replaces the named file with `value` as JSON. It does not sync the file to disk, because that would slow every
// start down, and whatever a power cut loses can be made again.
func (dir stateDir) save(name string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return folder.WriteAtomically(dir.path(name), data)
}

// files returns the names of the files that match any of the patterns.
func (dir stateDir) files(patterns ...string) []string {
	entries, _ := os.ReadDir(dir.path(""))
	var names []string
	for _, entry := range entries {
		for _, pattern := range patterns {
			if matches, _ := filepath.Match(pattern, entry.Name()); matches {
				names = append(names, entry.Name())
			}
		}
	}
	return names
}

// presenceIn returns the file lock with which a process shows that it is using the containers of the given role.
func (dir stateDir) presenceIn(role string) presence {
	return presence{flock.New(dir.path(role + ".use"))}
}

// presence is a file lock that shows other ralph processes that this one is using something, such as a container. Each
// process that uses the thing holds the lock in shared mode.
type presence struct{ *flock.Flock }

// alone releases this process's shared lock, and reports whether no other process holds the lock. The caller must keep
// other processes from taking the lock meanwhile, by holding a second lock.
func (p presence) alone() bool {
	_ = p.Unlock()
	alone, _ := p.TryLock()
	_ = p.Unlock()
	return alone
}

// A mark is an empty file on the host which says that a container must not be removed. Its name is the container's name
// followed by one of these suffixes.
const (
	// markAway says that a program has started in the container, and that the files it wrote have not been fetched yet.
	markAway = ".away"
	// markKept says that the container holds files which are too large to fetch.
	markKept = ".kept"
)

func markPatterns() []string { return []string{"*" + markAway, "*" + markKept} }

// holdsWork reports whether a container may have files that the host lacks.
func (dir stateDir) holdsWork(container string) bool {
	return len(dir.files(container+markAway, container+markKept)) > 0
}
