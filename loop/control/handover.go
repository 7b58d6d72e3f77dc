package control

import (
	"cmp"
	"context"
	"slices"

	"ralph/loop"
	"ralph/loop/protect"
	"ralph/loop/workspace/inplace"
)

// acceptUserEdits accepts what a person has changed in the project while the loop was paused or ended, and records in
// the journal that the loop continues. Any events in `first` are recorded before that.
func acceptUserEdits(ctx context.Context, p *parts, first ...loop.Event) error {
	handover, withdrawals, err := surveyUserEdits(ctx, p)
	if err != nil {
		return err
	}
	_, err = p.loop.Record(slices.Concat(first, withdrawals, []loop.Event{{Continued: &handover}})...)
	return err
}

// surveyUserEdits takes in what the user has changed in the project. Their task files and protected files become the
// trusted copies, unless they have an unrelated branch checked out. It returns the tree from which the loop continues,
// and events that reopen any pending task whose landed work no longer counts.
func surveyUserEdits(ctx context.Context, p *parts) (handover loop.Handover, withdrawals []loop.Event, err error) {
	s, err := p.loop.State()
	if err != nil {
		return handover, nil, err
	}
	inPlace, branch := !s.Contract.InWorktrees(), p.git.Head().Branch(ctx)
	if inPlace {
		err = inplace.CheckBranch(s, branch)
	} else {
		err = catchUpUsersCopy(ctx, p)
	}
	if err != nil {
		return handover, nil, err
	}
	// Trust the user's files only if their checkout is related to this loop. A loop that keeps its work on its own
	// branch counts as related if the user's HEAD contains the commit that the loop started from.
	isAtOrigin := s.Contract.KeepsOwnBranch() &&
		(s.Origin.Head == "" || p.git.History().Descends(ctx, "HEAD", s.Origin.Head))
	if inPlace || branch == s.Branch || isAtOrigin {
		if err := p.loop.WithFilesLock(func() error { return acceptTrustedFiles(ctx, p) }); err != nil {
			return handover, nil, err
		}
	}
	if handover, err = surveyAgain(ctx, p); err != nil {
		return handover, nil, err
	}
	if !s.Baselined {
		return handover, nil, nil
	}
	reopened, err := p.queue.ReopenRemoved(ctx, handover.Tree)
	if err == nil && reopened {
		handover, err = surveyAgain(ctx, p) // The list in the user's folder has changed.
	}
	if err != nil {
		return handover, nil, err
	}
	s, files, err := p.trusted.Current()
	if err != nil {
		return handover, nil, err
	}
	return handover, p.queue.Withdrawals(ctx, s, files, handover.Tree.Head), nil
}

// catchUpUsersCopy brings the landed work and the ticks of a loop in worktrees into the user's folder, where it can.
func catchUpUsersCopy(ctx context.Context, p *parts) error {
	if err := p.queue.FollowAgain(ctx); err != nil {
		return err
	}
	return p.queue.Users.Update(ctx)
}

// acceptTrustedFiles makes the user's versions of the protected files and the task files the trusted copies. If the
// user's list cannot be read, a loop in place restores it from the trusted copy, and a loop in worktrees gets an error
// that blocks it.
func acceptTrustedFiles(ctx context.Context, p *parts) error {
	s, good, err := p.trusted.Current()
	if err != nil {
		return err
	}
	if err := restoreImported(p.loop, good); err != nil {
		return err
	}
	project, found, shown := p.project.Files(), good, ""
	isShown := !s.Contract.InWorktrees() || p.queue.Users.ShowsList(ctx, s, good)
	if users := (protect.UserCopy{Trusted: p.trusted}); !isShown && s.Contract.KeepsOwnBranch() && users.IsEdited(s) {
		// The user has edited their copy of the list, but that copy lacks the loop's ticks. So their edits are merged
		// into the trusted copy, instead of replacing it.
		var pins loop.Pins
		if found, pins, err = users.WithEdits(s, good); err != nil {
			return err
		}
		shown = pins.Shown
	}
	if isShown {
		if found, err = readOrRestore(p, s, good); err != nil {
			return err
		}
	}
	if s, good, err = p.trusted.Current(); err != nil {
		return err
	}
	pins, err := p.trusted.Store(s.Pins, found, good)
	if err != nil {
		return err
	}
	pins.Shown = cmp.Or(shown, pins.Shown)
	if isShown && found.List != good.List {
		pins.Shown = ""
	}
	if pins.Protected, err = p.trusted.StoreProtected(project, s.Contract, found); err != nil {
		return err
	}
	events := s.Reopenings(found.List.Tasks)
	if pins != s.Pins {
		events = append(events, loop.Event{Pinned: &pins})
	}
	_, err = p.loop.Record(events...)
	return err
}

func readOrRestore(p *parts, s loop.State, good protect.TaskFiles) (protect.TaskFiles, error) {
	found, err := protect.ReadTaskFiles(p.project.Files(), good.Goal)
	switch {
	case err == nil:
		return found, nil
	case s.Contract.InWorktrees():
		return found, loop.Block(loop.Problemf("%v", err).Fix("fix the list, and run %s", loop.TermResume))
	}
	if err := p.guard(p.project, 0).AcceptListEdits(); err != nil {
		return found, err
	}
	return protect.ReadTaskFiles(p.project.Files(), good.Goal)
}

// surveyAgain reads the project's files, its ignored files and git's settings again, and treats any change in them as
// the user's. It returns the tree from which the loop continues.
func surveyAgain(ctx context.Context, p *parts) (loop.Handover, error) {
	s, err := p.loop.State()
	if err != nil || !s.Baselined && !s.HasJobInPlace() {
		return loop.Handover{}, err
	}
	now, err := p.project.Survey(ctx)
	if err != nil {
		return loop.Handover{}, err
	}
	if err := p.copies.Refresh(ctx); err != nil {
		return loop.Handover{}, err
	}
	switch {
	case s.Contract.InWorktrees() && p.queue.Users.IsFollowing(ctx, s):
		return loop.Handover{Tree: now}, nil
	case s.Contract.InWorktrees():
		return loop.Handover{Tree: s.Tree}, nil
	case !s.Baselined:
		// A loop that has a job but no baseline has inherited that job from an earlier loop. The job keeps its
		// checkpoints (Bounds), because they already include the user's edits up to this loop's start.
		return loop.Handover{Tree: now, Job: s.Workers[0].Job.Bounds}, nil
	}
	if err := p.project.Safeguard(ctx, now); err != nil {
		return loop.Handover{}, err
	}
	return inplace.AcceptUserEdits(ctx, p.git, s, now)
}
