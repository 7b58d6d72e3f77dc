package control

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"ralph/loop"
	"ralph/loop/folder"
	"ralph/loop/protect"
	"ralph/loop/repo"
	"ralph/loop/report"
	"ralph/loop/verify"
	"ralph/loop/workspace/worktree"
)

// check runs the gates on the loop's current tree, outside any iteration, and records the result. It skips the run if
// the gates' latest result is still up to date.
func check(ctx context.Context, p *parts) error {
	defer p.queue.Enter()()
	if err := p.queue.CatchUp(ctx, p.verifier.Base); err != nil {
		return err
	}
	s, err := p.loop.State()
	if err != nil || s.BaselineFresh {
		return err
	}
	result := loop.Check{Tree: s.Tree}
	if !s.Contract.InWorktrees() {
		now, err := p.project.Capture(ctx)
		if err != nil {
			return err
		}
		result.Tree = now.Checkpoint
	}
	if result.Gates, err = p.verifier.Base(ctx, result.Tree); err != nil {
		return err
	}
	if turn, ok := s.Reopens(result); ok {
		unlearn(p.loop, turn)
	}
	return p.queue.RecordCheckFrom(ctx, s.Tree, result)
}

// notFound is the shell's exit code for a command that does not exist.
const notFound = 127

// recordBaseline runs the gates before any agent has worked, and records their results as the baseline. It also decides
// whether later checks run in a copy of the project or in the project's own folder.
func recordBaseline(ctx context.Context, p *parts, s loop.State) error {
	// Remove any checkouts that an earlier attempt at the baseline has left, because they may lack what the user has
	// fixed since.
	if err := p.copies.Remove(); err != nil {
		return err
	}
	at, err := startingTree(ctx, p, s)
	if err != nil {
		return err
	}
	if p.sandbox != nil {
		if err := p.sandbox.SetUp(ctx, at); err != nil {
			return err
		}
	}
	verifier, stopCopying := p.verifier, func() {}
	// To save time, the workers' copies of the project are made while the baseline runs. A sandboxed loop does not do
	// this, because its containers start with the caches that the baseline fills.
	if copies, ok := p.workspaces.(*worktree.Provider); ok && p.sandbox == nil {
		workers := min(s.Caps().WorkersAfforded(), s.Counts().Open)
		verifier.Checkouts, stopCopying = copies.PrepareAfter(p.copies, workers, at)
	}
	defer stopCopying()
	var baseline verify.Baseline
	if !s.Contract.Goal.Preset.WritesDocument() {
		if baseline, err = verifier.TakeBaseline(ctx, p.project, at); err != nil {
			return err
		}
	}
	result := loop.Check{Gates: baseline.Gates, Tree: at, NoTestNames: baseline.NoTestNames}
	if result.WhyGatesInPlace, result.GatesReadProject, err = chooseGateFolder(p, s, baseline); err != nil {
		return err
	}
	if result.WhyGatesInPlace != "" {
		if result.Gates, err = checkInPlace(ctx, p, at, baseline); err != nil {
			return err
		}
	}
	if err := excludeBuilt(p, baseline.Built); err != nil {
		return err
	}
	if !s.Contract.Goal.Preset.WritesDocument() {
		err := retryFaults(ctx, p.loop, func() error { return checkCommits(ctx, p, result) })
		if err != nil {
			return withoutRetry(err)
		}
	}
	if !s.Contract.InWorktrees() {
		// A gate may have written files in the project's own folder. The folder is captured again, so that those files
		// are not mistaken for the first task's work.
		now, err := p.project.Capture(ctx)
		if err != nil {
			return err
		}
		result.Tree = now.Checkpoint
		if err := p.project.Safeguard(ctx, result.Tree); err != nil {
			return err
		}
	}
	for _, gate := range result.Gates {
		if program := missingGateProgram(s, gate); program != "" {
			return loop.Block(loop.Problemf("the gate `%s` needs `%s`, which is not installed", gate.Command, program).
				Fix("install it and run %s, or start again with another gate", loop.TermResume))
		}
		if gate.ExitCode == notFound {
			p.loop.Warn(fmt.Sprintf("`%s` runs a program that was not found. "+
				"Unless the task is to provide it, stop this loop and start one with --new.", gate.Command))
		}
	}
	isSlow := func(g loop.GateResult) bool { return g.Wall > worthCaching }
	if p.sandbox != nil && slices.ContainsFunc(result.Gates, isSlow) {
		p.sandbox.KeepCaches(ctx)
	}
	// Stop making copies in the background before the baseline is recorded, because the workers then start at once and
	// make their own copies.
	stopCopying()
	return p.queue.RecordCheck(ctx, result)
}

// worthCaching is how long a gate must take for a sandbox's build caches to be worth saving. Saving them takes about
// this long itself.
const worthCaching = 2 * time.Second

// missingGateProgram returns the name of a program that a failed gate's command calls and that is not installed. It
// returns "" if there is no such program, or if a task might still install it.
func missingGateProgram(s loop.State, gate loop.GateResult) string {
	program, _ := loop.MissingProgram(gate.Output)
	isNamed := slices.Contains(strings.Fields(gate.Command), program)
	changesPath := strings.Contains(gate.Command, "PATH=") || strings.Contains(gate.Command, "activate")
	if gate.ExitCode != notFound || !isNamed || changesPath {
		return ""
	}
	isInProject := func(dir string) bool { return !filepath.IsAbs(dir) || folder.Within(dir, s.Project) }
	// The missing program may still appear if the loop has a sandbox or a set-up command. Those would install it once a
	// task has added it to the project's dependencies.
	installs := s.Contract.Sandboxed || s.Contract.Parallel.Setup != ""
	if installs || slices.ContainsFunc(filepath.SplitList(os.Getenv("PATH")), isInProject) {
		return ""
	}
	return program
}

// startingTree returns the tree that the loop starts from, and keeps the user's uncommitted changes under a ref.
func startingTree(ctx context.Context, p *parts, s loop.State) (loop.Checkpoint, error) {
	at, err := p.project.Survey(ctx)
	if err != nil {
		return at, err
	}
	branch := s.Branch
	if s.Contract.Goal.Fixes != "" {
		branch = s.Contract.SCM.Branch
	} else if s.Contract.KeepsOwnBranch() {
		branch = ""
	}
	// A loop in worktrees may work on a branch whose latest commit the user does not have checked out. The loop then
	// starts from that commit, without the user's uncommitted changes, which were made on another commit.
	if s.Contract.InWorktrees() && branch != "" {
		if tip := p.git.Refs().Resolve(ctx, "refs/heads/"+branch); tip != "" && tip != at.Head {
			return repo.Clean(tip), nil
		}
	}
	if at.Tree == at.Head {
		return at, nil
	}
	if err := nameUncommitted(ctx, p, s, at); err != nil {
		return at, err
	}
	return at, p.git.Refs().Keep(ctx, p.loop.Ref("start"), at, "uncommitted changes at the start of loop "+s.ID)
}

// nameUncommitted warns of the user's changes that the gates will see, but that the loop's commits will lack.
func nameUncommitted(ctx context.Context, p *parts, s loop.State, at loop.Checkpoint) error {
	if !s.MakesCommits() || len(s.Contract.Gates) == 0 || at.Head == "" {
		return nil
	}
	notWork, err := p.trusted.NotWork()
	if err != nil {
		return err
	}
	changes, err := p.git.Diff(ctx, at.Head, at.Tree)
	if names := changes.Without(notWork).Paths(); len(names) > 0 {
		p.loop.Warn("The gates run with your uncommitted changes to " + loop.Abbreviate(names) +
			". The loop's commits leave those out unless a task changes the same file, and may not work without them.")
	}
	return err
}

// chooseGateFolder decides from the baseline where the gates will run. Normally they run in copies of the project. If
// they must run in the project's own folder, whyInPlace gives the reason. A loop in worktrees cannot run them there, so
// it gets an error that blocks it.
//
// The result readsProject is true if the gates will run in copies, but seem to read the project's own folder from
// there.
func chooseGateFolder(
	p *parts, s loop.State, baseline verify.Baseline,
) (whyInPlace string, readsProject bool, err error) {
	why := cmp.Or(baseline.WhyGatesInPlace, baseline.Sign)
	if why == "" {
		return "", false, nil
	}
	switch {
	case !s.Contract.InWorktrees():
		p.loop.Warn("The gates run in the project's own folder, and not on a clean checkout, because " + why + ".")
		return why, false, nil
	case baseline.WhyGatesInPlace == "":
		p.loop.Warn(report.Capital(why) + ". If it does, it does not see the agents' work before that has landed.")
		return "", true, nil
	}
	return "", false, loop.Block(loop.Problemf("a worktree cannot stand in for the project, because %s", why).
		Fix("make the gates work from any folder, give [parallel] setup or copy, " +
			"or run one task at a time with --in-place"))
}

// checkInPlace returns the baseline of a loop whose gates will run in the project's own folder, and deletes the copies
// that were made for the gates. If the gates did not work in a copy, it runs them in the project's folder. Otherwise it
// reuses their results from `baseline`.
func checkInPlace(
	ctx context.Context, p *parts, at loop.Checkpoint, baseline verify.Baseline,
) ([]loop.GateResult, error) {
	if err := p.copies.Remove(); err != nil {
		return nil, err
	}
	if baseline.WhyGatesInPlace == "" {
		return baseline.Gates, nil
	}
	verifier := p.verifier
	verifier.Checkouts = p.project
	return verifier.Base(ctx, at)
}

// excludeBuilt keeps the programs that the gates build out of every commit, even if the agent runs the gates itself.
func excludeBuilt(p *parts, built []string) error {
	if len(built) == 0 {
		return nil
	}
	text := "The gates build files that git does not ignore, and that ralph never commits: " + loop.Abbreviate(built)
	p.loop.Note(loop.Note{Text: text})
	return p.trusted.Exclude(protect.Excluded{Built: built})
}
