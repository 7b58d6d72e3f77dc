package control

import (
	"cmp"
	"context"
	"slices"
	"time"

	"ralph/loop"
	"ralph/loop/repo"
)

// gather looks at what the agent did, and then runs the gates. In that order,
// what a gate writes is never taken for the agent's work.
func (l *Loop) gather(ctx context.Context, t *trial, b bench) error {
	w, ev := t.state.Workers[b.worker], &t.evidence
	scanning := time.Now()
	scan, err := l.mend(ctx, t.state, b)
	scanTime := time.Since(scanning)
	if err == nil {
		err = l.look(ctx, t, b, scan)
	}
	if err != nil {
		return err
	}
	ev.Claimed, ev.Changed, ev.Gates = w.Run.Claimed || w.Claim != nil, t.work.changed, t.state.Gates
	ev.Touched = (w.Job.Worked || ev.Changed) && len(t.work.touched)+len(t.work.unstorable) > 0
	if err := l.noteDiscarded(ctx, t); err != nil {
		return err
	}

	gating := time.Now()
	if gaveUp(t.state, t.task()) == "" {
		if ev.Gates, err = l.runGates(ctx, t.state, b, *w.Turn, t.books.list); err != nil {
			return err
		}
	}
	// A cancel may have ended the turn meanwhile, and a person may have skipped the task.
	if t.state, err = l.State(); err != nil {
		return err
	} else if !t.state.Status.Live() {
		return &EndError{t.state.End}
	}
	// A second scan is saved only where it would take longer than gates that have never written a file.
	if t.state.GatesWrite || time.Since(gating) > 2*scanTime {
		if err := l.lookAgain(ctx, t); err != nil {
			return err
		}
	}
	ev.GaveUp = gaveUp(t.state, t.task())
	if ev.Concerns, err = t.work.concerns(ctx, t.state.Contract.Gates); err != nil {
		return err
	}
	ev.Concerns = append(ev.Concerns, w.Job.GateConcerns(ev.Gates)...)
	return l.applyPreset(ctx, t)
}

// look examines the bench as the agent left it. An artefact of the gates that the agent has written is work after all.
func (l *Loop) look(ctx context.Context, t *trial, b bench, scan repo.Scan) (err error) {
	if t.state, err = l.State(); err != nil {
		return err
	}
	if moved, err := l.moveArtefacts(t, nil, takenOver(b, scan, t.state.Workers[b.worker].Since)); err != nil {
		return err
	} else if moved {
		t.work, err = l.reexamine(ctx, t.state, b)
		return err
	}
	t.work, err = l.examine(ctx, t.state, b, scan)
	return err
}

// lookAgain examines the bench as the gates left it. A binary that they built is kept apart.
func (l *Loop) lookAgain(ctx context.Context, t *trial) error {
	before := t.work
	scan, err := l.scan(ctx, t.state, before.bench)
	if err != nil {
		return err
	}
	known := setOf(before.scan.Paths())
	built := scan.Without(func(d repo.Dirty) bool { return !d.Untracked || known[d.Path] || isText(before.root, d.Path) }).Paths()
	if _, err := l.moveArtefacts(t, built, nil); err != nil {
		return err
	}
	t.work, err = l.examine(ctx, t.state, before.bench, scan.Without(func(d repo.Dirty) bool { return slices.Contains(built, d.Path) }))
	return err
}

// gaveUp says why a task is not to be worked on any longer, if it is not.
func gaveUp(s loop.State, task loop.Task) string {
	switch {
	case s.IsAside(task.ID):
		return "it was skipped"
	case task.Mark == loop.Blocked:
		return "the agent marked it blocked: " + cmp.Or(loop.Headline(task.Notes), "it gave no reason")
	case task.Mark != loop.Open:
		return "it is no longer open in the list"
	}
	return ""
}

// changedSince reports whether the bench is no longer as it was examined.
func (l *Loop) changedSince(ctx context.Context, t *trial) (bool, error) {
	before, err := t.work.checkpoint(ctx)
	if err != nil {
		return false, err
	}
	now, err := l.checkpoint(ctx, t.state, t.work.bench)
	return now != before, err
}
