package control

import (
	"context"
	"maps"
	"os"
	"slices"
	"sync"

	"ralph/loop"
	"ralph/loop/agent"
	"ralph/loop/journal"
	"ralph/loop/store"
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
	// shown is the host's loop files as ralph last read or wrote them.
	shown journal.Files
}

// Parcel is what one side has to tell the other.
type Parcel struct {
	Events []loop.Event `json:"events,omitempty"`
	// Pinned holds the trusted copies that the events name, and Files the loop files that no pin covers.
	Pinned []journal.Files `json:"pinned,omitempty"`
	Files  journal.Files   `json:"files,omitempty"`
	// PauseFile says that the host has one.
	PauseFile bool `json:"pause_file,omitempty"`
}

// Mirror returns the host's side. Its first parcel is the whole history.
func (l *Loop) Mirror(clone bool) *Mirror {
	return &Mirror{loop: l, clone: clone, theirs: map[int64]bool{}}
}

// Outgoing returns what has happened on this side since the last call.
func (m *Mirror) Outgoing() (parcel Parcel, err error) {
	l, onHost := m.loop, !m.loop.project.Options.Inside
	if onHost && m.clone {
		parcel.PauseFile = l.hasSignal(store.PauseFile)
		if l.hasSignal(store.DoneFile) && l.removeSignal(store.DoneFile) == nil {
			_, _ = l.Record(loop.Event{Requested: loop.RequestStop, Why: doneReason})
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	s, end, err := l.Journal.State()
	if err != nil {
		return parcel, err
	}
	first := m.cursor == 0
	for entry, err := range l.Journal.Entries(m.cursor) {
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
	for _, sum := range s.NeededPins() {
		if sum != "" && !slices.Contains(m.sent, sum) && (first || !onHost) {
			files, err := l.Journal.Pinned(sum)
			if err != nil {
				return parcel, err
			}
			parcel.Pinned = append(parcel.Pinned, files)
		}
	}
	m.sent = s.NeededPins()
	// A person may edit the host's files while the loop rests, and an agent the sandbox's while it runs.
	if m.clone && (onHost && (first || s.Status == loop.StatusPaused) || !onHost && len(parcel.Events) > 0) {
		parcel.Files = m.loopFiles(s, onHost)
		m.shown = maps.Clone(parcel.Files)
	}
	return parcel, err
}

func (m *Mirror) pin(parcel Parcel) error {
	for _, files := range parcel.Pinned {
		if _, err := m.loop.Journal.Pin(files); err != nil {
			return err
		}
	}
	return nil
}

// Receive takes in the other side's parcel, and tells the observers.
func (m *Mirror) Receive(ctx context.Context, parcel Parcel) error {
	l, onHost := m.loop, !m.loop.project.Options.Inside
	if err := m.pin(parcel); err != nil {
		return err
	}
	// Files come first, so that whoever an event wakes finds them.
	if m.clone {
		var err error
		if onHost {
			err = m.show(ctx, parcel)
		} else {
			err = parcel.writeFiles(l.project.Files())
		}
		if err != nil {
			return err
		}
	}
	for i, event := range parcel.Events {
		parcel.Events[i].At = store.Now() // the two clocks may differ
		if event.Learned != nil && m.clone {
			_, _ = l.project.Guardrails().Add(*event.Learned) // the event keeps it too
		}
	}
	m.mu.Lock()
	changes, err := l.Journal.Update(func(loop.State) ([]loop.Event, error) { return parcel.Events, nil })
	for _, change := range changes {
		m.theirs[change.Cursor] = true
	}
	m.mu.Unlock()
	for _, change := range changes {
		l.project.Observe(change.State, change.Event)
	}
	judged := slices.ContainsFunc(parcel.Events, func(e loop.Event) bool { return e.Judged != nil })
	if err != nil || !onHost || !judged && len(parcel.Pinned) == 0 {
		return err
	}
	s, err := l.State()
	if err != nil {
		return err
	}
	return l.Journal.Settle(s.NeededPins()...)
}

// Agent tells the host's observers what an agent in the sandbox does.
func (m *Mirror) Agent(worker int, event agent.Event) {
	if observe := m.loop.project.onAgent; observe != nil {
		observe(worker, event)
	}
}

// RunDir opens the folder of the loop's run files.
func (m *Mirror) RunDir() (*os.Root, error) { return m.loop.Runs.Dir() }
