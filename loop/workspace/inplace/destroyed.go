package inplace

import (
	"context"
	"fmt"

	"ralph/loop"
	"ralph/loop/repo"
)

// reportDestroyed warns the user of their ignored files, stashes and uncommitted changes that the agent has destroyed.
// The parameter `now` is the current checkpoint of the project's folder.
func (t *Tree) reportDestroyed(ctx context.Context, s loop.State, now loop.Checkpoint) error {
	if err := t.backup().reportDestroyed(ctx); err != nil {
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
	if err := t.reportDiscarded(ctx, s, before, now); err != nil {
		return err
	}
	return t.reportUnstaged(ctx, s, before, now)
}

// reportDiscarded warns if a turn has discarded or edited the user's uncommitted changes, and saves them under a ref.
// It puts nothing back, because the task may have asked for the change.
func (t *Tree) reportDiscarded(ctx context.Context, s loop.State, before, now loop.Checkpoint) error {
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
	message := "uncommitted changes from before " + loop.Headline(job.Title)
	if err := t.git.Refs().Keep(ctx, kept, job.Safe, message); err != nil {
		return err
	}
	gone, err := t.reverted(ctx, job.Safe.Head, job.Safe.Tree, now.Tree)
	isGone := repo.Among(gone.Paths())
	tell := func(what string, changes repo.Changes) {
		if len(changes) > 0 {
			t.loop.Warn(fmt.Sprintf("The agent %s %s. To get one back: git restore --source %s FILE",
				what, loop.Abbreviate(changes.Paths()), kept))
		}
	}
	tell("discarded uncommitted changes to", hit.Only(isGone))
	tell("edited files in which you had uncommitted changes:", hit.Without(isGone))
	return err
}

// reportUnstaged warns the user if an agent has changed a file that the user had staged and then edited further. The
// staged version of such a file exists only in git's index, where the task's commit would overwrite it. So
// reportUnstaged also saves that version under a ref.
func (t *Tree) reportUnstaged(ctx context.Context, s loop.State, before, now loop.Checkpoint) error {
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
