package journal

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"

	"ralph/loop"
)

// ErrDamaged marks a journal that cannot be trusted. A last line that a crash has cut short is not treated as damage.
var ErrDamaged = errors.New("is damaged")

// ErrMissing marks a journal whose files are not there.
var ErrMissing = errors.New("is missing")

// failure wraps an error from the journal's file. The parameter `attempt` is the verb for what has failed: "read",
// "lock" or "write".
func failure(attempt string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("the journal %w: %w", ErrMissing, err)
	}
	return fmt.Errorf("%s the journal: %w", attempt, err)
}

// Entry is an event, together with the position in the log at which the next event starts.
type Entry struct {
	Event  loop.Event
	Cursor int64
}

// Entries yields the events after the position `cursor` in the log, which is 0 or comes from an earlier read. It stops
// before a line that has not been written completely yet.
func (j *Journal) Entries(cursor int64) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		if err := j.read(cursor, func(entry Entry) bool { return yield(entry, nil) }); err != nil {
			yield(Entry{}, err)
		}
	}
}

func (j *Journal) read(cursor int64, yield func(Entry) bool) error {
	file, err := os.Open(j.Path())
	if err != nil {
		return failure("read", err)
	}
	defer func() { _ = file.Close() }()
	if !startsLine(file, cursor) {
		return loop.Problemf("%d is not a cursor of this loop's log", cursor).Fix("start again from 0")
	}
	lines := bufio.NewScanner(io.NewSectionReader(file, cursor, 1<<62))
	lines.Buffer(make([]byte, 32<<10), MaxLine+1)
	lines.Split(wholeLines)
	for lines.Scan() {
		start := cursor
		cursor += int64(len(lines.Bytes()))
		if start == 0 {
			if err := j.checkHeader(lines.Bytes()); err != nil {
				return err
			}
			continue
		}
		var event loop.Event
		if err := json.Unmarshal(lines.Bytes(), &event); err != nil {
			return j.damaged(start, err)
		}
		if event.At.IsZero() {
			return j.damaged(start, errors.New("the line is not an event"))
		}
		if !yield(Entry{event, cursor}) {
			return nil
		}
	}
	if err := lines.Err(); err != nil {
		return j.damaged(cursor, err)
	}
	return nil
}

func startsLine(file io.ReaderAt, cursor int64) bool {
	before := []byte{'\n'}
	if cursor != 0 {
		if _, err := file.ReadAt(before, cursor-1); err != nil {
			return false
		}
	}
	return before[0] == '\n'
}

// wholeLines is a [bufio.SplitFunc] that yields lines with their newline. It drops a last line that has no newline.
func wholeLines(data []byte, _ bool) (int, []byte, error) {
	if end := bytes.IndexByte(data, '\n'); end >= 0 {
		return end + 1, data[:end+1], nil
	}
	return 0, nil, nil
}

func (j *Journal) checkHeader(line []byte) error {
	var head header
	if err := json.Unmarshal(line, &head); err != nil || head.Format < 1 {
		return j.damaged(0, errors.New("its first line is not a journal's"))
	}
	if head.Format > Format {
		return loop.Problemf("%s has format %d, and this ralph reads up to %d", j.Path(), head.Format, Format).
			Fix("upgrade ralph")
	}
	return nil
}

func (j *Journal) damaged(offset int64, cause error) error {
	return loop.Problemf("the journal %s %v at byte %d: %v", j.Path(), ErrDamaged, offset, cause).
		Fix("repair that line, or start afresh with `ralph run --new`")
}
