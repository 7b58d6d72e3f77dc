// Package workspace defines the places in which agents, gates and git hooks run.
//
// A workspace only runs programs. Their work leaves the workspace as git objects, and every later step, from the gates
// to the landing, uses object ids. The packages inplace and worktree hold the two kinds of workspace, and workspacetest
// holds the tests that every kind must pass.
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
	// Files returns the workspace's folder. Use it for the task files and protected files, which no snapshot holds.
	Files() folder.Folder

	// Reset makes the files match a checkpoint, and leaves ignored files alone. A Reset can be repeated after a crash.
	Reset(ctx context.Context, to loop.Checkpoint) error

	// Install installs the dependencies of the files from the last Reset, if they may be out of date.
	// It returns the command's result only for a failure that counts on this [Occasion].
	Install(ctx context.Context, occasion Occasion) (*loop.GateResult, error)

	Runner

	// Prepare runs a program that prepares the files, such as an install, without waiting for the project's services.
	// The given commits are available to git while the program runs.
	Prepare(ctx context.Context, command proc.Command, commits ...string) (proc.Exit, error)

	// Capture stores the workspace's current files in the project's repository, and changes no file.
	Capture(ctx context.Context) (Snapshot, error)

	// IgnoredChanges lists the ignored files that were written since a time, leaving out caches.
	IgnoredChanges(ctx context.Context, since time.Time) ([]string, error)

	// Commit makes a commit, on no branch, with the hooks and the signing that the project had before any agent ran.
	// The hooks see the workspace's files, and may change them and the commit. If they refuse, the error is a
	// [*repo.Error].
	Commit(ctx context.Context, commit repo.Commit) (string, error)

	// Close releases the workspace. It first saves what an agent wrote that no snapshot holds, and tells the user
	// where.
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
	// ForBase installs for files that no agent has changed. Only a failure of the user's own set-up command counts.
	ForBase Occasion = iota
	// ForWork installs for an agent's work. A failure also counts if the agent has changed the dependencies.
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
	return Snapshot{Checkpoint: at, Untracked: scan.Untracked(), Unstorable: scan.Unstorable()}
}

// Work is what a worker has done so far on its task.
type Work struct {
	Snapshot
	// Objection is empty if the work can be committed.
	Objection Objection
	// Resumed says that the worker started from earlier work that was saved on the task's branch.
	Resumed bool
}

// Objection says why work cannot be committed. Reason is a short clause for people, and Advice is for the agent.
type Objection struct{ Reason, Advice string }

// Checkouts hands out the workspaces in which gates, the critic and git's hooks run. No worker ever works in them.
type Checkouts interface {
	// Take returns a workspace for a worker's checks, which holds a checkpoint and the trusted copies.
	// The caller must call release when it has finished with the workspace.
	Take(ctx context.Context, worker int, at loop.Checkpoint) (ws Workspace, release func(), err error)
}

// Provider gives the workers of one loop their workspaces. Different workers may call it at the same time.
type Provider interface {
	// Open returns the workspace that holds a worker's job. It finds the work again after a crash.
	Open(ctx context.Context, worker int) (Workspace, error)

	// Collect captures a worker's job after its agent has ended. It first undoes what the agent has done to git's
	// state. It may change the job's bounds, so the caller must read the loop's state again afterwards.
	Collect(ctx context.Context, worker int) (Work, error)

	// StashWork ends a job whose task is no longer open, and keeps its work under a ref.
	StashWork(ctx context.Context, worker int) (loop.Shelf, error)

	// Close is called when the loop ends and no agent is running. It keeps all unfinished work for a later Open.
	// The time diedAt says when the loop's driver died, and is zero if the driver has not died.
	Close(ctx context.Context, diedAt time.Time) error
}
