// Package ui prints for a person. On a terminal it uses colour and symbols and
// keeps to the width; elsewhere it writes plain lines. It never asks the
// terminal anything, and lets no escape sequence but its own through.
package ui

import (
	"bytes"
	"io"
	"os"
	"strings"
	"sync"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"

	"ralph/loop/report"
	"ralph/loop/secret"
)

// Screen is a place to print to. It is safe for concurrent use. A failed write
// is dropped: a terminal that has gone must not end a loop.
type Screen struct {
	out  io.Writer
	look Look
	// columns gives the present width of a terminal; it is nil elsewhere.
	columns func() int

	mu      sync.Mutex
	pending bytes.Buffer
	// secrets is read when the first line is printed.
	secrets *secret.Set
}

// defaultWidth is for a terminal that does not know its size.
const defaultWidth = 80

// NewScreen returns a screen that prints to w. It reads NO_COLOR and TERM through getenv.
func NewScreen(w io.Writer, getenv func(string) string) *Screen {
	file, ok := w.(interface{ Fd() uintptr })
	if !ok || !term.IsTerminal(int(file.Fd())) || getenv("TERM") == "dumb" {
		return &Screen{out: w}
	}
	fd := int(file.Fd())
	return &Screen{out: w, look: Look{Symbols: true, Color: getenv("NO_COLOR") == ""}, columns: func() int {
		if width, _, err := term.GetSize(fd); err == nil && width > 0 {
			return width
		}
		return defaultWidth
	}}
}

// Look returns what the screen can show now.
func (s *Screen) Look() Look {
	look := s.look
	if s.columns != nil {
		look.Width = s.columns()
	}
	return look
}

// Text prints a block, such as a prompt, as it is but for control characters.
func (s *Screen) Text(text string) {
	if text != "" {
		s.print(strings.TrimSuffix(report.Clean(text), "\n"))
	}
}

// Warn prints a warning.
func (s *Screen) Warn(text string) { s.print(s.Look().warning(text)...) }

func (l Look) warning(text string) []string {
	lead := "warning: "
	if l.Symbols {
		lead = l.Badge(ToneBadge(report.Doubt)) + " "
	}
	return l.Hang(lead, Normal, report.OneLine(text))
}

// Error prints why a command failed. It is not wrapped, so that the fix it names can be copied.
func (s *Screen) Error(err error) {
	s.print(s.look.Paint(Red, "ralph:") + " " + strings.TrimSpace(report.Clean(err.Error())))
}

// print writes lines that are clean already.
func (s *Screen) print(lines ...string) {
	s.queue(lines)
	s.flush()
}

// maxPending is how many bytes may wait for a flush.
const maxPending = 64 << 10

// queue keeps lines for the next flush, with their secrets masked.
func (s *Screen) queue(lines []string) {
	s.mu.Lock()
	if s.secrets == nil {
		s.secrets = secret.New(os.Environ())
	}
	for _, line := range lines {
		s.pending.WriteString(s.secrets.Mask(strings.TrimRight(line, " ")))
		s.pending.WriteByte('\n')
	}
	full := s.pending.Len() >= maxPending
	s.mu.Unlock()
	if full {
		s.flush()
	}
}

func (s *Screen) flush() {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, _ = s.pending.WriteTo(s.out)
	s.pending.Reset()
}

// field is a labelled value. Lead, such as a badge or a bar, is painted already; the rest is not.
type field struct{ label, lead, value, aside string }

// fields sets values in a column beside their labels, and the asides of short values in another.
func (l Look) fields(fields []field) []string {
	width, valueWidth := 0, 0
	for _, f := range fields {
		width = max(width, ansi.StringWidth(report.OneLine(f.label)))
		if w := ansi.StringWidth(report.Join(" ", f.lead, report.OneLine(f.value))); f.aside != "" && w <= l.Width/2-width {
			valueWidth = max(valueWidth, w)
		}
	}
	var lines []string
	for _, f := range fields {
		lead := l.Paint(Faint, Pad(report.OneLine(f.label), width)) + "  "
		if f.lead != "" {
			lead += f.lead + " "
		}
		value := report.OneLine(f.value)
		if f.aside != "" {
			f.aside = "(" + report.OneLine(f.aside) + ")"
			value = Pad(value, width+2+valueWidth-ansi.StringWidth(lead))
		}
		lines = append(lines, l.withAside(lead, value, f.aside)...)
	}
	return lines
}

// withAside is Hang, followed by a faint remark on the same line if it fits there.
func (l Look) withAside(lead, text, aside string) []string {
	lines := l.Hang(lead, Normal, text)
	last := &lines[len(lines)-1]
	switch {
	case aside == "":
	case l.Width == 0 || ansi.StringWidth(*last+"  "+aside) <= l.Width:
		*last += "  " + l.Paint(Faint, aside)
	default:
		lines = append(lines, l.Hang(Pad("", ansi.StringWidth(lead)), Faint, aside)...)
	}
	return lines
}
