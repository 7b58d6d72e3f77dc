package repo

import (
	"context"
	"strings"
)

// Head reads and moves git's HEAD.
type Head struct{ repo *Repo }

// Head gives access to the work tree's HEAD.
func (r *Repo) Head() Head { return Head{r} }

// Read returns the branch that is checked out and the head's commit.
// The branch is "" if the head is detached, and the commit is "" if the branch has no commit yet.
func (h Head) Read(ctx context.Context) (branch, commit string) {
	if branch, commit, ok := h.repo.refFiles().head(); ok {
		return branch, commit
	}
	out, err := h.repo.git(ctx, "rev-parse", "HEAD", "--symbolic-full-name", "HEAD", "--")
	lines := strings.Split(out, "\n")
	if err != nil || len(lines) < 2 {
		return h.Branch(ctx), ""
	}
	if branch, onBranch := strings.CutPrefix(lines[1], branchPrefix); onBranch {
		return branch, lines[0]
	}
	return "", lines[0]
}

// Branch returns the branch that is checked out, or "" if the head is detached.
func (h Head) Branch(ctx context.Context) string {
	if branch, _, ok := h.repo.refFiles().head(); ok {
		return branch
	}
	ref, _ := h.repo.git(ctx, "symbolic-ref", "--quiet", "HEAD")
	return strings.TrimPrefix(ref, branchPrefix)
}

// Move moves the checked-out branch from the commit `from` to the commit `to`, with `why` as the reflog's message. It
// fails if the branch is not at `from`. It changes neither the index nor any file.
func (h Head) Move(ctx context.Context, from, to, why string) error {
	switch to {
	case from:
		return nil
	case "":
		return h.repo.Refs().update(ctx, "-d", "HEAD", from)
	}
	return h.repo.Refs().update(ctx, "-m", why, "HEAD", to, from)
}

// MoveOn is like [Head.Move], for a caller that has seen `branch` checked out and has locked the index. Despite that
// lock, the user may have run `git switch --create` in the meantime. In that case MoveOn moves both the user's new
// branch and `branch`.
func (h Head) MoveOn(ctx context.Context, branch, from, to, why string) error {
	if err := h.Move(ctx, from, to, why); err != nil {
		return err
	}
	if branch == "" || from == to || h.Branch(ctx) == branch {
		return nil
	}
	refs := h.repo.Refs()
	if from == "" || refs.Resolve(ctx, branchPrefix+branch) != from {
		return nil
	}
	return refs.update(ctx, "-m", why, branchPrefix+branch, to, from)
}

// Set points HEAD at the given branch. If `branch` is "", it detaches HEAD at `commit` instead. It moves no branch and
// changes no file.
func (h Head) Set(ctx context.Context, branch, commit string) error {
	if branch == "" {
		return h.repo.Refs().update(ctx, "--no-deref", "HEAD", commit)
	}
	_, err := h.repo.git(ctx, "symbolic-ref", "HEAD", branchPrefix+branch)
	return err
}

// Rewind moves the checked-out branch and the index from one commit to another, and leaves every file as it is.
func (h Head) Rewind(ctx context.Context, from, to string) error {
	if err := h.repo.Index().Uncommit(ctx, from, to); err != nil {
		return err
	}
	return h.Move(ctx, from, to, "ralph: go back")
}
