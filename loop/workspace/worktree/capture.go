package worktree

import (
	"context"
	"fmt"
	"slices"

	"ralph/loop/repo"
	"ralph/loop/workspace"
)

// notWork returns a function that matches the files whose changes are not an agent's work. Those are the files of
// [protect.Trusted.NotWork], and the files that installing dependencies has made in the copy.
func (c *Copy) notWork() (func(string) bool, error) {
	notWork, err := c.spec.Trusted.NotWork()
	installed := repo.Among(c.record.Installed)
	return func(name string) bool { return notWork(name) || installed(name) }, err
}

// latestScan lists the copy's files that have changed since the last Reset, and skips those that are not an agent's
// work. The result is cached until the files may have changed again.
func (c *Copy) latestScan(ctx context.Context) (repo.Scan, error) {
	if c.scan != nil {
		return *c.scan, nil
	}
	scan, err := c.git.WorkTree().Scan(ctx)
	if err != nil {
		return scan, err
	}
	if at := c.record.At; at != nil {
		scan.Head = at.Head
		// Programs in the copy use a git index of their own. A file that they have added to that index is treated as
		// tracked, even if git's ignore rules match it.
		added, dropped := c.machine.IndexChanges(ctx, at.Tree)
		isAdded := repo.Among(added)
		scan.Dirty = slices.DeleteFunc(scan.Dirty, func(d repo.Dirty) bool { return d.Untracked && isAdded(d.Path) })
		for _, name := range slices.DeleteFunc(added, repo.Among(scan.Unstorable())) {
			scan.Dirty = append(scan.Dirty, repo.Dirty{Path: name, Untracked: true, Added: true})
		}
		for _, name := range dropped {
			scan.Dirty = append(scan.Dirty, repo.Dirty{Path: name, Dropped: true})
		}
	}
	notWork, err := c.notWork()
	if err != nil {
		return scan, err
	}
	scan = scan.Without(func(d repo.Dirty) bool { return notWork(d.Path) })
	c.scan = &scan
	return scan, nil
}

// Capture stores the copy's files as a checkpoint. It leaves out the files that are never part of the work, such as the
// task files and new key files. If an agent has made commits in the copy, the checkpoint has their changes as
// uncommitted changes, and does not have the commits.
func (c *Copy) Capture(ctx context.Context) (workspace.Snapshot, error) {
	if c.record.At == nil {
		return workspace.Snapshot{}, fmt.Errorf("the workspace %s holds nothing yet", c.Folder)
	}
	at := *c.record.At
	scan, err := c.latestScan(ctx)
	if err != nil {
		return workspace.Snapshot{}, err
	}
	stored := scan.Without(func(d repo.Dirty) bool { return c.spec.ForChecks && d.Untracked && !d.Added })
	stored, err = c.withoutPrivateFiles(ctx, stored)
	if err != nil {
		return workspace.Snapshot{}, err
	}
	now, err := c.git.WorkTree().Checkpoint(ctx, stored)
	if err != nil {
		return workspace.Snapshot{}, err
	}
	if len(stored.Dirty) == 0 {
		now.Head, now.Tree = at.Head, at.Tree
	}
	if !c.spec.ForChecks {
		ref := c.spec.Loop.Ref("worker-" + c.spec.Name)
		err = c.git.Submodules().KeepInProject(ctx, c.spec.Loop.Project.Root, ref, at, now)
	}
	snapshot := workspace.NewSnapshot(now, scan)
	snapshot.Private = c.record.Private
	return snapshot, err
}
