package agent

import "bytes"

const (
	// maxLine is the length of the longest line of output that is parsed. A longer line is only copied to
	// [Request.Raw].
	maxLine = 32 << 20
	// longLine is the length above which a line gets a buffer of its own, which is dropped after the line.
	longLine = 1 << 20
)

// lineSplitter splits a stream into lines. It reuses one buffer, so that ordinary lines allocate no memory.
type lineSplitter struct {
	// onLine gets each line that is not blank. It must not keep the slice, because the next line overwrites it.
	onLine func(line []byte)
	// pending is the start of a line whose end has not arrived yet.
	pending []byte
	// tooLong says that the current line is over maxLine, and is being skipped.
	tooLong bool
}

func (s *lineSplitter) write(p []byte) {
	for len(p) > 0 {
		part, rest, isComplete := bytes.Cut(p, []byte{'\n'})
		s.add(part)
		if isComplete {
			s.flush()
		}
		p = rest
	}
}

// add appends a part of the current line to what has arrived of that line.
func (s *lineSplitter) add(part []byte) {
	size := len(s.pending) + len(part)
	if s.tooLong || size > maxLine {
		s.tooLong = true
		s.pending = nil
		return
	}
	if size > longLine && cap(s.pending) < maxLine {
		// The buffer of a long line is grown to maxLine in one step. That uses less memory than growing it many times,
		// because the operating system allocates only the pages that are written to.
		s.pending = append(make([]byte, 0, maxLine), s.pending...)
	}
	s.pending = append(s.pending, part...)
}

// flush ends the current line, and passes it to onLine.
func (s *lineSplitter) flush() {
	if line := bytes.TrimSpace(s.pending); len(line) > 0 {
		s.onLine(line)
	}
	s.pending = s.pending[:0]
	s.tooLong = false
	if cap(s.pending) > longLine {
		s.pending = nil
	}
}
