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

// Private is a git folder that borrows the objects of the project's repository and shares nothing else with it.
// Whatever an agent, a gate or a hook does with git there reaches none of the user's branches, stashes or settings.
type Private struct {
	// Tree is the work tree. Its objects, and its index, are those that the private folder starts from.
	Tree *Repo
	// Project is the root of the project's own work tree.
	Project string
	GitDir  string
	Branch  string
	Setup   Setup
}

// repo is the work tree as the programs that run in it see it.
func (p Private) repo() *Repo {
	r := p.Tree.At(p.Tree.Dir)
	if p.GitDir != filepath.Join(r.Dir, ".git") {
		r.gitDir = p.GitDir
	}
	return r
}

// Create makes the git folder, or brings one that exists up to date with the project's set-up.
func (p Private) Create() error {
	l, err := p.Tree.layout()
	if err != nil {
		return err
	}
	for _, dir := range []string{"objects/info", "refs/heads"} {
		if err := os.MkdirAll(filepath.Join(p.GitDir, dir), 0o700); err != nil {
			return err
		}
	}
	for name, source := range map[string]string{
		"packed-refs": filepath.Join(p.Setup.dir, setupRefs), "shallow": filepath.Join(l.common, "shallow"),
		"info/exclude":         filepath.Join(l.common, "info", "exclude"),
		"info/attributes":      filepath.Join(l.common, "info", "attributes"),
		"info/sparse-checkout": filepath.Join(l.gitDir, "info", "sparse-checkout"),
	} {
		if err := filecopy.One(source, filepath.Join(p.GitDir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if err := p.copyHooks(l); err != nil {
		return err
	}
	if err := p.writeConfig(l, p.Setup.HooksPath); err != nil {
		return err
	}
	return p.write("objects/info/alternates", filepath.Join(l.common, "objects")+"\n")
}

func (p Private) write(name, text string) error {
	return folder.Folder(p.GitDir).WriteData(name, []byte(text))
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

// copyHooks gives the folder the saved hooks. A link to a file of the project leads to that file in the work tree.
func (p Private) copyHooks(l layout) error {
	saved, hooks := filepath.Join(p.Setup.dir, setupHooks), filepath.Join(p.GitDir, "hooks")
	items := filecopy.List(saved, ".", nil)
	if err := os.RemoveAll(hooks); err != nil {
		return err
	}
	if err := filecopy.Copy(saved, hooks, items); err != nil {
		return err
	}
	for _, item := range items {
		link, err := os.Readlink(filepath.Join(saved, item.Name))
		if err != nil {
			continue
		}
		if !filepath.IsAbs(link) {
			link = filepath.Join(l.ownHooks(), filepath.Dir(item.Name), link)
		}
		if name, inside := folder.Folder(p.Project).Relative(p.Project, link); inside && !folder.Within(name, ".git") {
			link = filepath.Join(p.Tree.Dir, name)
		}
		if err := folder.Folder(hooks).Write(item.Name, folder.File{Data: []byte(link), Mode: fs.ModeSymlink}); err != nil {
			return err
		}
	}
	return nil
}

// Point puts the folder's branch at head and makes its index hold staged, or the work tree's own index if staged
// is "". It forgets any merge or lock that a program has left there.
func (p Private) Point(ctx context.Context, head, staged string) error {
	l, err := p.Tree.layout()
	if err != nil {
		return err
	}
	if !folder.Exists(filepath.Join(p.GitDir, "objects", "info", "alternates")) {
		if err := p.Create(); err != nil {
			return err
		}
	}
	lasting := []string{"objects", "refs", "logs", "hooks", "info", "modules", "config", "packed-refs", "shallow", "HEAD"}
	entries, _ := os.ReadDir(p.GitDir)
	for _, entry := range entries {
		if !slices.Contains(lasting, entry.Name()) {
			_ = os.RemoveAll(filepath.Join(p.GitDir, entry.Name()))
		}
	}
	ref := "refs/heads/" + p.Branch
	if err := p.write("HEAD", "ref: "+ref+"\n"); err != nil {
		return err
	}
	if head == "" {
		err = folder.Folder(p.GitDir).Remove(ref)
	} else {
		err = p.write(ref, head+"\n")
	}
	if err != nil {
		return err
	}
	if err := copyIndex(l.index, filepath.Join(p.GitDir, "index")); err != nil || staged == "" {
		return err
	}
	_, err = p.repo().git(ctx, "read-tree", "--reset", "-i", staged)
	return err
}

// PointAt makes the folder show a checkpoint that the work tree holds, with its uncommitted changes not staged.
func (p Private) PointAt(ctx context.Context, at loop.Checkpoint) error {
	if at.Tree == at.Head {
		return p.Point(ctx, at.Head, "")
	}
	return p.Point(ctx, at.Head, p.Tree.tree(at.Head))
}

// Commit makes a commit with the project's hooks and signing, and hands it to the project's repository. The hooks
// get env, and may change what it holds. If they refuse it, the error is an [*Error].
func (p Private) Commit(ctx context.Context, c Commit, env []string) (string, error) {
	l, err := p.Tree.layout()
	if err != nil {
		return "", err
	}
	// A gate has run the agent's code here, so the set-up is put back first.
	if err := p.Create(); err != nil {
		return "", err
	}
	hooks := p.Setup.HooksPath
	if hooks == "" && p.Tree.Dir == p.Project {
		hooks = l.ownHooks()
	} else if hooks == "" {
		hooks = filepath.Join(p.GitDir, "hooks")
	}
	if err := p.writeConfig(l, hooks); err != nil {
		return "", err
	}
	if err := p.Point(ctx, c.Parent, p.Tree.tree(c.Tree)); err != nil {
		return "", err
	}
	if c.IsTrial {
		return "", p.tryHooks(ctx, c.Message, slices.Concat(l.identity, env))
	}
	r := p.repo()
	args := []string{"commit", "--quiet", "--allow-empty", "--cleanup=whitespace", "--message", c.Message}
	if _, err := r.run(ctx, call{args: args, env: slices.Concat(l.identity, env)}); err != nil {
		return "", err
	}
	commit := r.Resolve(ctx, "HEAD")
	return commit, p.Tree.Fetch(ctx, p.GitDir, commit)
}

// IndexChanges returns the files that programs have added to the private index since it held tree, and those that
// they have taken out of it and that git ignores.
func (p Private) IndexChanges(ctx context.Context, tree string) (added, dropped []string) {
	l, _ := p.Tree.layout()
	theirs, err := os.Stat(filepath.Join(p.GitDir, "index"))
	if ours, _ := os.Stat(l.index); err != nil || os.SameFile(ours, theirs) {
		return nil, nil
	}
	// An agent may have broken its repository, and its files still count.
	out, _ := p.repo().git(ctx, "diff-index", "--cached", "--name-status", "-z", "--no-renames", "--diff-filter=AD", p.Tree.tree(tree))
	var removed []string
	for entry := range slices.Chunk(splitNul(out), 2) {
		if entry[0] == "A" {
			added = append(added, entry[1:]...)
		} else {
			removed = append(removed, entry[1:]...)
		}
	}
	return added, p.Tree.Ignored(ctx, removed)
}

// Strays returns the stashes, and the tips of the branches, that programs have made in the folder.
func (p Private) Strays(ctx context.Context) []string {
	r := p.repo()
	strays := r.History().stashesIn(ctx, p.GitDir)
	heads := filepath.Join(p.GitDir, "refs", "heads")
	for _, item := range filecopy.Files(filecopy.List(heads, ".", nil)) {
		if tip, err := os.ReadFile(filepath.Join(heads, item.Name)); err == nil && item.Name != p.Branch {
			strays = append(strays, strings.TrimSpace(string(tip)))
		}
	}
	return strays
}
