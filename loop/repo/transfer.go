package repo

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// This file has what a repository on another machine needs. Objects travel as packs and not as bundle files, because
// git checks the objects of a bundle only since 2.46.

// IsObjectID reports whether text has the form of a full object id.
func IsObjectID(text string) bool {
	return (len(text) == 40 || len(text) == 64) && strings.Trim(text, "0123456789abcdef") == ""
}

// WritePack writes the objects of some commits to w, less those of the commits in have.
func (r *Repo) WritePack(ctx context.Context, w io.Writer, commits, have []string) error {
	var request strings.Builder
	for _, commit := range commits {
		request.WriteString(commit + "\n")
	}
	for _, commit := range have {
		if IsObjectID(commit) && r.Has(ctx, commit) {
			request.WriteString("^" + commit + "\n")
		}
	}
	args := []string{"pack-objects", "--quiet", "--revs", "--stdout", "--delta-base-offset"}
	_, err := r.run(ctx, call{args: args, stdin: request.String(), stdout: w})
	return err
}

// Has reports whether the repository has a commit.
func (r *Repo) Has(ctx context.Context, commit string) bool {
	_, err := r.git(ctx, "cat-file", "-e", commit+"^{commit}")
	return err == nil
}

// maxPack is the size limit of a pack that is read, in bytes.
const maxPack = "2147483648"

// ReadPack stores the objects of a pack that is not to be trusted. It sets no ref.
func (r *Repo) ReadPack(ctx context.Context, pack io.Reader) error {
	_, err := r.runOnce(ctx, call{args: []string{"unpack-objects", "-q", "--strict", "--max-input-size=" + maxPack}, input: pack})
	return err
}

// Shape is what a new repository needs in order to hold this one's commits, and to ignore what this one does.
type Shape struct{ Hash, Shallow, Exclude string }

// Shape returns the repository's.
func (r *Repo) Shape() (Shape, error) {
	l, err := r.layout()
	shallow, _ := os.ReadFile(filepath.Join(l.common, "shallow"))
	exclude, _ := os.ReadFile(filepath.Join(l.common, "info", "exclude"))
	return Shape{l.hash, string(shallow), string(exclude)}, err
}

// RunNoHooks keeps git from running any hook, also those that it runs when a ref or the index changes.
// Call it before the repository is used.
func (r *Repo) RunNoHooks() { r.overrides = append(r.overrides, "-c", "core.hooksPath="+os.DevNull) }

// DistrustFiles keeps git from running a filter on the work tree's files, other than the programs named. A filter may be
// a script of the project, or read its settings there, and so would run a sandbox's code on this machine.
// Call it before the repository is used.
func (r *Repo) DistrustFiles(except ...string) error {
	l, err := r.layout()
	for _, entry := range l.config {
		name, isFilter := strings.CutPrefix(entry.key, "filter.")
		program := strings.Trim(filepath.Base(append(strings.Fields(entry.value), "")[0]), `"'`)
		if !isFilter || strings.HasSuffix(name, ".required") || slices.Contains(except, program) {
			continue
		}
		section := entry.key[:strings.LastIndex(entry.key, ".")]
		r.overrides = append(r.overrides, "-c", entry.key+"=", "-c", section+".required=false")
	}
	return err
}

// HooksDir is the folder of this machine that holds the hooks, or "" if they are in the work tree, at HooksPath.
func (s Setup) HooksDir() string {
	switch {
	case s.HooksPath == "":
		return filepath.Join(s.dir, setupHooks)
	case filepath.IsAbs(s.HooksPath):
		return s.HooksPath
	}
	return ""
}

// HasCommitHook reports whether the folder dir has a hook that a commit runs.
func HasCommitHook(dir string) bool { return len(layout{hooks: dir}.activeHooks()) > 0 }

// Identity returns the variables that make another git commit under the same name as this one.
func (r *Repo) Identity(ctx context.Context) []string {
	ident, err := r.git(ctx, "var", "GIT_COMMITTER_IDENT")
	if err != nil {
		l, _ := r.layout()
		return l.identity
	}
	name, rest, _ := strings.Cut(ident, " <")
	email, _, _ := strings.Cut(rest, ">")
	return []string{"GIT_AUTHOR_NAME=" + name, "GIT_AUTHOR_EMAIL=" + email, "GIT_COMMITTER_NAME=" + name, "GIT_COMMITTER_EMAIL=" + email}
}
