package repo

import (
	"context"
	"slices"

	"ralph/loop"
)

// Transplant returns the tree onto with a change made to it, less the files that leftOut matches, if that is set.
// It also returns the files that conflict, which stay as they were. It needs no work tree, and follows no rename.
func (r *Repo) Transplant(
	ctx context.Context, change loop.Span, onto string, leftOut func(string) bool,
) (tree string, conflicts []string, err error) {
	wanted, err := r.Diff(ctx, change.From, change.To)
	if err != nil {
		return "", nil, err
	}
	if leftOut != nil {
		wanted = wanted.Without(leftOut)
	}
	others, err := r.Diff(ctx, change.From, onto)
	if err != nil {
		return "", nil, err
	}
	present := make(map[string]Entry, len(others))
	for _, other := range others {
		present[other.Path] = other.To
	}
	// A file cannot go where the other side has made a folder, or the reverse.
	added := slices.DeleteFunc(slices.Clone(others), func(c Change) bool { return !c.To.Exists() })
	isBlocked := Colliding(added.Paths())
	var made Changes
	for _, one := range wanted {
		theirs, isChanged := present[one.Path]
		var fits bool
		switch {
		case !isChanged:
			fits = !one.To.Exists() || !isBlocked(one.Path)
		case theirs == one.To:
			// A file that both sides lack may live on under another name.
			fits = theirs.Exists()
		default:
			if one.To, fits, err = r.MergeFile(ctx, one.From, one.To, theirs); err != nil {
				return "", nil, err
			}
		}
		if fits {
			made = append(made, one)
		} else {
			conflicts = append(conflicts, one.Path)
		}
	}
	tree, err = r.Apply(ctx, onto, made)
	return tree, conflicts, err
}
