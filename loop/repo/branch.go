package repo

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
)

const pushTimeout = 5 * time.Minute

// Switch checks branch out, creating it at the head if it does not exist.
func (r *Repo) Switch(ctx context.Context, branch string) error {
	if _, err := r.git(ctx, "check-ref-format", "refs/heads/"+branch); err != nil || strings.HasPrefix(branch, "-") {
		return fmt.Errorf("%q is not a valid branch name; choose another", branch)
	}
	args := []string{"switch", "--quiet", "--no-guess", branch}
	if r.Resolve(ctx, "refs/heads/"+branch) == "" {
		args = []string{"switch", "--quiet", "--create", branch}
	}
	_, err := r.git(ctx, args...)
	return err
}

// Branch returns the branch that is checked out, or "" if the head is detached.
func (r *Repo) Branch(ctx context.Context) string {
	ref, _ := r.git(ctx, "symbolic-ref", "--quiet", "HEAD")
	return strings.TrimPrefix(ref, "refs/heads/")
}

// upstream returns the remote that branch follows and the ref there.
func (r *Repo) upstream(ctx context.Context, branch string) (remote, ref string) {
	out, _ := r.git(ctx, "for-each-ref", "--format=%(upstream:remotename) %(upstream:remoteref)", "refs/heads/"+branch)
	remote, ref, _ = strings.Cut(out, " ")
	return remote, ref
}

// DefaultBranch returns the short name of the default branch and a ref for its tip, or two empty strings.
func (r *Repo) DefaultBranch(ctx context.Context) (name, ref string) {
	if ref, _ := r.git(ctx, "symbolic-ref", "--quiet", "refs/remotes/origin/HEAD"); ref != "" {
		return strings.TrimPrefix(ref, "refs/remotes/origin/"), ref
	}
	for _, name := range []string{"main", "master", "trunk"} {
		for _, ref := range []string{"refs/heads/" + name, "refs/remotes/origin/" + name} {
			if r.Resolve(ctx, ref) != "" {
				return name, ref
			}
		}
	}
	return "", ""
}

// MergeBase returns the last commit that the head and ref have in common.
func (r *Repo) MergeBase(ctx context.Context, ref string) (string, error) {
	return r.git(ctx, "merge-base", "HEAD", ref)
}

// SafeToPush reports whether branch may be pushed unasked: it has an upstream of
// its own name and is not the default branch.
func (r *Repo) SafeToPush(ctx context.Context, branch string) bool {
	main, _ := r.DefaultBranch(ctx)
	remote, ref := r.upstream(ctx, branch)
	return branch != "" && branch != main && remote != "" && remote != "." && ref == "refs/heads/"+branch
}

// Push pushes branch, never by force, to the branch of the same name on its
// upstream's remote, or else on origin. The pre-push hook runs only if hooked.
func (r *Repo) Push(ctx context.Context, branch string, hooked bool) error {
	if branch == "" {
		return errors.New("no branch is checked out")
	}
	ctx, cancel := context.WithTimeoutCause(ctx, pushTimeout, errors.New("git push did not end in time"))
	defer cancel()
	args := []string{"push", "--quiet"}
	if !hooked {
		args = append(args, "--no-verify")
	}
	remote, _ := r.upstream(ctx, branch)
	if remote == "" || remote == "." {
		remote, args = "origin", append(args, "--set-upstream")
	}
	ref := "refs/heads/" + branch
	_, err := r.git(ctx, append(args, "--", remote, ref+":"+ref)...)
	return err
}
