package worktree

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"ralph/loop"
	"ralph/loop/folder"
	"ralph/loop/repo"
	"ralph/loop/workspace"
)

// Work that has not landed is kept on a branch of its task, as one commit on the commit that the task started from.
// The user's uncommitted changes are not in it, except in a file that the task has changed too.

const branchPrefix = "refs/heads/"

// BranchOf is the branch that holds a task's unfinished work.
func BranchOf(loopID, task string) string { return "ralph/" + loopID + "-" + repo.RefName(task) }

// submoduleTrailer names a tree with uncommitted changes in a submodule, which the commit itself cannot hold.
const submoduleTrailer = "Ralph-Submodule: "

// exactTrailer names a commit with the work on top of the user's uncommitted changes. The branch alone cannot tell
// the two apart in a file that has both.
const exactTrailer = "Ralph-Exact: "

// writeBranch keeps a job's work on its branch, if there is any.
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
		exact, err := p.keepExactly(ctx, git, job, work)
		if err != nil {
			return err
		}
		message += exactTrailer + exact + "\n"
	}
	if len(edited) > 0 {
		for line := range strings.Lines(work.Submodules) {
			message += submoduleTrailer + line
		}
		p.loop.Note(loop.Note{Task: job.Task, Warning: true, Text: fmt.Sprintf(
			"The unfinished edits in the submodule %s are kept there, under refs/ralph/%s/", loop.Abbreviate(edited), p.loop.ID)})
	}
	// Naming the tree as such makes a commit even if only a submodule has changed.
	return git.Refs().Keep(ctx, branchPrefix+BranchOf(p.loop.ID, job.Task), loop.Checkpoint{Head: job.Base.Head, Tree: tree + "^{tree}"}, message)
}

// Adopt keeps work that was done on a job elsewhere, so that the job's next Open goes on from it.
func (p *Provider) Adopt(ctx context.Context, job loop.Job, work loop.Checkpoint) error {
	git, err := p.loop.Repo(ctx)
	if err != nil {
		return err
	}
	return p.writeBranch(ctx, git, job, work)
}

// keepExactly keeps a job's work as a commit on top of one with the job's base, and returns it.
func (p *Provider) keepExactly(ctx context.Context, git *repo.Repo, job loop.Job, work loop.Checkpoint) (string, error) {
	base, err := git.Commits().FromCheckpoint(ctx, job.Base, "your uncommitted changes")
	if err != nil {
		return "", err
	}
	ref := p.loop.Ref("unfinished-" + job.Task)
	err = git.Refs().Keep(ctx, ref, loop.Checkpoint{Head: base, Tree: work.Tree + "^{tree}"}, "wip: "+loop.Headline(job.Title))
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
			change = exactly(ctx, git, change, strings.TrimSpace(exact))
		}
	}
	return change, err
}

// exactly returns the change that the commit exact makes, if that is the one on the branch.
// It is not if the user has amended the branch, or has deleted the ref of that commit.
func exactly(ctx context.Context, git *repo.Repo, onBranch workspace.Change, exact string) workspace.Change {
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
	onBranch.Base, onBranch.Work.Head, onBranch.Work.Tree = repo.Clean(commit.Parent), commit.Parent, exact
	return onBranch
}

// closeLinkedWorktrees puts away the work that a state folder of format 1 may hold. There a worker's tree is a git
// worktree in the project's folder, and a label beside it names the loop and the task.
func (p *Provider) closeLinkedWorktrees(ctx context.Context, s loop.State) error {
	trees := filepath.Join(p.loop.Project.Dir(), "worktrees")
	if s.Contract.Workspace != "" || s.Contract.Sandboxed || !folder.Exists(trees) {
		return nil
	}
	project, err := p.loop.Repo(ctx)
	if err != nil {
		return err
	}
	for worker, w := range s.Workers {
		dir := filepath.Join(trees, strconv.Itoa(worker+1))
		if label, _ := os.ReadFile(dir + ".task"); string(label) == s.ID+" "+w.Job.Task && repo.IsRoot(dir) {
			if err := p.keepLinkedWork(ctx, project.At(dir), w); err != nil {
				return err
			}
		}
		_ = os.Remove(dir + ".task")
		if err := project.RemoveWorktree(ctx, dir); err != nil {
			return err
		}
	}
	_ = os.Remove(trees)
	return nil
}

func (p *Provider) keepLinkedWork(ctx context.Context, git *repo.Repo, w loop.Worker) error {
	// In the middle of a rebase the tree says nothing, and the journal has the work.
	if w.Queued != nil {
		return git.Refs().Keep(ctx, branchPrefix+BranchOf(p.loop.ID, w.Job.Task), repo.Clean(w.Queued.Work), "wip: "+w.Job.Title)
	}
	notWork, err := p.trusted.NotWork()
	if err != nil {
		return err
	}
	scan, err := git.WorkTree().Scan(ctx)
	if err != nil {
		return err
	}
	work, err := git.WorkTree().Checkpoint(ctx, scan.Without(func(d repo.Dirty) bool { return notWork(d.Path) }))
	if err != nil {
		return err
	}
	// These trees held no uncommitted change of the user's.
	w.Job.Base = repo.Clean(w.Job.Base.Head)
	return p.writeBranch(ctx, git, w.Job, work)
}
