package draft

import (
	"cmp"
	"context"

	"ralph/loop"
	"ralph/loop/config"
	"ralph/loop/repo"
	"ralph/loop/verify"
)

// workspace decides where the agents work.
func (d *drafter) workspace(ctx context.Context) error {
	c, asked := &d.Contract, d.request.Workspace
	if c.SCM.EachTask {
		if asked == loop.InPlace || c.Sandboxed && d.Settings.Sandbox.Bind {
			return loop.Problemf("--pr-each works in a copy of the project").Fix("leave out --in-place and --bind")
		}
		if why := d.needsOwnFolder(ctx); why != "" {
			return loop.Problemf("this loop needs the project's own folder, because %s", why).Fix("leave out --pr-each")
		}
		if !c.Sandboxed {
			asked = loop.Worktree
		}
	}
	d.LeavesCheckout = asked == loop.Worktree
	if asked == loop.InPlace && c.Workers() > 1 {
		if d.Settings.Given(config.KeyWorkers) {
			return loop.Problemf("%s gives each task a worktree of its own", loop.TermParallel).
				Fix("leave out --in-place")
		}
		c.Parallel.Workers = 1
	}
	switch {
	case c.Sandboxed && asked != "":
		return loop.Problemf("a sandboxed loop works in its container").
			Fix("leave out --worktree and --in-place; --bind shares the project's own folder with it")
	case c.Sandboxed && !d.Settings.Sandbox.Bind && !c.Goal.Preset.WritesDocument():
		c.Workspace = loop.Container
	case c.Workers() > 1:
		c.Workspace = loop.Worktree
	case asked == loop.Worktree:
		if why := d.needsOwnFolder(ctx); why != "" {
			return loop.Problemf("this loop needs the project's own folder, because %s", why).
				Fix("leave out --worktree")
		}
		c.Workspace = loop.Worktree
	case asked == "" && d.request.Background && !c.Sandboxed:
		c.Workspace = loop.Worktree
		if why := cmp.Or(d.needsOwnFolder(ctx), d.prefersOwnFolder()); why != "" {
			c.Workspace = loop.InPlace
			d.warn("This loop works in your own folder, because %s. Pause it before you edit there.", why)
		}
	default:
		c.Workspace = loop.InPlace
	}
	return nil
}

// needsOwnFolder says why the loop cannot work in a worktree. It returns "" if the loop can.
func (d *drafter) needsOwnFolder(ctx context.Context) string {
	switch c := d.Contract; {
	case c.Driver != loop.DriverRunner:
		return "its agent is already at work there"
	case c.Goal.Preset.WritesDocument():
		return "it writes a document there"
	case !repo.IsRoot(d.project.Root):
		return "the project is no git repository"
	case !c.SCM.Commit:
		return "it makes no commits"
	case repo.Open(d.project.Root, "").Refs().Resolve(ctx, "HEAD") == "":
		return "the repository has no commit yet"
	}
	return ""
}

// prefersOwnFolder says why the loop should work in the project's own folder, although it could start in a copy. It
// returns "" if a loop in a copy can do all that was asked.
func (d *drafter) prefersOwnFolder() string {
	switch c := d.Contract; {
	case len(c.SCM.Tasks) > 0:
		return "its scm tasks act on unfinished work"
	case c.Reviews.After > 0:
		return "its review cycles act on unfinished work"
	}
	return verify.NamesProject(d.root, d.Contract, d.list.Tasks)
}
