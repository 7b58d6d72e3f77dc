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
	// Files returns the workspace's folder. Use it to read and write the task files and protected files, because
	// Capture does not store them.
	Files() folder.Folder

	// Reset makes the files match a checkpoint, and leaves ignored files alone. A Reset can be repeated after a crash.
	Reset(ctx context.Context, to loop.Checkpoint) error

	// Install installs the dependencies of the files from the last Reset, if they may be out of date. It returns the
	// install command's result only if the command has failed and the caller must act on that. The [Occasion] decides
	// which failures those are.
	Install(ctx context.Context, occasion Occasion) (*loop.GateResult, error)

	Runner

	// Prepare runs a program that prepares the files, such as an install, without waiting for the project's services.
	// The given commits are available to git while the program runs.
	Prepare(ctx context.Context, command proc.Command, commits ...string) (proc.Exit, error)

	// Capture stores the workspace's current files in the project's repository, and changes no file.
	Capture(ctx context.Context) (Snapshot, error)

	// IgnoredChanges lists the ignored files that were written after the time `since`, leaving out caches.
	IgnoredChanges(ctx context.Context, since time.Time) ([]string, error)

	// Commit makes a commit, on no branch, with the hooks and the signing that the project had before any agent ran.
	// The hooks see the workspace's files, and may change them and the commit. If they refuse, the error is a
	// [*repo.Error].
	Commit(ctx context.Context, commit repo.Commit) (string, error)

	// Close releases the workspace. If the workspace is a copy that an agent has worked in, Close first saves the files
	// that the agent has written and that Capture does not store, such as ignored files, and tells the user where they
	// are.
	Close(ctx context.Context) error
}

// Builder is a workspace that remembers which gates have passed in it, for as long as their build output is known to be
// still there.
type Builder interface {
	// Built returns the value that was last passed to SetBuilt. It returns the zero value if a program has run in the
	// workspace since, or if its ignored files were replaced.
	Built() Built
	SetBuilt(Built)
}

// Built records which gates have passed in a workspace, and so have left their build output there. The field For
// identifies the tree on which the gates ran, and By holds their results.
type Built struct {
	For string
	By  []loop.GateResult
}

// Occasion says why dependencies are to be installed.
type Occasion int

// These are the reasons for which dependencies are installed.
const (
	// ForBase is for a workspace whose files no agent has changed. If the install fails, [Workspace.Install] reports
	// that to its caller only if the install command is the user's own.
	ForBase Occasion = iota
	// ForWork is for a workspace that holds an agent's work. If the install fails, [Workspace.Install] reports that to
	// its caller if the install command is the user's own, or if a file that lists dependencies has changed.
	ForWork
	// Again runs the install command even if no file that lists dependencies has changed, because code that the command
	// generates may be out of date.
	Again
)

// Snapshot is the state of a workspace's files at one moment. It is a checkpoint, together with lists of the files that
// git does not track or that the checkpoint leaves out.
type Snapshot struct {
	loop.Checkpoint
	// Untracked lists the files that git neither tracks nor ignores. It does not list the task files, the files in
	// Unstorable, or any other file that ralph skips when it looks for an agent's changes.
	Untracked []string
	// Unstorable lists the nested repositories and the huge files, which no checkpoint can hold.
	Unstorable []string
	// Private lists the new key files, .env files and dependency folders, which the checkpoint leaves out.
	Private leak.Privates
}

// NewSnapshot builds a Snapshot from a scan of a workspace, and from the checkpoint `at` that was made of that scan.
func NewSnapshot(at loop.Checkpoint, scan repo.Scan) Snapshot {
	return Snapshot{Checkpoint: at, Untracked: scan.Untracked(), Unstorable: scan.Unstorable()}
}

// Work is what a worker has done so far on its task.
type Work struct {
	Snapshot
	// Objection says why the work cannot be committed. It is empty if the work can be committed.
	Objection Objection
	// Resumed says that the worker started from earlier work that was saved on the task's branch.
	Resumed bool
}

// Objection says why work cannot be committed. Reason is a short clause for people, and Advice is for the agent.
type Objection struct{ Reason, Advice string }

// Checkouts hands out the workspaces in which gates, the critic and git's hooks run. They are copies in which no worker
// works. The exception is a loop whose gates cannot run on a copy, which gets the project's own folder.
type Checkouts interface {
	// Take returns a workspace in which a worker's work can be checked. The workspace holds the files of the checkpoint
	// `at`, and the trusted copies. The caller must call `release` when it has finished with the workspace.
	Take(ctx context.Context, worker int, at loop.Checkpoint) (ws Workspace, release func(), err error)
}

// Provider gives the workers of one loop their workspaces. Different workers may call it at the same time.
type Provider interface {
	// Open returns the workspace in which a worker does its current task. After a crash, the workspace has the work
	// that was done before the crash.
	Open(ctx context.Context, worker int) (Workspace, error)

	// Collect stores a worker's work as a checkpoint after its agent has ended. It first undoes the agent's changes to
	// git's state, such as a switch of branch. It may update the job's [loop.Bounds], so the caller must read the
	// loop's state again afterwards.
	Collect(ctx context.Context, worker int) (Work, error)

	// StashWork is called when a worker's task is no longer open. It saves the worker's unfinished work under a git
	// ref, which the result names. It does not use `git stash`.
	StashWork(ctx context.Context, worker int) (loop.Shelf, error)

	// Close is called when the loop ends and no agent is running. It keeps all unfinished work for a later Open.
	// The time diedAt says when the loop's driver died, and is zero if the driver has not died.
	Close(ctx context.Context, diedAt time.Time) error
}
