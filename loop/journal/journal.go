// Package journal owns a loop's folder in the state directory. The folder has the append-only log of events, a snapshot
// that saves reading the whole log, and the trusted copies of files that the events name.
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
	// folded is the loop's state after the lines that have been read so far, together with the position in the log
	// after those lines.
	folded snapshot
	// snapshotOffset is the position in the log up to which snapshot.json is known to include the events.
	snapshotOffset int64

	// syncing is locked by [Journal.Settle], and stays locked until Settle's background write to disk has finished.
	syncing  sync.Mutex
	lastSync syncResult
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

// Path is the log's file.
func (j *Journal) Path() string { return filepath.Join(j.dir, fileName) }

// State reads any new events and applies them. It returns the loop's state, and the position in the log after the last
// event.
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
		j.snapshotOffset = j.folded.Offset
	}
	if info.Size() > j.folded.Offset {
		for entry, err := range j.Entries(j.folded.Offset) {
			if err != nil {
				return err
			}
			if err := j.folded.State.Admits(entry.Event); err != nil {
				return j.damaged(j.folded.Offset, err)
			}
			j.folded.State = j.folded.State.Apply(entry.Event)
			j.folded.Offset = entry.Cursor
		}
	}
	if j.folded.State.ID == "" {
		return j.damaged(0, errors.New("it holds no loop"))
	}
	return nil
}

// Update calls the function `decide` with the current state, and appends the events that `decide` returns. No other
// process can append in between. Update returns each event with the state after it.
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

	// The new events are applied as they are decoded from the lines just written. That gives exactly the state that a
	// later reader of the journal will get.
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
		admitErr := state.Admits(event)
		encodeErr := encoder.Encode(event)
		if err := errors.Join(admitErr, encodeErr); err != nil {
			return nil, fmt.Errorf("record an event: %w", err)
		}
		if lines.Len()-before > MaxLine {
			return nil, fmt.Errorf("record an event: it is over the limit of %d MiB", MaxLine>>20)
		}
		state = state.Apply(event)
	}
	return lines.Bytes(), nil
}

// append writes lines after the log's last whole line, and drops any half-written line that a crash has left there.
// If the write fails, as on a full disk, none of the lines stay in the log.
func (j *Journal) append(lines []byte) error {
	file, err := os.OpenFile(j.Path(), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	writeErr := replaceTail(file, j.folded.Offset, lines)
	closeErr := file.Close()
	return errors.Join(writeErr, closeErr)
}

// replaceTail replaces everything after the position `offset` in a file with `data`. If the write fails, the file ends
// at `offset`.
func replaceTail(file *os.File, offset int64, data []byte) error {
	if info, err := file.Stat(); err != nil || info.Size() > offset {
		if err := file.Truncate(offset); err != nil {
			return err
		}
	}
	_, err := file.WriteAt(data, offset)
	if err != nil {
		_ = file.Truncate(offset)
	}
	return err
}

// Sync writes the appended events to disk, so that they survive a power cut. They survive a killed process even without
// Sync.
func (j *Journal) Sync() error {
	j.syncing.Lock()
	defer j.syncing.Unlock()
	err := syncFile(j.Path())
	return errors.Join(j.lastSync.err, err)
}

func syncFile(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return failure("write", err)
	}
	syncErr := file.Sync()
	closeErr := file.Close()
	if err := errors.Join(syncErr, closeErr); err != nil {
		return failure("write", err)
	}
	return nil
}
