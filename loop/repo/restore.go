package repo

import (
	"cmp"
	"context"
	"path"
	"slices"

	"ralph/loop"
)

// Restore describes how to take a user's work tree from one checkpoint to another.
type Restore struct {
	From, To loop.Checkpoint
	// Spare reports whether the restore must leave the file at the path `name` as it is.
	Spare func(name string) bool
	// MoveAway is called with each file or folder that the restore would destroy and that is not stored in the
	// checkpoint From. It must move the file to a safe place.
	MoveAway func(name string) error
	// Ref names the ref under which the restore saves the earlier files of each submodule that it changes. The ref is
	// written in the submodule's own repository.
	Ref string
}

// RestoreFiles makes the files of the work tree and its submodules match the checkpoint restore.To, and returns the
// changes that it made. It writes only the files that differ, and skips those that restore.Spare matches. It does not
// change the work tree's HEAD or index, and can be repeated after a crash.
func (w WorkTree) RestoreFiles(ctx context.Context, restore Restore) (Changes, error) {
	changes, err := w.repo.Diff(ctx, restore.From.Tree, restore.To.Tree)
	if err != nil {
		return nil, err
	}
	changes = changes.Without(restore.Spare)

	pending, obstacles, err := w.repo.Disk().Compare(ctx, changes)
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

	if err := w.repo.Disk().Write(ctx, pending); err != nil {
		return nil, err
	}
	if err := w.repo.Submodules().restoreAll(ctx, changes, restore); err != nil {
		return nil, err
	}
	return changes, nil
}

// restoreAll restores each submodule whose commit or uncommitted changes differ between the two checkpoints.
func (s Submodules) restoreAll(ctx context.Context, changes Changes, restore Restore) error {
	var names []string
	commits := map[string]string{}
	for _, change := range changes {
		if change.To.IsSubmodule() {
			names = append(names, change.Path)
			commits[change.Path] = change.To.ID
		}
	}
	for _, name := range ChangedSubmodules(restore.From, restore.To) {
		names = append(names, s.outermost(name))
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if err := s.restore(ctx, name, commits[name], restore); err != nil {
			return err
		}
	}
	return nil
}

// restore gives the submodule at the path `name` the files that it has in the checkpoint outer.To. If the submodule's
// HEAD is not at `commit`, restore detaches it there. If `commit` is "", HEAD stays where it is. No branch of the
// submodule moves. A submodule that git cannot check out is skipped.
func (s Submodules) restore(ctx context.Context, name, commit string, outer Restore) error {
	sub := s.open(name)
	if !IsRoot(sub.Dir) {
		// The submodule is not checked out, so git is asked to bring it back from .git/modules. That works if the
		// submodule was ever checked out.
		_, _ = s.repo.git(ctx, "submodule", "update", "--no-fetch", "--force", "--", ":(literal)"+name)
	}
	if !IsRoot(sub.Dir) {
		return nil
	}

	scan, err := sub.WorkTree().Scan(ctx)
	if err != nil {
		return err
	}
	before, err := sub.WorkTree().Checkpoint(ctx, scan)
	if err != nil {
		return err
	}
	err = sub.Refs().Keep(ctx, outer.Ref, before, "wip: changes that ralph took out of the submodule")
	if err != nil {
		return err
	}

	commit = cmp.Or(commit, scan.Head)
	inner := Restore{
		From:     before,
		To:       submoduleCheckpoint(outer.To, name, commit),
		Spare:    func(file string) bool { return outer.Spare(path.Join(name, file)) },
		MoveAway: func(file string) error { return outer.MoveAway(path.Join(name, file)) },
		Ref:      outer.Ref,
	}
	if _, err := sub.WorkTree().RestoreFiles(ctx, inner); err != nil {
		return err
	}
	if err := sub.Index().Restore(ctx, commit); err != nil {
		return err
	}
	if commit == scan.Head {
		return nil
	}
	return sub.Head().Set(ctx, "", commit)
}
