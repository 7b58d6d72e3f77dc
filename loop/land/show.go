package land

import (
	"context"

	"ralph/loop"
	"ralph/loop/protect"
	"ralph/loop/repo"
	"ralph/loop/store"
)

// UsersFiles keeps the task files in the user's folder up to date while a loop works in worktrees. It also decides when
// those files should be left alone.
type UsersFiles struct {
	loop    *store.Loop
	trusted *protect.Trusted
	git     *repo.Repo
}

// Update brings the user's copies of the task files up to date, for a loop in worktrees. A file that git tracks is left
// alone while the user's checkout lacks the loop's commits.
func (u UsersFiles) Update(ctx context.Context) error {
	return u.loop.WithFilesLock(func() error {
		s, files, err := u.trusted.Current()
		if err != nil || !s.Contract.InWorktrees() || !s.Baselined {
			return err
		}
		pins, err := u.show(ctx, s, files)
		if err != nil || pins == s.Pins {
			return err
		}
		return u.trusted.Record(loop.Event{Pinned: &pins})
	})
}

// WarnIfBehind warns the user if their copy of the list should have the loop's ticks, but could not be given them.
func (u UsersFiles) WarnIfBehind(ctx context.Context) {
	s, files, err := u.trusted.Current()
	if err != nil || s.Pins.ShownList() == s.Pins.List || !u.ShowsList(ctx, s, files) {
		return
	}
	u.loop.Warn(files.Goal.List + " is missing or cannot be read, so it lacks the loop's ticks. " +
		"Once it is back, `ralph merge` adds them.")
}

// IsFollowing reports whether the user has the loop's branch checked out, with all the landed work on it.
func (u UsersFiles) IsFollowing(ctx context.Context, s loop.State) bool {
	return s.Unmerged == "" && !s.Contract.KeepsOwnBranch() && u.git.Head().Branch(ctx) == s.Branch
}

// ShowsList reports whether the user's copy of the list should match the loop's. It should, unless git tracks the list
// and the user's checkout lacks the loop's commits.
func (u UsersFiles) ShowsList(ctx context.Context, s loop.State, files protect.TaskFiles) bool {
	return u.IsFollowing(ctx, s) || !u.tracked(ctx, s.Tree.Head, files)(files.Goal.List)
}

// takesNewTasks reports whether the loop should pick up tasks that the user adds to their copy of the list. That
// depends on what the user has checked out.
func (u UsersFiles) takesNewTasks(ctx context.Context, s loop.State, files protect.TaskFiles) bool {
	if u.ShowsList(ctx, s, files) {
		return true
	}
	return s.Contract.KeepsOwnBranch() && u.git.History().Descends(ctx, "HEAD", s.Origin.Head)
}

// show merges the loop's task files into the user's copies. It skips the files that git tracks, unless the user has the
// loop's branch checked out with all the landed work. It returns s.Pins, updated to record whether the user's list is
// up to date.
func (u UsersFiles) show(ctx context.Context, s loop.State, files protect.TaskFiles) (loop.Pins, error) {
	if len(files.Names()) == 0 {
		return s.Pins, nil
	}
	if u.IsFollowing(ctx, s) {
		return u.showSome(s, files, func(string) bool { return true })
	}
	tracked := u.tracked(ctx, s.Tree.Head, files)
	return u.showSome(s, files, func(name string) bool { return !tracked(name) })
}

func (u UsersFiles) showSome(s loop.State, files protect.TaskFiles, wanted func(string) bool) (loop.Pins, error) {
	users, pins := protect.UserCopy{Trusted: u.trusted}, s.Pins
	if wanted(files.Goal.Progress) {
		if err := users.ShowProgress(files); err != nil {
			return pins, err
		}
	}
	if !wanted(files.Goal.List) || pins.ShownList() == pins.List {
		return pins, nil
	}
	shown, err := users.ShowList(s, files)
	if shown {
		pins.Shown = ""
	}
	return pins, err
}

func (u UsersFiles) tracked(ctx context.Context, commit string, files protect.TaskFiles) func(string) bool {
	committed, err := readCommitted(ctx, u.git, commit, files)
	return func(name string) bool { return err != nil || committed.tracks(name) }
}
