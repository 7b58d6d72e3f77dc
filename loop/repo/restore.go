package repo

import (
	"context"
	"path"
	"slices"

	"ralph/loop"
)

// Restore says how a user's work tree is taken from one checkpoint to another.
type Restore struct {
	From, To loop.Checkpoint
	// Spare matches the files that stay as they are.
	Spare func(name string) bool
	// MoveAway is given each file or folder that is in the way and that From does not hold.
	MoveAway func(name string) error
	// Ref names, in each submodule that changes, what the restore takes away there.
	Ref string
}

// RestoreFiles makes the files what they are in the checkpoint To, in submodules too, and returns the changes that
// it made. It touches only the files that differ, and can be repeated after a crash. The head and the index stay.
func (r *Repo) RestoreFiles(ctx context.Context, restore Restore) (Changes, error) {
	changes, err := r.Diff(ctx, restore.From.Tree, restore.To.Tree)
	if err != nil {
		return nil, err
	}
	changes = changes.Without(restore.Spare)
	pending, obstacles, err := r.Disk().Compare(ctx, changes)
	if err != nil {
		return nil, err
	}
	for _, change := range pending {
		if change.From.IsSubmodule() && !change.To.IsSubmodule() {
			obstacles = append(obstacles, change.Path)
		}
	}
	for _, name := range obstacles {
		if err := restore.MoveAway(name); err != nil {
			return nil, err
		}
	}
	if err := r.Disk().Write(ctx, pending); err != nil {
		return nil, err
	}
	commits := map[string]string{}
	for _, change := range changes {
		if change.To.IsSubmodule() {
			commits[change.Path] = change.To.ID
		}
	}
	names := changes.Only(func(name string) bool { return commits[name] != "" }).Paths()
	for _, name := range ChangedSubmodules(restore.From, restore.To) {
		names = append(names, r.Submodules().outermost(name))
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if err := r.restoreSubmodule(ctx, name, commits[name], restore); err != nil {
			return nil, err
		}
	}
	return changes, nil
}

// restoreSubmodule returns a submodule to commit, or to its own head if that is "". It moves none of its branches.
func (r *Repo) restoreSubmodule(ctx context.Context, name, commit string, outer Restore) error {
	if !IsRoot(r.path(name)) {
		// The folder was deleted. Git brings it back from its own copy, if the submodule was ever checked out.
		_, _ = r.git(ctx, "submodule", "update", "--no-fetch", "--force", "--", ":(literal)"+name)
	}
	if !IsRoot(r.path(name)) {
		return nil
	}
	sub := r.At(r.path(name))
	scan, err := sub.Scan(ctx)
	if err != nil {
		return err
	}
	if commit == "" {
		commit = scan.Head
	}
	inner := Restore{
		To: InSubmodule(outer.To, name, commit), Ref: outer.Ref,
		Spare:    func(file string) bool { return outer.Spare(path.Join(name, file)) },
		MoveAway: func(file string) error { return outer.MoveAway(path.Join(name, file)) },
	}
	if inner.From, err = sub.Checkpoint(ctx, scan); err != nil {
		return err
	}
	if err := sub.Keep(ctx, outer.Ref, inner.From, "wip: changes that ralph took out of the submodule"); err != nil {
		return err
	}
	if _, err := sub.RestoreFiles(ctx, inner); err != nil {
		return err
	}
	if err := sub.RestoreIndex(ctx, commit); err != nil || commit == scan.Head {
		return err
	}
	return sub.SetHead(ctx, "", commit)
}

// RestoreIndex makes the index hold tree. It changes no file.
func (r *Repo) RestoreIndex(ctx context.Context, tree string) error {
	changes, err := r.Staged(ctx, tree)
	if err != nil {
		return err
	}
	return r.SetIndex(ctx, changes)
}

// Uncommit takes the index from one commit to another, so that what they differ in becomes an uncommitted change
// once the head is at the second.
func (r *Repo) Uncommit(ctx context.Context, from, to string) error {
	changes, err := r.Diff(ctx, from, to)
	if err != nil {
		return err
	}
	return r.SetIndex(ctx, changes)
}

// Rewind moves the branch from one commit to another, and leaves every file as it is.
func (r *Repo) Rewind(ctx context.Context, from, to string) error {
	if err := r.Uncommit(ctx, from, to); err != nil {
		return err
	}
	return r.MoveHead(ctx, from, to, "ralph: go back")
}
