package repo

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"ralph/loop"
	"ralph/loop/filecopy"
	"ralph/loop/folder"
)

// WorkBranch is the branch that an agent sees in a copy of the project. Its name differs from the user's branch, so
// that a plain `git push` by the agent cannot publish unchecked work there.
const WorkBranch = "ralph-work"

// Private is a git folder that borrows the objects of the project's repository and shares nothing else with it.
// An agent, a gate or a hook that uses a private git folder cannot change the user's branches, stashes or settings.
type Private struct {
	// Tree is the repository that ralph itself uses for the work tree, while agents, gates and hooks use the private
	// git folder. The private git folder borrows Tree's objects, and starts with a copy of Tree's index.
	Tree *Repo
	// Project is the root of the project's own work tree.
	Project string
	GitDir  string
	// Branch is the branch that is checked out in the private folder.
	Branch string
	Setup  Setup
}

// repo returns a Repo that uses the private git folder, and so sees what the programs in the work tree see.
func (p Private) repo() *Repo {
	r := p.Tree.At(p.Tree.Dir)
	if p.GitDir != filepath.Join(r.Dir, ".git") {
		r.gitDir = p.GitDir
	}
	return r
}

func (p Private) path(name string) string { return filepath.Join(p.GitDir, name) }

func (p Private) write(name, text string) error {
	return folder.Folder(p.GitDir).WriteData(name, []byte(text))
}

// alternatesFile is the file of a git folder that says where it borrows objects from.
const alternatesFile = "objects/info/alternates"

// Create makes the private git folder, with the hooks, settings and refs that are saved in p.Setup. If the folder
// exists, Create writes those into it again.
func (p Private) Create() error {
	l, err := p.Tree.layout()
	if err != nil {
		return err
	}
	for _, dir := range []string{"objects/info", "refs/heads"} {
		if err := os.MkdirAll(p.path(dir), 0o700); err != nil {
			return err
		}
	}
	for name, source := range map[string]string{
		"packed-refs":          filepath.Join(p.Setup.dir, setupRefs),
		"shallow":              filepath.Join(l.common, "shallow"),
		"info/exclude":         filepath.Join(l.common, "info", "exclude"),
		"info/attributes":      filepath.Join(l.common, "info", "attributes"),
		"info/sparse-checkout": filepath.Join(l.gitDir, "info", "sparse-checkout"),
	} {
		if err := filecopy.One(source, p.path(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if err := p.copyHooks(l); err != nil {
		return err
	}
	if err := p.writeConfig(l, p.Setup.HooksPath); err != nil {
		return err
	}
	// The alternates file is written last, because ralph takes its presence as the sign that the git folder is
	// complete.
	return p.write(alternatesFile, filepath.Join(l.common, "objects")+"\n")
}

func (p Private) writeConfig(l layout, hooksPath string) error {
	saved, err := os.ReadFile(filepath.Join(p.Setup.dir, setupConfig))
	if err != nil {
		return err
	}
	own := []setting{{"core.repositoryformatversion", "0"}, {"core.bare", "false"}}
	if l.hash != "sha1" {
		own = []setting{{"core.repositoryformatversion", "1"}, {"extensions.objectformat", l.hash}}
	}
	if hooksPath != "" {
		own = append(own, setting{"core.hookspath", hooksPath})
	}
	if len(valuesOf(l.config, "lfs.storage")) == 0 {
		own = append(own, setting{"lfs.storage", filepath.Join(l.common, "lfs")})
	}
	return p.write("config", string(saved)+formatConfig(own))
}

// copyHooks replaces the private git folder's hooks with the hooks that are saved in p.Setup. A hook that is a link to
// a file of the project becomes a link to the same file in the work tree p.Tree.
func (p Private) copyHooks(l layout) error {
	saved := filepath.Join(p.Setup.dir, setupHooks)
	hooks := p.path("hooks")
	items := filecopy.List(saved, ".", nil)
	if err := os.RemoveAll(hooks); err != nil {
		return err
	}
	if err := filecopy.Copy(saved, hooks, items); err != nil {
		return err
	}

	for _, item := range items {
		target, err := os.Readlink(filepath.Join(saved, item.Name))
		if err != nil {
			continue
		}
		if !filepath.IsAbs(target) {
			target = filepath.Join(l.defaultHooks(), filepath.Dir(item.Name), target)
		}
		if name, inside := nameInWorkTree(p.Project, target); inside {
			target = p.Tree.path(name)
		}
		link := folder.File{Data: []byte(target), Mode: fs.ModeSymlink}
		if err := folder.Folder(hooks).Write(item.Name, link); err != nil {
			return err
		}
	}
	return nil
}

// PointAt sets the private git folder's branch and index to the commit of the checkpoint `at`. The work tree must
// already hold the checkpoint's files. The checkpoint's uncommitted changes then show as unstaged.
func (p Private) PointAt(ctx context.Context, at loop.Checkpoint) error {
	if at.Tree == at.Head {
		return p.point(ctx, at.Head, "")
	}
	return p.point(ctx, at.Head, p.Tree.orEmptyTree(at.Head))
}

// point moves the private git folder's branch to the commit `head`, and fills its index from the tree `staged`. If
// `staged` is "", the index becomes a copy of the work tree's own index.
func (p Private) point(ctx context.Context, head, staged string) error {
	l, err := p.Tree.layout()
	if err != nil {
		return err
	}
	if !folder.Exists(p.path(alternatesFile)) {
		if err := p.Create(); err != nil {
			return err
		}
	}
	p.removeTransientFiles()
	if err := p.writeHead(head); err != nil {
		return err
	}
	if err := copyIndex(l.index, p.path("index")); err != nil {
		return err
	}
	if staged == "" {
		return nil
	}
	_, err = p.repo().git(ctx, "read-tree", "--reset", "-i", staged)
	return err
}

// removeTransientFiles deletes the index, the locks and any unfinished merge that programs have left in the git folder.
func (p Private) removeTransientFiles() {
	lasting := []string{
		"objects", "refs", "logs", "hooks", "info", "modules", "config", "packed-refs", "shallow", "HEAD",
	}
	entries, _ := os.ReadDir(p.GitDir)
	for _, entry := range entries {
		if !slices.Contains(lasting, entry.Name()) {
			_ = os.RemoveAll(p.path(entry.Name()))
		}
	}
}

// writeHead points the private git folder's HEAD at p.Branch, and that branch at `commit`. If `commit` is "", the
// branch is left without a commit.
func (p Private) writeHead(commit string) error {
	ref := branchPrefix + p.Branch
	if err := p.write("HEAD", "ref: "+ref+"\n"); err != nil {
		return err
	}
	if commit == "" {
		return folder.Folder(p.GitDir).Remove(ref)
	}
	return p.write(ref, commit+"\n")
}

// Commit makes a commit with the project's hooks and signing, copies it into the project's repository, and returns its
// id. The hooks get the variables in `env`, and may change the commit. If they refuse the commit, the error is an
// [*Error]. If c.IsTrial is set, Commit only runs the hooks that can refuse, and returns "".
func (p Private) Commit(ctx context.Context, c Commit, env []string) (string, error) {
	l, err := p.Tree.layout()
	if err != nil {
		return "", err
	}
	// The saved hooks and settings are written again. A gate has run the agent's code in this work tree, and that code
	// may have changed them.
	if err := p.Create(); err != nil {
		return "", err
	}
	if err := p.writeConfig(l, p.commitHooksDir(l)); err != nil {
		return "", err
	}
	if err := p.point(ctx, c.Parent, p.Tree.orEmptyTree(c.Tree)); err != nil {
		return "", err
	}

	env = slices.Concat(l.fallbackIdentity, env)
	if c.IsTrial {
		return "", p.tryHooks(ctx, c.Message, env)
	}
	r := p.repo()
	args := []string{"commit", "--quiet", "--allow-empty", "--cleanup=whitespace", "--message", c.Message}
	if _, err := r.run(ctx, call{args: args, env: env}); err != nil {
		return "", err
	}
	commit := r.Refs().Resolve(ctx, "HEAD")
	return commit, p.Tree.Objects().Fetch(ctx, p.GitDir, commit)
}

// commitHooksDir returns the folder whose hooks run for a commit.
func (p Private) commitHooksDir(l layout) string {
	switch {
	case p.Setup.HooksPath != "":
		return p.Setup.HooksPath
	case p.Tree.Dir == p.Project:
		return l.defaultHooks()
	}
	return p.path("hooks")
}

// tryHooks runs the hooks that can refuse a commit. It makes no commit, because a post-commit hook might publish it.
// With a git older than 2.36 it runs no hook, and returns nil.
func (p Private) tryHooks(ctx context.Context, message string, env []string) error {
	const messageFile = "COMMIT_EDITMSG"
	if err := p.write(messageFile, message+"\n"); err != nil {
		return err
	}
	file := p.path(messageFile)
	env = slices.Concat(env, withIndex(p.path("index")), []string{"GIT_EDITOR=:"})
	hooks := [][]string{{"pre-commit"}, {"prepare-commit-msg", "--", file, "message"}, {"commit-msg", "--", file}}
	for _, hook := range hooks {
		_, err := p.repo().run(ctx, call{args: append([]string{"hook", "run", "--ignore-missing"}, hook...), env: env})
		failed, isGitError := errors.AsType[*Error](err)
		switch {
		case isGitError && strings.Contains(failed.Output, "'hook' is not a git command"):
			return nil // Git before 2.36 cannot run a hook on its own.
		case isGitError:
			return &Error{Command: "git commit", Code: failed.Code, Output: failed.Output}
		case err != nil:
			return err
		}
	}
	return nil
}

// IndexChanges finds what programs have done to the private git folder's index, which at first held the git tree
// `tree`. It returns the files that they have added to the index, and the ignored files that they have removed from it.
func (p Private) IndexChanges(ctx context.Context, tree string) (added, dropped []string) {
	l, _ := p.Tree.layout()
	privateIndex, err := os.Stat(p.path("index"))
	if err != nil {
		return nil, nil
	}
	// If the two indexes are still the same file, no program has changed anything. The private git folder's index
	// starts as a hard link to ralph's own index, and git breaks the link with its first change.
	ownIndex, _ := os.Stat(l.index)
	if os.SameFile(ownIndex, privateIndex) {
		return nil, nil
	}

	// The error is dropped, so that ralph still stores an agent's work if the agent has broken the private git folder.
	out, _ := p.repo().git(ctx, "diff-index", "--cached", "--name-status", "-z", "--no-renames", "--diff-filter=AD",
		p.Tree.orEmptyTree(tree))
	var removed []string
	for entry := range slices.Chunk(splitNul(out), 2) {
		if entry[0] == "A" {
			added = append(added, entry[1:]...)
		} else {
			removed = append(removed, entry[1:]...)
		}
	}
	return added, p.Tree.WorkTree().Ignored(ctx, removed)
}

// Strays returns the commits of the stashes and the extra branches that programs have made in the git folder.
func (p Private) Strays(ctx context.Context) []string {
	strays := p.repo().History().stashesIn(ctx, p.GitDir)
	heads := p.path("refs/heads")
	for _, item := range filecopy.Files(filecopy.List(heads, ".", nil)) {
		if item.Name == p.Branch {
			continue
		}
		if tip, err := os.ReadFile(filepath.Join(heads, item.Name)); err == nil {
			strays = append(strays, strings.TrimSpace(string(tip)))
		}
	}
	return strays
}
