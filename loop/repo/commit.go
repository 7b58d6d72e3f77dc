package repo

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// largeIndex is the index size, about 10,000 files, from which `git commit`
// spends more on scanning the tree a second time than three more processes cost.
const largeIndex = 768 << 10

// Commit commits the scan's dirty files as they are now, and nothing else that
// is staged. The repository's hooks run; if they refuse, the error is an [*Error].
// It returns the head, which is unchanged if there was nothing to commit.
func (r *Repo) Commit(ctx context.Context, scan Scan, message string) (string, error) {
	if len(scan.Dirty) == 0 {
		return scan.Head, nil
	}
	l, err := r.layout()
	if err != nil {
		return "", err
	}
	paths := scan.Paths()
	if err := r.stage(ctx, nil, paths); err != nil {
		return "", err
	}
	commit := call{args: []string{"commit", "--quiet", "--cleanup=whitespace", "--message", message}, env: l.identity}
	switch {
	case scan.leavesStaged():
		// --only refuses a path that neither the head nor the index has.
		staged, err := r.staged(ctx, scan.Head)
		if err != nil {
			return "", err
		}
		if paths = slices.DeleteFunc(paths, func(path string) bool { return !slices.Contains(staged, path) }); len(paths) == 0 {
			return scan.Head, nil
		}
		commit.args = append(commit.args, "--only", "--pathspec-from-file=-", "--pathspec-file-nul")
		commit.stdin = nulList(literal(paths))
	case r.Shadow(), l.plain() && l.large():
		return r.commitIndex(ctx, scan.Head, message)
	}
	if _, err := r.run(ctx, commit); err != nil {
		if staged, stagedErr := r.staged(ctx, scan.Head); stagedErr == nil && len(staged) == 0 {
			return scan.Head, nil
		}
		// What was refused must not wait in the index for the user's next commit.
		_ = r.unstage(context.WithoutCancel(ctx), nil, scan.Head, paths)
		return "", err
	}
	return r.git(ctx, "rev-parse", "HEAD")
}

// staged lists the files in which the index differs from a tree.
func (r *Repo) staged(ctx context.Context, tree string, flags ...string) ([]string, error) {
	out, err := r.git(ctx, slices.Concat([]string{"diff-index", "--cached", "--name-only", "-z"}, flags, []string{r.tree(tree)})...)
	return splitNul(out), err
}

// Hooked reports whether a commit runs code that may change files.
func (r *Repo) Hooked() bool {
	l, err := r.layout()
	return err != nil || !l.plain()
}

// plain reports whether a commit is no more than a new object and a moved branch.
func (l layout) plain() bool {
	hooks, _ := os.ReadDir(l.hooks)
	return !l.signs && !l.merging() &&
		!slices.ContainsFunc(hooks, func(hook os.DirEntry) bool { return !strings.HasSuffix(hook.Name(), ".sample") })
}

// Merging reports whether a merge, rebase, cherry-pick or revert waits to be concluded.
func (r *Repo) Merging() bool {
	l, err := r.layout()
	return err == nil && l.merging()
}

func (l layout) merging() bool {
	return slices.ContainsFunc([]string{"MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply"}, func(name string) bool {
		_, err := os.Stat(filepath.Join(filepath.Dir(l.index), name))
		return err == nil
	})
}

func (l layout) large() bool {
	info, err := os.Stat(l.index)
	return err == nil && info.Size() >= largeIndex
}

// commitIndex does what a plain `git commit` does, without its scan of the tree.
func (r *Repo) commitIndex(ctx context.Context, head, message string) (string, error) {
	tree, err := r.git(ctx, "write-tree")
	if err != nil {
		return "", err
	}
	if before, err := r.git(ctx, "rev-parse", r.tree(head)+"^{tree}"); err != nil || before == tree {
		return head, err
	}
	commit, err := r.commitTree(ctx, tree, head, message)
	if err != nil {
		return "", err
	}
	subject, _, _ := strings.Cut(message, "\n")
	return commit, r.moveHead(ctx, head, commit, "commit: "+subject)
}

func (r *Repo) commitTree(ctx context.Context, tree, parent, message string) (string, error) {
	l, err := r.layout()
	if err != nil {
		return "", err
	}
	args := []string{"commit-tree", "-m", message, r.tree(tree) + "^{tree}"}
	if parent != "" {
		args = append(args, "-p", parent)
	}
	return r.run(ctx, call{args: args, env: l.identity})
}

// moveHead moves the branch that is checked out, if it is still at from. It changes no file.
func (r *Repo) moveHead(ctx context.Context, from, to, why string) error {
	l, err := r.layout()
	if err != nil || from == to {
		return err
	}
	args := []string{"update-ref", "-m", why, "HEAD", to, from}
	if to == "" {
		args = []string{"update-ref", "-d", "HEAD", from}
	}
	_, err = r.run(ctx, call{args: args, env: l.identity})
	return err
}
