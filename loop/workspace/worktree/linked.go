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

// closeLinkedWorktrees saves the work in the git worktrees that older releases left in the state folder, and removes
// them. A file beside each worktree names its loop and its task.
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
	// The files of queued work may be in the middle of a rebase, so the work is taken from the journal.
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
	// A linked worktree never held the user's uncommitted changes.
	w.Job.Base = repo.Clean(w.Job.Base.Head)
	return p.writeBranch(ctx, git, w.Job, work)
}
