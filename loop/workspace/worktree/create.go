package worktree

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"ralph/loop/filecopy"
	"ralph/loop/workspace"
)

// hiddenDir is the name of a folder that ralph keeps for each copy of the project. It holds the user's versions of the
// tracked files that are marked skip-worktree or assume-unchanged. Each git checkout overwrites those files in the
// copy, so they are copied back from this folder afterwards.
const hiddenDir = "hidden"

func (c *Copy) hiddenFiles() []string {
	return filecopy.Names(filecopy.Files(filecopy.List(c.home.Path(hiddenDir), ".", nil)))
}

// create makes a new folder for the copy, with its git folder and the user's ignored files. It does not check out the
// tracked files.
func (c *Copy) create(ctx context.Context) error {
	s, err := c.spec.Loop.State()
	if err != nil {
		return err
	}
	if err := filecopy.RemoveAll(string(c.home)); err != nil {
		return err
	}
	if err := os.MkdirAll(string(c.Folder), 0o777); err != nil {
		return err
	}
	if err := c.home.WriteData(nameFile, []byte(filepath.Base(string(c.Folder)))); err != nil {
		return err
	}
	needsSetup := s.Contract.Parallel.Setup != "" && c.spec.Sandbox == nil
	c.record = record{InstalledFor: s.Origin.Tree, Incomplete: needsSetup}
	if err := c.gitFolder.Create(); err != nil {
		return err
	}
	return c.seed(ctx, time.Time{})
}

// Refresh updates the copy with the ignored files that the user has written in the project after the time `since`. It
// does nothing if the copy has not been made yet.
func (c *Copy) Refresh(ctx context.Context, since time.Time) error {
	if !c.record.isReady() {
		return nil
	}
	c.record.At = nil
	c.scan = nil
	c.built = workspace.Built{}
	return c.seed(ctx, since)
}

// seed gives the copy those of the project's files that no checkpoint holds, such as ignored files. It copies only the
// files that were written after the time `since`.
func (c *Copy) seed(ctx context.Context, since time.Time) error {
	sd := seeder{spec: c.spec, home: c.home, tree: c.Folder}
	err := sd.copyUnversioned(ctx, since)
	c.record.Incomplete = c.record.Incomplete || sd.lacksDependencies
	return err
}
