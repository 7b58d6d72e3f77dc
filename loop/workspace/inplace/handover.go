package inplace

import (
	"context"
	"slices"

	"ralph/loop"
	"ralph/loop/protect"
	"ralph/loop/repo"
	"ralph/loop/workspace"
)

// Survey records the state of the project's folder as the user has left it, and returns it as a checkpoint. It also
// records which files git ignores, and saves git's hooks and settings. Everything in the folder is taken to be the
// user's, so no agent may have run since the user's last change.
func (t *Tree) Survey(ctx context.Context) (loop.Checkpoint, error) {
	t.git.Index().Refresh(ctx)
	found, err := workspace.Unversioned(ctx, t.git)
	if err != nil {
		return loop.Checkpoint{}, err
	}
	if err := t.trusted.Exclude(protect.Excluded{Ignored: found.All()}); err != nil {
		return loop.Checkpoint{}, err
	}
	if _, err := t.git.Setups().Save(ctx, t.loop.SetupDir()); err != nil {
		return loop.Checkpoint{}, err
	}
	scan, err := t.scanAll(ctx)
	if err != nil {
		return loop.Checkpoint{}, err
	}
	now, err := t.snapshot(ctx, scan, nil)
	if err != nil || !t.git.IsShadow() || now.Tree == now.Head {
		return now.Checkpoint, err
	}
	if s, err := t.loop.State(); err != nil || s.Baselined || s.HasJobInPlace() {
		return now.Checkpoint, err
	}
	// The project is not a git repository, so its files are committed to the shadow repository, which ralph keeps in
	// its state folder. With no commit to compare with, git would read every file in every iteration.
	commit, err := t.git.Commits().FromCheckpoint(ctx, now.Checkpoint, "start of loop "+t.loop.ID)
	if err != nil {
		return now.Checkpoint, err
	}
	return repo.Clean(commit), t.git.Head().Rewind(ctx, now.Head, commit)
}

// Safeguard saves the files that an agent could destroy and that git could not restore exactly. The project's folder
// must match the checkpoint `at`.
func (t *Tree) Safeguard(ctx context.Context, at loop.Checkpoint) error {
	s, files, err := t.trusted.Current()
	if err != nil {
		return err
	}
	found, err := workspace.Unversioned(ctx, t.git)
	if err != nil {
		return err
	}
	isGuarded := protect.Matcher(s.Contract)
	spare := func(name string) bool {
		return files.Holds(name) || isGuarded(name) || protect.IsProduct(s.Contract.Goal.Preset, name)
	}
	if err := t.backup().save(ctx, found, spare); err != nil {
		return err
	}
	return t.saveExactly(ctx, s, at)
}

// AcceptUserEdits keeps a person's edits from being counted as the current job's work, or from being undone with that
// job. The edits are the differences between the tree that the loop last saw and the checkpoint `now`. They are added
// to both checkpoints in the job's [loop.Bounds].
func AcceptUserEdits(ctx context.Context, git *repo.Repo, s loop.State, now loop.Checkpoint) (loop.Handover, error) {
	w := s.Workers[0]
	h := loop.Handover{Tree: now, Job: w.Job.Bounds, Parked: w.Parked.Bounds}
	if !s.HasJobInPlace() || now == s.Tree {
		return h, nil
	}
	edits := userEdits{git: git, left: s.Tree, now: now}
	var err error
	h.Job, err = edits.layOver(ctx, h.Job)
	if err == nil && w.Parked.Task != "" {
		h.Parked, err = edits.layOver(ctx, h.Parked)
	}
	return h, err
}

// userEdits describes what a person has changed in the project. The field `left` is the checkpoint at which the loop
// left the folder, and `now` is the folder's current checkpoint.
type userEdits struct {
	git       *repo.Repo
	left, now loop.Checkpoint
}

func (e userEdits) layOver(ctx context.Context, bounds loop.Bounds) (loop.Bounds, error) {
	edited, err := e.git.Diff(ctx, e.left.Tree, e.now.Tree)
	if err != nil {
		return bounds, err
	}
	committed, err := e.git.Diff(ctx, e.left.Head, e.now.Head)
	if err != nil {
		return bounds, err
	}
	worked, err := e.git.Diff(ctx, bounds.Base.Tree, e.left.Tree)
	if err != nil {
		return bounds, err
	}
	// Only the files that the person has edited and the job has not are updated in bounds.Base. A file that both have
	// edited keeps its old version there, so that it still counts as the job's work. All the person's edits go into
	// bounds.Safe, which is restored if the job is undone.
	onlyTheirs := edited.Without(repo.Among(worked.Paths()))
	bounds.Base, err = e.over(ctx, bounds.Base, slices.Concat(onlyTheirs, committed))
	if err != nil {
		return bounds, err
	}
	bounds.Safe, err = e.over(ctx, bounds.Safe, slices.Concat(edited, committed))
	return bounds, err
}

// over returns the checkpoint `point` with a person's edits applied to it. Each file in `changes` gets its current
// version. Any commits and staged changes that the person has made are taken over too.
func (e userEdits) over(ctx context.Context, point loop.Checkpoint, changes repo.Changes) (loop.Checkpoint, error) {
	result := point
	var err error
	result.Tree, err = e.git.Trees().Overlay(ctx, point.Tree, e.now.Tree, repo.Among(changes.Paths()))
	if err != nil {
		return point, err
	}
	if e.left.Submodules != e.now.Submodules {
		result.Submodules = e.now.Submodules
	}
	if e.left.Head != e.now.Head {
		result.Head = e.now.Head
	}
	result.Index, err = e.git.Trees().Restage(ctx, point, result.Head)
	if err != nil || e.left.Index == e.now.Index {
		return result, err
	}
	staged, err := e.git.Diff(ctx, repo.IndexOf(e.left), repo.IndexOf(e.now))
	if err != nil {
		return point, err
	}
	result.Index, err = e.git.Trees().Apply(ctx, repo.IndexOf(result), staged)
	return result, err
}
