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

// This file reads the head and the branches from their files, since a landing looks at them several times and a
// process costs more than the rest of the look. Whatever is out of the ordinary is left to git.

const branchPrefix = "refs/heads/"

// readHead is [Repo.Head], and reports whether the files tell.
func (r *Repo) readHead() (branch, commit string, ok bool) {
	l := r.knownLayout.Load()
	if !l.keepsRefsInFiles() {
		return "", "", false
	}
	head, _ := os.ReadFile(filepath.Join(l.gitDir, "HEAD"))
	if branch, ok = strings.CutPrefix(strings.TrimSpace(string(head)), "ref: "+branchPrefix); ok {
		commit, ok = r.readBranch(branch)
	}
	return branch, commit, ok
}

// readBranch returns the commit of a branch, or "" if there is no such branch. It reports whether the files tell.
func (r *Repo) readBranch(name string) (string, bool) {
	l := r.knownLayout.Load()
	if !l.keepsRefsInFiles() || strings.ContainsAny(name, "~^:@") || !filepath.IsLocal(name) {
		return "", false
	}
	loose, err := os.ReadFile(filepath.Join(l.common, branchPrefix, name))
	if !errors.Is(err, fs.ErrNotExist) {
		id := strings.TrimSpace(string(loose))
		return id, isObjectID(id)
	}
	// Git packs a ref before it deletes its file, so this order misses none.
	packed, err := os.ReadFile(filepath.Join(l.common, "packed-refs"))
	isKnown := err == nil || errors.Is(err, fs.ErrNotExist)
	return "", isKnown && !bytes.Contains(packed, []byte(" "+branchPrefix+name+"\n"))
}

func (l *layout) keepsRefsInFiles() bool {
	return l != nil && !folder.Exists(filepath.Join(l.common, "reftable"))
}

func isObjectID(text string) bool {
	return (len(text) == len(emptyTreeSHA1) || len(text) == len(emptyTreeSHA256)) &&
		strings.Trim(text, "0123456789abcdef") == ""
}
