package repo

import (
	"context"
	"os"
	"path/filepath"
	"strings"
)

// layout says where a work tree's git files are, and what the configuration says about files and commits.
type layout struct {
	// gitDir is the work tree's own git folder. common is the git folder that all linked work trees share.
	gitDir, common string
	// index is the index file, and hooks is the folder from which git runs hooks.
	index, hooks string
	// hash is the kind of object id: "sha1" or "sha256".
	hash   string
	config []setting
	// committer is the name under which commits are made.
	committer string
	// fallbackIdentity holds the environment variables that name ralph as author and committer. It is set only if git
	// knows no committer, so that a missing name never keeps work from being saved.
	fallbackIdentity []string
	signsCommits     bool
	// trustsModes is git's setting core.fileMode. If it is false, git ignores the execute bit of the files on disk.
	trustsModes bool
}

// readPaths asks git for the repository's paths and its kind of object id. The layout that it returns has no other
// field set.
func (r *Repo) readPaths(ctx context.Context) (layout, error) {
	out, err := r.git(ctx, "rev-parse", "--path-format=absolute", "--git-dir", "--git-common-dir",
		"--git-path", "index", "--git-path", "hooks", "--show-object-format")
	if err != nil {
		return layout{}, err
	}
	lines := append(strings.Split(out, "\n"), "", "", "", "")
	return layout{gitDir: lines[0], common: lines[1], index: lines[2], hooks: lines[3], hash: lines[4]}, nil
}

// readSettings asks git for the repository's paths and configuration. The layout that it returns is complete except for
// the committer and fallbackIdentity.
func (r *Repo) readSettings(ctx context.Context) (layout, error) {
	l, err := r.readPaths(ctx)
	if err != nil {
		return layout{}, err
	}
	l.config, err = r.readConfig(ctx)
	if err != nil {
		return layout{}, err
	}
	l.signsCommits = isOn(l.config, "commit.gpgsign", false)
	l.trustsModes = isOn(l.config, "core.filemode", true)
	return l, nil
}

func (r *Repo) readLayout() (layout, error) {
	ctx := context.Background()
	l, err := r.readSettings(ctx)
	if err != nil {
		return layout{}, err
	}
	ident, err := r.git(ctx, "var", "GIT_COMMITTER_IDENT")
	l.committer, _, _ = strings.Cut(ident, " <")
	if err != nil {
		l.committer = "ralph"
		l.fallbackIdentity = identityEnv("ralph", "ralph@localhost")
	}
	r.knownLayout.Store(&l)
	return l, nil
}

// Shape is what a new repository needs in order to hold the commits of an existing one and to ignore the same files.
type Shape struct {
	// Hash is the kind of object id: "sha1" or "sha256".
	Hash string
	// Shallow and Exclude are the contents of the files "shallow" and "info/exclude" in the git folder.
	Shallow, Exclude string
}

// Shape returns what a new repository needs in order to hold this repository's commits and to ignore the same files.
func (r *Repo) Shape() (Shape, error) {
	l, err := r.layout()
	shallow, _ := os.ReadFile(filepath.Join(l.common, "shallow"))
	exclude, _ := os.ReadFile(filepath.Join(l.common, "info", "exclude"))
	return Shape{Hash: l.hash, Shallow: string(shallow), Exclude: string(exclude)}, err
}

// These are the ids of the empty tree, for each kind of object id.
const (
	emptyTreeSHA1   = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
	emptyTreeSHA256 = "6ef19b41225c5369f1c104d45d8d85efa9b057b53b14b4b9b939dd74decc5321"
)

func (r *Repo) emptyTree() string {
	if l, _ := r.layout(); l.hash == "sha256" {
		return emptyTreeSHA256
	}
	return emptyTreeSHA1
}

// orEmptyTree returns tree, or the id of the empty tree if tree is "".
func (r *Repo) orEmptyTree(tree string) string {
	if tree == "" {
		return r.emptyTree()
	}
	return tree
}
