package changeset

import (
	"context"
	"slices"

	"ralph/loop"
	"ralph/loop/repo"
)

// WithoutUsers removes the user's uncommitted changes, which `base` records, from a list of changes that lead to
// `tree`. An agent may remove the user's changes and bring them back, as `git stash` does, and neither step is the
// agent's work. So if a file starts as the user's version or as the committed version, its new version is compared with
// whichever of those two is closer.
func WithoutUsers(
	ctx context.Context, git *repo.Repo, changes repo.Changes, base loop.Checkpoint, tree string,
) (repo.Changes, error) {
	if base.Tree == base.Head {
		return changes, nil
	}
	users, err := git.Diff(ctx, base.Head, base.Tree)
	users = users.Only(repo.Among(changes.Paths()))
	if err != nil || len(users) == 0 {
		return changes, err
	}
	sinceCommit, err := git.Diff(ctx, base.Head, tree)
	if err != nil {
		return nil, err
	}
	sinceBase, err := git.Diff(ctx, base.Tree, tree)
	if err != nil {
		return nil, err
	}
	usersOf, commitOf, baseOf := byPath(users), byPath(sinceCommit), byPath(sinceBase)
	own := slices.Clone(changes)
	for i, change := range own {
		theirs, isShared := usersOf[change.Path]
		if isShared && (change.From == theirs.From || change.From == theirs.To) {
			own[i] = smaller(baseOf[change.Path], commitOf[change.Path])
		}
	}
	return slices.DeleteFunc(own, isNone), nil
}

func byPath(changes repo.Changes) map[string]repo.Change {
	found := make(map[string]repo.Change, len(changes))
	for _, change := range changes {
		found[change.Path] = change
	}
	return found
}

func isNone(change repo.Change) bool { return change.From == change.To }

// smaller returns whichever of two changes adds and deletes fewer lines. If one of them is empty, because the file is
// the same before and after, smaller returns that one. It does so even if the other changes a binary file, and so also
// counts as zero lines.
func smaller(a, b repo.Change) repo.Change {
	if isNone(b) || b.Insertions+b.Deletions < a.Insertions+a.Deletions {
		return b
	}
	return a
}
