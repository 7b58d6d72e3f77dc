package control

import (
	"context"
	"fmt"
	"maps"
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
	var before repo.Scan
	if !s.Baselined {
		if before, err = b.repo.Survey(ctx, true); err != nil {
			return err
		}
	}
	check, stamps := loop.Check{}, stampsOf(b, before)
	if check.Gates, err = l.runGates(ctx, s, b, loop.Turn{Seq: s.Turns, Iteration: s.Iteration}, list); err != nil {
		return err
	}
	for _, gate := range check.Gates {
		if gate.ExitCode == notFound && !s.Baselined {
			l.warn(fmt.Sprintf("`%s` runs a program that was not found. Unless the task is to provide it, stop this loop and start one with --new.", gate.Command))
		}
	}
	return l.withFiles(func() error {
		if s, err = l.State(); err != nil {
			return err
		}
		scan, err := l.scan(ctx, s, b)
		if err == nil && !s.Baselined {
			check.Wrote = !maps.Equal(stamps, stampsOf(b, scan))
			scan, err = l.takeStock(ctx, &s, b, before, scan)
		}
		if err != nil {
			return err
		}
		if scan, err = l.tickProvisional(ctx, s, b, scan, &check); err != nil {
			return err
		}
		if check.Tree, err = b.repo.Checkpoint(ctx, scan); err != nil {
			return err
		}
		if !s.Baselined && len(scan.Dirty) > 0 {
			// Under a ref, the user's uncommitted work is out of any agent's reach.
			if _, err := b.repo.Keep(ctx, l.ref(startRef), check.Tree, "uncommitted changes at the start of loop "+l.ID); err != nil {
				return err
			}
		}
		return l.settle(loop.Event{Checked: &check})
	})
}

const (
	startRef = "start"
	// notFound is the shell's exit code for a command that does not exist.
	notFound = 127
)

// stampsOf returns when each uncommitted file was last written.
func stampsOf(b bench, scan repo.Scan) map[string]int64 {
	stamps := map[string]int64{}
	for _, d := range slices.Concat(scan.Dirty, scan.Left) {
		if info, err := b.root.Lstat(d.Path); err != nil {
			stamps[d.Path] = 0
		} else {
			stamps[d.Path] = info.ModTime().UnixNano()
		}
	}
	return stamps
}

// takeStock settles, in s, what is kept apart, and returns the baseline's scan without that.
func (l *Loop) takeStock(ctx context.Context, s *loop.State, b bench, before, after repo.Scan) (_ repo.Scan, err error) {
	if s.Pins.Apart, err = l.setApart(*s, before, after); err != nil {
		return after, err
	}
	apart, err := l.apart(*s)
	after = after.Without(func(d repo.Dirty) bool { return apart.holds(d.Path) })
	if err != nil || !b.repo.Shadow() {
		return after, err
	}
	// Without a commit to compare with, every file would be read in every iteration.
	if _, err := b.repo.Commit(ctx, after, "start of loop "+l.ID); err != nil {
		return after, err
	}
	return l.scan(ctx, *s, b)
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
func stillOpen(books bookkeeping, ids []string) []string { return marked(books, loop.Open, ids) }

func marked(books bookkeeping, mark loop.Mark, ids []string) []string {
	wanted := setOf(ids)
	var found []string
	for _, task := range books.list.Tasks {
		if task.Mark == mark && wanted[task.ID] {
			found = append(found, task.ID)
		}
	}
	return found
}
