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

// privateFiles returns the new files of a scan that no snapshot is to hold. They stay in the folder, as ignored files
// do. Those that were the user's before the task are not among them, since the gates may need those.
func (t *Tree) privateFiles(ctx context.Context, scan repo.Scan) (leak.Privates, error) {
	s, err := t.loop.State()
	if err != nil || !s.Baselined || s.Contract.InWorktrees() || !s.Contract.SCM.Commit || s.Shadow {
		return nil, err
	}
	added := scan.Without(func(d repo.Dirty) bool { return !d.Untracked && !d.New })
	return t.leaks(s).PrivateOnDisk(ctx, scan.Head, added.Paths(), s.Tree, s.Workers[0].Job.Safe)
}

// publishesSecrets reports whether the commits from one to another hold anything that must not be pushed.
func (h *history) publishesSecrets(ctx context.Context, from, to string) (bool, error) {
	found, err := h.tree.leaks(h.state).InCommits(ctx, from, to)
	return len(found) > 0, err
}

// droppedSecrets reports whether an agent that drives itself has taken commits of its task off the branch, down from
// settled, and whether those held a secret. Its claim is refused until it does so.
func (h *history) droppedSecrets(ctx context.Context, settled string) (bool, error) {
	if h.isMarked() || !h.git.History().Descends(ctx, h.scan.Head, h.job().Base.Head) {
		return false, nil
	}
	return h.publishesSecrets(ctx, h.scan.Head, settled)
}
