package worktree

import (
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"ralph/loop"
	"ralph/loop/filecopy"
	"ralph/loop/folder"
	"ralph/loop/workspace"
)

// keeper moves files that only a copy has into the loop's folder of kept files, and tells the user where they are.
type keeper struct {
	spec Spec
	tree folder.Folder
	// hidden is the full path of the copy's hiddenDir.
	hidden string
	// since is when the copy was ready. An older file cannot be an agent's work.
	since time.Time
}

func (c *Copy) keeper() keeper {
	return keeper{spec: c.spec, tree: c.Folder, hidden: c.home.Path(hiddenDir), since: c.record.Ready}
}

// keep saves what was written in the named files and folders, except for dependencies and build output.
// It does nothing in a copy for checks.
func (k keeper) keep(names []string) error {
	if k.spec.ForChecks {
		return nil
	}
	var items []filecopy.Item
	for _, name := range names {
		items = append(items, filecopy.Files(workspace.ListFiles(k.tree, name, workspace.IsDisposable))...)
	}
	return k.keepItems(items)
}

// keepItems saves the items that were written in the copy and differ from the user's own files.
func (k keeper) keepItems(items []filecopy.Item) error {
	written := slices.DeleteFunc(items, func(item filecopy.Item) bool {
		return !item.ChangedSince(k.since) || k.isTheUsers(item)
	})
	if len(written) == 0 {
		return nil
	}
	l := k.spec.Loop
	dir := filepath.Join(l.KeptDir(), "worker-"+k.spec.Name+time.Now().Format("-20060102-150405.000"))
	for _, item := range written {
		if err := filecopy.Move(k.tree.Path(item.Name), filepath.Join(dir, item.Name)); err != nil {
			return fmt.Errorf("keep %s: %w", item.Name, err)
		}
	}
	l.Warn(fmt.Sprintf("No commit holds these files, which were written in a worktree: %s. They are kept in %s",
		loop.Abbreviate(filecopy.Names(written)), dir))
	return nil
}

// isTheUsers reports whether a file of the copy is the same as the user's file, now or when the copy was made.
func (k keeper) isTheUsers(item filecopy.Item) bool {
	return item.SameIn(k.spec.Loop.Project.Root) || item.SameIn(k.hidden)
}
