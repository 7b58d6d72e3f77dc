package control

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/pelletier/go-toml/v2"

	"ralph/loop"
	"ralph/loop/config"
	"ralph/loop/draft"
	"ralph/loop/protect"
	"ralph/loop/repo"
)

// describeClone fills in the start of a loop that works in a private clone. Its
// branch is always a new one, and the checkout stays as it is.
func describeClone(ctx context.Context, l *Loop, start *loop.Start, git *repo.Repo, d draft.Draft) error {
	start.Branch = d.Contract.SCM.Branch
	if start.Branch == "" || git.Resolve(ctx, "refs/heads/"+start.Branch) != "" {
		start.Branch = "ralph/" + l.ID
	}
	// These copies go into the clone. What the user protects is there only if git knows
	// it, for it may be a secret, as the local configuration may hold one.
	own := d.Contract
	own.Protect = append(slices.Clone(own.Protect[:len(own.Protect)-len(d.Settings.Contract.Protect)]), "!*.local.*")
	files, err := protect.ReadTaskFiles(l.project.Files(), own.Goal)
	if err == nil {
		start.Pins, err = l.trusted.StoreAll(l.project.Files(), own, files)
	}
	return err
}

// TakeOver makes the sandbox's journal from the host's first parcel, and the
// work tree fit to go on. Crashed says that no ralph saw the last agent end.
func (p *Project) TakeOver(ctx context.Context, history Parcel, clone, crashed bool) (*Loop, *Mirror, error) {
	start := history.Events[0].Started
	start.Project = p.Root
	if err := p.MakeDir(); err != nil {
		return nil, nil, err
	}
	// The workspaces of the last run may hold work, so only its journal is replaced.
	stored := p.Unshared(start.ID)
	if err := stored.Journal.Remove(); err != nil {
		return nil, nil, err
	}
	l, err := p.newLoop(stored).tryToDrive(ctx)
	if err != nil {
		return nil, nil, err
	}
	m := l.Mirror(clone)
	if err := l.Begin(history.Events[0]); err != nil {
		return nil, nil, err
	}
	if err := m.pin(history); err != nil {
		return nil, nil, err
	}
	if _, err := l.Journal.Update(func(loop.State) ([]loop.Event, error) { return history.Events[1:], nil }); err != nil {
		return nil, nil, err
	}
	if m.cursor, err = l.Cursor(); err != nil {
		return nil, nil, err
	}
	if err := m.restore(ctx, history, crashed); err != nil {
		return nil, nil, err
	}
	return l, m, m.acceptFiles(ctx)
}

// restore makes the work tree what the last run should have left, so that
// whatever differs afterwards is a person's: in a clone, only the host's loop files.
func (m *Mirror) restore(ctx context.Context, history Parcel, crashed bool) error {
	l := m.loop
	s, err := l.State()
	if err != nil {
		return err
	}
	p, err := l.parts(ctx, s)
	if err == nil && crashed {
		p.project.ClearDebris(s, time.Now())
		err = p.queue.FinishLandings(ctx)
	}
	if err == nil {
		s, err = l.State()
	}
	if err == nil && m.clone {
		err = l.trusted.WriteTo(s, l.project.Files())
	}
	if err == nil && crashed {
		err = p.workspaces.Close(ctx, time.Time{})
	}
	if err != nil || !m.clone {
		return err
	}
	return history.writeFiles(l.project.Files())
}

// acceptFiles makes the files in the sandbox the trusted ones.
func (m *Mirror) acceptFiles(ctx context.Context) error {
	l, project := m.loop, m.loop.project.Files()
	s, err := l.State()
	if err != nil {
		return err
	}
	if s.Baselined {
		p, err := l.parts(ctx, s)
		if err != nil {
			return err
		}
		return acceptUserEdits(ctx, p)
	}
	files, err := protect.ReadTaskFiles(project, s.Contract.Goal)
	if err != nil {
		return err
	}
	pins, err := l.trusted.StoreAll(project, s.Contract, files)
	if err == nil && pins != s.Pins {
		_, err = l.Record(loop.Event{Pinned: &pins})
	}
	return err
}

// KeepPreTool makes the loop's settings give the host's pre-tool script, whose
// setting may be in a file that the sandbox does not have.
func (m *Mirror) KeepPreTool(hooks config.Hooks) error {
	if hooks.PreTool == "" {
		return nil
	}
	name := filepath.Join(m.loop.Dir(), "hooks.toml")
	text, err := toml.Marshal(map[string]map[string]string{"hooks": {"pre-tool": hooks.PreTool, "timeout": hooks.Timeout.String()}})
	if err != nil {
		return err
	}
	if err := os.WriteFile(name, text, 0o600); err != nil {
		return err
	}
	return m.loop.KeepFlags([]config.Typed{{Name: "config", Word: name}})
}
