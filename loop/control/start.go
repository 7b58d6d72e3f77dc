package control

import (
	"context"
	"fmt"
	"slices"

	"ralph/loop"
	"ralph/loop/config"
	"ralph/loop/draft"
	"ralph/loop/folder"
	"ralph/loop/land"
	"ralph/loop/proc"
	"ralph/loop/protect"
	"ralph/loop/repo"
	"ralph/loop/store"
	"ralph/loop/workspace/worktree"
)

// Draft works out the contract of a new loop, and checks that a loop could run under that contract. It changes nothing
// except ralph's own copy of the requested issues.
func (p *Project) Draft(ctx context.Context, settings config.Settings, request draft.Request) (draft.Draft, error) {
	warnings, err := importIssues(ctx, p, settings, &request)
	if err != nil {
		return draft.Draft{}, err
	}
	d, err := draft.New(ctx, p.Project, settings, request)
	d.Warnings = append(warnings, d.Warnings...)
	askedFor := request.Workspace != "" || d.Contract.Workers() > 1
	if err != nil || askedFor || !d.Contract.InWorktrees() {
		return d, err
	}
	// If an earlier loop has left unfinished work in the project's folder, the new loop works in that folder too. In a
	// worktree, that work would count as the user's own changes, and would never be committed.
	if _, earlier := p.predecessor(d.Contract.Goal); earlier.HasJobInPlace() && !earlier.Status.Live() {
		d.Contract.Workspace = loop.InPlace
	}
	return d, nil
}

// Continues returns the state of the latest loop that has the same goal as the draft d. It also reports whether
// [Project.Start] would continue that loop instead of starting a new one.
func (p *Project) Continues(d draft.Draft) (loop.State, bool) {
	_, s := p.predecessor(d.Contract.Goal)
	was, is := s.Contract, d.Contract
	// A loop that was blocked before its baseline is not continued. It has no work yet, and the new draft's flags may
	// fix what blocked it.
	refused := !s.Baselined && s.Status == loop.StatusBlocked
	return s, s.Unfinished && !refused && was.Driver == is.Driver && was.Sandboxed == is.Sandboxed
}

// CheckRoom returns an [*ActiveError] if a live loop is in the way of a new loop with this contract.
func (p *Project) CheckRoom(contract loop.Contract) error {
	for _, s := range p.Live() {
		if !contract.CanRunBeside(s.Contract) {
			return Active(s)
		}
	}
	return nil
}

// Recover cleans up after runners that died or could not clean up. It stops the processes that they left, undoes their
// agents' illegal edits, and records the interruption. Call it before reading the project's configuration, which those
// edits may have changed.
func (p *Project) Recover(ctx context.Context) error {
	isDue := func(l *store.Loop) bool {
		// The error is ignored, because the caller's next operation reports a damaged journal.
		s, _ := l.State()
		return needsRecovery(s) && !l.DriveLock().IsHeld()
	}
	if !slices.ContainsFunc(p.Unsettled(), isDue) {
		return nil
	}
	return p.withStartLock(ctx, false, func() error { return nil })
}

// withStartLock takes the start lock, cleans up after any runner that has died, and then calls `do`. If `force` is set,
// a loop that cannot be cleaned up is given up instead of causing an error.
func (p *Project) withStartLock(ctx context.Context, force bool, do func() error) error {
	if err := p.MakeDir(); err != nil {
		return err
	}
	release, err := p.StartLock().Take(ctx)
	if err != nil {
		return err
	}
	defer release()
	for _, l := range p.Unsettled() {
		err := recoverLoop(ctx, p, l.ID)
		if err != nil && force && !l.DriveLock().IsHeld() {
			p.MarkSettled(l.ID)
			_, err = proc.Sweep(l.ID)
		}
		if err != nil {
			return err
		}
	}
	return do()
}

// WhileIdle calls the function `do`, and keeps any loop from starting meanwhile. If a loop is already live, it returns
// an [*ActiveError] instead.
func (p *Project) WhileIdle(ctx context.Context, do func() error) error {
	return p.withStartLock(ctx, false, func() error {
		if live := p.Live(); len(live) > 0 {
			return Active(live[0])
		}
		return do()
	})
}

// Start starts a new loop from the draft d. If an unfinished loop was started by the same request, Start continues that
// loop instead. The caller must drive the returned loop, and close it.
//
// If `fresh` is set, Start always starts a new loop. That loop replaces a damaged loop, or a live loop that has no
// runner.
func (p *Project) Start(ctx context.Context, d draft.Draft, fresh bool) (l *Loop, err error) {
	err = p.withStartLock(ctx, fresh, func() error {
		if fresh {
			if err := replaceRunnerless(ctx, p, d.Contract); err != nil {
				return err
			}
		}
		if s, same := p.Continues(d); same && !fresh {
			l, err = restart(ctx, p.newLoop(p.Unshared(s.ID)), d.Settings.LimitsOver(s.Contract.Limits))
			return err
		}
		if err := p.CheckRoom(d.Contract); err != nil {
			return err
		}
		l, err = create(ctx, p, d, fresh)
		return err
	})
	return l, err
}

// replaceRunnerless ends a live loop that has no runner, if it is in the way of a new loop with this contract. It
// undoes no edits, because whoever asks for a new loop wants it to start from the files as they are.
func replaceRunnerless(ctx context.Context, p *Project, contract loop.Contract) error {
	for _, s := range p.Live() {
		if s.Contract.Driver == loop.DriverRunner || contract.CanRunBeside(s.Contract) {
			continue
		}
		l, err := p.newLoop(p.Unshared(s.ID)).tryToDrive(ctx)
		if err != nil {
			return err
		}
		_, err = l.recordEnd(loop.End{Status: loop.StatusStopped, Reason: "a new loop took its place"})
		l.Close()
		if err != nil {
			return err
		}
	}
	return nil
}

func create(ctx context.Context, p *Project, d draft.Draft, fresh bool) (*Loop, error) {
	warnings, err := checkTicks(ctx, p, d.Contract.Goal)
	if err != nil {
		return nil, err
	}
	l, err := p.newLoop(p.Unshared(store.NewID())).drive(ctx)
	if err != nil {
		return nil, err
	}
	start, err := describeStart(ctx, l, d, fresh)
	if err == nil {
		err = l.KeepFlags(d.Settings.Typed)
	}
	if err == nil {
		err = l.Begin(loop.Event{At: store.Now(), Started: &start})
	}
	if err != nil {
		l.Close()
		l.Discard()
		return nil, err
	}
	if d.Contract.Sandboxed {
		l.ForgetRepo()
	}
	p.PruneLogs()
	removeSpareCheckouts(p, l.ID)
	warnOfUnmerged(ctx, l)
	for _, warning := range warnings {
		l.Warn(warning)
	}
	return l, nil
}

// describeStart returns the first event of a new loop. It also stores the trusted copies and chooses the loop's branch,
// which may switch the user's checkout to that branch.
func describeStart(ctx context.Context, l *Loop, d draft.Draft, fresh bool) (loop.Start, error) {
	project := l.project.Files()
	start := loop.Start{ID: l.ID, Project: l.project.Root, Contract: d.Contract}
	git, err := l.Repo(ctx)
	if err != nil {
		return start, err
	}
	earlier, was := l.project.predecessor(d.Contract.Goal)
	if !fresh && d.Contract.Goal.List != "" && awaitsMerge(ctx, git, was) {
		return start, loop.Problemf("loop %s did tasks of %s on the branch %s, which yours lacks",
			was.ID, was.Contract.Goal.List, was.WorkBranch()).
			Fix("merge that, or start without it with --new")
	}
	start.Shadow = git.IsShadow()
	if !start.Shadow {
		start.From = git.Head().Branch(ctx)
	}
	if start.Branch, err = chooseBranch(ctx, l, git, d); err != nil {
		return start, err
	}
	files, err := protect.ReadTaskFiles(project, d.Contract.Goal)
	if err != nil {
		return start, err
	}
	if start.Pins, err = l.trusted.StoreAll(project, d.Contract, files); err != nil {
		return start, err
	}
	if list, backup := files.List.Files[files.Goal.List], d.Settings.PRD.Backup; backup != "" && list != nil {
		if err := project.WriteData(backup, list); err != nil {
			return start, err
		}
	}
	start.Feedback = d.Feedback
	if earlier != nil && !fresh {
		start.Feedback = append(inheritance{earlier, was}.feedback(files), d.Feedback...)
	}
	if earlier != nil && !was.Contract.KeepsOwnBranch() && was.Branch == start.Branch && was.Shadow == start.Shadow {
		err = inheritance{earlier, was}.handTo(ctx, l, &start, files, fresh)
	}
	return start, err
}

// awaitsMerge reports whether a loop has landed work on a branch that still exists and that the user has not merged.
func awaitsMerge(ctx context.Context, git *repo.Repo, s loop.State) bool {
	if s.Unmerged == "" && !s.Contract.KeepsOwnBranch() || git.Refs().Resolve(ctx, "refs/heads/"+s.WorkBranch()) == "" {
		return false
	}
	if !s.Contract.KeepsOwnBranch() {
		return true
	}
	return !git.History().Descends(ctx, "HEAD", s.Tree.Head) && !land.HasWorkOf(ctx, git, "HEAD", s)
}

// chooseBranch returns the branch that the loop will commit to. It switches the user's checkout to that branch, except
// in these cases:
//
//	The loop keeps its work on a branch of its own.
//	The loop works in worktrees, and the user has asked for that or another loop is live.
func chooseBranch(ctx context.Context, l *Loop, git *repo.Repo, d draft.Draft) (string, error) {
	if git.IsShadow() {
		return "", nil
	}
	scm := d.Contract.SCM
	if d.Contract.KeepsOwnBranch() {
		if scm.Branch == "" || git.Refs().Resolve(ctx, "refs/heads/"+scm.Branch) != "" {
			return "ralph/" + l.ID, nil
		}
		return scm.Branch, nil
	}
	current, wanted := git.Head().Branch(ctx), scm.Branch
	if wanted == "" && scm.EachTask {
		wanted = "ralph/" + l.ID
	}
	if wanted == "" && scm.PullRequest {
		if main, _ := git.Branches().Default(ctx); current == main || current == "" || repo.IsTeamBranch(current) {
			wanted = "ralph/" + l.ID
		}
	}
	switch {
	case wanted == "" || wanted == current:
		return current, nil
	case !d.Contract.InWorktrees() || !d.LeavesCheckout && len(l.project.Live()) == 0:
		return wanted, git.Branches().Switch(ctx, wanted)
	case git.Refs().Resolve(ctx, "refs/heads/"+wanted) == "":
		return wanted, git.Branches().Move(ctx, wanted, "HEAD")
	}
	return wanted, nil
}

// removeSpareCheckouts deletes the checkouts that ended loops have kept for a resume, now that a newer loop has begun.
func removeSpareCheckouts(p *Project, newest string) {
	ids := p.IDs()
	for _, id := range ids[:min(len(ids), maxLookBack)] {
		l := p.Unshared(id)
		if id == newest || !folder.Exists(l.WorkspacesDir()) {
			continue
		}
		if s, err := l.State(); err == nil && !s.Status.Live() && !l.DriveLock().IsHeld() {
			// The error is ignored, because the next loop tries again to remove the checkouts.
			_ = (&worktree.Checkouts{Loop: l}).Remove()
		}
	}
}

// warnOfUnmerged warns if the previous loop has left work on a branch that this loop does not start from.
func warnOfUnmerged(ctx context.Context, l *Loop) {
	ids := slices.DeleteFunc(l.project.IDs(), func(id string) bool { return id == l.ID })
	if len(ids) == 0 {
		return
	}
	last, err := l.project.newLoop(l.project.Unshared(ids[0])).Status()
	if err != nil || last.Unmerged == "" || last.Status.Live() {
		return
	}
	if awaitsMerge(ctx, repo.Open(l.project.Root, l.ID), last) {
		l.Warn(fmt.Sprintf("This loop starts from your checkout, without the work of loop %s. "+
			"To build on that work, merge %s and start again.", last.ID, last.WorkBranch()))
	}
}
