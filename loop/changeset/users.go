package changeset

import (
	"context"
	"slices"

	"ralph/loop"
	"ralph/loop/repo"
)

// WithoutUsers removes the user's own uncommitted edits from a list of changes. The checkpoint `base` records those
// edits, and `tree` is the tree after the changes.
//
// An agent may take the user's edits away and bring them back, as with `git stash`, and neither step is the agent's
// work. So a file that the user had edited is compared with the user's version or with the committed version, whichever
// gives the smaller change.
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

// smaller returns whichever of two changes adds and deletes fewer lines. A change to a binary file counts as zero
// lines, but a change that leaves the file as it was is smaller still.
func smaller(a, b repo.Change) repo.Change {
	if isNone(b) || b.Insertions+b.Deletions < a.Insertions+a.Deletions {
		return b
	}
	return a
}
