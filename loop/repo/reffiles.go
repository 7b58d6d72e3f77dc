package repo

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"ralph/loop/folder"
)

// refFiles reads HEAD and the branches straight from their files. ralph reads them several times whenever a commit
// lands, and starting git costs more than reading a file. Each method reports false if the files cannot give the
// answer, and the caller must then ask git.
type refFiles struct {
	// layout holds the paths of the repository's git folders. It is nil if ralph has not asked git for them yet.
	layout *layout
}

func (r *Repo) refFiles() refFiles { return refFiles{r.knownLayout.Load()} }

// areUsable reports whether the git folder is known and keeps its refs in plain files.
func (f refFiles) areUsable() bool {
	return f.layout != nil && !folder.Exists(filepath.Join(f.layout.common, "reftable"))
}

// head returns the branch that is checked out and its commit, without running git. The result `ok` is false if git's
// ref files do not give the answer, and the caller must then ask git.
func (f refFiles) head() (branch, commit string, ok bool) {
	if !f.areUsable() {
		return "", "", false
	}
	head, _ := os.ReadFile(filepath.Join(f.layout.gitDir, "HEAD"))
	branch, onBranch := strings.CutPrefix(strings.TrimSpace(string(head)), "ref: "+branchPrefix)
	if !onBranch {
		return "", "", false
	}
	commit, ok = f.branch(branch)
	return branch, commit, ok
}

// branch returns the commit of a branch without running git, or "" if the branch does not exist. The result `ok` is
// false if git's ref files do not give the answer, and the caller must then ask git.
func (f refFiles) branch(name string) (commit string, ok bool) {
	if !f.areUsable() || strings.ContainsAny(name, "~^:@") || !filepath.IsLocal(name) {
		return "", false
	}
	loose, err := os.ReadFile(filepath.Join(f.layout.common, branchPrefix, name))
	if !errors.Is(err, fs.ErrNotExist) {
		id := strings.TrimSpace(string(loose))
		return id, IsObjectID(id)
	}
	// Git adds a ref to packed-refs before it deletes the ref's own file, so reading packed-refs last misses no ref.
	packed, err := os.ReadFile(filepath.Join(f.layout.common, "packed-refs"))
	isKnown := err == nil || errors.Is(err, fs.ErrNotExist)
	return "", isKnown && !bytes.Contains(packed, []byte(" "+branchPrefix+name+"\n"))
}
