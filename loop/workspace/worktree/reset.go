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

// Reset makes the copy's files match the checkpoint `to`. If the copy does not exist yet, Reset creates it.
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
		if err := replaceFiles(ctx, c, to.Tree); err != nil {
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

// finishCheckout does the last steps of a Reset, once the tracked files have been written. It restores the user's
// versions of files that are marked skip-worktree or assume-unchanged, and checks out the submodules. It then makes the
// copy's git branch and index match the checkpoint `to`.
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
