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

// SetUp fails.
func (Absent) SetUp(context.Context, loop.Checkpoint) error { return ErrNoSandbox }

// KeepCaches has nothing to do.
func (Absent) KeepCaches(context.Context) {}

// Machine returns a machine that runs nothing.
func (a Absent) Machine(Guest) Machine { return a }

// Shared returns nil.
func (Absent) Shared() Runner { return nil }

// Doubts returns no doubts, because no gate can run.
func (Absent) Doubts([]string) []string { return nil }

// RunAgent fails.
func (Absent) RunAgent(context.Context, agent.Request) agent.Result {
	return agent.Result{Ending: loop.Ending{Kind: loop.Denied, Detail: ErrNoSandbox.Error()}}
}

// Run fails.
func (Absent) Run(context.Context, proc.Command) (proc.Exit, error) { return proc.Exit{}, ErrNoSandbox }

// Environ is empty.
func (Absent) Environ() []string { return nil }

// Prepare fails.
func (Absent) Prepare(context.Context, proc.Command, ...string) (proc.Exit, error) {
	return proc.Exit{}, ErrNoSandbox
}

// Commit fails.
func (Absent) Commit(context.Context, repo.Commit) (string, error) { return "", ErrNoSandbox }

// Fetch fails.
func (Absent) Fetch(context.Context) error { return ErrNoSandbox }

// Hold has nothing to hold.
func (Absent) Hold(context.Context) (bool, error) { return false, nil }

// Release has nothing to do.
func (Absent) Release() {}

// Point has nothing to do.
func (Absent) Point(context.Context, loop.Checkpoint) error { return nil }

// Installer returns no command.
func (Absent) Installer(folder.Folder) string { return "" }

// IndexChanges returns no files.
func (Absent) IndexChanges(context.Context, string) (added, dropped []string) { return nil, nil }

// Strays returns no commits.
func (Absent) Strays(context.Context) []string { return nil }

// Close has nothing to do.
func (Absent) Close(context.Context) error { return nil }
