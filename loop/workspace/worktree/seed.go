package worktree

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"ralph/loop"
	"ralph/loop/filecopy"
	"ralph/loop/folder"
	"ralph/loop/realpath"
	"ralph/loop/store"
	"ralph/loop/workspace"
)

// hiddenDir holds the user's versions of the tracked files that git was told not to look at.
// Each checkout would otherwise replace them.
const hiddenDir = "hidden"

func (c *Copy) hiddenFiles() []string {
	return filecopy.Names(filecopy.Files(filecopy.List(c.home.Path(hiddenDir), ".", nil)))
}

// create makes the copy's folder with everything that a checkout does not bring.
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
	c.record = record{InstalledFor: s.Origin.Tree, Incomplete: s.Contract.Parallel.Setup != "" && c.spec.Sandbox == nil}
	if err := c.private.Create(); err != nil {
		return err
	}
	return c.copyUnversioned(ctx, time.Time{})
}

// Refresh copies the ignored files that the user has written since a time, and takes on git's present set-up.
func (c *Copy) Refresh(ctx context.Context, since time.Time) error {
	if !c.exists() {
		return nil
	}
	c.record.At, c.scan, c.built = nil, nil, workspace.Built{}
	return c.copyUnversioned(ctx, since)
}

// copyUnversioned copies the files of the project that no checkpoint holds, if they were written since a time.
func (c *Copy) copyUnversioned(ctx context.Context, since time.Time) error {
	// An ignored file may be a secret, so a sandbox gets it only if the user has shared the project's folder.
	if box := c.spec.Sandbox; box != nil && box.Shared() == nil {
		return nil
	}
	l := c.spec.Loop
	project, err := l.Repo(ctx)
	if err != nil {
		return err
	}
	found, err := workspace.Unversioned(ctx, project)
	if err != nil {
		return err
	}
	isOld := func(item filecopy.Item) bool { return !item.Info.IsDir() && !item.ChangedSince(since) }
	for _, name := range found.Hidden {
		items := slices.DeleteFunc(filecopy.List(project.Dir, name, nil), isOld)
		if err := filecopy.Copy(project.Dir, c.home.Path(hiddenDir), items); err != nil {
			return err
		}
	}
	items, err := c.selectFiles(slices.Concat(found.Ignored, found.Foreign))
	if err != nil {
		return err
	}
	items = c.unobstructed(slices.DeleteFunc(items, isOld))
	if err := filecopy.Copy(project.Dir, string(c.Folder), items); err != nil || c.spec.Sandbox != nil {
		return err
	}
	return relocate(l.Project.Files(), c.Folder, items)
}

// unobstructed leaves out the items that have no place in the copy, because a task has put a file or a link where
// their folder was.
func (c *Copy) unobstructed(items []filecopy.Item) []filecopy.Item {
	blocked := map[string]bool{".": false}
	var isBlocked func(dir string) bool
	isBlocked = func(dir string) bool {
		if _, known := blocked[dir]; !known {
			info, err := c.Folder.Lstat(dir)
			blocked[dir] = isBlocked(path.Dir(dir)) || err == nil && !info.IsDir()
		}
		return blocked[dir]
	}
	return slices.DeleteFunc(items, func(item filecopy.Item) bool {
		return isBlocked(path.Dir(item.Name)) || item.Info.IsDir() && isBlocked(item.Name)
	})
}

// selectFiles lists the files below names that the copy gets. Caches stay out, and so does what there is no room for.
// What [parallel] copy names always goes in.
func (c *Copy) selectFiles(names []string) ([]filecopy.Item, error) {
	l := c.spec.Loop
	project := l.Project.Files()
	s, err := l.State()
	if err != nil {
		return nil, err
	}
	states, _ := store.StateDir(l.Project.Options.Getenv)
	states = realpath.Of(states)
	var groups [][]filecopy.Item
	var caches []string
	for _, name := range names {
		if cache := workspace.Inside(project, name, workspace.IsCache); cache != "" {
			caches = append(caches, cache)
			continue
		}
		// A sandbox installs dependencies that fit its own system.
		if c.spec.Sandbox != nil && workspace.Inside(project, name, workspace.IsDependencies) != "" {
			continue
		}
		// The state folder may itself lie in the project.
		if !folder.Within(project.Path(name), states) {
			isState := func(dir string) bool { return project.Path(dir) == states }
			groups = append(groups, filecopy.List(string(project), path.Clean(name), isState))
		}
	}
	// The small ones go first, since one file of settings matters more than a folder that can be installed.
	slices.SortStableFunc(groups, func(a, b []filecopy.Item) int { return len(a) - len(b) })
	budget := filecopy.Budget{From: string(project), To: string(c.home)}
	var items []filecopy.Item
	var tooLarge []string
	for _, group := range groups {
		if budget.Allows(group) {
			items = append(items, group...)
			continue
		}
		tooLarge = append(tooLarge, group[0].Name)
		c.record.Incomplete = c.record.Incomplete || workspace.Inside(project, group[0].Name+"/", workspace.IsDependencies) != ""
	}
	if c.spec.ForChecks && !s.Baselined {
		c.tellLeftOut(slices.Compact(caches), tooLarge)
	}
	return withWanted(project, items, s.Contract.Parallel.Copy)
}

func (c *Copy) tellLeftOut(caches, tooLarge []string) {
	if len(caches) > 0 {
		c.spec.Loop.Note(loop.Note{Text: "Copies of the project leave out these caches: " + loop.Abbreviate(caches)})
	}
	if len(tooLarge) > 0 {
		c.spec.Loop.Warn(fmt.Sprintf("Copies of the project leave out %s, because the ignored files pass %d GiB. "+
			"If the gates need them, name them in [parallel] copy.", loop.Abbreviate(tooLarge), filecopy.Limit>>30))
	}
}

// withWanted adds to items the files that match one of the patterns.
func withWanted(project folder.Folder, items []filecopy.Item, patterns []string) ([]filecopy.Item, error) {
	if len(patterns) == 0 {
		return items, nil
	}
	known := map[string]bool{}
	for _, item := range items {
		known[item.Name] = true
	}
	for _, pattern := range patterns {
		err := doublestar.GlobWalk(os.DirFS(string(project)), pattern, func(name string, _ fs.DirEntry) error {
			for _, item := range filecopy.List(string(project), name, nil) {
				if !known[item.Name] && !folder.Within(item.Name, ".git") {
					items = append(items, item)
				}
				known[item.Name] = true
			}
			return nil
		}, doublestar.WithNoFollow())
		if err != nil {
			return nil, loop.Block(loop.Problemf("%s cannot be copied: %v", pattern, err).Fix("mend [parallel] copy"))
		}
	}
	return items, nil
}
