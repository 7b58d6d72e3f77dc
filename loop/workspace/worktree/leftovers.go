package worktree

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"ralph/loop"
	"ralph/loop/filecopy"
	"ralph/loop/protect"
	"ralph/loop/repo"
	"ralph/loop/workspace"
)

// keepLeftovers keeps what an agent has written in the copy and no snapshot holds: ignored and private files, nested
// repositories, and the stashes and branches of the private repository. Dependencies and build folders are not kept.
func (c *Copy) keepLeftovers(ctx context.Context) error {
	if err := c.keepPrivateFiles(); err != nil {
		return err
	}
	found, err := workspace.Unversioned(ctx, c.git)
	if err != nil {
		return err
	}
	names := slices.Concat(found.All(), c.hiddenFiles())
	if at := c.record.At; at != nil {
		names = append(names, c.git.Submodules().Orphans(ctx, c.spec.Loop.Project.Root, at.Tree)...)
	}
	// A file that was ignored when the loop began is in no snapshot, even if git no longer ignores it.
	scan, err := c.latestScan(ctx)
	if err != nil {
		return err
	}
	s, err := c.spec.Loop.State()
	if err != nil {
		return err
	}
	excluded, err := c.spec.Trusted.Excluded(s)
	if err != nil {
		return err
	}
	names = append(names, slices.DeleteFunc(repo.Scan{Dirty: scan.Skipped}.Paths(), func(name string) bool {
		return !excluded.Ignores(name)
	})...)
	files, err := c.spec.Trusted.TaskFiles(s)
	if err != nil {
		return err
	}
	slices.Sort(names)
	isProtected := protect.Matcher(s.Contract)
	isTrusted := func(name string) bool { return files.Holds(name) || isProtected(name) }
	if err := c.keep(slices.DeleteFunc(slices.Compact(names), isTrusted)); err != nil {
		return err
	}
	return c.keepStrays(ctx)
}

// keep saves the files below names that were written in the copy, and says where they are.
func (c *Copy) keep(names []string) error {
	if c.spec.ForChecks {
		return nil
	}
	var items []filecopy.Item
	for _, name := range names {
		items = append(items, filecopy.Files(workspace.ListFiles(c.Folder, name, workspace.IsDisposable))...)
	}
	return c.keepItems(items)
}

// keepItems is keep for a list of files.
func (c *Copy) keepItems(items []filecopy.Item) error {
	written := slices.DeleteFunc(items, func(item filecopy.Item) bool {
		return !item.ChangedSince(c.record.Ready) || c.isTheUsers(item)
	})
	if len(written) == 0 {
		return nil
	}
	l := c.spec.Loop
	dir := filepath.Join(l.KeptDir(), "worker-"+c.spec.Name+time.Now().Format("-20060102-150405.000"))
	for _, item := range written {
		if err := filecopy.Move(c.Folder.Path(item.Name), filepath.Join(dir, item.Name)); err != nil {
			return fmt.Errorf("keep %s: %w", item.Name, err)
		}
	}
	l.Warn(fmt.Sprintf("No commit holds these files, which were written in a worktree: %s. They are kept in %s",
		loop.Abbreviate(filecopy.Names(written)), dir))
	return nil
}

func (c *Copy) keepStrays(ctx context.Context) error {
	l := c.spec.Loop
	var refs []string
	for _, commit := range c.machine.Strays(ctx) {
		ref := l.Ref("stray-" + commit[:min(len(commit), 7)])
		if err := c.git.Refs().Keep(ctx, ref, repo.Clean(commit), "a stash or a branch that an agent made"); err != nil {
			return err
		}
		refs = append(refs, ref)
	}
	if len(refs) > 0 {
		l.Note(loop.Note{Text: "The stashes and branches that an agent made in its worktree are at " + loop.Abbreviate(refs)})
	}
	return nil
}
