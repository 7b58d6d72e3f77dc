package inplace

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"ralph/loop"
	"ralph/loop/filecopy"
	"ralph/loop/folder"
	"ralph/loop/realpath"
	"ralph/loop/repo"
	"ralph/loop/store"
	"ralph/loop/workspace"
)

// backup holds copies of the things in the project's folder that an agent can destroy and that no checkpoint holds: the
// ignored files and the stashes. If one is destroyed, backup tells the user and keeps the copy. It puts nothing back,
// because the task may have asked for the change.
type backup struct {
	loop *store.Loop
	git  *repo.Repo
	dir  folder.Folder
}

func (t *Tree) backup() backup {
	return backup{t.loop, t.git, folder.Folder(filepath.Join(t.loop.Dir(), "backup"))}
}

// inventory lists the user's ignored files and stashes that the backup does not copy. ralph uses the list to warn the
// user if an agent destroys one of them.
type inventory struct {
	// Disposable lists the ignored folders that can be installed or built again, and the ignored files that did not fit
	// into the backup's size limit.
	Disposable []string `json:"disposable,omitempty"`
	// Stashes holds the commits of the user's stashes.
	Stashes []string `json:"stashes,omitempty"`
}

const (
	inventoryFile = "inventory.json"
	copiesDir     = "files"
)

func (b backup) write(known inventory) error {
	data, err := json.Marshal(known)
	if err != nil {
		return err
	}
	return b.dir.WriteData(inventoryFile, data)
}

func (b backup) remove() error {
	if err := b.dir.Remove(inventoryFile); err != nil {
		return err
	}
	return filecopy.RemoveAll(string(b.dir))
}

// save replaces the backup with new copies of the files in `found`, which no checkpoint holds. It leaves out the files
// for which `spare` returns true, the folders that can be installed or built again, and whatever is over the size
// limit.
func (b backup) save(ctx context.Context, found repo.Unversioned, spare func(string) bool) error {
	if err := b.remove(); err != nil {
		return err
	}
	copies := b.dir.Path(copiesDir)
	if err := os.MkdirAll(copies, 0o700); err != nil {
		return err
	}
	project := b.loop.Project.Files()
	states, _ := store.StateDir(b.loop.Project.Options.Getenv)
	states = realpath.Of(states)
	skip := func(tree folder.Folder, dir string) bool {
		return workspace.IsDisposable(tree, dir) || tree.Path(dir) == states
	}
	known := inventory{Stashes: b.git.History().Stashes(ctx)}
	var items []filecopy.Item
	for _, name := range found.All() {
		if dir := workspace.Inside(project, name, workspace.IsDependencies); dir != "" {
			known.Disposable = append(known.Disposable, dir)
		} else if dir := workspace.Inside(project, name, skip); dir != "" && !workspace.IsCache(project, dir) {
			known.Disposable = append(known.Disposable, dir)
		}
		items = append(items, filecopy.Files(workspace.ListFiles(project, name, skip))...)
	}
	items = slices.DeleteFunc(items, func(item filecopy.Item) bool { return spare(item.Name) })
	// The files are sorted with the smallest first, so that one huge file cannot use up the size limit and leave the
	// others without a copy.
	slices.SortStableFunc(items, func(a, b filecopy.Item) int { return int(a.Info.Size() - b.Info.Size()) })
	budget := filecopy.Budget{From: string(project), To: copies}
	full := slices.IndexFunc(items, func(item filecopy.Item) bool { return !budget.Allows([]filecopy.Item{item}) })
	if full >= 0 {
		unsaved := filecopy.Names(items[full:])
		b.loop.Warn(fmt.Sprintf(
			"The ignored files pass %d GiB, so ralph has no copy of %s. With --worktree no agent works beside them.",
			filecopy.Limit>>30, loop.Abbreviate(unsaved)))
		items = items[:full]
		known.Disposable = append(known.Disposable, unsaved...)
	}
	known.Disposable = slices.Compact(known.Disposable)
	if err := filecopy.Copy(string(project), copies, items); err != nil {
		return fmt.Errorf("keep a copy of the ignored files: %w", err)
	}
	return b.write(known)
}

// reportDestroyed compares the project with the backup, and warns the user of each ignored file and each stash that has
// been changed or deleted. Each loss is reported only once.
func (b backup) reportDestroyed(ctx context.Context) error {
	var known inventory
	saved, _ := b.dir.Read(inventoryFile)
	if err := json.Unmarshal(saved.Data, &known); err != nil {
		return nil // There is no backup to compare with.
	}
	project := b.loop.Project.Files()
	copies := folder.Folder(b.dir.Path(copiesDir))
	kept := newKeeper(b.loop, "ignored")
	defer kept.tell("These files of yours, which git does not store, were changed or deleted while the agent worked")
	for _, item := range filecopy.Files(filecopy.List(string(copies), ".", nil)) {
		if item.SameIn(string(project)) || refreshIfSame(copies, project, item) {
			continue
		}
		if err := kept.move(copies, item.Name); err != nil {
			return err
		}
	}

	var left inventory
	var gone []string
	for _, name := range known.Disposable {
		if project.Has(name) {
			left.Disposable = append(left.Disposable, name)
		} else {
			gone = append(gone, name)
		}
	}
	if len(gone) > 0 {
		b.loop.Warn("These ignored files were deleted while the agent worked, and ralph has no copy of them: " +
			loop.Abbreviate(gone))
	}
	var err error
	left.Stashes, err = b.keepDroppedStashes(ctx, known.Stashes)
	if err != nil {
		return err
	}
	if len(left.Stashes)+len(left.Disposable) == len(known.Stashes)+len(known.Disposable) {
		return nil
	}
	return b.write(left)
}

// refreshIfSame reports whether a file in the project still has the same content and mode as its backup in the folder
// `copies`. If so, it copies the file again, so that the next comparison of modification times finds no difference.
func refreshIfSame(copies, project folder.Folder, item filecopy.Item) bool {
	info, err := project.Lstat(item.Name)
	if err != nil || info.Size() != item.Info.Size() || info.Mode() != item.Info.Mode() {
		return false
	}
	saved, err := copies.Read(item.Name)
	if err != nil || !project.Holds(item.Name, saved) {
		return false
	}
	return filecopy.One(project.Path(item.Name), copies.Path(item.Name)) == nil
}

// keepDroppedStashes saves under a ref each of the given stashes that has been dropped from git's list, and warns the
// user. It returns the stashes that are still on the list.
func (b backup) keepDroppedStashes(ctx context.Context, stashes []string) ([]string, error) {
	if len(stashes) == 0 {
		return nil, nil
	}
	remains := repo.Among(b.git.History().Stashes(ctx))
	var left, refs []string
	for _, stash := range stashes {
		if remains(stash) {
			left = append(left, stash)
			continue
		}
		ref := b.loop.Ref("stash-" + stash[:7])
		if b.git.Refs().Resolve(ctx, stash) == "" {
			ref = stash + " (pruned)"
		} else if err := b.git.Refs().Keep(ctx, ref, repo.Clean(stash), "a stash that was dropped"); err != nil {
			return nil, err
		}
		refs = append(refs, ref)
	}
	if len(refs) > 0 {
		b.loop.Warn(fmt.Sprintf(
			"%s of yours went while the agent worked. To get one back, run `git stash store` on it: %s",
			strings.Replace(loop.Plural(len(refs), "stash"), "stashs", "stashes", 1), strings.Join(refs, ", ")))
	}
	return left, nil
}
