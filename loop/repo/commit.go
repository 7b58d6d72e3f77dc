package repo

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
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
	plumbed := r.Shadow() || l.large() && l.plain() && !scan.leavesStaged()
	// `git commit` can itself stage a file that the index already has.
	if plumbed || scan.leavesStaged() || slices.ContainsFunc(scan.Dirty, func(d Dirty) bool { return d.Untracked || d.Staged || !r.holdsFile(d.Path) }) {
		if err := r.stage(ctx, nil, paths); err != nil {
			return "", err
		}
		paths = nil
	}
	if plumbed {
		return r.commitIndex(ctx, scan.Head, message)
	}
	mode := "--include"
	if scan.leavesStaged() {
		// --only refuses a path that neither the head nor the index has.
		staged, err := r.staged(ctx, scan.Head)
		mode, paths = "--only", slices.DeleteFunc(scan.Paths(), func(path string) bool { return !slices.Contains(staged, path) })
		if err != nil || len(paths) == 0 {
			return scan.Head, err
		}
	}
	commit := call{args: []string{"commit", "--quiet", "--cleanup=whitespace", "--message", message}, env: l.identity}
	if len(paths) > 0 {
		commit.args, commit.stdin = append(commit.args, mode, "--pathspec-from-file=-", "--pathspec-file-nul"), nulList(literal(paths))
	}
	if _, err := r.run(ctx, commit); err != nil {
		return scan.Head, r.refused(ctx, scan, err)
	}
	return r.newHead(ctx, scan.Head)
}

// refused returns the error of a commit that failed, or nil if there was merely nothing to commit.
func (r *Repo) refused(ctx context.Context, scan Scan, refusal error) error {
	ctx = context.WithoutCancel(ctx)
	if now, err := r.Checkpoint(ctx, scan); err == nil {
		if changed, err := r.ChangedPaths(ctx, scan.Head, now.Tree); err == nil && len(changed) == 0 {
			return nil
		}
	}
	// What was refused must not wait in the index for the user's next commit.
	_ = r.unstage(ctx, nil, scan.Head, scan.Paths())
	return refusal
}

// newHead returns the commit that was just made on parent. The same call of git
// gives its size, which [Repo.Stat] is about to be asked for.
func (r *Repo) newHead(ctx context.Context, parent string) (string, error) {
	out, err := r.git(ctx, "diff-tree", "-r", "-z", "--numstat", "--no-renames", "--root", "--always", "--parents", "HEAD")
	commits, numstat, _ := strings.Cut(out, "\x00")
	head, parents, _ := strings.Cut(commits, " ")
	if parents == parent {
		r.latest.Store(&sized{parent, head, numstat})
	}
	return head, err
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
	var numstat, commit string
	var both errgroup.Group
	both.Go(func() (err error) {
		numstat, err = r.size(ctx, head, tree)
		return err
	})
	both.Go(func() (err error) {
		commit, err = r.commitTree(ctx, tree, head, message)
		return err
	})
	if err := both.Wait(); err != nil || numstat == "" {
		return head, err
	}
	r.latest.Store(&sized{head, commit, numstat})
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
