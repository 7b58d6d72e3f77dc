package land

import (
	"context"
	"slices"
	"strings"

	"ralph/loop"
	"ralph/loop/protect"
	"ralph/loop/repo"
)

// reopenRemoved opens a task again if the user has taken its commit back with git, by a reset, a rebase or a revert.
// The parameter `move` runs from the loop's last commit to the branch's latest commit. Such a task may still be ticked,
// because git need not track the task list. The events are added to the batch b.
func (q *Queue) reopenRemoved(ctx context.Context, b *batch, move loop.Span) error {
	before, err := b.taskFiles()
	if err != nil || before.Goal.List == "" {
		return err
	}
	removed, err := removedCommits(ctx, q.git, b.state.Origin.Head, move, before)
	if err != nil || len(removed) == 0 {
		return err
	}
	var ids []string
	for _, commit := range slices.Backward(removed) {
		task, found := taskOf(commit.Message, before.List.Tasks)
		if !found {
			continue
		}
		ids = append(ids, task)
		b.add(loop.Event{
			Reopened: &loop.Reopen{Task: task, Withdrawn: true, Removed: commit.Tree},
			Why:      "you have taken its commit back",
		})
	}
	after, err := before.Remarked(loop.Done, loop.Open, ids)
	if err != nil {
		return err
	}
	pins, err := q.trusted.Store(b.state.Pins, after, before)
	if err != nil {
		return err
	}
	b.add(loop.Event{Pinned: &pins})
	return nil
}

// removedCommits returns the tasks' commits that were wholly undone when the branch moved from move.From to move.To,
// the oldest first. It looks only at commits after the commit `origin`. A commit that the user has amended or squashed
// is not among them, because some of its work is still there.
func removedCommits(
	ctx context.Context, git *repo.Repo, origin string, move loop.Span, files protect.TaskFiles,
) ([]repo.Revision, error) {
	changes, err := git.Diff(ctx, move.From, move.To)
	if err != nil {
		return nil, err
	}
	// versions maps each file that differs between move.From and move.To to its version in move.To.
	versions := map[string]repo.Entry{}
	for _, change := range changes.Without(files.Holds) {
		versions[change.Path] = change.To
	}
	if len(versions) == 0 {
		return nil, nil
	}
	commits, err := git.History().Mentioning(ctx, origin, move.From, loop.TaskTrailer)
	if err != nil {
		return nil, err
	}
	isNotUndone := func(change repo.Change) bool {
		version, isChanged := versions[change.Path]
		return !isChanged || version != change.From
	}
	var removed []repo.Revision
	for _, commit := range commits {
		work := commit.Changes.Without(files.Holds)
		isUndone := len(work) > 0 && !slices.ContainsFunc(work, isNotUndone)
		if !isUndone || git.History().StillHas(ctx, move.To, commit.Tree) {
			continue
		}
		removed = append(removed, commit)
		// Record this commit's versions of its files. A later commit started from those versions, so it must be
		// compared with them to find out whether it was undone too.
		for _, change := range work {
			versions[change.Path] = change.To
		}
	}
	return removed, nil
}

// taskOf returns the id of the task that a commit's message names, if the list has that task.
func taskOf(message string, list []loop.Task) (id string, found bool) {
	for line := range strings.Lines(message) {
		if named, isTrailer := strings.CutPrefix(strings.TrimSpace(line), loop.TaskTrailer); isTrailer {
			task, found := loop.Find(list, named)
			return task.ID, found
		}
	}
	return "", false
}
