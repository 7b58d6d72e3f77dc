// Package repo runs git. It finds what changed, stores checkpoints of a work tree, builds trees and commits from
// object ids, writes files without destroying any, and sets up the private git folders of a project's copies.
//
// A [Repo] knows where a repository is and how to run git there. Each job has a small type of its own, which the
// method of the same name returns: [Objects], [Trees], [Patches], [Commits] and [History] for stored content;
// [Refs], [Head], [Branches] and [Remotes] for names; [Index], [WorkTree], [Disk] and [Submodules] for files;
// [Setups] and [Debris] for the git folder itself.
//
// Wherever a function takes a tree, it also accepts a commit, and "" stands for the empty tree.
//
// A folder that is not a repository gets a shadow repository in the state folder. A loop there has the same
// checkpoints and diffs as any other loop, but makes no commit that the user would see.
package repo

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/rs/zerolog"
)

// Repo is a git repository together with one work tree.
type Repo struct {
	// Dir is the work tree's root.
	Dir string
	// Owner is the id of a loop. ralph marks git's processes, and the hooks that they start, with this id, so that it
	// can find and end them after a crash.
	Owner string
	// Log gets a line for each run of git. It may be the zero Logger.
	Log zerolog.Logger

	// gitDir and indexFile are set if git would not find the git folder or the index by looking in Dir.
	gitDir, indexFile string
	isShadow          bool
	// isView is true if [Repo.View] made this Repo for a folder other than the repository's own work tree, such as a
	// copy of the project.
	isView bool
	// overrides holds the "-c" arguments with which ralph makes git ignore some of the repository's settings.
	overrides []string
	diffs     *diffCache
	// layout asks git for the repository's layout on the first call, and remembers the answer.
	layout func() (layout, error)
	// knownLayout holds the repository's layout once git has been asked for it, and is nil until then. Unlike the
	// function `layout`, reading it never runs git. It is for code that reads git's files directly in order to avoid
	// running git.
	knownLayout atomic.Pointer[layout]
}

// Open returns the repository whose work tree is at dir. It does not run git.
func Open(dir, owner string) *Repo {
	r := &Repo{Dir: dir, Owner: owner, diffs: &diffCache{}}
	r.layout = sync.OnceValues(r.readLayout)
	return r
}

// IsRoot reports whether dir is the root of a work tree.
func IsRoot(dir string) bool {
	info, err := os.Stat(filepath.Join(dir, ".git"))
	if err == nil && info.IsDir() {
		_, err = os.Stat(filepath.Join(dir, ".git", "HEAD"))
	}
	return err == nil
}

// GitDir returns the git folder of the work tree at root, or "" if root is not a work tree. It does not run git.
func GitDir(root string) string {
	if !IsRoot(root) {
		return ""
	}
	dotGit := filepath.Join(root, ".git")
	link, err := os.ReadFile(dotGit)
	if err != nil {
		return dotGit
	}
	dir := strings.TrimSpace(strings.TrimPrefix(string(link), "gitdir:"))
	if filepath.IsAbs(dir) {
		return dir
	}
	return filepath.Join(root, dir)
}

// shadowExcludes are the ignore rules of a shadow repository. A folder without git seldom has a .gitignore.
const shadowExcludes = "node_modules/\n.venv/\nvenv/\n__pycache__/\n.pytest_cache/\n/target/\n.DS_Store\n"

// OpenShadow returns a shadow repository, which has dir as its work tree and keeps its own files in gitDir.
// It creates the repository if there is none yet.
func OpenShadow(ctx context.Context, dir, gitDir, owner string) (*Repo, error) {
	r := Open(dir, owner)
	r.gitDir = gitDir
	r.isShadow = true
	excludes := filepath.Join(gitDir, "info", "exclude")
	if _, err := os.Stat(excludes); err == nil {
		return r, nil
	}

	if _, err := r.git(ctx, "init", "--quiet", "--template="); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(excludes), 0o700); err != nil {
		return nil, err
	}
	return r, os.WriteFile(excludes, []byte(shadowExcludes), 0o600)
}

// IsShadow reports whether ralph has made this repository, for a folder that has no repository of its own.
func (r *Repo) IsShadow() bool { return r.isShadow }

// At returns a Repo for another repository, such as a submodule, whose work tree is the folder `dir`. The result has
// the same Owner and Log as r, and ignores the same git settings.
func (r *Repo) At(dir string) *Repo {
	other := Open(dir, r.Owner)
	other.Log = r.Log
	other.overrides = slices.Clip(r.overrides)
	return other
}

// View returns a Repo that uses r's git folder, with `dir` as its work tree and the file `index` as its index. Git
// keeps no record of this extra work tree, and does not read dir/.git.
//
// A folder other than r's own work tree has no HEAD, so [WorkTree.Scan] compares its files with the index instead.
func (r *Repo) View(dir, index string) (*Repo, error) {
	l, err := r.layout()
	if err != nil {
		return nil, err
	}
	l.index = index
	view := r.At(dir)
	view.gitDir = l.gitDir
	view.indexFile = index
	view.isView = dir != r.Dir
	view.diffs = r.diffs
	view.knownLayout.Store(&l)
	view.layout = func() (layout, error) { return l, nil }
	return view, nil
}

// RunNoHooks keeps git from running any hook, including the hooks that run when a ref or the index changes.
// Call it before the repository is used.
func (r *Repo) RunNoHooks() { r.overrides = append(r.overrides, "-c", "core.hooksPath="+os.DevNull) }

// DistrustFiles switches off git's content filters, except for those whose program is listed in `except`. It is for a
// work tree whose files may come from a sandbox. A filter may run a script or read settings from those files, and so
// could run the sandbox's code on this machine. Call DistrustFiles before the repository is used.
func (r *Repo) DistrustFiles(except ...string) error {
	l, err := r.layout()
	for _, entry := range l.config {
		name, isFilter := strings.CutPrefix(entry.key, "filter.")
		if !isFilter || strings.HasSuffix(name, ".required") || slices.Contains(except, programOf(entry.value)) {
			continue
		}
		section := entry.key[:strings.LastIndex(entry.key, ".")]
		r.overrides = append(r.overrides, "-c", entry.key+"=", "-c", section+".required=false")
	}
	return err
}

// programOf returns the name, without its folder, of the program that a command line starts.
func programOf(command string) string {
	words := append(strings.Fields(command), "")
	return strings.Trim(filepath.Base(words[0]), `"'`)
}

// RemoveWorktree deletes the linked work tree at dir, with all its files.
func (r *Repo) RemoveWorktree(ctx context.Context, dir string) error {
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	// The command fails harmlessly if git has no record of the work tree.
	_, _ = r.git(ctx, "worktree", "remove", "--force", "--force", dir)
	return nil
}

// path returns the full path of a file in the work tree.
func (r *Repo) path(name string) string { return filepath.Join(r.Dir, name) }
