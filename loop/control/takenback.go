package control

import (
	"context"
	"slices"

	"ralph/loop"
	"ralph/loop/land"
	"ralph/loop/protect"
	"ralph/loop/repo"
	"ralph/loop/workspace/inplace"
)

// untickTakenBack prepares the user's task list for a new loop. It removes the tick of each task whose commit the user
// has taken back with git since the last loop on that list ended, and returns the ids of those tasks. Git need not
// track the list, so a reset or a revert can leave such ticks in place.
func untickTakenBack(ctx context.Context, p *Project, goal loop.Goal) ([]string, error) {
	last, was := p.predecessor(goal)
	if last == nil || goal.List == "" {
		return nil, nil
	}
	git, err := last.Repo(ctx)
	if err != nil || !hasUserMovedBranch(ctx, git, was) {
		return nil, err
	}
	files, err := protect.ReadTaskFiles(p.Files(), goal)
	if err != nil {
		return nil, err
	}
	project, err := inplace.Open(ctx, last.Loop, last.trusted)
	if err != nil {
		return nil, err
	}
	now, err := project.Capture(ctx)
	if err != nil {
		return nil, err
	}
	earlier := slices.Collect(p.predecessors(goal))
	landed := loop.Span{From: earlier[len(earlier)-1].state.Origin.Head, To: was.Tree.Head}
	removed, err := land.RemovedCommits(ctx, git, landed, now.Checkpoint, files)
	if err != nil {
		return nil, err
	}
	ids := files.Marked(loop.Done, tasksDoneBy(ctx, git, removed, earlier, files.List.Tasks))
	after, err := files.Remarked(loop.Done, loop.Open, ids)
	if err != nil {
		return nil, err
	}
	return ids, after.Write(p.Files(), after.Differing(files))
}

// hasUserMovedBranch reports whether an ended loop's work has reached the branch that the user is on, and that branch
// now points to another commit.
func hasUserMovedBranch(ctx context.Context, git *repo.Repo, s loop.State) bool {
	if s.Shadow || !s.Baselined || s.Status.Live() || s.Discarded || s.Unmerged != "" {
		return false
	}
	if !s.Contract.KeepsOwnBranch() && git.Head().Branch(ctx) != s.Branch {
		return false
	}
	return git.Refs().Resolve(ctx, "HEAD") != s.Tree.Head && git.Refs().Resolve(ctx, s.Tree.Head) != ""
}

// tasksDoneBy returns the ids of the tasks in `list` that the given commits did. An id can be used again, in another
// list or for another task. So a commit counts only if one of the earlier loops made it, for a task of the same title.
func tasksDoneBy(
	ctx context.Context, git *repo.Repo, commits []repo.Revision, earlier []inheritance, list []loop.Task,
) []string {
	var ids []string
	for _, commit := range commits {
		task, isListed := land.TaskOf(commit.Message, list)
		madeIt := func(from inheritance) bool { return from.madeCommitFor(ctx, git, commit.Tree, task) }
		if isListed && !slices.Contains(ids, task.ID) && slices.ContainsFunc(earlier, madeIt) {
			ids = append(ids, task.ID)
		}
	}
	return ids
}

// madeCommitFor reports whether the earlier loop made a commit, and had the given task in its list.
func (from inheritance) madeCommitFor(ctx context.Context, git *repo.Repo, commit string, task loop.Task) bool {
	s, history := from.state, git.History()
	if !history.Descends(ctx, s.Tree.Head, commit) || history.Descends(ctx, s.Origin.Head, commit) {
		return false
	}
	list, err := from.earlier.trusted.List(s)
	return err == nil && s.Task(list.Tasks, task.ID).Title == task.Title
}
