package repo

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// staleAfter is longer than a git that is alive holds a lock, unless it waits for a person.
const staleAfter = time.Second

// ClearDebris deletes what processes that ran between two times, and were killed,
// left in the git folder: lock files, which would fail every later commit, and
// the scratch of checkpoints. The caller must have ended all of its own.
func (r *Repo) ClearDebris(from, to time.Time) {
	l, err := r.layout()
	if err != nil {
		return
	}
	locks := map[string]fs.FileInfo{}
	look := func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case strings.HasPrefix(entry.Name(), scratchPrefix) && entry.IsDir():
			_ = os.RemoveAll(name)
			return fs.SkipDir
		case filepath.Dir(name) == l.common && entry.IsDir() && entry.Name() != "refs" && entry.Name() != "worktrees":
			return fs.SkipDir
		case strings.HasSuffix(name, ".lock"):
			if info, err := entry.Info(); err == nil && info.ModTime().After(from.Add(-staleAfter)) && info.ModTime().Before(to) {
				locks[name] = info
			}
		}
		return nil //nolint:nilerr // what cannot be read cannot be cleared
	}
	if _ = filepath.WalkDir(l.common, look); len(locks) > 0 {
		time.Sleep(staleAfter)
	}
	for name, then := range locks {
		if now, err := os.Lstat(name); err == nil && now.ModTime().Equal(then.ModTime()) {
			_ = os.Remove(name)
		}
	}
}
