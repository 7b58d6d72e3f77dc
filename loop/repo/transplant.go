package repo

import (
	"context"

	"ralph/loop"
)

// Overlay combines two trees into a new one. The paths for which `match` returns true come from the tree `over`, and
// all other paths come from the tree `under`.
func (t Trees) Overlay(ctx context.Context, under, over string, match func(string) bool) (string, error) {
	changes, err := t.repo.Diff(ctx, under, over)
	if err != nil {
		return "", err
	}
	wanted := changes.Only(match)
	if len(wanted) > 0 && len(wanted) == len(changes) {
		return over, nil
	}
	return t.Apply(ctx, under, wanted)
}

// Restage applies the staged changes of the checkpoint `at` to the commit `head`, and returns the tree that the index
// should then hold. It drops the changes to files that differ between at.Head and `head`, and returns "" if no change
// is left.
func (t Trees) Restage(ctx context.Context, at loop.Checkpoint, head string) (string, error) {
	if at.Index == "" || at.Head == head {
		return at.Index, nil
	}
	return t.CarryOver(ctx, at.Head, at.Index, head)
}

// CarryOver takes the changes that lead from the commit `from` to `tree`, applies them to the commit `onto`, and
// returns the new tree. It drops the changes to files that differ between the two commits, and returns "" if no change
// is left.
func (t Trees) CarryOver(ctx context.Context, from, tree, onto string) (string, error) {
	changes, err := t.repo.Diff(ctx, from, tree)
	if err != nil {
		return "", err
	}
	committed, err := t.repo.Diff(ctx, from, onto)
	if err != nil {
		return "", err
	}
	changes = changes.Without(Colliding(committed.Paths()))
	if len(changes) == 0 {
		return "", nil
	}
	return t.Apply(ctx, onto, changes)
}

// Transplant applies a change to the tree `onto`, and merges each file that has been edited both by the change and in
// `onto`. It returns the new tree and the files that conflict, which stay as they are in `onto`. It skips the files
// that leftOut matches, unless leftOut is nil. It does not follow renames.
func (t Trees) Transplant(
	ctx context.Context, change loop.Span, onto string, leftOut func(string) bool,
) (tree string, conflicts []string, err error) {
	wanted, err := t.repo.Diff(ctx, change.From, change.To)
	if err != nil {
		return "", nil, err
	}
	if leftOut != nil {
		wanted = wanted.Without(leftOut)
	}
	others, err := t.repo.Diff(ctx, change.From, onto)
	if err != nil {
		return "", nil, err
	}
	theirEntries := others.newEntries()
	// The files that the target tree `onto` has added or edited are collected, to detect conflicts between a file and a
	// folder. Such a conflict arises if one side adds a file at a path where the other side adds a folder.
	_, theirFiles := others.splitDeletions()
	isBlocked := Colliding(theirFiles.Paths())

	var made Changes
	for _, ours := range wanted {
		theirs, bothChanged := theirEntries[ours.Path]
		var fits bool
		switch {
		case !bothChanged:
			fits = !ours.To.Exists() || !isBlocked(ours.Path)
		case theirs == ours.To:
			// A file that both sides have deleted counts as a conflict, because one side may have renamed it.
			fits = theirs.Exists()
		default:
			ours.To, fits, err = t.repo.Objects().MergeFile(ctx, ours.From, ours.To, theirs)
			if err != nil {
				return "", nil, err
			}
		}
		if fits {
			made = append(made, ours)
		} else {
			conflicts = append(conflicts, ours.Path)
		}
	}
	tree, err = t.Apply(ctx, onto, made)
	return tree, conflicts, err
}
