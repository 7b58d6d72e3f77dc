package repo

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"ralph/loop"
)

// Clean is the checkpoint of a work tree with no change from head.
func Clean(head string) loop.Checkpoint { return loop.Checkpoint{Head: head, Tree: head} }

// Checkpoint stores the scan's files as a git tree. It touches neither the index nor a branch.
func (r *Repo) Checkpoint(ctx context.Context, scan Scan) (loop.Checkpoint, error) {
	if len(scan.Dirty) == 0 {
		return Clean(scan.Head), nil
	}
	tree, err := r.writeTree(ctx, func(index string, env []string) error {
		// A second name for the real index is the quickest start, unless that holds
		// changes which were passed over. Git replaces an index and never writes into one.
		if l, _ := r.layout(); scan.leavesStaged() || !linked(l.index, index) {
			if _, err := r.run(ctx, call{args: []string{"read-tree", r.tree(scan.Head)}, env: env}); err != nil {
				return err
			}
		}
		return r.stage(ctx, env, scan.Paths())
	})
	return loop.Checkpoint{Head: scan.Head, Tree: tree}, err
}

// Overlay returns the tree under with paths as they are in the tree over.
func (r *Repo) Overlay(ctx context.Context, under, over string, paths []string) (string, error) {
	if len(paths) == 0 {
		return under, nil
	}
	return r.writeTree(ctx, func(_ string, env []string) error {
		if _, err := r.run(ctx, call{args: []string{"read-tree", r.tree(under)}, env: env}); err != nil {
			return err
		}
		return r.unstage(ctx, env, over, paths)
	})
}

// writeTree stores the tree that fill puts into an index of its own.
func (r *Repo) writeTree(ctx context.Context, fill func(index string, env []string) error) (string, error) {
	l, err := r.layout()
	if err != nil {
		return "", err
	}
	temp, err := os.MkdirTemp(filepath.Dir(l.index), scratchPrefix)
	if err != nil {
		return "", fmt.Errorf("make a checkpoint: %w", err)
	}
	defer func() { _ = os.RemoveAll(temp) }()
	index := filepath.Join(temp, "index")
	env := []string{"GIT_INDEX_FILE=" + index}
	if err := fill(index, env); err != nil {
		return "", err
	}
	return r.run(ctx, call{args: []string{"write-tree"}, env: env})
}

// unstage makes the index agree with a tree on paths. It changes no file.
func (r *Repo) unstage(ctx context.Context, env []string, tree string, paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	args := []string{"reset", "--quiet", "--pathspec-from-file=-", "--pathspec-file-nul", r.tree(tree)}
	_, err := r.run(ctx, call{args: args, env: env, stdin: nulList(literal(paths))})
	return err
}

// scratchPrefix starts the name of a checkpoint's folder beside the index.
const scratchPrefix = "ralph-index-"

func linked(file, name string) bool {
	err := os.Link(file, name)
	return err == nil || errors.Is(err, fs.ErrNotExist)
}

func (s Scan) leavesStaged() bool {
	return slices.ContainsFunc(s.Left, func(d Dirty) bool { return d.Staged })
}

// stage makes the index agree with the work tree on paths, without looking at any other file.
func (r *Repo) stage(ctx context.Context, env, paths []string) error {
	var gone, present []string
	for _, name := range paths {
		if r.holdsFile(name) {
			present = append(present, name)
		} else {
			gone = append(gone, name)
		}
	}
	update := func(paths []string, flags ...string) error {
		if len(paths) == 0 {
			return nil
		}
		_, err := r.run(ctx, call{args: slices.Concat([]string{"update-index"}, flags, []string{"-z", "--stdin"}), env: env, stdin: nulList(paths)})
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
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if info, err := os.Lstat(filepath.Join(r.Dir, dir)); err != nil || !info.IsDir() {
			return false
		}
	}
	info, err := os.Lstat(filepath.Join(r.Dir, name))
	return err == nil && (!info.IsDir() || IsRoot(filepath.Join(r.Dir, name)))
}
