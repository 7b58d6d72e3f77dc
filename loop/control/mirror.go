package control

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"

	"github.com/pelletier/go-toml/v2"

	"ralph/loop"
	"ralph/loop/agent"
	"ralph/loop/config"
	"ralph/loop/journal"
	"ralph/loop/plan"
	"ralph/loop/repo"
)

// Mirror keeps the two journals of a sandboxed loop in step. The host's is the
// truth: the sandbox's is made from it for each run. The same type serves both
// sides, and checks nothing that package sandbox has not asked it to.
type Mirror struct {
	loop *Loop
	// clone says that the two sides have a work tree each.
	clone bool

	mu     sync.Mutex
	cursor int64
	// theirs holds the cursors of the events that came from the other side, and sent the sums that it has.
	theirs map[int64]bool
	sent   []string
	// shown is the host's loop files as ralph last knew them.
	shown journal.Files
}

// Parcel is what one side has to tell the other.
type Parcel struct {
	Events []loop.Event `json:"events,omitempty"`
	// Pinned holds the good copies that the events name, and Files the loop files that no pin covers.
	Pinned []journal.Files `json:"pinned,omitempty"`
	Files  journal.Files   `json:"files,omitempty"`
	// PauseFile says that the host has one.
	PauseFile bool `json:"pause_file,omitempty"`
}

// StartClone is Start for a loop that works in a private clone. It names the
// loop's branch, which is always a new one, and leaves the checkout as it is.
func (p *Project) StartClone(ctx context.Context, d Draft, fresh bool) (l *Loop, err error) {
	if !repo.IsRoot(p.Root) {
		return nil, errors.New("a sandboxed loop brings its work back as a branch, and this is no git repository; run `git init`, or add --bind")
	}
	release, err := p.takeDrive(ctx)
	if err != nil {
		return nil, err
	}
	l = p.open(newID())
	l.release = release
	start := loop.Start{ID: l.ID, Project: p.Root, Contract: d.Contract, Branch: d.Contract.SCM.Branch}
	// These pins go into the clone. What the user protects is there only if git knows
	// it, for it may be a secret, as the local configuration may hold one.
	own := d.Contract
	own.Protect = append(slices.Clone(own.Protect[:len(own.Protect)-len(d.Settings.Contract.Protect)]), "!*.local.*")
	if _, err = p.makeWay(ctx, fresh); err == nil {
		err = l.atMain(ctx, 0, func(main bench) error {
			if start.Branch == "" || main.repo.Resolve(ctx, "refs/heads/"+start.Branch) != "" {
				start.Branch = "ralph/" + l.ID
			}
			books, err := readBooks(main.root, own.Goal)
			if err == nil {
				start.Pins, err = l.pinAll(main, own, books)
			}
			return err
		})
	}
	if err == nil {
		err = l.keepFlags(d.Settings)
	}
	if err == nil {
		err = l.begin(loop.Event{At: now(), Started: &start})
	}
	if err != nil {
		l.Close()
		return nil, errors.Join(err, os.RemoveAll(l.dir))
	}
	return l, nil
}

// Mirror returns the host's side. Its first parcel is the whole history.
func (l *Loop) Mirror(clone bool) *Mirror {
	return &Mirror{loop: l, clone: clone, theirs: map[int64]bool{}}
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
	var s loop.State
	if s, m.cursor, err = l.journal.State(); err != nil {
		return nil, nil, err
	}
	return l, m, l.atMain(ctx, 0, func(main bench) (err error) {
		if crashed {
			err = l.finishLandings(ctx, s)
		}
		switch {
		case err != nil:
		case clone:
			err = errors.Join(l.furnish(main), m.writeFiles(main.root, history))
			l.given.Clear()
		case crashed:
			err = l.guard(main, true)
		}
		if err != nil {
			return err
		}
		if s.Baselined {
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

// sums names the good copies that a loop in state s may still need.
func sums(s loop.State) []string {
	all := []string{s.Pins.Protected, s.Pins.List, s.Pins.Progress, s.Pins.Apart}
	for _, w := range s.Workers {
		if w.Landing != nil {
			all = append(all, w.Landing.Pins.List, w.Landing.Pins.Progress)
		}
	}
	return all
}

// Outgoing returns what has happened on this side since the last call.
func (m *Mirror) Outgoing() (parcel Parcel, err error) {
	l, onHost := m.loop, !m.loop.project.options.Inside
	if onHost && m.clone {
		parcel.PauseFile = exists(filepath.Join(l.project.Root, pauseFile))
		if os.Remove(filepath.Join(l.project.Root, doneFile)) == nil {
			_, _ = l.record(loop.Event{Requested: loop.RequestStop, Why: doneReason})
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	s, end, err := l.journal.State()
	if err != nil {
		return parcel, err
	}
	first := m.cursor == 0
	for entry, err := range l.journal.Entries(m.cursor) {
		if err != nil {
			return parcel, err
		} else if entry.Cursor > end {
			break
		}
		if m.cursor = entry.Cursor; !m.theirs[entry.Cursor] {
			parcel.Events = append(parcel.Events, entry.Event)
		}
		delete(m.theirs, entry.Cursor)
	}
	for _, sum := range sums(s) {
		if sum != "" && !slices.Contains(m.sent, sum) && (first || !onHost) {
			files, err := l.journal.Pinned(sum)
			if err != nil {
				return parcel, err
			}
			parcel.Pinned = append(parcel.Pinned, files)
		}
	}
	m.sent = sums(s)
	// A person may edit the host's files while the loop rests, and an agent the sandbox's while it runs.
	if m.clone && (onHost && (first || s.Status == loop.StatusPaused) || !onHost && len(parcel.Events) > 0) {
		parcel.Files, err = m.loopFiles(s, onHost)
		m.shown = parcel.Files
	}
	return parcel, err
}

// loopFiles reads a preset's documents and, on the host, the guardrails and an untracked list.
func (m *Mirror) loopFiles(s loop.State, onHost bool) (files journal.Files, err error) {
	goal := s.Contract.Goal
	files = journal.Files{}
	return files, m.loop.atMain(context.Background(), 0, func(main bench) error {
		names, _ := fs.Glob(main.root.FS(), plan.Dir+"/*")
		names = slices.DeleteFunc(append(names, plan.Index, reviewFile), func(name string) bool { return !isProduct(goal.Preset, name) })
		if onHost {
			names = append(names, guardrailsFile, goal.Guardrails)
			if books, err := readBooks(main.root, goal); err == nil {
				names = append(names, m.untracked(main, books, slices.Collect(maps.Keys(books.list.Files)))...)
			}
		}
		for _, name := range names {
			if file, err := readFile(main.root, name); err == nil && file.Mode.IsRegular() {
				files[name] = file
			}
		}
		return nil
	})
}

// untracked returns those of the books' names whose changes do not come back in commits.
func (*Mirror) untracked(main bench, books bookkeeping, names []string) []string {
	tracked := func(name string) bool { return name != "" && main.repo.Tracks(context.Background(), name) }
	listTracked := len(names) > 0 && tracked(books.goal.List)
	return slices.DeleteFunc(names, func(name string) bool {
		return name == books.goal.Progress && tracked(name) || name != books.goal.Progress && listTracked
	})
}

func (m *Mirror) pin(parcel Parcel) error {
	for _, files := range parcel.Pinned {
		if _, err := m.loop.journal.Pin(files); err != nil {
			return err
		}
	}
	return nil
}

// Receive takes in the other side's parcel, and tells the observers.
func (m *Mirror) Receive(ctx context.Context, parcel Parcel) error {
	l, onHost := m.loop, !m.loop.project.options.Inside
	if err := m.pin(parcel); err != nil {
		return err
	}
	// Files come first, so that whoever an event wakes finds them.
	if m.clone {
		err := l.atMain(ctx, 0, func(main bench) error {
			if onHost {
				return m.show(main, parcel)
			}
			return m.writeFiles(main.root, parcel)
		})
		if err != nil {
			return err
		}
	}
	for i, event := range parcel.Events {
		parcel.Events[i].At = now() // the two clocks may differ
		if event.Learned != nil && m.clone {
			_, _ = l.project.Remember(*event.Learned) // the event keeps it too
		}
	}
	m.mu.Lock()
	changes, err := l.journal.Update(func(loop.State) ([]loop.Event, error) { return parcel.Events, nil })
	for _, change := range changes {
		m.theirs[change.Cursor] = true
	}
	m.mu.Unlock()
	for _, change := range changes {
		l.project.observe(change.State, change.Event)
	}
	if onHost && len(changes) > 0 {
		err = l.journal.Settle(sums(changes[len(changes)-1].State)...)
	}
	return err
}

// Agent tells the host's observers what an agent in the sandbox does.
func (m *Mirror) Agent(worker int, event agent.Event) {
	if observe := m.loop.project.options.OnAgent; observe != nil {
		observe(worker, event)
	}
}

// RunDir opens the folder of the loop's run files.
func (m *Mirror) RunDir() (*os.Root, error) { return m.loop.runDir() }

// writeFiles gives the clone the host's loop files.
func (*Mirror) writeFiles(root *os.Root, parcel Parcel) error {
	var errs []error
	for name, file := range parcel.Files {
		errs = append(errs, writeData(root, name, file.Data))
	}
	if parcel.PauseFile {
		return errors.Join(append(errs, writeData(root, pauseFile, nil))...)
	}
	return errors.Join(append(errs, root.RemoveAll(pauseFile))...)
}

// show keeps the host's untracked loop files current. The sandbox chooses their
// content, but no name beyond a new task file beside the others.
func (m *Mirror) show(main bench, parcel Parcel) error {
	l := m.loop
	s, err := l.State()
	if err != nil {
		return err
	}
	before, err := l.allBooks(s)
	if err != nil {
		return err
	}
	for _, event := range parcel.Events {
		s = s.Apply(event) // the caller has checked that s admits it
	}
	after, err := l.allBooks(s)
	if err != nil {
		return err
	}
	protected := parseGlobs(s.Contract.Protect)
	for _, name := range m.untracked(main, after, after.differing(before)) {
		sibling := func(old string) bool {
			return path.Dir(old) == path.Dir(name) && path.Dir(name) != "." && path.Ext(old) == path.Ext(name) && old != before.goal.Progress
		}
		if before.holds(name) || slices.ContainsFunc(before.names(), sibling) && !protected.match(name) && !exists(filepath.Join(l.project.Root, name)) {
			err = errors.Join(err, m.replace(main.root, name, before.content(name), after.content(name)))
		}
	}
	m.mu.Lock()
	shown := maps.Clone(m.shown)
	m.mu.Unlock()
	for name, file := range parcel.Files {
		if isProduct(s.Contract.Goal.Preset, name) && name == path.Clean(name) {
			err = errors.Join(err, m.replace(main.root, name, shown[name].Data, file.Data))
			shown[name] = file
		}
	}
	m.mu.Lock()
	m.shown = shown
	m.mu.Unlock()
	return err
}

// replace writes one of the host's files, and first saves it if a person has changed it from old.
func (m *Mirror) replace(root *os.Root, name string, old, content []byte) error {
	if have, err := readFile(root, name); err == nil && !bytes.Equal(have.Data, old) && !bytes.Equal(have.Data, content) {
		saved, err := m.loop.setAway(root, name)
		if err != nil {
			return err
		}
		m.loop.warn(fmt.Sprintf("%s was edited while the sandbox worked on it; the edit is in %s. Pause the loop to edit it.", name, saved))
	}
	return writeData(root, name, content)
}
