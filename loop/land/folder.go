package land

import (
	"context"
	"errors"

	"ralph/loop"
	"ralph/loop/protect"
	"ralph/loop/repo"
	"ralph/loop/workspace/inplace"
)

// errBranchMoved says that the user has committed since the work was captured.
var errBranchMoved = errors.New("the branch was moved while a task was landing on it")

// agentsFolder is the user's folder in a loop that works in place. The folder's files already hold the work, so a
// landing mainly has to move the branch and update git's index.
type agentsFolder struct {
	state   loop.State
	git     *repo.Repo
	project *inplace.Tree
}

func (q *Queue) folderOf(s loop.State) agentsFolder { return agentsFolder{s, q.git, q.project} }

// advance moves the branch from the commit `parent` to the commit landing.Head, and writes the task files. It returns a
// checkpoint of the folder afterwards. The fields landing.Tree and landing.Index must come from the capture of the
// folder after the agent's turn.
func (f agentsFolder) advance(
	ctx context.Context, parent string, landing loop.Checkpoint, files protect.TaskFiles,
) (loop.Checkpoint, error) {
	committed, err := f.git.Diff(ctx, parent, landing.Head)
	if err != nil {
		return landing, err
	}
	if parent != landing.Head {
		err = f.git.Index().WithLock(func(git *repo.Repo) error {
			return f.moveBranch(ctx, git, parent, landing, committed, files)
		})
		if errors.Is(err, repo.ErrIndexBusy) {
			err = loop.Block(err)
		}
		if err != nil {
			return landing, err
		}
	}
	if err := files.Write(f.project.Files(), files.Names()); err != nil {
		return landing, err
	}
	f.project.Landed(f.state, committed)
	// Capture the folder again, so that changes since the last capture are not mistaken for the next task's work. No
	// agent has run since then, so they are the user's.
	now, err := f.project.Capture(ctx)
	return now.Checkpoint, err
}

func (f agentsFolder) moveBranch(
	ctx context.Context, git *repo.Repo, parent string, landing loop.Checkpoint,
	committed repo.Changes, files protect.TaskFiles,
) error {
	branch, head := git.Head().Read(ctx)
	if err := inplace.CheckBranch(f.state, branch); err != nil {
		return err
	}
	if head != parent && head != landing.Head {
		// If HEAD already contains the landed commit, there is nothing to move. The user may have committed on top of
		// it after a crash.
		if head != "" && git.History().Descends(ctx, head, landing.Head) {
			return nil
		}
		return errBranchMoved
	}
	captured, err := git.Diff(ctx, parent, landing.Tree)
	if err != nil {
		return err
	}
	// Write to disk whatever gates and hooks have rewritten in the committed files since the folder was captured.
	if err := writeSafely(ctx, git, committed.After(captured).Without(files.Holds)); err != nil {
		return err
	}
	restaged, err := f.restaged(ctx, parent, landing)
	if err != nil {
		return err
	}
	staged := append(restaged.Without(repo.Colliding(committed.Paths())), committed...)
	if err := git.Index().Update(ctx, staged); err != nil {
		return err
	}
	return git.Head().MoveOn(ctx, branch, head, landing.Head, "ralph: land a task")
}

// restaged returns the changes that undo what the agent has staged or unstaged, so that the index is the user's again.
func (f agentsFolder) restaged(ctx context.Context, parent string, landing loop.Checkpoint) (repo.Changes, error) {
	safe := f.state.Workers[0].Job.Safe
	if landing.Index == safe.Index || f.state.Workers[0].Job.Task == "" {
		return nil, nil
	}
	index, err := f.git.Trees().Restage(ctx, safe, parent)
	if err != nil {
		return nil, err
	}
	have, want := loop.Checkpoint{Head: parent, Index: landing.Index}, loop.Checkpoint{Head: parent, Index: index}
	return f.git.Diff(ctx, repo.IndexOf(have), repo.IndexOf(want))
}

// write applies the changes between two trees to the files on disk.
func (f agentsFolder) write(ctx context.Context, from, to string) error {
	changes, err := f.git.Diff(ctx, from, to)
	if err != nil {
		return err
	}
	return writeSafely(ctx, f.git, changes)
}

// writeSafely applies changes to the files on disk. It skips any file that the user has saved in the meantime.
func writeSafely(ctx context.Context, git *repo.Repo, changes repo.Changes) error {
	pending, obstacles, err := git.Disk().Compare(ctx, changes)
	if err != nil {
		return err
	}
	return git.Disk().Write(ctx, pending.Without(repo.Colliding(obstacles)))
}
