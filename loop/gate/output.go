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

// maxLine is the size in bytes at which a very long line of output is cut into pieces.
const maxLine = 64 << 10

// An output receives a gate's output, of any size, in a fixed amount of memory. It copies the bytes to the log. For the
// excerpt, it keeps the start and the end of the plain text, and the first lines that report failed tests.
type output struct {
	log io.Writer
	// limit is the size of the excerpt, in bytes.
	limit int
	tests *testrun.Reader
	// refused is true once the gate's output has shown that a program rejected a flag. ralph adds flags for test
	// runners to the gate's environment, and the rejected flag may be one of them.
	refused bool

	// line is the current line, whose end has not yet been written.
	line []byte
	// head and tail are the start and the end of the gate's output, as plain text. The field `size` is the length of
	// the whole text, including the part between them.
	head, tail []byte
	size       int64
	// failures holds the first lines of the gate's output that report failed tests. They may fill at most a quarter of
	// the excerpt.
	failures []byte
}

func (o *output) Write(p []byte) (int, error) {
	o.writeLog(p)
	for rest := p; len(rest) > 0; {
		piece := rest[:min(len(rest), maxLine-len(o.line))]
		end := bytes.IndexByte(piece, '\n')
		if end >= 0 {
			piece = piece[:end+1]
		}
		o.line = append(o.line, piece...)
		rest = rest[len(piece):]
		if end >= 0 || len(o.line) == maxLine {
			o.endLine()
		}
	}
	return len(p), nil
}

// writeLog copies bytes to the log. After one error, the log is not written to again.
func (o *output) writeLog(p []byte) {
	if o.log != nil {
		if _, err := o.log.Write(p); err != nil {
			o.log = nil
		}
	}
}

// addRemark appends a message from ralph to the log and the excerpt, after the gate has ended.
func (o *output) addRemark(text string) {
	o.writeLog([]byte(text))
	o.keep(plainText(text))
}

// endLine processes one finished line of the gate's output. It looks for test results in the line, and stores the
// line's readable text for the excerpt.
func (o *output) endLine() {
	text := plainText(string(o.line))
	o.line = o.line[:0]
	o.refused = o.refused || testrun.Refused(text)
	o.keep(o.tests.Read(text))
}

// end processes the last line, and returns the report of the test runners.
func (o *output) end() testrun.Report {
	o.endLine()
	report, held := o.tests.End()
	o.keep(held)
	return report
}

// keep stores the parts of text that the excerpt may need: the start and the end of the whole output, and the first
// lines that report failed tests.
func (o *output) keep(text string) {
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if testrun.IsFailure(line) && len(o.failures)+len(line) < o.limit/4 {
			o.failures = append(o.failures, '\n')
			o.failures = append(o.failures, line...)
		}
	}

	o.size += int64(len(text))
	n := min(len(text), o.limit/2-len(o.head))
	o.head = append(o.head, text[:n]...)
	o.tail = append(o.tail, text[n:]...)
	if len(o.tail) > 2*o.limit {
		o.tail = append(o.tail[:0], o.tail[len(o.tail)-o.limit:]...)
	}
}

// excerpt returns the gate's output as plain text, if that text fits in o.limit bytes. Otherwise it returns the start
// and the end of the text. If that would hide any of the first lines that report failed tests, those lines are added at
// the end.
func (o *output) excerpt() string {
	if o.size <= int64(o.limit) {
		return strings.TrimSpace(strings.ToValidUTF8(string(o.head)+string(o.tail), ""))
	}

	head := string(o.head)
	tail := string(o.tail[len(o.tail)-(o.limit-len(o.head)):])
	shown := head + tail
	failures := ""
	missing := func(line string) bool { return !strings.Contains(shown, line) }
	if slices.ContainsFunc(strings.Split(string(o.failures), "\n"), missing) {
		// The failures go at the end, because a screen shows only the last lines of an excerpt.
		head = head[:len(head)-len(o.failures)]
		failures = "\nThe first failures:" + string(o.failures)
	}
	return strings.TrimSpace(loop.Elide(head, o.size-int64(len(head)+len(tail)), tail+failures))
}

// plainText removes escape sequences and control characters from a line. A carriage return becomes a line break, so
// that the text which a terminal would overwrite is kept.
func plainText(line string) string {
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
