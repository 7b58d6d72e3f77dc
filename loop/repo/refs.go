package repo

import (
	"context"
	"slices"
	"strings"

	"ralph/loop"
)

// Refs reads and writes refs by their full names.
type Refs struct{ repo *Repo }

// Refs gives access to the repository's refs.
func (r *Repo) Refs() Refs { return Refs{r} }

// Ref is a branch or another name of a commit.
type Ref struct {
	Name   string `json:"name"`
	Commit string `json:"commit"`
	// IsCheckedOut says that the ref is a branch that is checked out in some work tree.
	IsCheckedOut bool `json:"-"`
}

// String describes the ref for a person. It includes enough of the commit's id to find the commit without the ref.
func (ref Ref) String() string {
	name := ref.Name
	if branch, ok := strings.CutPrefix(name, branchPrefix); ok {
		name = "the branch " + branch
	}
	return name + " (" + ref.Commit[:min(len(ref.Commit), 10)] + ")"
}

// RefName turns text into a valid part of a ref's name.
func RefName(text string) string {
	name := strings.Map(func(r rune) rune {
		if r <= ' ' || r == 0x7f || strings.ContainsRune(`~^:?*[\/@{}.`, r) {
			return '-'
		}
		return r
	}, text)
	return strings.Trim(strings.ToValidUTF8(name[:min(len(name), 100)], ""), "-")
}

// List returns the refs that match one of the patterns, which have the syntax of `git for-each-ref`.
func (r Refs) List(ctx context.Context, patterns ...string) ([]Ref, error) {
	const format = "--format=%(refname) %(objectname) %(if)%(worktreepath)%(then)used%(end)"
	out, err := r.repo.git(ctx, append([]string{"for-each-ref", format}, patterns...)...)
	refs := []Ref{}
	for line := range strings.Lines(out) {
		if fields := strings.Fields(line); len(fields) >= 2 {
			refs = append(refs, Ref{Name: fields[0], Commit: fields[1], IsCheckedOut: len(fields) > 2})
		}
	}
	return refs, err
}

// Resolve returns the id of the commit that a ref or another revision names, or "" if it names no commit.
func (r Refs) Resolve(ctx context.Context, ref string) string {
	if branch, isBranch := strings.CutPrefix(ref, branchPrefix); isBranch {
		if commit, ok := r.repo.refFiles().branch(branch); ok {
			return commit
		}
	}
	commit, _ := r.repo.git(ctx, "rev-parse", "--quiet", "--verify", ref+"^{commit}")
	return commit
}

// Keep points the given ref at a commit that holds the files of the checkpoint `at`. If the checkpoint has uncommitted
// changes, Keep first makes that commit, with the given message.
func (r Refs) Keep(ctx context.Context, ref string, at loop.Checkpoint, message string) error {
	commit, err := r.repo.Commits().FromCheckpoint(ctx, at, message)
	if err != nil {
		return err
	}
	// The ref gets a reflog, so that its earlier commit can still be found if the same ref is used twice.
	return r.update(ctx, "--create-reflog", "-m", loop.Headline(message), ref, commit)
}

// KeepTrees points ref at a commit that holds the given trees, so that git does not prune them. It skips trees that are
// missing from the repository.
func (r Refs) KeepTrees(ctx context.Context, ref string, trees []string) error {
	var request strings.Builder
	for _, tree := range trees {
		request.WriteString(tree + "^{tree}\n")
	}
	// With this format, `git cat-file` prints each tree as a line of input for `git mktree`. The line describes a
	// subfolder that holds the tree and has the tree's id as its name.
	const format = "--batch-check=040000 tree %(objectname)\t%(objectname)"
	found, err := r.repo.run(ctx, call{args: []string{"cat-file", format}, stdin: request.String()})
	if err != nil {
		return err
	}
	isMissing := func(line string) bool { return strings.HasSuffix(line, " missing") }
	entries := slices.DeleteFunc(strings.Split(found, "\n"), isMissing)
	slices.Sort(entries)

	all, err := r.repo.run(ctx, call{args: []string{"mktree"}, stdin: joinLines(slices.Compact(entries))})
	if err != nil {
		return err
	}
	commit, err := r.repo.Commits().store(ctx, Commit{Tree: all, Message: "the checkpoints that a loop may need again"})
	if err != nil {
		return err
	}
	return r.update(ctx, ref, commit)
}

// Delete deletes a ref, if it exists.
func (r Refs) Delete(ctx context.Context, ref string) error { return r.update(ctx, "-d", ref) }

func (r Refs) update(ctx context.Context, args ...string) error {
	l, err := r.repo.layout()
	if err != nil {
		return err
	}
	_, err = r.repo.run(ctx, call{args: append([]string{"update-ref"}, args...), env: l.fallbackIdentity})
	return err
}
