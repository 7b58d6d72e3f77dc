package control

import (
	"cmp"
	"context"
	"iter"
	"path/filepath"
	"sync"
	"time"

	"ralph/loop"
	"ralph/loop/journal"
	"ralph/loop/repo"
	"ralph/loop/report"
	"ralph/loop/tasks"
)

// Loop is one loop of a project. It is safe for concurrent use.
type Loop struct {
	ID string

	project *Project
	dir     string
	journal *journal.Journal
	runs    runFiles

	// release frees the drive lock, if this Loop holds it.
	release func()
	// clock, if set, is the time of every event. Only recovery sets it.
	clock   time.Time
	filesMu sync.Mutex
	// queue lets one worker at a time land its work.
	queue sync.Mutex
	// adding is held while a worktree is added, because git cannot add two at once.
	adding sync.Mutex

	// These spare an iteration from reading again what has not changed.
	list      memo[*tasks.List]
	protected memo[journal.Files]
	apartness memo[apart]
	repos     sync.Map // folder → *repo.Repo
	tracked   sync.Map // loop file → bool
	given     sync.Map // worker → *tasks.List last written into its worktree
}

func (p *Project) open(id string) *Loop {
	dir := filepath.Join(p.dir, "loops", id)
	return &Loop{ID: id, project: p, dir: dir, journal: journal.Open(dir)}
}

// Project is the loop's work tree.
func (l *Loop) Project() *Project { return l.project }

// Close gives up the right to drive the loop.
func (l *Loop) Close() {
	if l.release != nil {
		_ = l.journal.Sync() // whoever needs to know has asked already
		l.release()
		l.release = nil
	}
}

// State is the fold of the journal.
func (l *Loop) State() (loop.State, error) {
	state, _, err := l.journal.State()
	return state, err
}

// Cursor is the position after the journal's last event.
func (l *Loop) Cursor() (int64, error) {
	_, cursor, err := l.journal.State()
	return cursor, err
}

// Status is State as others should see it: a loop whose runner has died reads as interrupted.
func (l *Loop) Status() (loop.State, error) {
	state, err := l.State()
	if err != nil || !state.Status.Live() || state.Contract.Driver != loop.DriverRunner || l.project.driven() {
		return state, err
	}
	// The runner may have ended the loop, and left, since the journal was read.
	if state, err = l.State(); err == nil && state.Status.Live() {
		state.End = runnerDied
	}
	return state, err
}

var runnerDied = loop.End{Status: loop.StatusInterrupted, Reason: "its runner died", Unfinished: true}

// Entries yields the events after cursor, each with the cursor that follows it. The first cursor is 0.
func (l *Loop) Entries(cursor int64) iter.Seq2[journal.Entry, error] {
	return l.journal.Entries(cursor)
}

// Events yields every event.
func (l *Loop) Events() iter.Seq2[loop.Event, error] {
	return func(yield func(loop.Event, error) bool) {
		for entry, err := range l.journal.Entries(0) {
			if !yield(entry.Event, err) {
				return
			}
		}
	}
}

// Report is the account of the loop so far.
func (l *Loop) Report() (report.Report, error) {
	state, err := l.Status()
	if err != nil {
		return report.Report{}, err
	}
	list, err := l.List(state)
	if err != nil { // the journal alone still tells most of it
		list = &tasks.List{}
	}
	return report.Build(state, l.Events(), list.Tasks, list.Manual)
}

// update appends the events that decide returns, and tells the observers.
func (l *Loop) update(decide func(loop.State) ([]loop.Event, error)) (loop.State, error) {
	var state loop.State
	changes, err := l.journal.Update(func(s loop.State) ([]loop.Event, error) {
		state = s
		events, err := decide(s)
		for i := range events {
			events[i].At = cmp.Or(events[i].At, l.clock, now())
		}
		return events, err
	})
	for _, change := range changes {
		state = change.State
		l.project.observe(state, change.Event)
	}
	return state, err
}

func (p *Project) observe(state loop.State, event loop.Event) {
	p.changes.wake()
	if line := p.options.Log.Debug(); line.Enabled() && (report.IsBookkeeping(event) || state.Contract.Driver != loop.DriverRunner) {
		line.Str("loop", state.ID).Msg(report.Describe(event))
	}
	if p.options.OnEvent != nil {
		p.options.OnEvent(state, event)
	}
}

// record appends events whatever the state.
func (l *Loop) record(events ...loop.Event) (loop.State, error) {
	return l.update(func(loop.State) ([]loop.Event, error) { return events, nil })
}

// settle appends events and makes the loop durable up to them. The caller holds the files.
func (l *Loop) settle(events ...loop.Event) error {
	s, err := l.record(events...)
	if err != nil {
		return err
	}
	pins := s.Pins
	return l.journal.Settle(pins.Protected, pins.List, pins.Progress, pins.Apart)
}

// Note adds a remark to the log and the report. If that fails, so will the next event that matters.
func (l *Loop) Note(note loop.Note) {
	note.Text = loop.Excerpt(note.Text, loop.MaxMessage)
	_, _ = l.record(loop.Event{Noted: &note})
}

func (l *Loop) warn(text string) { l.Note(loop.Note{Text: text, Warning: true}) }

// now is the wall clock alone, as the journal will give it back.
func now() time.Time { return time.Now().UTC().Round(0) }

// mirrors reports whether the loop's work goes on in a container, out of this process's reach.
func (l *Loop) mirrors(s loop.State) bool { return s.Contract.Sandboxed && !l.project.options.Inside }

// repo returns the git work tree at dir, the project's root or a worker's tree.
func (l *Loop) repo(ctx context.Context, dir string) (*repo.Repo, error) {
	if known, ok := l.repos.Load(dir); ok {
		return known.(*repo.Repo), nil
	}
	tree := repo.Open(dir, l.ID)
	// A loop keeps its shadow even if the agent makes the project a repository.
	if s, _ := l.State(); dir == l.project.Root && (s.Shadow || s.ID == "" && !repo.IsRoot(dir)) {
		var err error
		if tree, err = repo.OpenShadow(ctx, dir, filepath.Join(l.project.dir, "shadow.git"), l.ID); err != nil {
			return nil, err
		}
	}
	tree.Log = l.project.options.Log
	l.repos.Store(dir, tree)
	return tree, nil
}

// memo holds what was made from the pinned files with one sum.
type memo[T any] struct {
	mu    sync.Mutex
	sum   string
	value T
	valid bool
}

func (m *memo[T]) get(sum string, load func() (T, error)) (T, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.valid || m.sum != sum {
		value, err := load()
		if err != nil {
			return value, err
		}
		m.sum, m.value, m.valid = sum, value, true
	}
	return m.value, nil
}

func (m *memo[T]) set(sum string, value T) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.sum, m.value, m.valid = sum, value, true
}
