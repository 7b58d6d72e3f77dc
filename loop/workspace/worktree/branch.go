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
)

// Work that has not landed is kept on a branch of its task, as one commit on the commit that the task started from.
// The user's uncommitted changes are not in it.

const branchPrefix = "refs/heads/"

// BranchOf is the branch that holds a task's unfinished work.
func BranchOf(loopID, task string) string { return "ralph/" + loopID + "-" + repo.RefName(task) }

// submoduleTrailer names a tree with uncommitted changes in a submodule, which the commit itself cannot hold.
const submoduleTrailer = "Ralph-Submodule: "

// writeBranch keeps a job's work on its branch, if there is any.
func (p *Provider) writeBranch(ctx context.Context, git *repo.Repo, job loop.Job, work loop.Checkpoint) error {
	changes, err := git.Diff(ctx, job.Base.Tree, work.Tree)
	edited := repo.EditedSubmodules(job.Base, work)
	if err != nil || len(changes)+len(edited) == 0 {
		return err
	}
	tree, err := git.Apply(ctx, job.Base.Head, changes)
	if err != nil {
		return err
	}
	message := "wip: " + loop.Headline(job.Title) + "\n\n"
	if len(edited) > 0 {
		for line := range strings.Lines(work.Submodules) {
			message += submoduleTrailer + line
		}
		p.loop.Note(loop.Note{Task: job.Task, Warning: true, Text: fmt.Sprintf(
			"The unfinished edits in the submodule %s are kept there, under refs/ralph/%s/", loop.Abbreviate(edited), p.loop.ID)})
	}
	// Naming the tree as such makes a commit even if only a submodule has changed.
	return git.Keep(ctx, branchPrefix+BranchOf(p.loop.ID, job.Task), loop.Checkpoint{Head: job.Base.Head, Tree: tree + "^{tree}"}, message)
}

// readBranch returns the work on a task's branch, and the commit that it stands on.
func readBranch(ctx context.Context, git *repo.Repo, branch string) (base, work loop.Checkpoint, err error) {
	tip := git.Resolve(ctx, branch)
	commit, err := git.ReadCommit(ctx, tip)
	work = loop.Checkpoint{Head: commit.Parent, Tree: tip}
	for line := range strings.Lines(commit.Message + "\n") {
		if submodule, ok := strings.CutPrefix(line, submoduleTrailer); ok {
			work.Submodules += submodule
		}
	}
	return repo.Clean(commit.Parent), work, err
}

// closeLinkedWorktrees puts away the work that a state folder of format 1 may hold. There a worker's tree is a git
// worktree in the project's folder, and a label beside it names the loop and the task.
func (p *Provider) closeLinkedWorktrees(ctx context.Context, s loop.State) error {
	trees := filepath.Join(p.loop.Project.Dir(), "worktrees")
	if s.Contract.Workspace != "" || !folder.Exists(trees) {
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
		return git.Keep(ctx, branchPrefix+BranchOf(p.loop.ID, w.Job.Task), repo.Clean(w.Queued.Work), "wip: "+w.Job.Title)
	}
	notWork, err := p.trusted.NotWork()
	if err != nil {
		return err
	}
	scan, err := git.Scan(ctx)
	if err != nil {
		return err
	}
	work, err := git.Checkpoint(ctx, scan.Without(func(d repo.Dirty) bool { return notWork(d.Path) }))
	if err != nil {
		return err
	}
	// These trees held no uncommitted change of the user's.
	w.Job.Base = repo.Clean(w.Job.Base.Head)
	return p.writeBranch(ctx, git, w.Job, work)
}
