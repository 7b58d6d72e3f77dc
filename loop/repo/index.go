package repo

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"ralph/loop"
	"ralph/loop/filecopy"
)

// Index reads and changes git's index. None of its methods changes a file of the work tree.
type Index struct{ repo *Repo }

// Index gives access to the work tree's index.
func (r *Repo) Index() Index { return Index{r} }

// Tracks reports whether the index has a file at the path `name`, or any file below that path.
func (x Index) Tracks(ctx context.Context, name string) bool {
	out, _ := x.repo.git(ctx, "ls-files", "--", ":(literal)"+name)
	return out != ""
}

// ChangesTo returns the changes that would make the index hold a tree.
func (x Index) ChangesTo(ctx context.Context, tree string) (Changes, error) {
	out, err := x.repo.git(ctx, "diff-index", "--cached", "-R", "-z", "--raw", "--no-renames",
		"--ignore-submodules=none", "--ita-invisible-in-index", x.repo.orEmptyTree(tree))
	return parseChanges(out), err
}

// SetEntries gives each changed path its new entry in the index.
func (x Index) SetEntries(ctx context.Context, changes Changes) error {
	if len(changes) == 0 {
		return nil
	}
	return x.setEntriesIn(ctx, nil, changes)
}

// setEntriesIn gives each changed path its new entry in a git index. The variable GIT_INDEX_FILE in `env` names that
// index. If `env` is nil, it changes the work tree's own index.
func (x Index) setEntriesIn(ctx context.Context, env []string, changes Changes) error {
	var request strings.Builder
	deleted, written := changes.splitDeletions()
	for _, change := range deleted {
		// The mode 0 removes an entry. Git ignores the id, but needs one of the right length.
		fmt.Fprintf(&request, "0 %s\t%s\x00", x.repo.emptyTree(), change.Path)
	}
	for _, change := range written {
		fmt.Fprintf(&request, "%s %s\t%s\x00", change.To.Mode, change.To.ID, change.Path)
	}
	args := []string{"update-index", "--add", "--replace", "-z", "--index-info"}
	_, err := x.repo.run(ctx, call{args: args, env: env, stdin: request.String()})
	return err
}

// Update gives each changed path its new entry in the index, and records the modification times of those files there.
// Without the times, every later `git status` would read the changed files again.
func (x Index) Update(ctx context.Context, changes Changes) error {
	if err := x.SetEntries(ctx, changes); err != nil {
		return err
	}
	_, written := changes.splitDeletions()
	x.refreshPaths(ctx, written.Paths())
	return nil
}

// maxNamedPaths is the number of paths above which refreshing the whole index is faster than naming each path.
const maxNamedPaths = 100

// refreshPaths records the modification times of the given files in the index. It ignores failures, which only make
// `git status` slower.
func (x Index) refreshPaths(ctx context.Context, paths []string) {
	switch {
	case len(paths) > maxNamedPaths:
		_, _ = x.repo.git(ctx, "update-index", "-q", "--unmerged", "--ignore-submodules", "--refresh")
	case len(paths) > 0:
		args := append([]string{"add", "--refresh", "--"}, paths...)
		_, _ = x.repo.run(ctx, call{args: args, env: []string{literalPaths}})
	}
}

// Refresh records the modification times of all files in the index. If a repository has been copied, the recorded times
// are out of date, and every `git status` would read every file. Refresh locks the index, so only a loop that clears
// stale locks after a crash may call it.
func (x Index) Refresh(ctx context.Context) {
	args := []string{"status", "--porcelain", "--untracked-files=no", "--ignore-submodules"}
	// The error is dropped because the next scan fails for the same reason and reports it.
	_, _ = x.repo.run(ctx, call{args: args, env: []string{"GIT_OPTIONAL_LOCKS=1"}})
}

// Restore makes the index hold a tree.
func (x Index) Restore(ctx context.Context, tree string) error {
	changes, err := x.ChangesTo(ctx, tree)
	if err != nil {
		return err
	}
	return x.Update(ctx, changes)
}

// Uncommit updates the index for a caller that is about to move HEAD back from the commit `from` to the commit `to`.
// After that move, the work of the removed commits shows as unstaged changes. Uncommit itself does not move HEAD.
func (x Index) Uncommit(ctx context.Context, from, to string) error {
	changes, err := x.repo.Diff(ctx, from, to)
	if err != nil {
		return err
	}
	return x.Update(ctx, changes)
}

// ErrIndexBusy says that another git process has kept the index locked for too long.
var ErrIndexBusy = loop.Problemf("another git is at work in the project").
	Fix("let it finish, or delete .git/index.lock if there is none")

// WithLock locks the index and calls the function `do`, so that no other git process can stage, commit or switch
// branches meanwhile. The Repo that is passed to `do` uses a copy of the index. If `do` succeeds, the copy replaces the
// index in one step.
func (x Index) WithLock(do func(locked *Repo) error) error {
	l, err := x.repo.layout()
	if err != nil {
		return err
	}
	lock := l.index + ".lock"
	if err := createIndexLock(lock); err != nil {
		return err
	}
	defer func() { _ = os.Remove(lock) }()

	scratch, discard, err := x.scratchCopy()
	if err != nil {
		return err
	}
	defer discard()
	locked, err := x.repo.View(x.repo.Dir, scratch)
	if err != nil {
		return err
	}
	if err := do(locked); err != nil {
		return err
	}

	err = os.Rename(scratch, l.index)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // The repository had no index, and the callback has not made one.
	}
	return err
}

// createIndexLock creates git's lock file for an index. It waits a few seconds if the file already exists.
func createIndexLock(lock string) error {
	for retries := 0; ; retries++ {
		file, err := os.OpenFile(lock, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		switch {
		case err == nil:
			_ = file.Close()
			return nil
		case !errors.Is(err, fs.ErrExist):
			return err
		case retries == lockRetries:
			return ErrIndexBusy
		}
		time.Sleep(lockPause)
	}
}

// scratchIndexPrefix starts the name of a temporary folder that holds a copy of the index.
const scratchIndexPrefix = "ralph-index-"

// scratchCopy copies the index. It returns the path of the copy, and a function that deletes the copy.
func (x Index) scratchCopy() (file string, discard func(), err error) {
	l, err := x.repo.layout()
	if err != nil {
		return "", nil, err
	}
	dir, err := os.MkdirTemp(filepath.Dir(l.index), scratchIndexPrefix)
	if err != nil {
		return "", nil, err
	}
	discard = func() { _ = os.RemoveAll(dir) }
	file = filepath.Join(dir, "index")
	if err := copyIndex(l.index, file); err != nil {
		discard()
		return "", nil, err
	}
	return file, discard, nil
}

// copyIndex copies an index file, by a hard link if possible. A link is safe because git always replaces an index
// and never writes into it. If the index does not exist yet, no copy is made.
func copyIndex(from, to string) error {
	_ = os.Remove(to)
	if err := os.Link(from, to); err == nil || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return filecopy.One(from, to)
}
