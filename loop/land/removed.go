package land

import (
	"context"
	"slices"
	"strings"

	"ralph/loop"
	"ralph/loop/protect"
	"ralph/loop/repo"
)

// ReopenRemoved opens a task again if the user took its commit back while the loop was paused or ended, and removes its
// tick from the user's list. The parameter `now` is the user's checkout. It reports whether it opened any task.
func (q *Queue) ReopenRemoved(ctx context.Context, now loop.Checkpoint) (reopened bool, err error) {
	err = q.loop.WithFilesLock(func() error {
		b, err := q.newBatch()
		if err != nil || now.Head == b.state.Tree.Head || q.git.Refs().Resolve(ctx, b.state.Tree.Head) == "" {
			return err
		}
		before, err := b.taskFiles()
		if err != nil {
			return err
		}
		if err := q.reopenRemoved(ctx, b, now); err != nil || len(b.events) == 0 {
			return err
		}
		reopened = true
		after, err := b.taskFiles()
		if err != nil {
			return err
		}
		if err := after.Write(q.loop.Project.Files(), after.Differing(before)); err != nil {
			return err
		}
		// The user's list has just been updated to match the trusted copy. Record that by clearing Pins.Shown.
		pins := b.state.Pins
		pins.Shown = ""
		return b.record(loop.Event{Pinned: &pins})
	})
	return reopened, err
}

// reopenRemoved reopens each task whose commit the user has undone with a reset, a rebase or a revert, so that its work
// is missing from the checkpoint `now`. It also removes the task's tick, which survives such an undo if git does not
// track the list. It adds its events to the batch b.
func (q *Queue) reopenRemoved(ctx context.Context, b *batch, now loop.Checkpoint) error {
	before, err := b.taskFiles()
	if err != nil || before.Goal.List == "" {
		return err
	}
	landed := loop.Span{From: b.state.Origin.Head, To: b.state.Tree.Head}
	removed, err := RemovedCommits(ctx, q.git, landed, now, before)
	if err != nil || len(removed) == 0 {
		return err
	}
	var ids []string
	for _, commit := range slices.Backward(removed) {
		task, found := TaskOf(commit.Message, before.List.Tasks)
		if !found {
			continue
		}
		ids = append(ids, task.ID)
		b.add(loop.Event{
			Reopened: &loop.Reopen{Task: task.ID, Withdrawn: true, Removed: commit.Tree},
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

// RemovedCommits returns the commits for tasks, in the range `landed`, that are wholly undone in the checkpoint `now`.
// The oldest comes first. A commit that the user has amended or squashed is not among them, because some of its work is
// still there.
func RemovedCommits(
	ctx context.Context, git *repo.Repo, landed loop.Span, now loop.Checkpoint, files protect.TaskFiles,
) ([]repo.Revision, error) {
	changes, err := git.Diff(ctx, landed.To, now.Tree)
	if err != nil {
		return nil, err
	}
	// versions holds the current version of each file that differs from the loop's last commit.
	versions := map[string]repo.Entry{}
	for _, change := range changes.Without(files.Holds) {
		versions[change.Path] = change.To
	}
	if len(versions) == 0 {
		return nil, nil
	}
	commits, err := git.History().Mentioning(ctx, landed.From, landed.To, loop.TaskTrailer)
	if err != nil {
		return nil, err
	}
	isNotUndone := func(change repo.Change) bool {
		version, isChanged := versions[change.Path]
		return !isChanged || version != change.From
	}
	reverts, err := git.History().Mentioning(ctx, landed.To, now.Head, repo.RevertMark)
	if err != nil {
		return nil, err
	}
	var removed []repo.Revision
	for _, commit := range commits {
		work := commit.Changes.Without(files.Holds)
		isUndone := len(work) > 0 && !slices.ContainsFunc(work, isNotUndone)
		// A revert is recognised by its files, because the commit that it names may be a rebased or reworded copy.
		revertsWork := func(revert repo.Revision) bool { return len(revert.Changes.Only(repo.Among(work.Paths()))) > 0 }
		wasReverted := slices.ContainsFunc(reverts, revertsWork)
		if !isUndone || !wasReverted && git.History().StillHas(ctx, now.Head, commit.Tree) {
			continue
		}
		removed = append(removed, commit)
		// This commit was undone. Put its versions of the files into `versions`, because a later commit that was undone
		// too is recognised by comparing it with the versions that it started from.
		for _, change := range work {
			versions[change.Path] = change.To
		}
	}
	return removed, nil
}

// TaskOf returns the task that a commit's message names, if the list has that task.
func TaskOf(message string, list []loop.Task) (task loop.Task, found bool) {
	for line := range strings.Lines(message) {
		if named, isTrailer := strings.CutPrefix(strings.TrimSpace(line), loop.TaskTrailer); isTrailer {
			return loop.Find(list, named)
		}
	}
	return task, false
}
