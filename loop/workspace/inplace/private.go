package inplace

import (
	"context"

	"ralph/loop"
	"ralph/loop/repo"
	"ralph/loop/secret/leak"
	"ralph/loop/workspace"
)

func (t *Tree) leaks(s loop.State) leak.Check {
	return workspace.Leaks{Loop: t.loop, Trusted: t.trusted, Git: t.git}.OfWorker(s, 0, t.Folder)
}

// privateFiles returns the new key files, .env files and dependency folders in a scan, which must be kept out of
// checkpoints. It does not return files that the user had before the task, because the gates may need them. It returns
// nothing before the baseline has been taken, or if the loop makes no commits from the project's folder.
func (t *Tree) privateFiles(ctx context.Context, scan repo.Scan) (leak.Privates, error) {
	s, err := t.loop.State()
	if err != nil || !s.Baselined || s.Contract.InWorktrees() || !s.Contract.SCM.Commit || s.Shadow {
		return nil, err
	}
	added := scan.Without(func(d repo.Dirty) bool { return !d.Untracked && !d.New })
	return t.leaks(s).PrivateOnDisk(ctx, scan.Head, added.Paths(), s.Tree, s.Workers[0].Job.Safe)
}

// publishesSecrets reports whether the commits after `from`, up to and including `to`, hold a secret or a private file
// that must not be pushed.
func (r *gitRepair) publishesSecrets(ctx context.Context, from, to string) (bool, error) {
	found, err := r.tree.leaks(r.state).InCommits(ctx, from, to)
	return len(found) > 0, err
}

// droppedSecrets reports whether an agent that drives its own loop has removed commits with a secret in them from the
// branch. The branch was at the commit `settled` before. ralph allows this rewrite of history, because it refuses the
// agent's claim as long as those commits exist.
func (r *gitRepair) droppedSecrets(ctx context.Context, settled string) (bool, error) {
	if r.agentMarksCommits() || !r.git.History().Descends(ctx, r.scan.Head, r.job().Base.Head) {
		return false, nil
	}
	return r.publishesSecrets(ctx, r.scan.Head, settled)
}
