package control

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/pelletier/go-toml/v2"

	"ralph/loop"
	"ralph/loop/config"
)

// startClone fills in the start of a loop that works in a private clone. Its
// branch is always a new one, and the checkout stays as it is.
func (l *Loop) startClone(ctx context.Context, start *loop.Start, main bench, d Draft) error {
	if start.Branch = d.Contract.SCM.Branch; start.Branch == "" || main.repo.Resolve(ctx, "refs/heads/"+start.Branch) != "" {
		start.Branch = "ralph/" + l.ID
	}
	// These pins go into the clone. What the user protects is there only if git knows
	// it, for it may be a secret, as the local configuration may hold one.
	own := d.Contract
	own.Protect = append(slices.Clone(own.Protect[:len(own.Protect)-len(d.Settings.Contract.Protect)]), "!*.local.*")
	books, err := readBooks(main.root, own.Goal)
	if err == nil {
		start.Pins, err = l.pinAll(main, own, books)
	}
	return err
}

// TakeOver makes the sandbox's journal from the host's first parcel, and the
// work tree fit to go on. Crashed says that no ralph saw the last agent end.
func (p *Project) TakeOver(ctx context.Context, history Parcel, clone, crashed bool) (*Loop, *Mirror, error) {
	release, err := p.takeDrive(ctx)
	if err != nil {
		return nil, nil, err
	}
	start := history.Events[0].Started
	start.Project = p.Root
	l := p.open(start.ID)
	l.release = release
	m := l.Mirror(clone)
	if err := errors.Join(os.RemoveAll(l.dir), l.begin(history.Events[0]), m.pin(history)); err != nil {
		return nil, nil, err
	}
	if _, err := l.journal.Update(func(loop.State) ([]loop.Event, error) { return history.Events[1:], nil }); err != nil {
		return nil, nil, err
	}
	if m.cursor, err = l.Cursor(); err != nil {
		return nil, nil, err
	}
	return l, m, l.atMain(ctx, 0, func(main bench) error {
		if err := m.restore(ctx, main, history, crashed); err != nil {
			return err
		}
		s, err := l.State()
		if err != nil {
			return err
		} else if s.Baselined {
			return l.adopt(ctx, main)
		}
		books, err := readBooks(main.root, s.Contract.Goal)
		if err != nil {
			return err
		}
		pins, err := l.pinAll(main, s.Contract, books)
		if err == nil && pins != s.Pins {
			_, err = l.record(loop.Event{Pinned: &pins})
		}
		return err
	})
}

// restore makes the work tree what the last run should have left, so that
// whatever differs afterwards is a person's: in a clone, only the host's loop files.
func (m *Mirror) restore(ctx context.Context, main bench, history Parcel, crashed bool) error {
	l := m.loop
	s, err := l.State()
	if err == nil && crashed {
		err = l.finishLandings(ctx, s)
	}
	if err == nil && m.clone {
		err = l.furnish(main)
		l.given.Clear()
	}
	if err == nil {
		s, err = l.State()
	}
	if err == nil && crashed {
		err = l.tidy(ctx, s, l.leave)
	}
	if err != nil || !m.clone {
		return err
	}
	return history.writeFiles(main.root)
}

// KeepPreTool makes [Project.Settings] give the host's pre-tool script, whose
// setting may be in a file that the sandbox does not have.
func (l *Loop) KeepPreTool(hooks config.Hooks) error {
	if hooks.PreTool == "" {
		return nil
	}
	name := filepath.Join(l.dir, "hooks.toml")
	text, err := toml.Marshal(map[string]map[string]string{"hooks": {"pre-tool": hooks.PreTool, "timeout": hooks.Timeout.String()}})
	return errors.Join(err, writeWhole(name, text), l.keepFlags(config.Settings{Typed: []config.Typed{{Name: "config", Word: name}}}))
}
