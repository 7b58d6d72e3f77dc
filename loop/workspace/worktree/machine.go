package worktree

import (
	"cmp"
	"context"
	"os/exec"
	"slices"
	"strings"

	"ralph/loop"
	"ralph/loop/agent"
	"ralph/loop/folder"
	"ralph/loop/proc"
	"ralph/loop/repo"
	"ralph/loop/workspace"
)

// thisMachine is the [workspace.Machine] for a loop without a sandbox. It runs a copy's programs on the host, in the
// copy's folder.
type thisMachine struct {
	workspace.Local
	private repo.Private
}

// Point has nothing to do, because programs on this machine use the copy's own git folder.
func (thisMachine) Point(context.Context, loop.Checkpoint) error { return nil }

func (thisMachine) Hold(context.Context) (bool, error) { return false, nil }

func (thisMachine) Release() {}

func (thisMachine) Fetch(context.Context) error { return nil }

func (thisMachine) Close(context.Context) error { return nil }

// Installer returns a shell command that installs the project's dependencies, or "" if none is known. It leaves out any
// ecosystem whose package manager is not on this machine's PATH.
func (thisMachine) Installer(project folder.Folder) string {
	commands := slices.DeleteFunc(workspace.Installers(project, false), func(command string) bool {
		program, _, _ := strings.Cut(command, " ")
		_, err := exec.LookPath(program)
		return err != nil && !strings.Contains(program, "/")
	})
	return strings.Join(commands, " && ")
}

func (m thisMachine) Prepare(ctx context.Context, command proc.Command, _ ...string) (proc.Exit, error) {
	return m.Run(ctx, command)
}

func (m thisMachine) Commit(ctx context.Context, commit repo.Commit) (string, error) {
	return m.private.Commit(ctx, commit, m.Env)
}

func (m thisMachine) IndexChanges(ctx context.Context, tree string) (added, dropped []string) {
	return m.private.IndexChanges(ctx, tree)
}

// Strays fetches the stashes and branches that programs have made in the copy into the project's repository, and
// returns their commits. It leaves out a commit that cannot be fetched, so that the loop can end even if an agent has
// damaged the git folder.
func (m thisMachine) Strays(ctx context.Context) []string {
	return slices.DeleteFunc(m.private.Strays(ctx), func(commit string) bool {
		return m.private.Tree.Objects().Fetch(ctx, m.private.GitDir, commit) != nil
	})
}

// chooseMachine sets c.machine, which runs the copy's programs. That is a container if the loop has a sandbox, and
// otherwise this machine.
func (c *Copy) chooseMachine() error {
	if c.spec.Sandbox == nil {
		env := relocatedEnv(c.spec.Loop.Project.Root, string(c.Folder))
		c.machine = thisMachine{workspace.Local{Folder: c.Folder, Env: env}, c.gitFolder}
		return nil
	}
	c.machine = c.spec.Sandbox.Machine(workspace.Guest{
		Name: c.spec.Name, Files: c.Folder, HasAgent: c.spec.HasAgent, ForChecks: c.spec.ForChecks,
		Branch: c.gitFolder.Branch, Setup: c.gitFolder.Setup,
	})
	return c.git.DistrustFiles()
}

// RunAgent runs an agent in the copy.
func (c *Copy) RunAgent(ctx context.Context, request agent.Request) (result agent.Result) {
	err := c.runAndFetch(ctx, func() error {
		result = c.machine.RunAgent(ctx, request)
		return nil
	})
	// If the agent's files could not be fetched from its container, the run is marked as failed, and any claim in its
	// final message is dropped.
	return workspace.VoidedBy(err, result)
}

// Run runs a program in the copy.
func (c *Copy) Run(ctx context.Context, command proc.Command) (exit proc.Exit, err error) {
	err = c.runAndFetch(ctx, func() error {
		exit, err = c.machine.Run(ctx, command)
		return err
	})
	return exit, err
}

// Environ returns the environment of the machine that runs the copy's programs.
func (c *Copy) Environ() []string { return c.machine.Environ() }

// Prepare runs a program that prepares the copy's files, such as an install or a merge. The given commits are available
// to git while the program runs.
func (c *Copy) Prepare(ctx context.Context, command proc.Command, commits ...string) (exit proc.Exit, err error) {
	err = c.runAndFetch(ctx, func() error {
		exit, err = c.machine.Prepare(ctx, command, commits...)
		return err
	})
	return exit, err
}

// Commit makes a commit with the project's hooks.
func (c *Copy) Commit(ctx context.Context, commit repo.Commit) (id string, err error) {
	err = c.runAndFetch(ctx, func() error {
		id, err = c.machine.Commit(ctx, commit)
		return err
	})
	return id, err
}

// runAndFetch calls the function `run`, which runs a program on the copy's machine. If that machine is a container,
// runAndFetch then brings the files that the program has written back into the copy's folder.
func (c *Copy) runAndFetch(ctx context.Context, run func() error) error {
	c.scan = nil
	c.built = workspace.Built{}
	runErr := run()
	// The files that the program has written are fetched even if the program has failed or the loop is ending.
	fetchErr := c.machine.Fetch(context.WithoutCancel(ctx))
	return cmp.Or(runErr, fetchErr)
}

// point sets the branch and index that git shows in the copy to the checkpoint `at`. It does so both on this machine
// and in the copy's container.
func (c *Copy) point(ctx context.Context, at loop.Checkpoint) error {
	if err := c.gitFolder.PointAt(ctx, at); err != nil {
		return err
	}
	return c.machine.Point(ctx, at)
}
