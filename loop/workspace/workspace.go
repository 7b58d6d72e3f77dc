// Package workspace defines the places in which agents, gates and git hooks run.
//
// A workspace only runs things. What was done in one leaves it as git objects, and everything after that, from the
// gates to the landing, works on object ids. Packages inplace and worktree hold the two kinds, and workspacetest
// holds the suite that every kind must pass.
package workspace

import (
	"context"
	"time"

	"ralph/loop"
	"ralph/loop/folder"
	"ralph/loop/proc"
	"ralph/loop/repo"
	"ralph/loop/secret/leak"
)

// Workspace is one folder with the project's files. One goroutine uses it at a time.
type Workspace interface {
	// Files gives access to the files of which ralph keeps trusted copies. Those are in no snapshot.
	Files() folder.Folder

	// Reset makes the files what they are in a checkpoint. Ignored files stay as they are.
	// It can be repeated after a crash.
	Reset(ctx context.Context, to loop.Checkpoint) error

	// Install installs the dependencies of the files that Reset has put there, if that is due.
	// It returns the result of the command only if that has failed in a way that matters on this occasion.
	Install(ctx context.Context, occasion Occasion) (*loop.GateResult, error)

	Runner

	// Prepare is as in [Machine].
	Prepare(ctx context.Context, command proc.Command, commits ...string) (proc.Exit, error)

	// Capture stores the files as they are now. When it returns, the project's repository has the objects.
	// It changes no file.
	Capture(ctx context.Context) (Snapshot, error)

	// IgnoredChanges lists the ignored files that were written since a time, leaving out caches.
	IgnoredChanges(ctx context.Context, since time.Time) ([]string, error)

	// Commit makes a commit, on no branch, with the hooks and the signing that the project had before any agent ran.
	// The hooks see the workspace's files, and may change them and the commit. If they refuse, the error is a
	// [*repo.Error].
	Commit(ctx context.Context, commit repo.Commit) (string, error)

	// Close gives the workspace up. What an agent wrote there that no snapshot holds is kept and named.
	Close(ctx context.Context) error
}

// Builder is a workspace that knows whether it still holds what the gates have built in it.
type Builder interface {
	// Built returns what SetBuilt was last given, unless a program has run or the ignored files were replaced since.
	Built() Built
	SetBuilt(Built)
}

// Built names a tree, and the gates that have passed on it in one workspace.
type Built struct {
	For string
	By  []loop.GateResult
}

// Occasion says why dependencies are to be installed.
type Occasion int

// The occasions.
const (
	// ForBase is for files that no agent is answerable for. Only a failure of the user's own command matters.
	ForBase Occasion = iota
	// ForWork is for an agent's work, which fails if the dependencies that it changed cannot be installed.
	ForWork
	// Again installs even if no manifest has changed, since generated code may be stale.
	Again
)

// Snapshot is a workspace at one moment.
type Snapshot struct {
	loop.Checkpoint
	// Untracked lists the files that git neither tracks nor ignores, whether or not the checkpoint holds them.
	Untracked []string
	// Unstorable lists the nested repositories and the huge files, which no checkpoint can hold.
	Unstorable []string
	// Private lists the new key files, .env files and dependency folders, which the checkpoint leaves out.
	Private leak.Privates
}

// NewSnapshot describes a workspace by a scan of it and the checkpoint of that scan.
func NewSnapshot(at loop.Checkpoint, scan repo.Scan) Snapshot {
	untracked := scan.Without(func(d repo.Dirty) bool { return !d.Untracked })
	return Snapshot{Checkpoint: at, Untracked: untracked.Paths(), Unstorable: scan.Unstorable()}
}

// Work is what a worker has done so far on its task.
type Work struct {
	Snapshot
	// Objection says why it cannot be committed as it is, if it cannot. It is addressed to the agent.
	Objection string
	// Resumed says that it goes on from work that was put away on its task's branch.
	Resumed bool
}

// Checkouts hands out the workspaces in which gates, the critic and git's hooks run. No worker has worked in one.
type Checkouts interface {
	// Take returns a workspace that holds a checkpoint and the trusted copies, and what gives it back.
	// Worker is the one on whose behalf it is used.
	Take(ctx context.Context, worker int, at loop.Checkpoint) (ws Workspace, release func(), err error)
}

// Provider gives the workers of one loop their workspaces. Different workers may call it at the same time.
type Provider interface {
	// Open returns the workspace that holds a worker's job. It finds the work again after a crash.
	Open(ctx context.Context, worker int) (Workspace, error)

	// Collect captures a worker's job after its agent has ended, and first puts right what the agent has done to
	// anything that is not its work. It may move the job's bounds, so read the state after it.
	Collect(ctx context.Context, worker int) (Work, error)

	// StashWork ends a job whose task is no longer open, and keeps its work under a ref.
	StashWork(ctx context.Context, worker int) (loop.Shelf, error)

	// Close is called when the loop ends, with no agent running. It keeps all unfinished work for a later Open.
	// If the loop's driver has died, diedAt is when; otherwise it is zero.
	Close(ctx context.Context, diedAt time.Time) error
}
