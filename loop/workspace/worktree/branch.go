package worktree

import (
	"context"
	"fmt"
	"strings"

	"ralph/loop"
	"ralph/loop/repo"
	"ralph/loop/workspace"
)

// Each task's unfinished work is kept on its own branch, as one commit on top of the commit that the task started from.
// That commit leaves out the user's uncommitted changes, except in a file that the task has changed too.

const branchPrefix = "refs/heads/"

// BranchOf is the branch that holds a task's unfinished work.
func BranchOf(loopID, task string) string { return "ralph/" + loopID + "-" + repo.RefName(task) }

// branchRef returns the full ref name of the branch that holds a job's unfinished work.
func (p *Provider) branchRef(job loop.Job) string {
	return branchPrefix + BranchOf(p.loop.ID, job.Task)
}

// submoduleTrailer names a tree with uncommitted changes in a submodule, which the commit itself cannot hold.
const submoduleTrailer = "Ralph-Submodule: "

// exactTrailer names a second commit, which has the work on top of the user's uncommitted changes. It is needed because
// the task's branch cannot separate the work from the user's changes in a file that has both.
const exactTrailer = "Ralph-Exact: "

// writeBranch saves a job's work on its task's branch. It does nothing if the job has changed nothing.
func (p *Provider) writeBranch(ctx context.Context, git *repo.Repo, job loop.Job, work loop.Checkpoint) error {
	changes, err := git.Diff(ctx, job.Base.Tree, work.Tree)
	edited := repo.EditedSubmodules(job.Base, work)
	if err != nil || len(changes)+len(edited) == 0 {
		return err
	}
	tree, err := git.Trees().Apply(ctx, job.Base.Head, changes)
	if err != nil {
		return err
	}
	message := "wip: " + loop.Headline(job.Title) + "\n\n"
	if job.Base.Tree != job.Base.Head {
		exact, err := p.keepWithUserChanges(ctx, git, job, work)
		if err != nil {
			return err
		}
		message += exactTrailer + exact + "\n"
	}
	if len(edited) > 0 {
		for line := range strings.Lines(work.Submodules) {
			message += submoduleTrailer + line
		}
		text := fmt.Sprintf("The unfinished edits in the submodule %s are kept there, under refs/ralph/%s/",
			loop.Abbreviate(edited), p.loop.ID)
		p.loop.Note(loop.Note{Task: job.Task, Warning: true, Text: text})
	}
	// The suffix makes Tree differ from Head, so that Keep makes a commit even if only a submodule has changed.
	return git.Refs().Keep(ctx, p.branchRef(job), loop.Checkpoint{Head: job.Base.Head, Tree: tree + "^{tree}"}, message)
}

// Adopt keeps work that was done on a job elsewhere, so that the job's next Open goes on from it.
func (p *Provider) Adopt(ctx context.Context, job loop.Job, work loop.Checkpoint) error {
	git, err := p.loop.Repo(ctx)
	if err != nil {
		return err
	}
	return p.writeBranch(ctx, git, job, work)
}

// keepWithUserChanges commits a job's work on top of the user's uncommitted changes, and returns the commit.
func (p *Provider) keepWithUserChanges(
	ctx context.Context, git *repo.Repo, job loop.Job, work loop.Checkpoint,
) (string, error) {
	base, err := git.Commits().FromCheckpoint(ctx, job.Base, "your uncommitted changes")
	if err != nil {
		return "", err
	}
	ref := p.loop.Ref("unfinished-" + job.Task)
	onBase := loop.Checkpoint{Head: base, Tree: work.Tree + "^{tree}"}
	err = git.Refs().Keep(ctx, ref, onBase, "wip: "+loop.Headline(job.Title))
	return git.Refs().Resolve(ctx, ref), err
}

// readBranch returns the work on a task's branch, and the tree that it stands on.
func readBranch(ctx context.Context, git *repo.Repo, branch string) (workspace.Change, error) {
	tip := git.Refs().Resolve(ctx, branch)
	commit, err := git.Commits().Read(ctx, tip)
	change := workspace.Change{Base: repo.Clean(commit.Parent), Work: loop.Checkpoint{Head: commit.Parent, Tree: tip}}
	for line := range strings.Lines(commit.Message + "\n") {
		if submodule, ok := strings.CutPrefix(line, submoduleTrailer); ok {
			change.Work.Submodules += submodule
		}
		if exact, ok := strings.CutPrefix(line, exactTrailer); ok {
			change = readExactChange(ctx, git, change, strings.TrimSpace(exact))
		}
	}
	return change, err
}

// readExactChange returns the change that the commit exact makes, if the task's branch still has the same change.
// It returns onBranch if the user has amended the branch, or if the commit is gone.
func readExactChange(ctx context.Context, git *repo.Repo, onBranch workspace.Change, exact string) workspace.Change {
	commit, err := git.Commits().Read(ctx, exact)
	if err != nil {
		return onBranch
	}
	changes, err := git.Diff(ctx, commit.Parent, exact)
	if err != nil {
		return onBranch
	}
	tree, err := git.Trees().Apply(ctx, onBranch.Base.Tree, changes)
	if err != nil {
		return onBranch
	}
	if amended, err := git.Diff(ctx, tree, onBranch.Work.Tree); err != nil || len(amended) > 0 {
		return onBranch
	}
	onBranch.Base = repo.Clean(commit.Parent)
	onBranch.Work.Head = commit.Parent
	onBranch.Work.Tree = exact
	return onBranch
}
