package worktree

import (
	"context"
	"slices"

	"ralph/loop"
	"ralph/loop/folder"
	"ralph/loop/gate"
	"ralph/loop/proc"
	"ralph/loop/workspace"
)

// forgetInstalls resets the record of what is installed in the copy, because the copy gets a new container. A new
// container has only the dependencies that the project had when the loop started.
func (c *Copy) forgetInstalls(s loop.State) {
	c.record.InstalledFor, c.record.Incomplete = s.Origin.Tree, false
	c.built = workspace.Built{}
}

// hold reserves the copy's container, if it has one, for the programs that run next. It reports whether the container
// is a new one, which lacks what was installed in the old one.
func (c *Copy) hold(ctx context.Context, s loop.State) (isNew bool, err error) {
	isNew, err = c.machine.Hold(ctx)
	if isNew {
		c.forgetInstalls(s)
	}
	return isNew, err
}

// manifestsChanged reports whether a file that lists dependencies, such as go.mod, differs between the given tree and
// the tree for which the copy's dependencies were last installed. If none differs, it records that the dependencies are
// installed for the given tree.
func (c *Copy) manifestsChanged(ctx context.Context, tree string) (bool, error) {
	if c.record.InstalledFor == "" {
		c.record.InstalledFor = tree
		return false, c.save()
	}
	changes, err := c.git.Diff(ctx, c.record.InstalledFor, tree)
	if err != nil {
		// The diff fails if git has pruned the tree of the last install. The dependencies are then assumed to have
		// changed.
		return true, context.Cause(ctx)
	}
	if slices.ContainsFunc(changes.Paths(), workspace.IsManifest) {
		return true, nil
	}
	// No file that lists dependencies has changed, so the last install is valid for this tree too. Recording this tree
	// as the installed one keeps the next diff small.
	c.record.InstalledFor = tree
	return false, nil
}

// installer installs a copy's dependencies.
type installer struct {
	copy  *Copy
	state loop.State
	// command is the shell command that installs the dependencies, or "" if there is nothing to install. dir is the
	// folder in which it runs, relative to the copy's root.
	command, dir string
	// isUsers is true if the command is the user's own set-up command, and false if ralph has chosen it.
	isUsers bool
}

// newInstaller chooses the command that installs a copy's dependencies. That is the user's set-up command if there is
// one. Otherwise ralph picks a command from the project's files, such as its lock file.
func newInstaller(c *Copy, s loop.State) installer {
	in := installer{copy: c, state: s, command: s.Contract.Parallel.Setup}
	in.isUsers = in.command != ""
	if !in.isUsers {
		in.command = c.machine.Installer(c.Folder)
	}
	if in.command == "" && s.Contract.Goal.Dir != "" {
		in.dir = s.Contract.Goal.Dir
		in.command = c.machine.Installer(folder.Folder(c.Folder.Path(in.dir)))
	}
	return in
}

// Install brings the copy's dependencies up to date. If the install command fails, Install either returns the command's
// result or only warns the user, depending on the [workspace.Occasion] and the command. In all other cases the result
// is nil.
func (c *Copy) Install(ctx context.Context, occasion workspace.Occasion) (*loop.GateResult, error) {
	s, err := c.spec.Loop.State()
	if err != nil {
		return nil, err
	}
	in := newInstaller(c, s)
	if in.command == "" {
		return nil, nil
	}
	return in.installIfDue(ctx, occasion)
}

func (in installer) installIfDue(ctx context.Context, occasion workspace.Occasion) (*loop.GateResult, error) {
	c := in.copy
	at := *c.record.At
	changed, err := c.manifestsChanged(ctx, at.Tree)
	if err != nil || !changed && !c.record.Incomplete && occasion != workspace.Again {
		return nil, err
	}
	result, err := in.run(ctx)
	if err != nil {
		return nil, err
	}
	matters := !result.Passed && (in.isUsers || changed && occasion == workspace.ForWork)
	// An install whose failure is reported to the caller is marked as incomplete, so that the next call tries again.
	// The failed command may have removed dependencies that were there before.
	c.record.Incomplete = matters
	if matters {
		return &result, c.save()
	}
	if !result.Passed {
		c.spec.Loop.Warn("Dependencies could not be installed in a copy of the project: " + result.String() +
			". If the gates need them, name a command that works in [parallel] setup.")
	}
	c.record.InstalledFor = at.Tree
	return nil, c.save()
}

// run runs the install command in the copy. It then undoes the command's edits to tracked files, so that they are not
// taken for an agent's work.
func (in installer) run(ctx context.Context) (loop.GateResult, error) {
	c, s := in.copy, in.state
	l := c.spec.Loop
	at := *c.record.At
	job := c.record.Job
	c.record.Incomplete = true
	if err := c.save(); err != nil {
		return loop.GateResult{}, err
	}
	// The trusted copies are written first, because the install command may run a protected script that is not
	// committed.
	if err := c.spec.Trusted.CopyTo(s, c.Folder); err != nil {
		return loop.GateResult{}, err
	}
	turn := loop.Turn{Seq: s.Turns, Iteration: s.Iteration, Worker: c.spec.Worker}
	if own := s.Workers[c.spec.Worker].Turn; own != nil {
		turn = *own
	}
	log := l.Runs.TurnLog(turn.Seq, "setup-"+c.spec.Name+".log")
	prepare := func(ctx context.Context, command proc.Command) (proc.Exit, error) { return c.Prepare(ctx, command) }
	result, _ := gate.Run(ctx, loop.Gate{Command: in.command}, gate.Options{
		Run:         prepare,
		Dir:         in.dir,
		Env:         s.Env(turn, turn.Role()),
		Owner:       l.ID,
		Log:         log,
		OutputChars: s.Contract.Style.OutputChars,
	})
	result.Own = true
	result.Log = log.Close()
	if ctx.Err() != nil {
		return result, context.Cause(ctx)
	}
	scan, err := c.latestScan(ctx)
	if err != nil {
		return result, err
	}
	c.record.Installed = append(c.record.Installed, scan.Untracked()...)
	c.scan = nil
	if err := c.Reset(ctx, at); err != nil {
		return result, err
	}
	c.record.Job = job
	return result, c.spec.Trusted.CopyTo(s, c.Folder)
}
