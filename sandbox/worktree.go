package sandbox

import (
	"context"
	"errors"
	"slices"

	"github.com/gofrs/flock"

	"ralph/sandbox/internal/guard"
)

// watched is the guarded files of a shared work tree, as they were when the first session began.
type watched struct {
	Snapshot guard.Snapshot
	Extra    []string
	// Open is true until the last session has checked them, so a killed ralph leaves it true.
	Open bool
}

func (b *container) guard(ctx context.Context) guard.Guard {
	project := b.options.Project
	return guard.Guard{Project: project, Extra: slices.Concat(b.options.Settings.Files, guard.HooksPath(ctx, project))}
}

// watchWorkTree makes the session end by taking back whatever it left in the
// work tree for the host to run. It first does so for a session that could not.
func (b *container) watchWorkTree(ctx context.Context, s *session) error {
	ctx = context.WithoutCancel(ctx)
	present := s.presenceIn("worktree")
	// update changes the shared state under a lock of its own, which no build holds up.
	update := func(change func(w *watched) error) error {
		lock := flock.New(s.statePath("worktree.lock"))
		defer func() { _ = lock.Unlock() }()
		var w watched
		if err := errors.Join(lock.Lock(), s.load("worktree.json", &w)); err != nil {
			return err
		}
		if w.Open {
			disarmed, err := guard.Guard{Project: s.options.Project, Extra: w.Extra}.Disarm(ctx, w.Snapshot, b.record.ReadOnly)
			for _, d := range disarmed {
				s.note("%s changed while the sandbox was open, and the host would act on it: it is as it was, and the change is in %s", d.Path, d.Saved)
			}
			if err != nil {
				return err
			}
		}
		w.Open = w.Open && !present.alone()
		return errors.Join(change(&w), s.save("worktree.json", w))
	}
	b.disarm = func() error {
		return update(func(w *watched) error {
			if !w.Open {
				g := b.guard(ctx)
				*w = watched{g.Take(ctx, w.Snapshot), g.Extra, true}
			}
			return present.RLock()
		})
	}
	err := b.disarm()
	if err == nil {
		s.atEnd(func() error { return update(func(*watched) error { return nil }) })
	}
	return err
}
