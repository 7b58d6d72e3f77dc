package repo

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"ralph/loop/proc"
	"ralph/loop/realpath"
)

// Debris finds and deletes the lock files and temporary folders that a killed process leaves behind.
type Debris struct{ repo *Repo }

// Debris gives access to what killed processes have left in the repository.
func (r *Repo) Debris() Debris { return Debris{r} }

// staleAfter is the time after which an unchanged lock file counts as stale. A git process holds a lock for longer only
// while it waits for a person or a hook.
const staleAfter = time.Second

// Clear deletes the lock files and temporary folders that were last written between the times `from` and `to`. A stale
// lock would make every later commit fail. Clear leaves the locks of other work trees alone, and deletes nothing while
// any git process may hold a lock in the repository. The caller must have ended its own processes.
func (d Debris) Clear(from, to time.Time) {
	l, err := d.repo.layout()
	if err != nil {
		return
	}
	found := map[string]time.Time{}
	for _, name := range d.candidates(l) {
		info, err := os.Lstat(name)
		if err == nil && info.ModTime().After(from.Add(-staleAfter)) && info.ModTime().Before(to) {
			found[name] = info.ModTime()
		}
	}
	if len(found) == 0 {
		return
	}

	time.Sleep(staleAfter)
	if d.isGitRunning(l) {
		return
	}
	for name, written := range found {
		if info, err := os.Lstat(name); err == nil && info.ModTime().Equal(written) {
			_ = os.RemoveAll(name)
		}
	}
}

// IndexIsLocked reports whether the index has a lock file.
func (d Debris) IndexIsLocked() bool {
	l, err := d.repo.layout()
	if err != nil {
		return false
	}
	_, err = os.Lstat(l.index + ".lock")
	return err == nil
}

// candidates lists the paths of the lock files and temporary folders that a process in this work tree may have made.
func (d Debris) candidates(l layout) []string {
	names := []string{filepath.Join(l.common, "packed-refs.lock"), filepath.Join(l.common, "config.lock")}
	for _, dir := range []string{l.gitDir, d.repo.Dir} {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			name := entry.Name()
			isLock := dir == l.gitDir && strings.HasSuffix(name, ".lock")
			isScratch := strings.HasPrefix(name, scratchIndexPrefix) || strings.HasPrefix(name, scratchFilesPrefix)
			if isLock || isScratch {
				names = append(names, filepath.Join(dir, name))
			}
		}
	}
	_ = filepath.WalkDir(filepath.Join(l.common, "refs"), func(name string, _ fs.DirEntry, _ error) error {
		if strings.HasSuffix(name, ".lock") {
			names = append(names, name)
		}
		return nil
	})
	return names
}

// isGitRunning reports whether a git process that may hold a lock is running in any work tree of the repository.
func (d Debris) isGitRunning(l layout) bool {
	folders := []string{d.repo.Dir, filepath.Dir(l.common)}
	links, _ := filepath.Glob(filepath.Join(l.common, "worktrees", "*", "gitdir"))
	for _, link := range links {
		if target, err := os.ReadFile(link); err == nil {
			folders = append(folders, filepath.Dir(strings.TrimSpace(string(target))))
		}
	}

	// These git commands are ignored, because they only read and take no lock. Editors and pagers keep some of them
	// running for hours.
	onlyReads := Among([]string{
		"cat-file", "fsmonitor--daemon", "log", "show", "diff", "blame", "check-ignore", "check-attr",
	})
	return slices.ContainsFunc(proc.Running("git"), func(git proc.Program) bool {
		if len(git.Args) > 1 && onlyReads(git.Args[1]) {
			return false
		}
		return git.Dir == "" || slices.ContainsFunc(folders, func(dir string) bool {
			return strings.HasPrefix(git.Dir+"/", realpath.Of(dir)+"/")
		})
	})
}
