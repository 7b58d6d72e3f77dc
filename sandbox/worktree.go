package sandbox

import (
	"context"
	"errors"
	"slices"

	"github.com/gofrs/flock"

	"ralph/sandbox/internal/guard"
)

// watched records the state of a mounted work tree's sensitive files, such as git's hooks, before a container could
// change them. All sessions that are open at the same time share one record.
type watched struct {
	Snapshot guard.Snapshot
	Extra    []string
	// Open says that the work tree must still be checked for dangerous changes. The last session to end clears it after
	// that check, so it stays true if ralph is killed.
	Open bool
}

func (c *container) guard(ctx context.Context) guard.Guard {
	project := c.sandbox.options.Project
	extra := slices.Concat(c.sandbox.options.Settings.Files, guard.HooksPath(ctx, project))
	return guard.Guard{Project: project, Extra: extra}
}

// watchWorkTree guards the mounted work tree. When the session ends, any change that would make the host run the
// container's code is undone. If an earlier session was killed before it could do that, watchWorkTree undoes that
// session's changes at once.
func (c *container) watchWorkTree(ctx context.Context, s *session) error {
	ctx = context.WithoutCancel(ctx)
	present := s.sandbox.state.presenceIn("worktree")
	// update undoes any dangerous changes to the work tree. It then calls `change` on the record in worktree.json, and
	// saves the record. It takes its own lock, because the sandbox's main lock may be held for a whole image build.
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
				s.sandbox.user.note("%s", d)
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
