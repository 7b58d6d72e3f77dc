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
// The copy's folder is always on this machine, and it is what ralph reads, guards and captures. A container has a
// twin of that folder, which it brings up to date before each program. Nothing that it sends back is trusted.
type Machine interface {
	Runner

	// Hold keeps the machine's container for a series of programs, until Release or the end of an agent's run.
	// At other times the container may be given up. The result isNew says that the container was given up or lost
	// since the last Hold, so whatever was installed in it after the sandbox's set-up is gone.
	Hold(ctx context.Context) (isNew bool, err error)
	// Release lets the machine give up its container.
	Release()

	// Point moves the git folder that the programs see to a checkpoint whose files the copy already holds.
	Point(ctx context.Context, at loop.Checkpoint) error
	// Fetch brings what the programs have written into the folder. It can be repeated after a crash,
	// and costs nothing if no program has run since.
	Fetch(ctx context.Context) error

	// Installer returns the command that installs the dependencies of the project in a folder, or "" if none is known.
	Installer(project folder.Folder) string
	// Prepare runs a program that prepares the files, such as an install, without waiting for the project's services.
	// The given commits are available to git while the program runs.
	Prepare(ctx context.Context, command proc.Command, commits ...string) (proc.Exit, error)

	// Commit makes a commit with the project's hooks, as [Workspace.Commit] describes.
	Commit(ctx context.Context, commit repo.Commit) (string, error)
	// IndexChanges returns the files that programs have added to git's index since it held tree, and the ignored files
	// that they have removed from the index.
	IndexChanges(ctx context.Context, tree string) (added, dropped []string)
	// Strays returns the stashes and branches that programs have made, as commits that the project's repository has.
	Strays(ctx context.Context) []string

	// Close frees whatever the machine holds for the copy.
	Close(ctx context.Context) error
}

// Guest describes a copy of the project to the machine that runs its programs.
type Guest struct {
	// Name is unique among the loop's copies.
	Name  string
	Files folder.Folder
	// HasAgent says that agents run in the copy. ForChecks says that nothing written in the copy is kept.
	HasAgent, ForChecks bool
	// Branch is the branch that git shows in the copy. Setup has the project's hooks.
	Branch string
	Setup  repo.Setup
}

// Sandbox runs all the programs of a loop in containers.
type Sandbox interface {
	// SetUp installs the dependencies of the tree that the loop starts from, for every container.
	SetUp(ctx context.Context, origin loop.Checkpoint) error
	// KeepCaches says that the baseline has been taken, and that no agent's work has been checked yet. Later checkouts
	// start with the caches that its gates have filled.
	KeepCaches(ctx context.Context)
	// Machine returns a separate container for a copy. The container starts when its first program runs.
	Machine(guest Guest) Machine
	// Shared returns the container that shares the project's own folder, or nil if the loop has none.
	Shared() Runner
	// Doubts returns a doubt for each way in which the gates' containers lack a change to one of the given files.
	Doubts(changed []string) []string
}
