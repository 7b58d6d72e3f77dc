// Package journal owns a loop's folder in the state directory: the append-only
// event log that is the truth, the snapshot that saves folding all of it, and
// the pinned copies of files that the events name.
//
// Any number of processes may read and append. docs/architecture.md describes the format.
package journal

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/gofrs/flock"

	"ralph/loop"
	"ralph/loop/folder"
)

// Format is the version of the journal that this ralph writes.
const Format = 1

// MaxLine is the size limit of one event.
const MaxLine = 16 << 20

const fileName = "journal.jsonl"

// header is a journal's first line.
type header struct {
	Format int `json:"ralph_journal"`
}

// Journal is one loop's log. It is safe for concurrent use.
type Journal struct {
	dir  string
	lock *flock.Flock

	mu sync.Mutex
	// folded is the state at the end of the lines read so far, and saved is the snapshot's offset.
	folded snapshot
	saved  int64

	// settling is held from a Settle until the disk has done its part.
	settling sync.Mutex
	settled  settlement
}

// Create starts a journal in a new folder with the event that starts its loop.
func Create(dir string, first loop.Event) (*Journal, error) {
	lines, err := encode(loop.State{}, []loop.Event{first})
	if err != nil {
		return nil, err
	}
	j := Open(dir)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("create the journal: %w", err)
	}
	head := fmt.Appendf(nil, "{\"ralph_journal\":%d}\n", Format)
	file := folder.File{Data: append(head, lines...), Mode: 0o600}
	if err := folder.Folder(dir).Write(filepath.Base(j.Path()), file); err != nil {
		return nil, fmt.Errorf("create the journal: %w", err)
	}
	return j, j.Sync()
}

// Open returns the journal in dir. It reads nothing yet.
func Open(dir string) *Journal {
	return &Journal{dir: dir, lock: flock.New(filepath.Join(dir, "journal.lock"))}
}

// Remove deletes the log and its snapshot, if they exist.
func (j *Journal) Remove() error {
	if err := os.RemoveAll(j.snapshotPath()); err != nil {
		return err
	}
	return os.RemoveAll(j.Path())
}

// Path is the log's file.
func (j *Journal) Path() string { return filepath.Join(j.dir, fileName) }

// State folds the events that it has not read yet, and returns the result with
// the cursor after the last event.
func (j *Journal) State() (loop.State, int64, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	err := j.catchUp()
	return j.folded.State, j.folded.Offset, err
}

func (j *Journal) catchUp() error {
	info, err := os.Stat(j.Path())
	switch {
	case err != nil:
		return failure("read", err)
	case info.Size() < j.folded.Offset:
		return j.damaged(info.Size(), errors.New("it has become shorter"))
	case j.folded.Offset == 0:
		j.folded = j.readSnapshot()
		j.saved = j.folded.Offset
	}
	if info.Size() > j.folded.Offset {
		for entry, err := range j.Entries(j.folded.Offset) {
			if err != nil {
				return err
			}
			if err := j.folded.State.Admits(entry.Event); err != nil {
				return j.damaged(j.folded.Offset, err)
			}
			j.folded.State, j.folded.Offset = j.folded.State.Apply(entry.Event), entry.Cursor
		}
	}
	if j.folded.State.ID == "" {
		return j.damaged(0, errors.New("it holds no loop"))
	}
	return nil
}

// Update appends the events that decide returns for the present state, with no
// other process in between. It returns the state after each of them.
func (j *Journal) Update(decide func(loop.State) ([]loop.Event, error)) ([]Change, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if err := j.lock.Lock(); err != nil {
		return nil, failure("lock", err)
	}
	defer func() { _ = j.lock.Unlock() }()
	if err := j.catchUp(); err != nil {
		return nil, err
	}
	events, err := decide(j.folded.State)
	if err != nil || len(events) == 0 {
		return nil, err
	}
	lines, err := encode(j.folded.State, events)
	if err != nil {
		return nil, err
	}
	if err := j.append(lines); err != nil {
		return nil, failure("write", err)
	}
	// The state is folded from what was written, so that it is the same after a replay.
	changes := make([]Change, 0, len(events))
	for line := range bytes.Lines(lines) {
		var event loop.Event
		if err := json.Unmarshal(line, &event); err != nil {
			return nil, fmt.Errorf("read the journal back: %w", err)
		}
		j.folded.State = j.folded.State.Apply(event)
		j.folded.Offset += int64(len(line))
		changes = append(changes, Change{Entry{event, j.folded.Offset}, j.folded.State})
	}
	j.saveSnapshot()
	return changes, nil
}

// Change is an event that was appended, and the state after it.
type Change struct {
	Entry
	State loop.State
}

func encode(state loop.State, events []loop.Event) ([]byte, error) {
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	encoder.SetEscapeHTML(false)
	for _, event := range events {
		before := lines.Len()
		if err := errors.Join(state.Admits(event), encoder.Encode(event)); err != nil {
			return nil, fmt.Errorf("record an event: %w", err)
		}
		if lines.Len()-before > MaxLine {
			return nil, fmt.Errorf("record an event: it is over the limit of %d MiB", MaxLine>>20)
		}
		state = state.Apply(event)
	}
	return lines.Bytes(), nil
}

// append writes lines after the last whole line, over any torn one. On a full disk it leaves none of them.
func (j *Journal) append(lines []byte) error {
	file, err := os.OpenFile(j.Path(), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	if info, statErr := file.Stat(); statErr != nil || info.Size() > j.folded.Offset {
		err = file.Truncate(j.folded.Offset)
	}
	if err == nil {
		if _, err = file.WriteAt(lines, j.folded.Offset); err != nil {
			_ = file.Truncate(j.folded.Offset)
		}
	}
	return errors.Join(err, file.Close())
}

// Sync makes what was appended survive a power cut. A killed process loses nothing without it.
func (j *Journal) Sync() error {
	j.settling.Lock()
	defer j.settling.Unlock()
	return errors.Join(j.settled.err, syncFile(j.Path()))
}

func syncFile(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err == nil {
		err = errors.Join(file.Sync(), file.Close())
	}
	if err != nil {
		return failure("write", err)
	}
	return nil
}
