package worktree

import (
	"context"
	"os"
	"path/filepath"
	"strconv"

	"ralph/loop"
	"ralph/loop/folder"
	"ralph/loop/repo"
)

// closeLinkedWorktrees cleans up after older releases of ralph, which gave each worker a git worktree in the state
// folder. It saves the work in each such worktree on its task's branch, and removes the worktree. A file beside each
// worktree names its loop and its task.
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
	// If the worker's work was waiting in the merge queue, the commit that the journal names is saved instead of the
	// worktree's files. Those files may be in the middle of a rebase.
	if w.Queued != nil {
		return git.Refs().Keep(ctx, p.branchRef(w.Job), repo.Clean(w.Queued.Work), "wip: "+w.Job.Title)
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
	// The user's uncommitted changes are dropped from the job's base, because a git worktree of an older release never
	// held them.
	w.Job.Base = repo.Clean(w.Job.Base.Head)
	return p.writeBranch(ctx, git, w.Job, work)
}
