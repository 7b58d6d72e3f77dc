package repo

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// layout is where a work tree's git files are, and what its configuration says about files and commits.
type layout struct {
	gitDir, common, index, hooks string
	hash                         string
	// identity is set where git knows no committer, so that work is never lost for want of a name.
	identity    []string
	committer   string
	config      []setting
	signs       bool
	trustsModes bool
}

func (r *Repo) readLayout() (layout, error) {
	ctx := context.Background()
	out, err := r.git(ctx, "rev-parse", "--path-format=absolute", "--git-dir", "--git-common-dir",
		"--git-path", "index", "--git-path", "hooks", "--show-object-format")
	if err != nil {
		return layout{}, err
	}
	lines := append(strings.Split(out, "\n"), "", "", "", "")
	l := layout{gitDir: lines[0], common: lines[1], index: lines[2], hooks: lines[3], hash: lines[4]}
	if l.config, err = r.readConfig(ctx); err != nil {
		return layout{}, err
	}
	l.signs, l.trustsModes = isOn(l.config, "commit.gpgsign", false), isOn(l.config, "core.filemode", true)
	ident, err := r.git(ctx, "var", "GIT_COMMITTER_IDENT")
	l.committer, _, _ = strings.Cut(ident, " <")
	if err != nil {
		l.committer = "ralph"
		l.identity = []string{
			"GIT_AUTHOR_NAME=ralph", "GIT_AUTHOR_EMAIL=ralph@localhost",
			"GIT_COMMITTER_NAME=ralph", "GIT_COMMITTER_EMAIL=ralph@localhost",
		}
	}
	r.knownLayout.Store(&l)
	return l, nil
}

// The ids of the tree that holds nothing.
const (
	emptyTreeSHA1   = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
	emptyTreeSHA256 = "6ef19b41225c5369f1c104d45d8d85efa9b057b53b14b4b9b939dd74decc5321"
)

// tree names a checkpoint's tree for git. An empty one is the empty tree.
func (r *Repo) tree(id string) string {
	if id != "" {
		return id
	}
	if l, _ := r.layout(); l.hash == "sha256" {
		return emptyTreeSHA256
	}
	return emptyTreeSHA1
}

// Merging reports whether a merge, rebase, cherry-pick or revert waits to be concluded.
func (r *Repo) Merging() bool {
	l, err := r.layout()
	signs := []string{"MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply"}
	return err == nil && slices.ContainsFunc(signs, func(name string) bool {
		_, err := os.Stat(filepath.Join(l.gitDir, name))
		return err == nil
	})
}

// QuitMerge forgets a merge, rebase, cherry-pick or revert that waits to be concluded. It changes no file.
func (r *Repo) QuitMerge(ctx context.Context) {
	for _, command := range []string{"merge", "rebase", "cherry-pick", "revert"} {
		if r.Merging() {
			_, _ = r.git(ctx, command, "--quit") // it fails for each that is not under way
		}
	}
}

// RemoveWorktree deletes the linked work tree at dir, with all that it holds.
func (r *Repo) RemoveWorktree(ctx context.Context, dir string) error {
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	// This fails, harmlessly, where git has no record of dir.
	_, _ = r.git(ctx, "worktree", "remove", "--force", "--force", dir)
	return nil
}
