package control

import (
	"context"
	"fmt"
	"slices"

	"ralph/loop"
	"ralph/loop/land"
	"ralph/loop/protect"
	"ralph/loop/repo"
	"ralph/loop/workspace/inplace"
)

// checkTicks compares the ticks in the user's task list with their checkout, before a new loop starts. Git need not
// track the list, so a task can keep its tick after a reset or a revert has removed its work. checkTicks removes such
// ticks, unless the user has only switched away from the branch that has the work. It returns warnings for the user.
func checkTicks(ctx context.Context, p *Project, goal loop.Goal) (warnings []string, err error) {
	last, was := p.predecessor(goal)
	if last == nil || goal.List == "" {
		return nil, nil
	}
	git, err := last.Repo(ctx)
	if err != nil || !hasUserMovedHead(ctx, git, was) {
		return nil, err
	}
	files, err := protect.ReadTaskFiles(p.Files(), goal)
	if err != nil {
		return nil, err
	}
	ids, err := ticksWithoutWork(ctx, git, slices.Collect(p.predecessors(goal)), files)
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	isOnOtherBranch := !was.Contract.KeepsOwnBranch() && git.Head().Branch(ctx) != was.Branch
	if isOnOtherBranch && git.Refs().Resolve(ctx, "refs/heads/"+was.Branch) != "" {
		warning := fmt.Sprintf("Your checkout lacks the work of %s, which was done on the branch %s. "+
			"Merge that branch, or remove the ticks to have the work done again.", loop.Abbreviate(ids), was.Branch)
		return []string{warning}, nil
	}
	after, err := files.Remarked(loop.Done, loop.Open, ids)
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		warnings = append(warnings, id+" is open again, because you have taken its commit back.")
	}
	return warnings, after.Write(p.Files(), after.Differing(files))
}

// hasUserMovedHead reports whether an ended loop has delivered its work, and the user now has another commit checked
// out.
func hasUserMovedHead(ctx context.Context, git *repo.Repo, s loop.State) bool {
	if s.Shadow || !s.Baselined || s.Status.Live() || s.Discarded || s.Unmerged != "" {
		return false
	}
	return git.Refs().Resolve(ctx, "HEAD") != s.Tree.Head && git.Refs().Resolve(ctx, s.Tree.Head) != ""
}

// ticksWithoutWork returns the ids of the ticked tasks whose work has left the user's checkout since the last of the
// earlier loops ended. Those loops are given with the latest first.
func ticksWithoutWork(
	ctx context.Context, git *repo.Repo, earlier []inheritance, files protect.TaskFiles,
) ([]string, error) {
	last, first := earlier[0], earlier[len(earlier)-1]
	project, err := inplace.Open(ctx, last.earlier.Loop, last.earlier.trusted)
	if err != nil {
		return nil, err
	}
	now, err := project.Capture(ctx)
	if err != nil {
		return nil, err
	}
	landed := loop.Span{From: first.state.Origin.Head, To: last.state.Tree.Head}
	removed, err := land.RemovedCommits(ctx, git, landed, now.Checkpoint, files)
	if err != nil {
		return nil, err
	}
	var ids []string
	for _, commit := range removed {
		task, isListed := land.TaskOf(commit.Message, files.List.Tasks)
		if !isListed || task.Mark != loop.Done || slices.Contains(ids, task.ID) {
			continue
		}
		madeIt := func(from inheritance) bool { return from.madeCommitFor(ctx, git, commit, task) }
		if slices.ContainsFunc(earlier, madeIt) {
			ids = append(ids, task.ID)
		}
	}
	return ids, nil
}

// madeCommitFor reports whether the earlier loop made a commit for the given task. The id in the commit's message is
// not enough, because another list may use it too. A copy of the commit also counts, as a rebase would make.
func (from inheritance) madeCommitFor(ctx context.Context, git *repo.Repo, commit repo.Revision, task loop.Task) bool {
	s := from.state
	list, err := from.earlier.trusted.List(s)
	if err != nil || s.Task(list.Tasks, task.ID).Title != task.Title {
		return false
	}
	made, err := git.History().Mentioning(ctx, s.Origin.Head, s.Tree.Head, loop.TaskTrailer+task.ID)
	return err == nil && slices.ContainsFunc(made, func(own repo.Revision) bool {
		return own.Message == commit.Message && slices.Equal(own.Changes.Paths(), commit.Changes.Paths())
	})
}
