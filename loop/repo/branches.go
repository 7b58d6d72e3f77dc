package repo

import (
	"context"
	"slices"
	"strings"

	"ralph/loop"
)

// branchPrefix starts the full ref name of every branch.
const branchPrefix = "refs/heads/"

// Branches finds, creates, moves and deletes local branches.
type Branches struct{ repo *Repo }

// Branches gives access to the local branches.
func (r *Repo) Branches() Branches { return Branches{r} }

// CheckName returns an error unless git accepts `name` as the name of a branch.
func (b Branches) CheckName(ctx context.Context, name string) error {
	_, err := b.repo.git(ctx, "check-ref-format", branchPrefix+name)
	if err != nil || strings.HasPrefix(name, "-") {
		return loop.Problemf("%q is not a valid branch name", name).Fix("choose another")
	}
	return nil
}

// Switch checks a branch out. If the branch does not exist, Switch creates it at the head.
func (b Branches) Switch(ctx context.Context, branch string) error {
	args := []string{"switch", "--quiet", "--no-guess", "--no-overwrite-ignore", branch}
	if b.repo.Refs().Resolve(ctx, branchPrefix+branch) == "" {
		args = []string{"switch", "--quiet", "--create", branch}
	}
	_, err := b.repo.git(ctx, args...)
	return err
}

// FastForward moves a branch ahead to the given commit. Git refuses if the branch would lose commits, or is checked out
// in any work tree.
func (b Branches) FastForward(ctx context.Context, branch, commit string) error {
	return b.repo.Objects().Fetch(ctx, ".", commit+":"+branchPrefix+branch)
}

// Move creates a branch at the given commit, or moves the branch there by force. Use it only for ralph's own branches.
// Git refuses if the branch is checked out.
func (b Branches) Move(ctx context.Context, branch, commit string) error {
	_, err := b.repo.git(ctx, "branch", "--force", "--create-reflog", branch, commit)
	return err
}

// Delete deletes a branch by force, unless the branch is checked out. Use it only for ralph's own branches.
func (b Branches) Delete(ctx context.Context, branch string) {
	_, _ = b.repo.git(ctx, "branch", "--quiet", "--delete", "--force", branch)
}

// Containing lists the branches that contain a commit.
func (b Branches) Containing(ctx context.Context, commit string) []string {
	out, _ := b.repo.git(ctx, "for-each-ref", "--format=%(refname:strip=2)", "--contains", commit, branchPrefix)
	return strings.Fields(out)
}

// Default returns the short name of the default branch, and the full name of a ref that points at its latest commit.
// Both are "" if no default branch is found.
func (b Branches) Default(ctx context.Context) (name, ref string) {
	const origin = "refs/remotes/origin/"
	if ref, _ := b.repo.git(ctx, "symbolic-ref", "--quiet", origin+"HEAD"); ref != "" {
		return strings.TrimPrefix(ref, origin), ref
	}
	for _, name := range []string{"main", "master", "trunk"} {
		for _, ref := range []string{branchPrefix + name, origin + name} {
			if b.repo.Refs().Resolve(ctx, ref) != "" {
				return name, ref
			}
		}
	}
	return "", ""
}

// IsTeamBranch reports whether a branch has a name, such as main or develop, that teams merge their work into.
func IsTeamBranch(branch string) bool {
	names := []string{"main", "master", "trunk", "develop", "development", "dev", "staging", "next"}
	return slices.Contains(names, branch) || strings.HasPrefix(branch, "release/")
}
