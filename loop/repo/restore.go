package repo

import (
	"context"
	"slices"
	"strings"

	"ralph/loop"
)

// Keep stores a checkpoint under ref, as its head or as a commit on top of that, and returns the commit.
func (r *Repo) Keep(ctx context.Context, ref string, at loop.Checkpoint, message string) (string, error) {
	commit, err := r.Pack(ctx, at, message)
	if err != nil {
		return "", err
	}
	// With a reflog, a second use of the name loses nothing.
	l, _ := r.layout()
	_, err = r.run(ctx, call{args: []string{"update-ref", "--create-reflog", "-m", message, ref, commit}, env: l.identity})
	return commit, err
}

// Pack returns a commit that holds a checkpoint, on no branch.
func (r *Repo) Pack(ctx context.Context, at loop.Checkpoint, message string) (string, error) {
	if at.Tree == at.Head && at.Head != "" {
		return at.Head, nil
	}
	return r.commitTree(ctx, at.Tree, at.Head, message)
}

// Resolve returns the commit that ref names, or "".
func (r *Repo) Resolve(ctx context.Context, ref string) string {
	commit, _ := r.git(ctx, "rev-parse", "--quiet", "--verify", ref+"^{commit}")
	return commit
}

// Forget deletes a ref, if it exists.
func (r *Repo) Forget(ctx context.Context, ref string) error {
	_, err := r.git(ctx, "update-ref", "-d", ref)
	return err
}

// Restore takes the work tree from one checkpoint back to another, and the
// branch with it. It touches only the files that differ between the two, and
// none that spare matches, so what is in neither checkpoint stays.
func (r *Repo) Restore(ctx context.Context, from, to loop.Checkpoint, spare func(string) bool) error {
	files, err := r.ChangedPaths(ctx, from.Tree, to.Tree)
	if err != nil {
		return err
	}
	if err := r.PutBack(ctx, to.Tree, from.Head, slices.DeleteFunc(files, spare)); err != nil {
		return err
	}
	return r.Rewind(ctx, from.Head, to.Head)
}

// PutBack makes files what they are in tree, as uncommitted changes to head.
func (r *Repo) PutBack(ctx context.Context, tree, head string, files []string) error {
	if err := r.checkOut(ctx, tree, files); err != nil {
		return err
	}
	return r.unstage(ctx, nil, head, files)
}

// Rewind moves the branch from one commit to another and leaves every file as
// it is, so that what the two differ in is uncommitted.
func (r *Repo) Rewind(ctx context.Context, from, to string) error {
	if err := r.uncommit(ctx, from, to); err != nil {
		return err
	}
	return r.moveHead(ctx, from, to, "ralph: go back")
}

// uncommit takes the index from one commit to another.
func (r *Repo) uncommit(ctx context.Context, from, to string) error {
	committed, err := r.ChangedPaths(ctx, from, to)
	if err != nil {
		return err
	}
	return r.unstage(ctx, nil, to, committed)
}

// Return leaves the commit from for a branch whose tip is to, or for the
// detached commit to if branch is "". It moves no branch and changes no file.
func (r *Repo) Return(ctx context.Context, from, branch, to string) error {
	if err := r.uncommit(ctx, from, to); err != nil {
		return err
	}
	args := []string{"symbolic-ref", "HEAD", "refs/heads/" + branch}
	if branch == "" {
		args = []string{"update-ref", "--no-deref", "HEAD", to}
	}
	_, err := r.git(ctx, args...)
	return err
}

// checkOut makes paths, in the work tree and the index, what they are in tree.
// It can be repeated after a crash.
func (r *Repo) checkOut(ctx context.Context, tree string, paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	// Git removes only files that it knows, and refuses a path that is nowhere.
	if err := r.stage(ctx, nil, paths); err != nil {
		return err
	}
	wanted := slices.Sorted(slices.Values(paths))
	// Files that must go come first, because one may be where a folder was, or the other way round.
	for _, filter := range []string{"--diff-filter=A", "--diff-filter=a"} {
		differing, err := r.staged(ctx, tree, filter)
		if err != nil {
			return err
		}
		differing = slices.DeleteFunc(differing, func(path string) bool {
			_, found := slices.BinarySearch(wanted, path)
			return !found
		})
		if len(differing) == 0 {
			continue
		}
		args := []string{"restore", "--source=" + r.tree(tree), "--staged", "--worktree", "--pathspec-from-file=-", "--pathspec-file-nul"}
		if _, err := r.run(ctx, call{args: args, stdin: nulList(literal(differing))}); err != nil {
			return err
		}
	}
	return nil
}

// RefName makes text fit to be one part of a ref's name.
func RefName(text string) string {
	name := strings.Map(func(r rune) rune {
		if r <= ' ' || r == 0x7f || strings.ContainsRune(`~^:?*[\/@{}.`, r) {
			return '-'
		}
		return r
	}, text)
	return strings.Trim(strings.ToValidUTF8(name[:min(len(name), 100)], ""), "-")
}
