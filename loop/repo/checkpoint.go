package repo

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"ralph/loop"
)

// Clean returns the checkpoint of a work tree that is at the commit `head` and has no uncommitted changes.
func Clean(head string) loop.Checkpoint { return loop.Checkpoint{Head: head, Tree: head} }

// IndexOf returns the tree that git's index held at the checkpoint `at`. If the checkpoint records no staged changes,
// it returns the checkpoint's head commit.
func IndexOf(at loop.Checkpoint) string { return cmp.Or(at.Index, at.Head) }

// Checkpoint stores the changed files in scan.Dirty, the staged changes and the changes in submodules as git trees, and
// returns the checkpoint that names those trees. It changes neither the index nor any branch.
func (w WorkTree) Checkpoint(ctx context.Context, scan Scan) (loop.Checkpoint, error) {
	point := Clean(scan.Head)
	var err error
	point.Submodules, err = w.repo.Submodules().checkpoint(ctx, scan.Submodules)
	if err != nil {
		return point, err
	}
	isStaged := func(d Dirty) bool { return d.Staged }
	skipsStaged := slices.ContainsFunc(scan.Skipped, isStaged)
	if len(scan.Dirty) == 0 && !skipsStaged {
		return point, nil
	}

	index, discard, err := w.repo.Index().scratchCopy()
	if err != nil {
		return point, fmt.Errorf("make a checkpoint: %w", err)
	}
	defer discard()
	env := withIndex(index)
	writeTree := call{args: []string{"write-tree"}, env: env}

	// The index is stored only if it has staged changes and no unresolved conflicts, because git cannot make a tree
	// from an index with conflicts.
	hasStaged := skipsStaged || slices.ContainsFunc(scan.Dirty, isStaged)
	if hasStaged && len(scan.Unmerged()) == 0 {
		point.Index, err = w.repo.run(ctx, writeTree)
		if err != nil {
			return point, err
		}
	}
	if len(scan.Dirty) == 0 {
		return point, nil
	}

	// Some files that the scan has skipped have staged changes, which must stay out of the checkpoint's Tree. So the
	// temporary index is reset to the head commit before that tree is built.
	if skipsStaged {
		args := []string{"read-tree", "--reset", "-i", w.repo.orEmptyTree(scan.Head)}
		if _, err := w.repo.run(ctx, call{args: args, env: env}); err != nil {
			return point, err
		}
	}
	if err := w.stage(ctx, env, scan); err != nil {
		return point, err
	}
	point.Tree, err = w.repo.run(ctx, writeTree)
	return point, err
}

// stage puts the changed files in scan.Dirty into a git index, and looks at no other file. The variable GIT_INDEX_FILE
// in `env` names that index.
func (w WorkTree) stage(ctx context.Context, env []string, scan Scan) error {
	isDropped := Among(pathsWhere(scan.Dirty, func(d Dirty) bool { return d.Dropped }))
	var gone, present []string
	for _, name := range scan.Paths() {
		if !isDropped(name) && w.repo.Disk().holdsFile(name) {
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
		_, err := w.repo.run(ctx, call{args: args, env: env, stdin: joinNul(paths)})
		return err
	}
	if err := update(gone, "--force-remove"); err != nil {
		return err
	}
	return update(present, "--add", "--remove", "--replace")
}
