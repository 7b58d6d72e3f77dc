package worktree

import (
	"context"
	"slices"

	"ralph/loop/filecopy"
	"ralph/loop/repo"
	"ralph/loop/secret/leak"
	"ralph/loop/workspace"
)

// withoutPrivateFiles returns the scan without its new key files, .env files and dependency folders, so that no
// checkpoint holds them. It lists those files in c.record.Private.
func (c *Copy) withoutPrivateFiles(ctx context.Context, scan repo.Scan) (repo.Scan, error) {
	if c.spec.ForChecks {
		return scan, nil
	}
	s, err := c.spec.Loop.State()
	if err != nil {
		return scan, err
	}
	// The check for private files needs to know which files the user had left uncommitted. In a copy those files look
	// tracked, so they are found by comparing the tree that the task started from with its head commit.
	base := s.Workers[c.spec.Worker].Job.Base
	uncommitted, err := c.git.Diff(ctx, base.Head, base.Tree)
	if err != nil {
		return scan, err
	}
	leaks := workspace.Leaks{Loop: c.spec.Loop, Trusted: c.spec.Trusted, Git: c.git}
	check := leaks.OfWorker(s, c.spec.Worker, c.Folder)
	for _, change := range uncommitted {
		if !change.From.Exists() {
			check.Users = append(check.Users, change.Path)
		}
	}
	isUsers := repo.Among(check.Users)
	added := scan.Without(func(d repo.Dirty) bool { return !d.Untracked && !isUsers(d.Path) })
	private, err := check.PrivateOnDisk(ctx, c.record.At.Head, added.Paths())
	if err != nil {
		return scan, err
	}
	if !slices.Equal(private, c.record.Private) {
		c.record.Private = private
		err = c.save()
	}
	return scan.Without(func(d repo.Dirty) bool { return private.Holds(d.Path) }), err
}

// keepPrivateFiles moves the key files and .env files that the latest Capture left out into the loop's folder of kept
// files. Folders of dependencies stay in the copy.
func (c *Copy) keepPrivateFiles() error {
	var files []filecopy.Item
	var dependencies leak.Privates
	for _, private := range c.record.Private {
		if private.Kind == leak.Dependencies {
			dependencies = append(dependencies, private)
		} else {
			files = append(files, filecopy.List(string(c.Folder), private.Path, nil)...)
		}
	}
	if err := c.keeper().keepItems(filecopy.Files(files)); err != nil {
		return err
	}
	c.record.Private = dependencies
	return nil
}
