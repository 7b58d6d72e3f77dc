// Package repo runs git. It finds what changed, stores checkpoints of a work tree, builds trees and commits from
// object ids, writes files without destroying any, and sets up the private repositories that copies of a project have.
//
// A folder that is no repository gets a shadow one in the state directory, so
// that a loop there has the same checkpoints and diffs, and makes no commit that
// the user would see.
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

// Repo is one work tree.
type Repo struct {
	// Dir is the work tree's root.
	Dir string
	// Owner marks git's processes, and those of its hooks, as a loop's.
	Owner string
	// Log is told of each call. It may be the zero Logger.
	Log zerolog.Logger

	// gitDir and index are set where git must not look for them in Dir.
	gitDir, index string
	shadow        bool
	// isView is set for a folder that is not the repository's own work tree.
	isView bool
	// overrides are the arguments that take settings out of force.
	overrides []string
	layout    func() (layout, error)
	diffs     *diffs
	// knownLayout is nil until something has needed the layout, which takes several processes to find out.
	knownLayout atomic.Pointer[layout]
}

// Open returns the work tree at dir. It runs nothing yet.
func Open(dir, owner string) *Repo {
	r := &Repo{Dir: dir, Owner: owner, diffs: &diffs{}}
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

// shadowExcludes stand in for the .gitignore that a folder without git seldom has.
const shadowExcludes = "node_modules/\n.venv/\nvenv/\n__pycache__/\n.pytest_cache/\n/target/\n.DS_Store\n"

// OpenShadow returns dir as the work tree of a repository at gitDir, which it creates if need be.
func OpenShadow(ctx context.Context, dir, gitDir, owner string) (*Repo, error) {
	r := Open(dir, owner)
	r.gitDir, r.shadow = gitDir, true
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

// Shadow reports whether the folder has no repository of its own.
func (r *Repo) Shadow() bool { return r.shadow }

// At returns another repository, such as a submodule, whose git runs for the same owner.
func (r *Repo) At(dir string) *Repo {
	other := Open(dir, r.Owner)
	other.Log, other.overrides = r.Log, slices.Clip(r.overrides)
	return other
}

// View returns the folder dir as a second work tree of the repository, with an index of its own. It has no head,
// so its changes are those from that index. Git does not record it, and nothing in dir/.git has a say in it.
func (r *Repo) View(dir, index string) (*Repo, error) {
	l, err := r.layout()
	if err != nil {
		return nil, err
	}
	l.index = index
	view := r.At(dir)
	view.gitDir, view.index, view.isView = l.gitDir, index, dir != r.Dir
	view.diffs = r.diffs
	view.knownLayout.Store(&l)
	view.layout = func() (layout, error) { return l, nil }
	return view, nil
}

// GitDir returns the git folder of the work tree at root without running git, or "" if root is no work tree.
func GitDir(root string) string {
	dir := filepath.Join(root, ".git")
	if !IsRoot(root) {
		return ""
	}
	link, err := os.ReadFile(dir)
	if err != nil {
		return dir
	}
	dir = strings.TrimSpace(strings.TrimPrefix(string(link), "gitdir:"))
	if filepath.IsAbs(dir) {
		return dir
	}
	return filepath.Join(root, dir)
}
