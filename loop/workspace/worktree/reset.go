package worktree

import (
	"context"
	"fmt"
	"slices"
	"time"

	"ralph/loop"
	"ralph/loop/filecopy"
	"ralph/loop/repo"
)

// Reset makes the copy hold a checkpoint, and first makes the copy if need be.
func (c *Copy) Reset(ctx context.Context, to loop.Checkpoint) error {
	to.Index = ""
	if c.isUntouchedAt(to) {
		return c.point(ctx, to)
	}
	if err := c.checkOut(ctx, to); err != nil {
		return fmt.Errorf("prepare the workspace %s: %w", c.Folder, err)
	}
	if !c.record.isReady() {
		c.record.Ready = time.Now()
	}
	c.record.At = &to
	c.record.Written = time.Now()
	c.scan = &repo.Scan{}
	return c.save()
}

// isUntouchedAt reports whether the copy is known to hold a checkpoint, with no change since the last Reset.
func (c *Copy) isUntouchedAt(at loop.Checkpoint) bool {
	if c.record.At == nil || *c.record.At != at || c.scan == nil {
		return false
	}
	return len(c.scan.Dirty) == 0 && len(c.scan.Submodules) == 0 && len(c.scan.Unstorable()) == 0
}

func (c *Copy) checkOut(ctx context.Context, to loop.Checkpoint) error {
	if c.record.isReady() {
		if err := c.replaceFiles(ctx, to); err != nil {
			return err
		}
		return c.finishCheckout(ctx, to)
	}
	if err := c.create(ctx); err != nil {
		return err
	}
	if err := c.git.WorkTree().CheckOut(ctx, to.Tree); err != nil {
		return err
	}
	return c.finishCheckout(ctx, to)
}

// replaceFiles makes the tracked and untracked files of an existing copy match a checkpoint. Ignored files stay.
func (c *Copy) replaceFiles(ctx context.Context, to loop.Checkpoint) error {
	// A git that was killed may have left the lock of the copy's own index.
	if err := c.home.Remove("index.lock"); err != nil {
		return err
	}
	scan, err := c.latestScan(ctx)
	if err != nil {
		return err
	}
	if err := c.keepPrivateFiles(); err != nil {
		return err
	}

	from := c.record.At
	c.record.At = nil
	c.record.Job = nil
	c.scan = nil
	if err := c.save(); err != nil {
		return err
	}
	if err := c.removeAdded(ctx, scan); err != nil {
		return err
	}
	// The checkout replaces skip-worktree and assume-unchanged files, and no snapshot has an agent's edits to them.
	if err := c.keeper().keep(c.hiddenFiles()); err != nil {
		return err
	}

	began := time.Now()
	if err := c.checkOutTracked(ctx, scan, from, to.Tree); err != nil {
		return err
	}
	if from != nil {
		if err := c.dropStaleBytecode(ctx, scan, from.Tree, to.Tree, began); err != nil {
			return err
		}
	}
	if c.spec.ForChecks || from != nil && !c.changesIgnoreRules(ctx, scan, from.Tree, to.Tree) {
		return nil
	}
	return c.removeExposed(ctx)
}

// checkOutTracked makes the tracked files match a tree. If the copy's earlier checkpoint, from, is known, it tries to
// write only the files that differ. That shortcut fails if git has pruned the earlier tree.
func (c *Copy) checkOutTracked(ctx context.Context, scan repo.Scan, from *loop.Checkpoint, tree string) error {
	if from != nil && c.writesEveryEdit(ctx, scan, from.Tree, tree) {
		if err := c.git.WorkTree().CheckOutChanges(ctx, from.Tree, tree); err == nil {
			return nil
		}
	}
	return c.git.WorkTree().CheckOut(ctx, tree)
}

// changesIgnoreRules reports whether a .gitignore differs between two trees, or is among a scan's changes.
func (c *Copy) changesIgnoreRules(ctx context.Context, scan repo.Scan, from, to string) bool {
	changes, err := c.git.Diff(ctx, from, to)
	return err != nil || slices.ContainsFunc(append(changes.Paths(), scan.Paths()...), repo.IsIgnoreFile)
}

// removeExposed saves and removes the files that git no longer ignores, which would look like the next task's work.
func (c *Copy) removeExposed(ctx context.Context) error {
	scan, err := c.latestScan(ctx)
	if err != nil {
		return err
	}
	c.scan = nil
	if err := c.keeper().keep(scan.Untracked()); err != nil {
		return err
	}
	return c.removeAdded(ctx, scan)
}

// writesEveryEdit reports whether going from one tree to another writes each tracked file that a program has edited.
func (c *Copy) writesEveryEdit(ctx context.Context, scan repo.Scan, from, to string) bool {
	edited := scan.Without(func(d repo.Dirty) bool { return d.Untracked }).Paths()
	if slices.ContainsFunc(scan.Skipped, func(d repo.Dirty) bool { return d.Unstorable && !d.Untracked }) {
		return false
	}
	if len(edited) == 0 {
		return true
	}
	changes, err := c.git.Diff(ctx, from, to)
	return err == nil && len(slices.DeleteFunc(edited, repo.Among(changes.Paths()))) == 0
}

// removeAdded removes the files that programs have added.
func (c *Copy) removeAdded(ctx context.Context, scan repo.Scan) error {
	notWork, err := c.notWork()
	if err != nil {
		return err
	}
	for _, name := range slices.DeleteFunc(scan.Unstorable(), notWork) {
		if err := c.keeper().keep([]string{name}); err != nil {
			return err
		}
		if err := filecopy.RemoveAll(c.Folder.Path(name)); err != nil {
			return err
		}
	}
	var added repo.Changes
	for _, dirty := range scan.Dirty {
		if dirty.Untracked && !c.record.Private.Holds(dirty.Path) {
			added = append(added, repo.Change{Path: dirty.Path})
		}
	}
	return c.git.Disk().Write(ctx, added)
}

// finishCheckout restores the user's hidden files, checks out the submodules, and updates the copy's git folder.
func (c *Copy) finishCheckout(ctx context.Context, to loop.Checkpoint) error {
	hidden := c.home.Path(hiddenDir)
	isFolderNow := func(item filecopy.Item) bool {
		info, err := c.Folder.Lstat(item.Name)
		return err == nil && info.IsDir()
	}
	items := slices.DeleteFunc(unobstructed(c.Folder, filecopy.List(hidden, ".", nil)), isFolderNow)
	if err := filecopy.Copy(hidden, string(c.Folder), items); err != nil {
		return err
	}
	if err := c.git.Submodules().CheckOut(ctx, c.spec.Loop.Project.Root, to); err != nil {
		return err
	}
	return c.point(ctx, to)
}
