package worktree

import (
	"context"
	"slices"
	"time"

	"ralph/loop/filecopy"
	"ralph/loop/repo"
)

// replacement makes the tracked and untracked files of an existing copy match a tree. Ignored files stay.
type replacement struct {
	copy *Copy
	// from is the git tree of the copy's last Reset, or "" if that tree is unknown. The field `to` is the tree that the
	// files must match afterwards. The field `scan` lists what programs have changed since the last Reset.
	from, to string
	scan     repo.Scan
}

// replaceFiles makes the files of an existing copy match a tree. It first saves the files that would be lost because no
// checkpoint holds them, such as new key files.
func replaceFiles(ctx context.Context, c *Copy, tree string) error {
	// A git process that was killed may have left a lock on ralph's index for the copy, so that lock is removed first.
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

	r := replacement{copy: c, to: tree, scan: scan}
	if c.record.At != nil {
		r.from = c.record.At.Tree
	}
	c.record.At = nil
	c.record.Job = nil
	c.scan = nil
	if err := c.save(); err != nil {
		return err
	}
	return r.run(ctx)
}

func (r replacement) run(ctx context.Context) error {
	c := r.copy
	if err := r.removeAdded(ctx, r.scan); err != nil {
		return err
	}
	// An agent's edits to files that are marked skip-worktree or assume-unchanged are saved first. No checkpoint holds
	// those edits, and the checkout below overwrites the files.
	if err := c.keeper().keep(c.hiddenFiles()); err != nil {
		return err
	}

	began := time.Now()
	if err := r.checkOutTracked(ctx); err != nil {
		return err
	}
	if r.from != "" {
		if err := r.dropStaleBytecode(ctx, began); err != nil {
			return err
		}
	}
	if c.spec.ForChecks || r.from != "" && !r.changesIgnoreRules(ctx) {
		return nil
	}
	return r.removeExposed(ctx)
}

// checkOutTracked makes the copy's tracked files match the tree r.to. If the old tree is known, it tries to write only
// the files that differ. If that fails, as it does when git has pruned the old tree, it checks out the whole tree.
func (r replacement) checkOutTracked(ctx context.Context) error {
	files := r.copy.git.WorkTree()
	if r.from != "" && r.writesEveryEdit(ctx) {
		if err := files.CheckOutChanges(ctx, r.from, r.to); err == nil {
			return nil
		}
	}
	return files.CheckOut(ctx, r.to)
}

// writesEveryEdit reports whether every tracked file that a program has edited in the copy also differs between the
// trees r.from and r.to. If so, checking out only the differing files overwrites all the edits, and no full checkout is
// needed.
func (r replacement) writesEveryEdit(ctx context.Context) bool {
	edited := r.scan.Without(func(d repo.Dirty) bool { return d.Untracked }).Paths()
	if len(edited) == 0 {
		return true
	}
	changes, err := r.copy.git.Diff(ctx, r.from, r.to)
	return err == nil && len(slices.DeleteFunc(edited, repo.Among(changes.Paths()))) == 0
}

// changesIgnoreRules reports whether a .gitignore differs between the two trees, or a program has changed one.
func (r replacement) changesIgnoreRules(ctx context.Context) bool {
	changes, err := r.copy.git.Diff(ctx, r.from, r.to)
	return err != nil || slices.ContainsFunc(append(changes.Paths(), r.scan.Paths()...), repo.IsIgnoreFile)
}

// removeExposed saves and removes the files that were ignored before the reset, but that the new tree's ignore rules do
// not match. If they stayed, they would look like the next task's work.
func (r replacement) removeExposed(ctx context.Context) error {
	c := r.copy
	scan, err := c.latestScan(ctx)
	if err != nil {
		return err
	}
	c.scan = nil
	if err := c.keeper().keep(scan.Untracked()); err != nil {
		return err
	}
	return r.removeAdded(ctx, scan)
}

// removeAdded deletes the untracked files that a scan has found in the copy. It leaves the private files that the
// copy's record lists, such as new folders of dependencies. It saves nested repositories and huge files before deleting
// them, because no checkpoint holds them.
func (r replacement) removeAdded(ctx context.Context, scan repo.Scan) error {
	c := r.copy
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
