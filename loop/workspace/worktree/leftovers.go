package worktree

import (
	"context"
	"slices"

	"ralph/loop"
	"ralph/loop/protect"
	"ralph/loop/repo"
	"ralph/loop/store"
	"ralph/loop/workspace"
)

// keepLeftovers saves what an agent has made in the copy and no checkpoint holds. That means ignored files, key files,
// .env files, nested repositories, and the stashes and branches in the copy's git folder. Dependencies and build
// folders are not saved.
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
	// The files that git ignored when the loop began are saved too. No checkpoint holds such a file, even if git has
	// since stopped ignoring it.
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
	if err := c.keeper().keep(slices.DeleteFunc(slices.Compact(names), isTrusted)); err != nil {
		return err
	}
	return keepStrays(ctx, c.spec.Loop, c.git, c.machine.Strays(ctx))
}

// keepStrays gives a ref to each stash and branch that an agent has made in a copy, and tells the user of the refs.
func keepStrays(ctx context.Context, l *store.Loop, git *repo.Repo, commits []string) error {
	var refs []string
	for _, commit := range commits {
		ref := l.Ref("stray-" + commit[:min(len(commit), 7)])
		if err := git.Refs().Keep(ctx, ref, repo.Clean(commit), "a stash or a branch that an agent made"); err != nil {
			return err
		}
		refs = append(refs, ref)
	}
	if len(refs) > 0 {
		text := "The stashes and branches that an agent made in its worktree are at " + loop.Abbreviate(refs)
		l.Note(loop.Note{Text: text})
	}
	return nil
}
