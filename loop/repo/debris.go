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

// Debris is what a git that was killed leaves behind.
type Debris struct{ repo *Repo }

// Debris returns that part of the repository.
func (r *Repo) Debris() Debris { return Debris{r} }

// staleAfter is longer than a program holds a lock, unless it is a git that waits for a person or a hook.
const staleAfter = time.Second

// Clear deletes what processes that ran in this work tree between two times left in its git folder when they
// were killed: lock files, which would fail every later commit, and scratch folders. It leaves the locks of other
// work trees alone, and all locks while someone's git is at work in the repository.
// The caller must have ended its own processes.
func (d Debris) Clear(from, to time.Time) {
	l, err := d.repo.layout()
	if err != nil {
		return
	}
	found := map[string]time.Time{}
	for _, name := range d.possible(l) {
		info, err := os.Lstat(name)
		if err == nil && info.ModTime().After(from.Add(-staleAfter)) && info.ModTime().Before(to) {
			found[name] = info.ModTime()
		}
	}
	if len(found) == 0 {
		return
	}
	time.Sleep(staleAfter)
	if d.gitIsAtWork(l) {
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

// possible lists the locks and scratch folders that a process in this work tree may have made.
func (d Debris) possible(l layout) []string {
	names := []string{filepath.Join(l.common, "packed-refs.lock"), filepath.Join(l.common, "config.lock")}
	for _, dir := range []string{l.gitDir, d.repo.Dir} {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			name := entry.Name()
			isLock := dir == l.gitDir && strings.HasSuffix(name, ".lock")
			if isLock || strings.HasPrefix(name, scratchPrefix) || strings.HasPrefix(name, workScratchPrefix) {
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

// gitIsAtWork reports whether a git that may hold a lock runs in any work tree of the repository.
func (d Debris) gitIsAtWork(l layout) bool {
	folders := []string{d.repo.Dir, filepath.Dir(l.common)}
	links, _ := filepath.Glob(filepath.Join(l.common, "worktrees", "*", "gitdir"))
	for _, link := range links {
		if target, err := os.ReadFile(link); err == nil {
			folders = append(folders, filepath.Dir(strings.TrimSpace(string(target))))
		}
	}
	// Editors and pagers keep these running for hours, and none of them takes a lock.
	readers := Among([]string{"cat-file", "fsmonitor--daemon", "log", "show", "diff", "blame", "check-ignore", "check-attr"})
	return slices.ContainsFunc(proc.Running("git"), func(git proc.Program) bool {
		if slices.ContainsFunc(git.Args[1:min(len(git.Args), 2)], readers) {
			return false
		}
		return git.Dir == "" || slices.ContainsFunc(folders, func(dir string) bool {
			return strings.HasPrefix(git.Dir+"/", realpath.Of(dir)+"/")
		})
	})
}
