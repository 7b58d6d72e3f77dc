package control

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"ralph/loop"
	"ralph/loop/repo"
)

// check runs the gates on the project's own tree, outside any iteration. The first time, that is the baseline.
func (l *Loop) check(ctx context.Context, b bench) error {
	s, err := l.State()
	if err != nil {
		return err
	}
	list, err := l.List(s)
	if err != nil {
		return err
	}
	before, err := l.scan(ctx, s, b)
	if err != nil {
		return err
	}
	check := loop.Check{}
	if check.Gates, err = l.runGates(ctx, s, b, loop.Turn{Seq: s.Turns, Iteration: s.Iteration}, list); err != nil {
		return err
	}
	return l.withFiles(func() error {
		if s, err = l.State(); err != nil {
			return err
		}
		scan := before
		if len(check.Gates) > 0 {
			if scan, err = l.scan(ctx, s, b); err != nil {
				return err
			}
		}
		if !s.Baselined {
			if s.Pins.Artefacts, scan, err = l.noteArtefacts(before, scan); err != nil {
				return err
			}
		}
		if scan, err = l.tickProvisional(ctx, s, b, scan, &check); err != nil {
			return err
		}
		if err := l.markOut(ctx, s, b, scan, &check); err != nil {
			return err
		}
		return l.settle(loop.Event{Checked: &check})
	})
}

// noteArtefacts pins the untracked files that the baseline's gates made, and returns the scan without them.
func (l *Loop) noteArtefacts(before, after repo.Scan) (string, repo.Scan, error) {
	known := map[string]bool{}
	for _, name := range before.Paths() {
		known[name] = true
	}
	var names []string
	after = after.Without(func(d repo.Dirty) bool {
		made := d.Untracked && !known[d.Path]
		if made {
			names = append(names, d.Path)
		}
		return made
	})
	if len(names) > 0 {
		l.Note(loop.Note{Text: "The gates leave files that git does not ignore, and ralph will not commit: " + Some(names)})
	}
	sum, err := l.pinArtefacts(names)
	return sum, after, err
}

// Some names the first few of many files.
func Some(names []string) string {
	const few = 5
	if len(names) <= few {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:few], ", "), len(names)-few)
}

// tickProvisional closes the provisional tasks if the check is green, and returns the scan after its commit.
func (l *Loop) tickProvisional(ctx context.Context, s loop.State, b bench, scan repo.Scan, check *loop.Check) (repo.Scan, error) {
	check.Pins = s.Pins
	good, err := l.books(s)
	if err != nil || !loop.AllGreen(check.Gates) || len(s.Provisional) == 0 {
		return scan, err
	}
	check.Ticked = s.Provisional
	books, err := good.ticked(stillOpen(good, s.Provisional))
	if err != nil {
		return scan, err
	}
	if check.Pins, err = l.pin(s.Pins, books, good); err != nil {
		return scan, err
	}
	changed := books.differing(good)
	if err := books.write(b.root, changed); err != nil || !s.Contract.SCM.Commit {
		return scan, err
	}
	ticks := l.withBooks(ctx, b, scan.Without(func(repo.Dirty) bool { return true }), books, changed)
	if head, err := b.repo.Commit(ctx, ticks, "chore: tick the tasks that the gates now prove"); err != nil {
		l.warn("The ticks were written but not committed: " + err.Error())
	} else {
		scan.Head = head
	}
	return scan, nil
}

// stillOpen returns those of ids that the list has as open.
func stillOpen(books bookkeeping, ids []string) []string {
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
		task, _ := loop.Find(books.list.Tasks, id)
		return task.Mark != loop.Open
	})
}

// markOut sets the checkpoints from which the next task starts. At the baseline it
// also keeps the user's uncommitted work under a ref, out of any agent's reach.
func (l *Loop) markOut(ctx context.Context, s loop.State, b bench, scan repo.Scan, check *loop.Check) (err error) {
	inherited := func(d repo.Dirty) bool { return slices.Contains(s.Inherited, d.Path) }
	if b.repo.Shadow() && !s.Baselined {
		// Without a commit to compare with, every file would be read in every iteration.
		if _, err := b.repo.Commit(ctx, scan.Without(inherited), "start of loop "+l.ID); err != nil {
			return err
		}
		if scan, err = b.repo.Scan(ctx); err != nil {
			return err
		}
		scan = scan.Without(func(d repo.Dirty) bool { return !inherited(d) })
	}
	if check.Tree, err = b.repo.Checkpoint(ctx, scan); err != nil {
		return err
	}
	if check.Base = check.Tree; len(s.Inherited) > 0 {
		if check.Base, err = b.repo.Checkpoint(ctx, scan.Without(inherited)); err != nil {
			return err
		}
	}
	if !s.Baselined && len(scan.Dirty) > 0 {
		_, err = b.repo.Keep(ctx, l.ref("start"), check.Tree, "uncommitted changes at the start of loop "+l.ID)
	}
	return err
}
