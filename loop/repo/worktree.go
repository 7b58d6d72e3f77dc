package repo

import (
	"context"
	"errors"
	"os"
)

// AddWorktree makes a new worktree at dir with commit checked out on no branch, in place of whatever is there.
func (r *Repo) AddWorktree(ctx context.Context, dir, commit string) error {
	if err := r.RemoveWorktree(ctx, dir); err != nil {
		return err
	}
	// Forced twice, it takes over the record of a worktree that a crash left half made.
	_, err := r.git(ctx, "worktree", "add", "--quiet", "--force", "--force", "--detach", dir, commit)
	return err
}

// RemoveWorktree deletes the worktree at dir, if there is one, with all that it holds.
func (r *Repo) RemoveWorktree(ctx context.Context, dir string) error {
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	// This fails, harmlessly, where git has no record of dir.
	_, _ = r.git(ctx, "worktree", "remove", "--force", "--force", dir)
	return nil
}

// Reset makes a worktree hold commit and, apart from ignored files, nothing else.
// It is not for a user's own work tree.
func (r *Repo) Reset(ctx context.Context, commit string) error {
	if _, err := r.git(ctx, "checkout", "--quiet", "--force", "--detach", commit); err != nil {
		return err
	}
	_, err := r.git(ctx, "clean", "--quiet", "--force", "-d")
	return err
}

// Rebase resets a worktree to onto and applies the change that the commit work
// made, uncommitted. It returns the files that conflict, which then hold markers.
func (r *Repo) Rebase(ctx context.Context, work, onto string) ([]string, error) {
	if err := r.Reset(ctx, onto); err != nil {
		return nil, err
	}
	_, pickErr := r.git(ctx, "cherry-pick", "--no-commit", work)
	if pickErr == nil {
		return nil, nil
	}
	out, err := r.git(ctx, "diff-files", "--name-only", "-z", "--diff-filter=U")
	if err != nil || out == "" {
		return nil, errors.Join(err, pickErr)
	}
	// The agent gets plain files to mend, and no merge to conclude.
	_, err = r.git(ctx, "reset", "--quiet")
	return splitNul(out), err
}

// Advance fast-forwards the branch from one commit to the next. If that would destroy files other than those that
// the caller replaces anyway, it changes nothing and returns them. It can be repeated after a crash.
func (r *Repo) Advance(ctx context.Context, from, to string, replaced func(string) bool) (obstacles []string, err error) {
	changes, err := r.Diff(ctx, from, to)
	if err != nil {
		return nil, err
	}
	pending, obstacles, err := r.Compare(ctx, changes.Without(replaced))
	if err != nil || len(obstacles) > 0 {
		return obstacles, err
	}
	if err := r.WriteFiles(ctx, pending); err != nil {
		return nil, err
	}
	if err := r.SetIndex(ctx, changes); err != nil {
		return nil, err
	}
	return nil, r.moveHead(ctx, from, to, "ralph: fast-forward")
}
