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
	// hidden is the full path of the folder with the user's versions of the files that are marked skip-worktree or
	// assume-unchanged.
	hidden string
	// since is the time at which ralph finished making the copy. A file that is older cannot be an agent's work.
	since time.Time
}

func (c *Copy) keeper() keeper {
	return keeper{spec: c.spec, tree: c.Folder, hidden: c.home.Path(hiddenDir), since: c.record.Ready}
}

// keep moves the files at and below the given paths into the loop's folder of kept files, if they were written in the
// copy. It leaves out dependencies and build output. It does nothing in a copy that is only for checking work.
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

// keepItems moves files from the copy into the loop's folder of kept files, and warns the user. It moves only the items
// that were written after the copy was made, and that differ from the user's own files.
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

// isTheUsers reports whether a file in the copy is the same as the user's own file. It compares the file with the one
// in the project, and with the user's version that was saved in hiddenDir, if there is one.
func (k keeper) isTheUsers(item filecopy.Item) bool {
	return item.SameIn(k.spec.Loop.Project.Root) || item.SameIn(k.hidden)
}
