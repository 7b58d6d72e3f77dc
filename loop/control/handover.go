package control

import (
	"context"
	"errors"
	"slices"

	"ralph/loop"
)

// adopt accepts the files as a person left them while the loop stood still. A
// list that cannot be read is put back from the good copy. The loop runs again
// only after that, and after the events given.
func (l *Loop) adopt(ctx context.Context, b bench, first ...loop.Event) error {
	return l.withFiles(func() error {
		s, err := l.State()
		if err != nil {
			return err
		}
		if err := onBranch(s, b.repo.Branch(ctx)); err != nil {
			return err
		}
		good, err := l.allBooks(s)
		if err != nil {
			return err
		}
		found, err := readBooks(b.root, good.goal)
		if err != nil {
			if err := l.guardList(s, b, good, true); err != nil {
				return err
			}
			if found, err = readBooks(b.root, good.goal); err != nil {
				return err
			}
		}
		pins, err := l.pin(s.Pins, found, good)
		if err != nil {
			return err
		}
		if pins.Protected, err = l.pinProtected(b.root, s.Contract, found); err != nil {
			return err
		}
		events := s.Reopenings(found.list.Tasks)
		if pins != s.Pins {
			events = append(events, loop.Event{Pinned: &pins})
		}
		if s, err = l.record(events...); err != nil {
			return err
		}
		if s.Baselined {
			survey, err := b.repo.Survey(ctx, false)
			if err == nil {
				s, err = l.repinApart(func(a apart) apart { return apart{slices.Concat(a.ignored, ignoredIn(survey)), a.artefacts} })
			}
			if err != nil {
				return err
			}
		}
		handover, err := l.handOver(ctx, s, b)
		if err == nil {
			_, err = l.record(append(first, loop.Event{Continued: &handover})...)
		}
		return err
	})
}

// handOver works out what a person has changed since the loop last saw the
// tree, and lays that over the bounds of the job in it. So it is not taken for
// the job's work, and is not undone with it.
func (l *Loop) handOver(ctx context.Context, s loop.State, b bench) (h loop.Handover, err error) {
	worker, open := s.MainJob()
	w := s.Workers[worker]
	h.Job, h.Parked = w.Job.Bounds, w.Parked.Bounds
	if h.Tree, err = l.checkpoint(ctx, s, b); err != nil || !open || h.Tree == s.Tree {
		return h, err
	}
	edited, err := b.repo.ChangedPaths(ctx, s.Tree.Tree, h.Tree.Tree)
	if err != nil {
		return h, err
	}
	committed, err := b.repo.ChangedPaths(ctx, s.Tree.Head, h.Tree.Head)
	if err != nil {
		return h, err
	}
	over := func(point *loop.Checkpoint, paths []string) (err error) {
		point.Tree, err = b.repo.Overlay(ctx, point.Tree, h.Tree.Tree, slices.Concat(paths, committed))
		if s.Tree.Head != h.Tree.Head {
			point.Head = h.Tree.Head
		}
		return err
	}
	carry := func(bounds *loop.Bounds) error {
		// A file that both have changed is still the job's to commit.
		worked, err := b.repo.ChangedPaths(ctx, bounds.Base.Tree, s.Tree.Tree)
		both := setOf(worked)
		theirs := slices.DeleteFunc(slices.Clone(edited), func(name string) bool { return both[name] })
		return errors.Join(err, over(&bounds.Base, theirs), over(&bounds.Safe, edited))
	}
	if err = carry(&h.Job); err == nil && w.Parked.Task != "" {
		err = carry(&h.Parked)
	}
	return h, err
}
