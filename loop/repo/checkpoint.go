package repo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"ralph/loop"
	"ralph/loop/filecopy"
)

// Clean is the checkpoint of a work tree with no change from head.
func Clean(head string) loop.Checkpoint { return loop.Checkpoint{Head: head, Tree: head} }

// scratchPrefix starts the name of a checkpoint's folder beside the index.
const scratchPrefix = "ralph-index-"

// Checkpoint stores the scan's files, the index and the changes in submodules as git trees.
// It touches neither the index nor a branch.
func (r *Repo) Checkpoint(ctx context.Context, scan Scan) (loop.Checkpoint, error) {
	point := Clean(scan.Head)
	var err error
	if point.Submodules, err = r.Submodules().checkpoint(ctx, scan.Submodules); err != nil {
		return point, err
	}
	isStaged := func(d Dirty) bool { return d.Staged }
	leavesStaged := slices.ContainsFunc(scan.Left, isStaged)
	if len(scan.Dirty) == 0 && !leavesStaged {
		return point, nil
	}
	index, discard, err := r.scratchIndex()
	if err != nil {
		return point, fmt.Errorf("make a checkpoint: %w", err)
	}
	defer discard()
	env := []string{"GIT_INDEX_FILE=" + index}
	writeTree := call{args: []string{"write-tree"}, env: env}
	if (leavesStaged || slices.ContainsFunc(scan.Dirty, isStaged)) && len(scan.Unmerged()) == 0 {
		if point.Index, err = r.run(ctx, writeTree); err != nil {
			return point, err
		}
	}
	if len(scan.Dirty) == 0 {
		return point, nil
	}
	if leavesStaged {
		if _, err := r.run(ctx, call{args: []string{"read-tree", "--reset", "-i", r.tree(scan.Head)}, env: env}); err != nil {
			return point, err
		}
	}
	if err := r.stage(ctx, env, scan); err != nil {
		return point, err
	}
	point.Tree, err = r.run(ctx, writeTree)
	return point, err
}

// scratchIndex returns the path of a copy of the index, and what deletes that copy.
func (r *Repo) scratchIndex() (index string, discard func(), err error) {
	l, err := r.layout()
	if err != nil {
		return "", nil, err
	}
	dir, err := os.MkdirTemp(filepath.Dir(l.index), scratchPrefix)
	if err != nil {
		return "", nil, err
	}
	discard = func() { _ = os.RemoveAll(dir) }
	index = filepath.Join(dir, "index")
	if err := copyIndex(l.index, index); err != nil {
		discard()
		return "", nil, err
	}
	return index, discard, nil
}

// copyIndex gives an index a second name where it can. That is safe, because git replaces an index and never writes
// into one. A repository that has no index yet gets no copy.
func copyIndex(index, name string) error {
	_ = os.Remove(name)
	if err := os.Link(index, name); err == nil || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return filecopy.One(index, name)
}

// Overlay returns the tree under with the paths that match as they are in the tree over.
func (r *Repo) Overlay(ctx context.Context, under, over string, match func(string) bool) (string, error) {
	changes, err := r.Diff(ctx, under, over)
	if err != nil {
		return "", err
	}
	wanted := changes.Only(match)
	if len(wanted) > 0 && len(wanted) == len(changes) {
		return over, nil
	}
	return r.Apply(ctx, under, wanted)
}

// CheckOut makes the index, and the files that it has or gets, what they are in tree. Whatever is in their way is
// lost, so it is not for a user's own work tree.
func (r *Repo) CheckOut(ctx context.Context, tree string) error {
	_, err := r.git(ctx, "read-tree", "--reset", "-u", "--no-recurse-submodules", r.tree(tree))
	return err
}

// CheckOutChanges is CheckOut for an index that holds the tree from. It is faster, because it looks only at the files
// that differ between the two trees.
func (r *Repo) CheckOutChanges(ctx context.Context, from, to string) error {
	_, err := r.git(ctx, "read-tree", "--reset", "-u", "--no-recurse-submodules", r.tree(from), r.tree(to))
	return err
}

// IndexOf is the tree that a checkpoint's index holds.
func IndexOf(at loop.Checkpoint) string { return cmp.Or(at.Index, at.Head) }

// Restage returns the index that has the staged changes of a checkpoint on top of another head, less those to files
// that differ between the two heads. It is "" if no change is left.
func (r *Repo) Restage(ctx context.Context, at loop.Checkpoint, head string) (string, error) {
	if at.Index == "" || at.Head == head {
		return at.Index, nil
	}
	return r.CarryOver(ctx, at.Head, at.Index, head)
}

// CarryOver lays the changes from one commit to a tree over another commit, and returns that tree. It leaves out
// the files that differ between the two commits, and returns "" if no change is left.
func (r *Repo) CarryOver(ctx context.Context, from, tree, onto string) (string, error) {
	changes, err := r.Diff(ctx, from, tree)
	if err != nil {
		return "", err
	}
	committed, err := r.Diff(ctx, from, onto)
	if err != nil {
		return "", err
	}
	if changes = changes.Without(Colliding(committed.Paths())); len(changes) == 0 {
		return "", nil
	}
	return r.Apply(ctx, onto, changes)
}

// stage makes the index agree with the work tree on a scan's files, without looking at any other file.
func (r *Repo) stage(ctx context.Context, env []string, scan Scan) error {
	isDropped := Among(scan.Without(func(d Dirty) bool { return !d.Dropped }).Paths())
	var gone, present []string
	for _, name := range scan.Paths() {
		if !isDropped(name) && r.holdsFile(name) {
			present = append(present, name)
		} else {
			gone = append(gone, name)
		}
	}
	update := func(paths []string, flags ...string) error {
		if len(paths) == 0 {
			return nil
		}
		args := slices.Concat([]string{"update-index"}, flags, []string{"-z", "--stdin"})
		_, err := r.run(ctx, call{args: args, env: env, stdin: nulList(paths)})
		return err
	}
	if err := update(gone, "--force-remove"); err != nil {
		return err
	}
	return update(present, "--add", "--remove", "--replace")
}

// holdsFile reports whether name is a file, a link or a submodule, with no link
// on the way to it. Git refuses any other path.
func (r *Repo) holdsFile(name string) bool {
	info, exists := r.lstat(name)
	return exists && (!info.IsDir() || IsRoot(r.path(name)))
}

// ErrIndexBusy says that another git has held the lock of the index for too long.
var ErrIndexBusy = loop.Problemf("another git is at work in the project").
	Fix("let it finish, or delete .git/index.lock if there is none")

// WithIndexLocked calls do while no other git can stage, commit or switch branches in the work tree. What do changes
// in the index, through the Repo that it is given, takes effect in one step if it returns nil.
func (r *Repo) WithIndexLocked(do func(locked *Repo) error) error {
	l, err := r.layout()
	if err != nil {
		return err
	}
	lock := l.index + ".lock"
	for retries := 0; ; retries++ {
		file, err := os.OpenFile(lock, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err == nil {
			_ = file.Close()
			break
		}
		if !errors.Is(err, fs.ErrExist) {
			return err
		}
		if retries == lockRetries {
			return ErrIndexBusy
		}
		time.Sleep(lockPause)
	}
	defer func() { _ = os.Remove(lock) }()
	index, discard, err := r.scratchIndex()
	if err != nil {
		return err
	}
	defer discard()
	locked, err := r.View(r.Dir, index)
	if err != nil {
		return err
	}
	if err := do(locked); err != nil {
		return err
	}
	if err := os.Rename(index, l.index); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
