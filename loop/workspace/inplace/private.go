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

// privateFiles returns the new key files, .env files and dependency folders among a scan's changes. They stay in the
// folder, but go into no checkpoint. Files that the user had before the task are not included, because the gates may
// need them. It returns none before the baseline, or if the loop does not commit work from this folder.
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

// droppedSecrets reports whether an agent that drives its own loop has taken commits with a secret off the branch. The
// parameter `settled` is the commit that the branch was at before. Such a rewrite is allowed, because ralph refuses the
// agent's claim until those commits are gone.
func (r *gitRepair) droppedSecrets(ctx context.Context, settled string) (bool, error) {
	if r.agentMarksCommits() || !r.git.History().Descends(ctx, r.scan.Head, r.job().Base.Head) {
		return false, nil
	}
	return r.publishesSecrets(ctx, r.scan.Head, settled)
}
