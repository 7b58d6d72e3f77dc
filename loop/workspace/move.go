package workspace

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"ralph/loop"
	"ralph/loop/proc"
	"ralph/loop/repo"
)

// Change is a piece of work, given as the checkpoint that the work started from and the checkpoint that it reached.
type Change struct{ Base, Work loop.Checkpoint }

// Scratch is the part of a workspace in which a merge can be made.
type Scratch interface {
	Reset(ctx context.Context, to loop.Checkpoint) error
	Prepare(ctx context.Context, command proc.Command, commits ...string) (proc.Exit, error)
	Capture(ctx context.Context) (Snapshot, error)
}

// Move applies a change on top of the checkpoint `onto`, and returns the result and the files that conflict. Those
// files get conflict markers where possible. If the change and `onto` have both altered a file, Move runs a git merge
// in the workspace `scratch`, which overwrites that workspace's files.
func Move(
	ctx context.Context, git *repo.Repo, scratch Scratch, change Change, onto loop.Checkpoint,
) (loop.Checkpoint, []string, error) {
	theirs, err := git.Diff(ctx, change.Base.Tree, onto.Tree)
	if err != nil {
		return onto, nil, err
	}
	ours, err := git.Diff(ctx, change.Base.Tree, change.Work.Tree)
	if err != nil {
		return onto, nil, err
	}
	if slices.ContainsFunc(ours.Paths(), repo.Colliding(theirs.Paths())) {
		return merge(ctx, git, scratch, change, onto)
	}
	onto.Tree, err = git.Trees().Apply(ctx, onto.Tree, ours)
	return onto, nil, err
}

func merge(
	ctx context.Context, git *repo.Repo, scratch Scratch, change Change, onto loop.Checkpoint,
) (loop.Checkpoint, []string, error) {
	base, err := git.Commits().FromCheckpoint(ctx, change.Base, "the base of the work")
	if err != nil {
		return onto, nil, err
	}
	work, err := git.Commits().FromCheckpoint(ctx, loop.Checkpoint{Head: base, Tree: change.Work.Tree}, "your work")
	if err != nil {
		return onto, nil, err
	}
	head, err := git.Commits().FromCheckpoint(ctx, onto, "the work that has landed")
	if err != nil {
		return onto, nil, err
	}
	if err := scratch.Reset(ctx, repo.Clean(head)); err != nil {
		return onto, nil, err
	}
	var unmerged, complaint strings.Builder
	// This script merges the work with `git cherry-pick`, and prints the files that conflict. Git does not merge into
	// edited files, so the script first undoes the edits that ralph made by writing its trusted copies. After a
	// conflict it runs `git add`, so that a file which only one side has is included in the result.
	script := `git -c core.hooksPath=/dev/null checkout-index --all --force --index
git -c core.hooksPath=/dev/null -c rerere.enabled=false cherry-pick --no-commit "$1" >&2 && exit
git diff-files --name-only -z --diff-filter=U
git -c core.hooksPath=/dev/null add --update >&2
exit 1`
	exit, err := scratch.Prepare(ctx, proc.Command{
		Argv: append(proc.Shell(script), "ralph", work), Owner: git.Owner, Stdout: &unmerged, Stderr: &complaint,
	}, work)
	conflicts := slices.Compact(strings.FieldsFunc(unmerged.String(), func(r rune) bool { return r == 0 }))
	switch {
	case err != nil:
		return onto, nil, err
	case exit.Stopped:
		return onto, nil, context.Cause(ctx)
	case exit.Code != 0 && len(conflicts) == 0:
		return onto, nil, fmt.Errorf("git cherry-pick: %s", loop.Headline(complaint.String()))
	}
	merged, err := scratch.Capture(ctx)
	onto.Tree = merged.Tree
	return onto, conflicts, err
}
