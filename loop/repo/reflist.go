package repo

import (
	"context"
	"strings"
)

// Ref is a branch or another name of a commit.
type Ref struct {
	Name   string `json:"name"`
	Commit string `json:"commit"`
	// IsCheckedOut says that some work tree is on this branch.
	IsCheckedOut bool `json:"-"`
}

// String names the ref for a person, with enough of its commit to find that again.
func (ref Ref) String() string {
	name := ref.Name
	if branch, ok := strings.CutPrefix(name, "refs/heads/"); ok {
		name = "the branch " + branch
	}
	return name + " (" + ref.Commit[:min(len(ref.Commit), 10)] + ")"
}

// Refs returns the refs that match a pattern of git's for-each-ref.
func (r *Repo) Refs(ctx context.Context, patterns ...string) ([]Ref, error) {
	const format = "--format=%(refname) %(objectname) %(if)%(worktreepath)%(then)used%(end)"
	out, err := r.git(ctx, append([]string{"for-each-ref", format}, patterns...)...)
	refs := []Ref{}
	for line := range strings.Lines(out) {
		if fields := strings.Fields(line); len(fields) >= 2 {
			refs = append(refs, Ref{Name: fields[0], Commit: fields[1], IsCheckedOut: len(fields) > 2})
		}
	}
	return refs, err
}

// Containing lists the branches that have a commit.
func (b Branches) Containing(ctx context.Context, commit string) []string {
	out, _ := b.repo.git(ctx, "for-each-ref", "--format=%(refname:strip=2)", "--contains", commit, "refs/heads/")
	return strings.Fields(out)
}
