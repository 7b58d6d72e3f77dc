package gate

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"

	"ralph/loop"
	"ralph/loop/testrun"
)

// maxLine is where a line that goes on and on is cut into pieces.
const maxLine = 64 << 10

// An output takes in any amount of a gate's output in flat memory. It logs the
// bytes, and keeps the head, the tail and the first failures of the plain text that they show.
type output struct {
	log   io.Writer
	limit int
	tests *testrun.Reader
	// refused is set if a program did not know a flag that ralph added.
	refused bool

	line       []byte
	head, tail []byte
	size       int64
	// failures holds whole lines, in a quarter of the limit.
	failures []byte
}

func (o *output) Write(p []byte) (int, error) {
	o.record(p)
	for rest := p; len(rest) > 0; {
		piece := rest[:min(len(rest), maxLine-len(o.line))]
		end := bytes.IndexByte(piece, '\n')
		if end >= 0 {
			piece = piece[:end+1]
		}
		o.line, rest = append(o.line, piece...), rest[len(piece):]
		if end >= 0 || len(o.line) == maxLine {
			o.flush()
		}
	}
	return len(p), nil
}

func (o *output) record(p []byte) {
	if o.log != nil {
		if _, err := o.log.Write(p); err != nil {
			o.log = nil
		}
	}
}

// remark adds a line of ralph's own after the end.
func (o *output) remark(text string) {
	o.record([]byte(text))
	o.show(plain(text))
}

// flush takes in the line so far.
func (o *output) flush() {
	text := plain(string(o.line))
	o.line = o.line[:0]
	o.refused = o.refused || testrun.Refused(text)
	o.show(o.tests.Read(text))
}

// end takes in the last line, and returns what the test runners said.
func (o *output) end() testrun.Report {
	o.flush()
	report, held := o.tests.End()
	o.show(held)
	return report
}

// show adds text to what the excerpt is taken from.
func (o *output) show(text string) {
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); testrun.IsFailure(line) && len(o.failures)+len(line) < o.limit/4 {
			o.failures = append(append(o.failures, '\n'), line...)
		}
	}
	o.size += int64(len(text))
	n := min(len(text), o.limit/2-len(o.head))
	o.head, o.tail = append(o.head, text[:n]...), append(o.tail, text[n:]...)
	if len(o.tail) > 2*o.limit {
		o.tail = append(o.tail[:0], o.tail[len(o.tail)-o.limit:]...)
	}
}

func (o *output) excerpt() string {
	if o.size <= int64(o.limit) {
		return strings.TrimSpace(strings.ToValidUTF8(string(o.head)+string(o.tail), ""))
	}
	head, tail := string(o.head), string(o.tail[len(o.tail)-(o.limit-len(o.head)):])
	shown, failures := head+tail, ""
	missing := func(line string) bool { return !strings.Contains(shown, line) }
	if slices.ContainsFunc(strings.Split(string(o.failures), "\n"), missing) {
		// They go last, because a screen shows only the last lines.
		head, failures = head[:len(head)-len(o.failures)], "\nThe first failures:"+string(o.failures)
	}
	return strings.TrimSpace(loop.Elide(head, o.size-int64(len(head)+len(tail)), tail+failures))
}

// plain removes escape sequences and control characters from a line. What a
// carriage return would write over is kept, on a line of its own.
func plain(line string) string {
	control := func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }
	if !strings.ContainsFunc(line, control) {
		return line
	}
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\r':
			return '\n'
		case control(r):
			return -1
		}
		return r
	}, strings.ReplaceAll(ansi.Strip(line), "\r\n", "\n"))
}
