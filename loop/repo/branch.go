package repo

import (
	"context"
	"errors"
	"strings"
	"time"

	"ralph/loop"
)

// Branches reads, moves and pushes the branches.
type Branches struct{ repo *Repo }

// Branches returns that part of the repository.
func (r *Repo) Branches() Branches { return Branches{r} }

const pushTimeout = 5 * time.Minute

// CheckName returns an error unless git accepts name for a branch.
func (b Branches) CheckName(ctx context.Context, name string) error {
	if _, err := b.repo.git(ctx, "check-ref-format", "refs/heads/"+name); err != nil || strings.HasPrefix(name, "-") {
		return loop.Problemf("%q is not a valid branch name", name).Fix("choose another")
	}
	return nil
}

// Switch checks branch out, creating it at the head if it does not exist.
func (b Branches) Switch(ctx context.Context, branch string) error {
	args := []string{"switch", "--quiet", "--no-guess", "--no-overwrite-ignore", branch}
	if b.repo.Resolve(ctx, "refs/heads/"+branch) == "" {
		args = []string{"switch", "--quiet", "--create", branch}
	}
	_, err := b.repo.git(ctx, args...)
	return err
}

// Head returns the branch that is checked out, which is "" for a detached head, and its commit, which is "" before
// the first.
func (r *Repo) Head(ctx context.Context) (branch, commit string) {
	if branch, commit, ok := r.readHead(); ok {
		return branch, commit
	}
	out, err := r.git(ctx, "rev-parse", "HEAD", "--symbolic-full-name", "HEAD", "--")
	lines := strings.Split(out, "\n")
	if err != nil || len(lines) < 2 {
		return r.Branch(ctx), ""
	}
	if branch, onBranch := strings.CutPrefix(lines[1], "refs/heads/"); onBranch {
		return branch, lines[0]
	}
	return "", lines[0]
}

// FastForward moves a branch ahead to commit. Git refuses if the branch has other commits, or is in use in a work tree.
func (b Branches) FastForward(ctx context.Context, branch, commit string) error {
	return b.repo.Fetch(ctx, ".", commit+":refs/heads/"+branch)
}

// Move puts a branch of ralph's at commit, and creates it if need be. Git refuses if it is checked out.
func (b Branches) Move(ctx context.Context, branch, commit string) error {
	_, err := b.repo.git(ctx, "branch", "--force", "--create-reflog", branch, commit)
	return err
}

// Delete deletes a branch of ralph's, unless someone has checked it out.
func (b Branches) Delete(ctx context.Context, branch string) {
	_, _ = b.repo.git(ctx, "branch", "--quiet", "--delete", "--force", branch)
}

// Branch returns the branch that is checked out, or "" if the head is detached.
func (r *Repo) Branch(ctx context.Context) string {
	if branch, _, ok := r.readHead(); ok {
		return branch
	}
	ref, _ := r.git(ctx, "symbolic-ref", "--quiet", "HEAD")
	return strings.TrimPrefix(ref, "refs/heads/")
}

// upstream returns the remote that branch follows and the ref there.
func (b Branches) upstream(ctx context.Context, branch string) (remote, ref string) {
	out, _ := b.repo.git(ctx, "for-each-ref", "--format=%(upstream:remotename) %(upstream:remoteref)", "refs/heads/"+branch)
	remote, ref, _ = strings.Cut(out, " ")
	return remote, ref
}

// Default returns the short name of the default branch and a ref for its tip, or two empty strings.
func (b Branches) Default(ctx context.Context) (name, ref string) {
	if ref, _ := b.repo.git(ctx, "symbolic-ref", "--quiet", "refs/remotes/origin/HEAD"); ref != "" {
		return strings.TrimPrefix(ref, "refs/remotes/origin/"), ref
	}
	for _, name := range []string{"main", "master", "trunk"} {
		for _, ref := range []string{"refs/heads/" + name, "refs/remotes/origin/" + name} {
			if b.repo.Resolve(ctx, ref) != "" {
				return name, ref
			}
		}
	}
	return "", ""
}

// SafeToPush reports whether branch may be pushed unasked: it has an upstream of
// its own name and is not the default branch.
func (b Branches) SafeToPush(ctx context.Context, branch string) bool {
	main, _ := b.Default(ctx)
	remote, ref := b.upstream(ctx, branch)
	return branch != "" && branch != main && remote != "" && remote != "." && ref == "refs/heads/"+branch
}

// Push pushes branch, never by force, to the remote branch of the same name. The pre-push hook runs only if hooked.
func (b Branches) Push(ctx context.Context, branch string, hooked bool) error {
	if branch == "" {
		return errors.New("no branch is checked out")
	}
	ctx, cancel := context.WithTimeoutCause(ctx, pushTimeout, errors.New("git push did not end in time"))
	defer cancel()
	args := []string{"push", "--quiet"}
	if !hooked {
		args = append(args, "--no-verify")
	}
	if remote, _ := b.upstream(ctx, branch); remote == "" || remote == "." {
		args = append(args, "--set-upstream")
	}
	ref := "refs/heads/" + branch
	_, err := b.repo.git(ctx, append(args, "--", b.pushRemote(ctx, branch), ref+":"+ref)...)
	return err
}
