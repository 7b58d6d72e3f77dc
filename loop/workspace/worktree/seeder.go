package worktree

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"ralph/loop"
	"ralph/loop/filecopy"
	"ralph/loop/folder"
	"ralph/loop/realpath"
	"ralph/loop/repo"
	"ralph/loop/store"
	"ralph/loop/workspace"
)

// seeder gives a copy those of the project's files that a git checkout does not write, such as ignored files.
type seeder struct {
	spec       Spec
	home, tree folder.Folder
	// lacksDependencies is set once a folder of dependencies has been left out of the copy because of its size.
	lacksDependencies bool
}

// copyUnversioned copies the project's files that no checkpoint holds, such as ignored files. It copies only the files
// that were written after the time `since`.
func (sd *seeder) copyUnversioned(ctx context.Context, since time.Time) error {
	// Nothing is copied for a sandbox, unless the user has shared the project's folder with it. An ignored file may be
	// a secret.
	if box := sd.spec.Sandbox; box != nil && box.Shared() == nil {
		return nil
	}
	l := sd.spec.Loop
	project, err := l.Repo(ctx)
	if err != nil {
		return err
	}
	hidden, ignored, err := sd.unversioned(ctx, project)
	if err != nil {
		return err
	}
	isOld := func(item filecopy.Item) bool { return !item.Info.IsDir() && !item.ChangedSince(since) }
	for _, name := range hidden {
		items := slices.DeleteFunc(filecopy.List(project.Dir, name, nil), isOld)
		if err := filecopy.Copy(project.Dir, sd.home.Path(hiddenDir), items); err != nil {
			return err
		}
	}
	items, err := sd.selectFiles(ignored)
	if err != nil {
		return err
	}
	items = unobstructed(sd.tree, slices.DeleteFunc(items, isOld))
	if err := filecopy.Copy(project.Dir, string(sd.tree), items); err != nil || sd.spec.Sandbox != nil {
		return err
	}
	return relocate(l.Project.Files(), sd.tree, items)
}

// unversioned lists the user's files that must be copied from the project because a checkout does not write them. The
// result `hidden` has the files that are marked skip-worktree or assume-unchanged, and `ignored` has the rest.
//
// A copy in which an agent runs gets only the files that the loop recorded earlier as ignored. The user may have
// changed git's ignore rules since, and any other file would be mistaken for the agent's work.
func (sd *seeder) unversioned(ctx context.Context, project *repo.Repo) (hidden, ignored []string, err error) {
	s, err := sd.spec.Loop.State()
	if err != nil {
		return nil, nil, err
	}
	recorded, err := sd.spec.Trusted.Excluded(s)
	if err != nil {
		return nil, nil, err
	}
	found, err := workspace.Unversioned(ctx, project)
	if err != nil {
		return nil, nil, err
	}
	ignored = slices.Clone(recorded.Ignored)
	// A copy in which no agent runs also gets the ignored files that the user has added since the loop recorded its
	// list. The gates may need them, and the files of such a copy never become part of the work.
	if !sd.spec.HasAgent {
		ignored = slices.Concat(ignored, found.Ignored, found.Foreign)
	}
	ignored = slices.DeleteFunc(ignored, repo.Among(found.Hidden))
	hidden = slices.DeleteFunc(found.Hidden, func(name string) bool { return !recorded.Ignores(name) })
	return hidden, outermost(ignored), nil
}

// outermost sorts the given paths, and leaves out each path that is repeated or lies inside another of the paths.
func outermost(names []string) []string {
	// The paths are compared with a slash added at the end, so that a folder sorts right before its content.
	slices.SortFunc(names, func(a, b string) int { return cmp.Compare(path.Clean(a)+"/", path.Clean(b)+"/") })
	var kept []string
	for _, name := range names {
		if len(kept) == 0 || !folder.Within(name, path.Clean(kept[len(kept)-1])) {
			kept = append(kept, name)
		}
	}
	return kept
}

// unobstructed returns the items that can be copied into the folder `tree`. It leaves out an item if `tree` has a file
// or a link in a place where the item needs a folder.
func unobstructed(tree folder.Folder, items []filecopy.Item) []filecopy.Item {
	blocked := map[string]bool{".": false}
	var isBlocked func(dir string) bool
	isBlocked = func(dir string) bool {
		if _, known := blocked[dir]; !known {
			info, err := tree.Lstat(dir)
			blocked[dir] = isBlocked(path.Dir(dir)) || err == nil && !info.IsDir()
		}
		return blocked[dir]
	}
	return slices.DeleteFunc(items, func(item filecopy.Item) bool {
		return isBlocked(path.Dir(item.Name)) || item.Info.IsDir() && isBlocked(item.Name)
	})
}

// selectFiles lists the project's files to copy, from those at and below the given paths. It leaves out caches and
// whatever is over the size limit. For a sandbox it also leaves out dependencies. It always includes the files that the
// setting `[parallel] copy` names.
func (sd *seeder) selectFiles(names []string) ([]filecopy.Item, error) {
	l := sd.spec.Loop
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
		// Folders of dependencies are not copied for a sandbox, which installs dependencies that fit its own system.
		if sd.spec.Sandbox != nil && workspace.Inside(project, name, workspace.IsDependencies) != "" {
			continue
		}
		// ralph's state folder may lie inside the project, so it is left out of the list of files to copy.
		if !folder.Within(project.Path(name), states) {
			isState := func(dir string) bool { return project.Path(dir) == states }
			groups = append(groups, filecopy.List(string(project), path.Clean(name), isState))
		}
	}

	// Each group holds the files under one ignored path. The groups with the fewest files are copied first, in case the
	// size limit is reached. A settings file matters more than a large folder that can be installed again.
	slices.SortStableFunc(groups, func(a, b []filecopy.Item) int { return len(a) - len(b) })
	budget := filecopy.Budget{From: string(project), To: string(sd.home)}
	var items []filecopy.Item
	var tooLarge []string
	for _, group := range groups {
		if budget.Allows(group) {
			items = append(items, group...)
			continue
		}
		tooLarge = append(tooLarge, group[0].Name)
		if workspace.Inside(project, group[0].Name+"/", workspace.IsDependencies) != "" {
			sd.lacksDependencies = true
		}
	}
	if sd.spec.ForChecks && !s.Baselined {
		sd.tellLeftOut(slices.Compact(caches), tooLarge)
	}
	return withWanted(project, items, s.Contract.Parallel.Copy)
}

func (sd *seeder) tellLeftOut(caches, tooLarge []string) {
	if len(caches) > 0 {
		sd.spec.Loop.Note(loop.Note{Text: "Copies of the project leave out these caches: " + loop.Abbreviate(caches)})
	}
	if len(tooLarge) > 0 {
		sd.spec.Loop.Warn(fmt.Sprintf("Copies of the project leave out %s, because the ignored files pass %d GiB. "+
			"If the gates need them, name them in [parallel] copy.", loop.Abbreviate(tooLarge), filecopy.Limit>>30))
	}
}

// withWanted returns `items` together with the project's files that match one of the patterns, which come from the
// setting `[parallel] copy`.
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
			problem := loop.Problemf("%s cannot be copied: %v", pattern, err).Fix("correct [parallel] copy")
			return nil, loop.Block(problem)
		}
	}
	return items, nil
}
