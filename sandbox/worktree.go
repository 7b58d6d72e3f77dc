package sandbox

import (
	"context"
	"errors"
	"slices"

	"github.com/gofrs/flock"

	"ralph/sandbox/internal/guard"
)

// watched holds the guarded files of a shared work tree, as they were when the first session began.
type watched struct {
	Snapshot guard.Snapshot
	Extra    []string
	// Open is true until the last session has checked the files, so it stays true if ralph is killed.
	Open bool
}

func (c *container) guard(ctx context.Context) guard.Guard {
	project := c.sandbox.options.Project
	extra := slices.Concat(c.sandbox.options.Settings.Files, guard.HooksPath(ctx, project))
	return guard.Guard{Project: project, Extra: extra}
}

// watchWorkTree makes the session end by undoing any change to the work tree that would make the host run its code. It
// first does the same for an earlier session that was killed.
func (c *container) watchWorkTree(ctx context.Context, s *session) error {
	ctx = context.WithoutCancel(ctx)
	present := s.sandbox.state.presenceIn("worktree")
	// update changes the shared state under a lock of its own, so that it never waits for a build.
	update := func(change func(w *watched) error) error {
		lock := flock.New(s.sandbox.state.path("worktree.lock"))
		defer func() { _ = lock.Unlock() }()
		var w watched
		if err := lock.Lock(); err != nil {
			return err
		}
		if err := s.sandbox.state.load("worktree.json", &w); err != nil {
			return err
		}
		if w.Open {
			guarded := guard.Guard{Project: s.sandbox.options.Project, Extra: w.Extra}
			disarmed, err := guarded.Disarm(ctx, w.Snapshot, c.record.ReadOnly)
			for _, d := range disarmed {
				s.sandbox.user.note("%s changed while the sandbox was open, and the host would act on it: "+
					"it is as it was, and the change is in %s", d.Path, d.Saved)
			}
			if err != nil {
				return err
			}
		}
		w.Open = w.Open && !present.alone()
		changeErr := change(&w)
		saveErr := s.sandbox.state.save("worktree.json", w)
		return errors.Join(changeErr, saveErr)
	}
	c.disarm = func() error {
		return update(func(w *watched) error {
			if !w.Open {
				g := c.guard(ctx)
				*w = watched{g.Take(ctx, w.Snapshot), g.Extra, true}
			}
			return present.RLock()
		})
	}
	err := c.disarm()
	if err == nil {
		s.atEnd(func() error { return update(func(*watched) error { return nil }) })
	}
	return err
}
