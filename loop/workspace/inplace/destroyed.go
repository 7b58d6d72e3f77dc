package inplace

import (
	"context"
	"fmt"

	"ralph/loop"
	"ralph/loop/repo"
)

// nameDestroyed tells the user what the agent has destroyed of theirs, up to the checkpoint now.
func (t *Tree) nameDestroyed(ctx context.Context, s loop.State, now loop.Checkpoint) error {
	if err := t.backup().nameDestroyed(ctx); err != nil {
		return err
	}
	job := s.Workers[0].Job
	before := job.Safe
	if job.Last != nil {
		before = job.Last.Tree
	}
	if job.Safe == repo.Clean(job.Safe.Head) || now == before {
		return nil
	}
	if err := t.nameDiscarded(ctx, s, before, now); err != nil {
		return err
	}
	return t.nameUnstaged(ctx, s, before, now)
}

// nameDiscarded warns when a turn has discarded or written over changes that were uncommitted before its task, and
// keeps them under a ref. It puts nothing back, because to undo or delete them may be the very task.
func (t *Tree) nameDiscarded(ctx context.Context, s loop.State, before, now loop.Checkpoint) error {
	job := s.Workers[0].Job
	notWork, err := t.trusted.NotWork()
	if err != nil {
		return err
	}
	users, err := t.git.Diff(ctx, job.Safe.Head, job.Safe.Tree)
	if err != nil {
		return err
	}
	earlier, err := t.git.Diff(ctx, job.Safe.Tree, before.Tree)
	if err != nil {
		return err
	}
	changed, err := t.git.Diff(ctx, job.Safe.Tree, now.Tree)
	if err != nil {
		return err
	}
	hit := users.Without(notWork).Only(repo.Among(changed.Paths())).Without(repo.Among(earlier.Paths()))
	if len(hit) == 0 {
		return nil
	}
	kept := t.loop.Ref(fmt.Sprint("discarded-", s.Turns))
	if err := t.git.Refs().Keep(ctx, kept, job.Safe, "uncommitted changes from before "+loop.Headline(job.Title)); err != nil {
		return err
	}
	gone, err := t.reverted(ctx, job.Safe.Head, job.Safe.Tree, now.Tree)
	isGone := repo.Among(gone.Paths())
	tell := func(what string, changes repo.Changes) {
		if len(changes) > 0 {
			t.loop.Warn(fmt.Sprintf("The agent %s %s. To get one back: git restore --source %s FILE", what, loop.Abbreviate(changes.Paths()), kept))
		}
	}
	tell("discarded uncommitted changes to", hit.Only(isGone))
	tell("edited files in which you had uncommitted changes:", hit.Without(isGone))
	return err
}

// nameUnstaged warns when a turn has changed a file of which the index alone had a version of the user's, and keeps
// that version under a ref. The agent may have replaced it already, and otherwise the task's commit will.
func (t *Tree) nameUnstaged(ctx context.Context, s loop.State, before, now loop.Checkpoint) error {
	safe := s.Workers[0].Job.Safe
	if safe.Index == "" {
		return nil
	}
	staged, err := t.git.Diff(ctx, safe.Head, safe.Index)
	if err != nil {
		return err
	}
	unlikeFiles, err := t.git.Diff(ctx, safe.Index, safe.Tree)
	if err != nil {
		return err
	}
	earlier, err := t.changedInTreeOrIndex(ctx, safe, before)
	if err != nil {
		return err
	}
	changed, err := t.changedInTreeOrIndex(ctx, safe, now)
	hit := staged.Only(repo.Among(unlikeFiles.Paths())).Only(repo.Colliding(changed)).Without(repo.Colliding(earlier))
	if err != nil || len(hit) == 0 {
		return err
	}
	kept := t.loop.Ref(fmt.Sprint("staged-", s.Turns))
	t.loop.Warn(fmt.Sprintf("The agent changed files of which you had staged another version: %s. "+
		"To get one back: git restore --staged --source %s FILE", loop.Abbreviate(hit.Paths()), kept))
	return t.git.Refs().Keep(ctx, kept, loop.Checkpoint{Head: safe.Head, Tree: safe.Index}, "staged changes")
}

func (t *Tree) changedInTreeOrIndex(ctx context.Context, from, to loop.Checkpoint) ([]string, error) {
	files, err := t.git.Diff(ctx, from.Tree, to.Tree)
	if err != nil {
		return nil, err
	}
	entries, err := t.git.Diff(ctx, repo.IndexOf(from), repo.IndexOf(to))
	return append(files.Paths(), entries.Paths()...), err
}
