package store

import (
	"cmp"
	"context"
	"iter"
	"os"
	"path/filepath"
	"sync"
	"time"

	"ralph/loop"
	"ralph/loop/journal"
	"ralph/loop/repo"
	"ralph/loop/report"
)

// Loop gives access to one loop's journal and files. It is safe for concurrent use.
type Loop struct {
	ID      string
	Project *Project
	Journal *journal.Journal
	// Runs gives access to the loop's prompts and logs, which are in .ralph/runs.
	Runs *RunFiles
	// Clock, if set, is the timestamp that new events get in place of the current time. ralph sets it only while it
	// recovers a loop whose driver has died, and only on a private Loop from [Project.Unshared].
	Clock time.Time

	dir     string
	filesMu sync.Mutex

	repoMu sync.Mutex
	repo   *repo.Repo
}

// Unshared returns a new handle on a loop, which is not shared with any other caller in this process. The loop need not
// exist yet.
func (p *Project) Unshared(id string) *Loop {
	dir := filepath.Join(p.dir, loopsDir, id)
	runs := &RunFiles{project: p, id: id, fallback: filepath.Join(dir, "files")}
	return &Loop{ID: id, Project: p, Journal: journal.Open(dir), Runs: runs, dir: dir}
}

// Dir is the loop's private folder in the state directory.
func (l *Loop) Dir() string { return l.dir }

const workspacesDir = "workspaces"

// WorkspacesDir returns the folder that holds a subfolder for each copy of the project that the loop has made.
func (l *Loop) WorkspacesDir() string { return filepath.Join(l.dir, workspacesDir) }

// SetupDir returns the folder that holds git's hooks and settings as they were when the loop started. See [repo.Setup].
func (l *Loop) SetupDir() string { return filepath.Join(l.dir, "git") }

// ReportsDir returns the folder that holds the result of each test in the latest runs of the gates.
func (l *Loop) ReportsDir() string { return filepath.Join(l.dir, "tests") }

// KeptDir returns the folder for files that are in no commit and that would otherwise be lost. ralph never deletes that
// folder.
func (l *Loop) KeptDir() string { return filepath.Join(l.dir, "kept") }

// Ref returns the full name of a git ref that belongs to the loop.
func (l *Loop) Ref(name string) string { return "refs/ralph/" + l.ID + "/" + repo.RefName(name) }

// Begin writes the loop's first event, and makes the loop the project's latest loop.
func (l *Loop) Begin(first loop.Event) error {
	// The loop is added to the project's live loops before its journal is created. In the other order, a crash could
	// leave a journal that recovery would never find.
	if err := l.Project.MarkLive(l); err != nil {
		return err
	}
	if _, err := journal.Create(l.dir, first); err != nil {
		return err
	}
	s, err := l.State()
	if err == nil {
		l.Project.Observe(s, first)
	}
	return err
}

// State returns the loop's state after all events in the journal.
func (l *Loop) State() (loop.State, error) {
	s, _, err := l.Journal.State()
	return l.withCurrentRoot(s), err
}

// withCurrentRoot returns s with the project's current path, since the project may have moved after the loop began.
func (l *Loop) withCurrentRoot(s loop.State) loop.State {
	s.Project = l.Project.Root
	return s
}

// Cursor is the position after the journal's last event.
func (l *Loop) Cursor() (int64, error) {
	_, cursor, err := l.Journal.State()
	return cursor, err
}

// RunnerDied returns the status and the reason to give for a loop whose runner process has died without recording how
// the loop ended.
func RunnerDied() loop.End {
	return loop.End{Status: loop.StatusInterrupted, Reason: "its runner died", Unfinished: true}
}

// Status returns the loop's state for display. Unlike State, it shows a loop whose runner has died as interrupted.
func (l *Loop) Status() (loop.State, error) {
	s, err := l.State()
	if err != nil || !s.Status.Live() || s.Contract.Driver != loop.DriverRunner || l.DriveLock().IsHeld() {
		return s, err
	}
	// The journal is read again, because ralph's runner may have ended the loop and released the lock since the first
	// reading.
	s, err = l.State()
	if err == nil && s.Status.Live() {
		s.End = RunnerDied()
	}
	return s, err
}

// Events yields every event.
func (l *Loop) Events() iter.Seq2[loop.Event, error] {
	return func(yield func(loop.Event, error) bool) {
		for entry, err := range l.Journal.Entries(0) {
			if !yield(entry.Event, err) {
				return
			}
		}
	}
}

// Update calls the function `decide` with the current state, and appends the events that `decide` returns. No other
// process can append in between. Update masks secrets in the events, so that no secret reaches a report or anything
// else that is made from the journal. It passes each event to [Project.Observe], and returns the new state.
func (l *Loop) Update(decide func(loop.State) ([]loop.Event, error)) (loop.State, error) {
	var state loop.State
	changes, err := l.Journal.Update(func(s loop.State) ([]loop.Event, error) {
		state = l.withCurrentRoot(s)
		events, err := decide(state)
		for i := range events {
			events[i] = Masked(l.Project, events[i])
			events[i].At = cmp.Or(events[i].At, l.Clock, Now())
		}
		return events, err
	})
	for _, change := range changes {
		state = l.withCurrentRoot(change.State)
		l.Project.Observe(state, change.Event)
	}
	return state, err
}

// Observe announces an event that this process has appended. It wakes the callers of [Project.Changed], may write to
// the debug log, and calls [Options.OnEvent].
func (p *Project) Observe(state loop.State, event loop.Event) {
	p.changes.wake()
	line := p.Options.Log.Debug()
	if line.Enabled() && (report.IsBookkeeping(event) || state.Contract.Driver != loop.DriverRunner) {
		line.Str("loop", state.ID).Msg(report.Describe(event))
	}
	if p.Options.OnEvent != nil {
		p.Options.OnEvent(state, event)
	}
}

// Record appends events without looking at the loop's state first.
func (l *Loop) Record(events ...loop.Event) (loop.State, error) {
	return l.Update(func(loop.State) ([]loop.Event, error) { return events, nil })
}

// RecordUndone appends an event for each edit that was taken back.
func (l *Loop) RecordUndone(undone ...loop.Undo) error {
	if len(undone) == 0 {
		return nil
	}
	events := make([]loop.Event, len(undone))
	for i := range undone {
		events[i].Undid = &undone[i]
	}
	_, err := l.Record(events...)
	return err
}

// Note adds a remark to the log and the report. It ignores an error from writing the journal, because writing the next
// important event would fail too.
func (l *Loop) Note(note loop.Note) {
	note.Text = loop.Excerpt(note.Text, loop.MaxMessage)
	_, _ = l.Record(loop.Event{Noted: &note})
}

// Warn adds a warning to the log and the report.
func (l *Loop) Warn(text string) { l.Note(loop.Note{Text: text, Warning: true}) }

// Now returns the time in UTC and without a monotonic reading, so that it is the same when read back from the journal.
func Now() time.Time { return time.Now().UTC().Round(0) }

// Repo returns the project's git repository. If the project was not a repository when the loop began, it returns
// shadow.git in the state folder, which holds the checkpoints instead.
func (l *Loop) Repo(ctx context.Context) (*repo.Repo, error) {
	l.repoMu.Lock()
	defer l.repoMu.Unlock()
	if l.repo != nil {
		return l.repo, nil
	}
	root := l.Project.Root
	git := repo.Open(root, l.ID)
	s, _ := l.State()
	if s.Shadow || s.ID == "" && !repo.IsRoot(root) {
		shadow, err := repo.OpenShadow(ctx, root, filepath.Join(l.Project.dir, "shadow.git"), l.ID)
		if err != nil {
			return nil, err
		}
		git = shadow
	}
	git.Log = l.Project.Options.Log
	if s.Contract.Sandboxed {
		git.RunNoHooks()
	}
	l.repo = git
	return git, nil
}

// ForgetRepo makes the next call of Repo open the repository again, so that a new contract takes effect.
func (l *Loop) ForgetRepo() {
	l.repoMu.Lock()
	defer l.repoMu.Unlock()
	l.repo = nil
}

// Discard deletes a loop that could not be started.
func (l *Loop) Discard() { _ = os.RemoveAll(l.dir) }
