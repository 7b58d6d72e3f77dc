package workspace

import (
	"context"
	"errors"

	"ralph/loop"
	"ralph/loop/agent"
	"ralph/loop/folder"
	"ralph/loop/proc"
	"ralph/loop/repo"
)

// ErrNoSandbox says that a program of a sandboxed loop cannot run, since this process does not drive that loop.
var ErrNoSandbox = errors.New("the loop's programs run only in its sandbox, which is not running")

// Absent stands in for the [Sandbox] and each [Machine] of a sandboxed loop, in a process that does not drive the loop.
// It refuses to run anything, so that a program meant for the sandbox never runs on this machine.
type Absent struct{}

// SetUp returns [ErrNoSandbox].
func (Absent) SetUp(context.Context, loop.Checkpoint) error { return ErrNoSandbox }

// KeepCaches does nothing, because no container is running.
func (Absent) KeepCaches(context.Context) {}

// Machine returns the receiver, which refuses to run any program.
func (a Absent) Machine(Guest) Machine { return a }

// Shared returns nil, because no container is running.
func (Absent) Shared() Runner { return nil }

// Doubts returns no doubts, because no gate can run.
func (Absent) Doubts([]string) []string { return nil }

// RunAgent runs no agent. It returns a result that says that the run was denied, with the message of [ErrNoSandbox].
func (Absent) RunAgent(context.Context, agent.Request) agent.Result {
	return agent.Result{Ending: loop.Ending{Kind: loop.Denied, Detail: ErrNoSandbox.Error()}}
}

// Run runs nothing, and returns [ErrNoSandbox].
func (Absent) Run(context.Context, proc.Command) (proc.Exit, error) { return proc.Exit{}, ErrNoSandbox }

// Environ returns no variables, because no program can run.
func (Absent) Environ() []string { return nil }

// Prepare runs nothing, and returns [ErrNoSandbox].
func (Absent) Prepare(context.Context, proc.Command, ...string) (proc.Exit, error) {
	return proc.Exit{}, ErrNoSandbox
}

// Commit makes no commit, and returns [ErrNoSandbox].
func (Absent) Commit(context.Context, repo.Commit) (string, error) { return "", ErrNoSandbox }

// Fetch returns [ErrNoSandbox], because there is no container to fetch files from.
func (Absent) Fetch(context.Context) error { return ErrNoSandbox }

// Hold does nothing, because there is no container to reserve.
func (Absent) Hold(context.Context) (bool, error) { return false, nil }

// Release does nothing, because there is no container to give up.
func (Absent) Release() {}

// Point does nothing, because there is no container whose git branch and index could be updated.
func (Absent) Point(context.Context, loop.Checkpoint) error { return nil }

// Installer returns "", because no command can run to install dependencies.
func (Absent) Installer(folder.Folder) string { return "" }

// IndexChanges returns no files, because there is no container whose git index could be read.
func (Absent) IndexChanges(context.Context, string) (added, dropped []string) { return nil, nil }

// Strays returns no commits, because there is no container in which to look for stashes and branches.
func (Absent) Strays(context.Context) []string { return nil }

// Close does nothing, because there is no container to free.
func (Absent) Close(context.Context) error { return nil }
