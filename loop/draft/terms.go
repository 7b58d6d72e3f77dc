package draft

import (
	"cmp"
	"context"
	"io/fs"
	"os/exec"
	"path"
	"slices"
	"strings"

	"ralph/loop"
	"ralph/loop/config"
	"ralph/loop/folder"
	"ralph/loop/gate"
	"ralph/loop/prompt"
	"ralph/loop/protect"
	"ralph/loop/repo"
	"ralph/loop/store"
)

// This file decides what checks the work, which files are protected, and where the work goes.

// workFS returns the folder that the gates run in.
func (d *drafter) workFS() fs.FS {
	return folder.Folder(d.root.Path(d.Contract.Goal.Dir))
}

func (d *drafter) gates(context.Context) error {
	c, configured := &d.Contract, d.Contract.Gates
	c.Gates = nil
	if c.Goal.Preset.WritesDocument() {
		return nil
	}
	add := func(origin string, gates ...loop.Gate) {
		for _, g := range gates {
			if !slices.ContainsFunc(c.Gates, func(known loop.Gate) bool { return known.Command == g.Command }) {
				c.Gates, d.GateOrigins = append(c.Gates, g), append(d.GateOrigins, origin)
			}
		}
	}
	origin := d.Settings.Origin(config.KeyGates)
	if d.Settings.IsDefault(config.KeyGates) {
		origin = d.Settings.Origin(config.KeyTest)
	}
	add(origin, configured...)
	if !d.Settings.NoGate && len(c.Gates) == 0 {
		add("detected", gate.Detect(d.workFS())...)
	}
	if !d.Settings.NoGate && !d.Settings.Given(config.KeyGates) {
		add(c.Goal.List, loop.GatesOf(d.list.Gates)...)
	}
	if slices.ContainsFunc(d.request.Gates, func(command string) bool { return strings.TrimSpace(command) == "" }) {
		return loop.Problemf("a gate is empty").
			Fix("give a command that must exit 0")
	}
	add("the caller", loop.GatesOf(d.request.Gates)...)
	return nil
}

// protection decides which files are protected. It puts ralph's default patterns before the user's, so that the user
// can cancel a default with a pattern that starts with "!".
func (d *drafter) protection(context.Context) error {
	c, hooks := &d.Contract, d.Settings.Hooks
	files := slices.Concat(d.Settings.Files, d.prompts, []string{store.RulesDir, ".github/hooks"})
	for _, preset := range prompt.Presets() {
		files = append(files, prompt.FileName(preset))
	}
	checks := slices.Clone(c.Gates)
	for _, task := range d.list.Tasks {
		if task.Mark == loop.Open {
			checks = append(checks, loop.GatesOf(task.Verify)...)
		}
	}
	checks = append(checks, loop.Gate{Command: c.Agents[0].Command})
	if c.SCM.Commit {
		files = append(files, repo.Open(d.project.Root, "").Setups().HookFiles()...)
	}
	for _, script := range gate.Scripts(d.workFS(), checks) {
		files = append(files, path.Join(c.Goal.Dir, script))
	}
	files = append(files, gate.Scripts(d.root, loop.GatesOf([]string{
		hooks.PreIteration, hooks.PostIteration, hooks.PreTool,
		hooks.OnCompletion, hooks.OnNetworkWait, hooks.OnBlocked, hooks.OnExit,
	}))...)

	var globs []string
	for _, name := range files {
		globs = append(globs, protect.Exactly(name))
		// If a protected file is a link, its target is protected too.
		if target, inside := d.root.Relative(d.project.Root, name); inside && target != "." {
			globs = append(globs, protect.Exactly(target))
		}
	}
	slices.Sort(globs)
	c.Protect = append(slices.Compact(globs), c.Protect...)
	return nil
}

func (d *drafter) scm(ctx context.Context) error {
	c, scm := &d.Contract, &d.Contract.SCM
	if _, err := exec.LookPath("git"); err != nil {
		return repo.ErrNotInstalled
	}
	if c.Workers() > 1 && (c.Goal.List == "" || c.Driver != loop.DriverRunner) {
		if d.Settings.Given(config.KeyWorkers) {
			return loop.Problemf("%s has ralph's own agents do the tasks of a list side by side", loop.TermParallel).
				Fix("use it with %s in a loop that ralph runs", loop.TermTasks)
		}
		c.Parallel.Workers = 1
	}
	switch inRepo := repo.IsRoot(d.project.Root); {
	case c.Goal.Preset.WritesDocument():
		*scm = loop.SCM{}
		return nil
	case !inRepo && (c.Workers() > 1 || scm.Proposes() || scm.Push || scm.Branch != ""):
		return loop.Problemf("%s, --branch, --push and --pr need a git repository", loop.TermParallel).
			Fix("run `git init` and commit first")
	case !inRepo:
		scm.Commit = false
		return nil
	case !scm.IsGit() && slices.Contains(scm.Tasks, "commit"):
		// The user has configured a command other than git to make the commits, so ralph makes none itself.
		scm.Commit = false
	}
	git := repo.Open(d.project.Root, "")
	switch {
	case git.WorkTree().IsMerging():
		return loop.Problemf("a merge or rebase is in progress in this work tree").
			Fix("finish or abort it first")
	case c.Workers() > loop.MaxWorkers:
		return loop.Problemf("%s %d is over the limit of %d", loop.TermParallel, c.Workers(), loop.MaxWorkers).
			Fix("ask for fewer")
	case !scm.Commit && (c.Workers() > 1 || scm.Proposes() || scm.Push && d.Settings.Given(config.KeyPush)):
		return loop.Problemf("%s, --push and --pr work through commits", loop.TermParallel).
			Fix("leave out --no-commit")
	case c.Workers() > 1 && git.Refs().Resolve(ctx, "HEAD") == "":
		return loop.Problemf("%s starts each task from the last commit, and there is none", loop.TermParallel).
			Fix("commit first")
	}
	if _, err := exec.LookPath("gh"); err != nil && scm.Proposes() {
		return loop.Problemf("--pr opens the pull request with gh, which is not installed").
			Fix("install the GitHub CLI and run `gh auth login`")
	}
	if scm.Commit {
		scm.Branch = cmp.Or(scm.Branch, d.list.Branch)
	}
	if scm.Branch != "" {
		if err := git.Branches().CheckName(ctx, scm.Branch); err != nil {
			return err
		}
	}
	mayChoosePush := !d.Settings.SkipPush && d.Settings.IsDefault(config.KeyPush)
	if c.Goal.Preset == loop.PresetBuild && scm.Commit && mayChoosePush && !c.Sandboxed {
		scm.Push = git.Remotes().SafeToPush(ctx, cmp.Or(scm.Branch, git.Head().Branch(ctx)))
	}
	return nil
}
