package workspace

import (
	"context"

	"ralph/loop"
	"ralph/loop/agent"
	"ralph/loop/folder"
	"ralph/loop/proc"
	"ralph/loop/repo"
)

// Runner runs programs in a workspace. Their Dir is relative to it, and no process that they start outlives the call.
type Runner interface {
	RunAgent(ctx context.Context, request agent.Request) agent.Result
	Run(ctx context.Context, command proc.Command) (proc.Exit, error)
	// Environ is the environment that a program's own is added to.
	Environ() []string
}

// Machine is where the programs of a copy of the project run: this machine, or a container.
//
// The copy's folder is always on this machine, and it is what ralph reads, guards and captures. A container has a twin of
// that folder, which it brings up to date before each program. Nothing that it sends back is trusted.
type Machine interface {
	Runner

	// Hold says that programs are about to run which build on each other, until Release or the end of an agent's run.
	// At other times the container may be given up. IsNew says that it was, or was lost, since the last Hold:
	// whatever was installed in it since the sandbox's set-up is gone.
	Hold(ctx context.Context) (isNew bool, err error)
	Release()

	// Point makes git, as the programs see it, show a checkpoint that the folder holds.
	Point(ctx context.Context, at loop.Checkpoint) error
	// Fetch brings what the programs have written into the folder. It can be repeated after a crash,
	// and costs nothing if no program has run since.
	Fetch(ctx context.Context) error

	// Installer returns the command that installs the dependencies of the project in a folder, or "" if none is known.
	Installer(project folder.Folder) string
	// Prepare is Run for a program that prepares the files, and so cannot wait for the project's services.
	// Git there has the commits that it names.
	Prepare(ctx context.Context, command proc.Command, commits ...string) (proc.Exit, error)

	// Commit is [Workspace.Commit].
	Commit(ctx context.Context, commit repo.Commit) (string, error)
	// IndexChanges is [repo.Private.IndexChanges].
	IndexChanges(ctx context.Context, tree string) (added, dropped []string)
	// Strays returns the stashes and branches that programs have made, as commits that the project's repository has.
	Strays(ctx context.Context) []string

	// Close frees whatever the machine holds for the copy.
	Close(ctx context.Context) error
}

// Guest is a copy of the project, as the machine that runs its programs must know it.
type Guest struct {
	// Name is unique among the loop's copies.
	Name  string
	Files folder.Folder
	// HasAgent says that agents run in it, and ForChecks that nothing which is written there is kept.
	HasAgent, ForChecks bool
	// Branch is the one that git shows there, and Setup has the project's hooks.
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
	// Machine returns a container of a copy's own. It starts with its first program.
	Machine(guest Guest) Machine
	// Shared returns the container that shares the project's own folder, or nil if the loop has none.
	Shared() Runner
}
