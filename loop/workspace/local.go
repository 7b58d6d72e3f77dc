package workspace

import (
	"context"
	"os"
	"slices"
	"time"

	"ralph/loop/agent"
	"ralph/loop/filecopy"
	"ralph/loop/folder"
	"ralph/loop/proc"
	"ralph/loop/repo"
	"ralph/loop/store"
)

// Local runs programs in a folder of this machine.
type Local struct {
	Folder folder.Folder
	// Env is added to the environment of every program.
	Env []string
}

// Files returns the folder in which the programs run.
func (l Local) Files() folder.Folder { return l.Folder }

// Environ returns the environment of this process, followed by Env.
func (l Local) Environ() []string { return append(os.Environ(), l.Env...) }

// RunAgent runs an agent in the folder.
func (l Local) RunAgent(ctx context.Context, request agent.Request) agent.Result {
	request.Dir = l.Folder.Path(request.Dir)
	request.Env = slices.Concat(l.Env, request.Env)
	return agent.Run(ctx, request)
}

// Run runs a program in the folder.
func (l Local) Run(ctx context.Context, command proc.Command) (proc.Exit, error) {
	command.Dir = l.Folder.Path(command.Dir)
	command.Env = slices.Concat(l.Env, command.Env)
	return proc.Run(ctx, command)
}

// Unversioned lists the paths of a work tree that no checkpoint holds, except for ralph's own files.
func Unversioned(ctx context.Context, git *repo.Repo) (repo.Unversioned, error) {
	found, err := git.WorkTree().Unversioned(ctx)
	isRalphs := func(name string) bool { return folder.Within(name, store.RalphDir) }
	found.Ignored = slices.DeleteFunc(found.Ignored, isRalphs)
	return found, err
}

// IgnoredChanges returns the ignored files of a work tree that were written after the time `since`, leaving out caches.
// It also covers the files that are marked skip-worktree or assume-unchanged.
func IgnoredChanges(ctx context.Context, git *repo.Repo, since time.Time) ([]filecopy.Item, error) {
	found, err := Unversioned(ctx, git)
	tree := folder.Folder(git.Dir)
	var changed []filecopy.Item
	for _, name := range slices.Concat(found.Ignored, found.Hidden) {
		for _, item := range filecopy.Files(ListFiles(tree, name, IsCache)) {
			if item.ChangedSince(since) {
				changed = append(changed, item)
			}
		}
	}
	return changed, err
}

// WrittenSince returns those of the named files and folders in which a file was written after the time `since`. It does
// not look in git folders, dependencies, caches or build output. It goes by modification times, and is meant for files
// that no checkpoint holds.
func WrittenSince(tree folder.Folder, names []string, since time.Time) []string {
	// The time is moved back a little, because a file's modification time may lag behind the clock.
	since = since.Add(-10 * time.Millisecond)
	isIdle := func(tree folder.Folder, dir string) bool { return IsDisposable(tree, dir) || isGitFolder(dir) }
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return !slices.ContainsFunc(filecopy.Files(ListFiles(tree, name, isIdle)), func(item filecopy.Item) bool {
			return item.Info.ModTime().After(since)
		})
	})
}
