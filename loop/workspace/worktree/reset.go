package worktree

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"ralph/loop"
	"ralph/loop/filecopy"
	"ralph/loop/repo"
)

// Reset makes the copy hold a checkpoint, and first makes the copy if need be.
func (c *Copy) Reset(ctx context.Context, to loop.Checkpoint) error {
	to.Index = ""
	if c.record.At != nil && *c.record.At == to && c.scan != nil && len(c.scan.Dirty)+len(c.scan.Submodules)+len(c.scan.Unstorable()) == 0 {
		return c.point(ctx, to)
	}
	var err error
	if c.exists() {
		err = c.replaceFiles(ctx, to)
	} else if err = c.create(ctx); err == nil {
		err = c.git.WorkTree().CheckOut(ctx, to.Tree)
	}
	if err == nil {
		err = c.finishCheckout(ctx, to)
	}
	if err != nil {
		return fmt.Errorf("prepare the workspace %s: %w", c.Folder, err)
	}
	if !c.exists() {
		c.record.Ready = time.Now()
	}
	c.record.At, c.record.Written, c.scan = &to, time.Now(), &repo.Scan{}
	return c.save()
}

// replaceFiles makes the files that git sees those of a checkpoint.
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
	c.record.At, c.record.Job, c.scan = nil, nil, nil
	if err := c.save(); err != nil {
		return err
	}
	if err := c.removeAdded(ctx, scan); err != nil {
		return err
	}
	// The checkout replaces the files that git was told not to look at, and no snapshot has an agent's edits to them.
	if err := c.keep(c.hiddenFiles()); err != nil {
		return err
	}
	began := time.Now()
	// The short way also fails if git has pruned the old tree.
	if from == nil || !c.writesEveryEdit(ctx, scan, from.Tree, to.Tree) || c.git.WorkTree().CheckOutChanges(ctx, from.Tree, to.Tree) != nil {
		err = c.git.WorkTree().CheckOut(ctx, to.Tree)
	}
	if err == nil && from != nil {
		err = c.dropStaleBytecode(ctx, scan, from.Tree, to.Tree, began)
	}
	if err != nil || c.spec.ForChecks || from != nil && !c.changesIgnoreRules(ctx, scan, from.Tree, to.Tree) {
		return err
	}
	return c.removeExposed(ctx)
}

// dropStaleBytecode removes what Python has compiled from the files that were just replaced. Python trusts that as long
// as the source has the same size and the same time in whole seconds, so only a file that was written twice in one
// second can deceive it.
func (c *Copy) dropStaleBytecode(ctx context.Context, scan repo.Scan, from, to string, began time.Time) error {
	isSameSecond := began.Add(-clockLag).Unix() <= c.record.Written.Unix()
	replaced := scan.Paths()
	if isSameSecond && c.tracksPython() {
		changes, err := c.git.Diff(ctx, from, to)
		if err != nil {
			return err
		}
		replaced = append(replaced, changes.Paths()...)
	}
	for _, name := range replaced {
		stem, isPython := strings.CutSuffix(path.Base(name), ".py")
		if !isPython {
			continue
		}
		cache := path.Join(path.Dir(name), "__pycache__")
		compiled, _ := fs.ReadDir(c.Folder, cache) // most folders have none
		for _, file := range compiled {
			if !strings.HasPrefix(file.Name(), stem+".") {
				continue
			}
			if err := c.Folder.Remove(path.Join(cache, file.Name())); err != nil {
				return err
			}
		}
	}
	return nil
}

// clockLag is more than the clock that stamps files can be behind.
const clockLag = 50 * time.Millisecond

// tracksPython looks at git's index, in which each path ends with a zero byte. Asking git would cost a process.
func (c *Copy) tracksPython() bool {
	index, err := os.ReadFile(c.home.Path("index"))
	return err != nil || bytes.Contains(index, []byte(".py\x00"))
}

// changesIgnoreRules reports whether going from a tree, with the scan's changes, to another may change what git ignores.
func (c *Copy) changesIgnoreRules(ctx context.Context, scan repo.Scan, from, to string) bool {
	changes, err := c.git.Diff(ctx, from, to)
	return err != nil || slices.ContainsFunc(append(changes.Paths(), scan.Paths()...), repo.IsIgnoreFile)
}

// removeExposed keeps and removes the files that git no longer ignores. They would pass for the next task's work.
func (c *Copy) removeExposed(ctx context.Context) error {
	scan, err := c.latestScan(ctx)
	if err != nil {
		return err
	}
	c.scan = nil
	if err := c.keep(scan.Without(func(d repo.Dirty) bool { return !d.Untracked }).Paths()); err != nil {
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
		if err := c.keep([]string{name}); err != nil {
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

// finishCheckout adds what git's own checkout does not bring.
func (c *Copy) finishCheckout(ctx context.Context, to loop.Checkpoint) error {
	hidden := c.home.Path(hiddenDir)
	isFolderNow := func(item filecopy.Item) bool {
		info, err := c.Folder.Lstat(item.Name)
		return err == nil && info.IsDir()
	}
	items := slices.DeleteFunc(c.unobstructed(filecopy.List(hidden, ".", nil)), isFolderNow)
	if err := filecopy.Copy(hidden, string(c.Folder), items); err != nil {
		return err
	}
	if err := c.git.Submodules().CheckOut(ctx, c.spec.Loop.Project.Root, to); err != nil {
		return err
	}
	return c.point(ctx, to)
}
