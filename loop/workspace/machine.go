package workspace

import (
	"context"

	"ralph/loop"
	"ralph/loop/agent"
	"ralph/loop/folder"
	"ralph/loop/proc"
	"ralph/loop/repo"
)

// Runner runs programs in a workspace. A program's Dir is relative to the workspace, and no process that the program
// starts outlives the call.
type Runner interface {
	RunAgent(ctx context.Context, request agent.Request) agent.Result
	Run(ctx context.Context, command proc.Command) (proc.Exit, error)
	// Environ returns the variables that every program starts with.
	Environ() []string
}

// Machine is where the programs of a copy of the project run: this machine, or a container.
//
// The copy's folder is always on this machine, and ralph reads, protects and stores only that folder. A container has
// its own duplicate of the folder, which is brought up to date before each program. Nothing that a container sends back
// is trusted.
type Machine interface {
	Runner

	// Hold keeps the machine's container from being given up until Release is called or an agent's run ends. The result
	// isNew is true if the container has been replaced since the last Hold. The new container has only what the
	// sandbox's set-up installed.
	Hold(ctx context.Context) (isNew bool, err error)
	// Release ends the reservation that Hold made, so that the machine may give up its container.
	Release()

	// Point updates the git branch and index that the copy's programs see, so that they match the checkpoint `at`. The
	// copy must already hold the checkpoint's files.
	Point(ctx context.Context, at loop.Checkpoint) error
	// Fetch brings the files that programs have written in a container into the copy's folder on this machine. It can
	// be repeated after a crash, and costs nothing if no program has run since the last Fetch.
	Fetch(ctx context.Context) error

	// Installer returns the command that installs the dependencies of the project in a folder, or "" if none is known.
	Installer(project folder.Folder) string
	// Prepare runs a program that prepares the files, such as an install, without waiting for the project's services.
	// The given commits are available to git while the program runs.
	Prepare(ctx context.Context, command proc.Command, commits ...string) (proc.Exit, error)

	// Commit makes a commit with the project's hooks, as [Workspace.Commit] describes.
	Commit(ctx context.Context, commit repo.Commit) (string, error)
	// IndexChanges compares the git index that the programs use with `tree`, which that index started from. It returns
	// the files that programs have added to the index, and the ignored files that they have removed from it.
	IndexChanges(ctx context.Context, tree string) (added, dropped []string)
	// Strays finds the stashes and extra branches that programs have made in the copy. It fetches their commits into
	// the project's repository, and returns the ids.
	Strays(ctx context.Context) []string

	// Close frees whatever the machine holds for the copy.
	Close(ctx context.Context) error
}

// Guest describes a copy of the project to the machine that runs its programs.
type Guest struct {
	// Name is unique among the loop's copies.
	Name  string
	Files folder.Folder
	// HasAgent says that agents run in the copy. ForChecks says that the copy is only for checking work, so nothing
	// that is written in it is kept.
	HasAgent, ForChecks bool
	// Branch is the name of the branch that git shows in the copy. Setup holds git's hooks and settings, as ralph saved
	// them from the project.
	Branch string
	Setup  repo.Setup
}

// Sandbox runs all the programs of a loop in containers.
type Sandbox interface {
	// SetUp installs the dependencies that every container starts with. They are those of the checkpoint `origin`, from
	// which the loop starts.
	SetUp(ctx context.Context, origin loop.Checkpoint) error
	// KeepCaches saves the caches that the gates have filled during the baseline, such as a compiler's cache, so that
	// later containers for gates start with them. It is called after the baseline has been taken, and before any
	// agent's work has been checked.
	KeepCaches(ctx context.Context)
	// Machine returns a separate container for a copy. The container starts when its first program runs.
	Machine(guest Guest) Machine
	// Shared returns the container in which the project's own folder is mounted. It returns nil unless the loop runs
	// with --bind.
	Shared() Runner
	// Doubts returns a doubt for each sidecar whose image contains an old version of one of the files in `changed`. The
	// gates have run against that old version.
	Doubts(changed []string) []string
}
