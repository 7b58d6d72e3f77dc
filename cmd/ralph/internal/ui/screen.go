// Package ui prints ralph's output for a person to read. On a terminal it uses colour and symbols and keeps to the
// terminal's width. Elsewhere it writes plain lines. It never sends the terminal a query, and it removes escape
// sequences from outside text, such as an agent's output.
package ui

import (
	"bytes"
	"io"
	"os"
	"strings"
	"sync"

	"golang.org/x/term"

	"ralph/loop/report"
	"ralph/loop/secret"
)

// Screen is a terminal, pipe or file to print to. It is safe for concurrent use. Write errors are ignored, because a
// closed terminal must not end a loop.
type Screen struct {
	out  io.Writer
	look Look
	// columns returns the terminal's current width. It is nil if the screen does not print to a terminal, or if TERM is
	// "dumb".
	columns func() int

	mu      sync.Mutex
	pending bytes.Buffer
	// secrets holds the values to mask. They are read from the environment when the first line is printed.
	secrets *secret.Set
}

// defaultWidth is the width assumed for a terminal that does not report its size.
const defaultWidth = 80

// NewScreen returns a screen that prints to w. It reads NO_COLOR and TERM through getenv.
func NewScreen(w io.Writer, getenv func(string) string) *Screen {
	file, ok := w.(interface{ Fd() uintptr })
	if !ok || !term.IsTerminal(int(file.Fd())) || getenv("TERM") == "dumb" {
		return &Screen{out: w}
	}
	fd := int(file.Fd())
	columns := func() int {
		if width, _, err := term.GetSize(fd); err == nil && width > 0 {
			return width
		}
		return defaultWidth
	}
	look := Look{Symbols: true, Color: getenv("NO_COLOR") == ""}
	return &Screen{out: w, look: look, columns: columns}
}

// Look returns what the screen can show: whether it has colour and symbols, and its current width.
func (s *Screen) Look() Look {
	look := s.look
	if s.columns != nil {
		look.Width = s.columns()
	}
	return look
}

// Text prints a block of text, such as a prompt, without wrapping it. Control characters are removed.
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

// Error prints why a command failed. The message is not wrapped, so that a command in it can be copied.
func (s *Screen) Error(err error) {
	s.print(s.look.Paint(Red, "ralph:") + " " + strings.TrimSpace(report.Clean(err.Error())))
}

// print writes the lines immediately. The caller must already have removed any control characters that ralph did not
// add itself.
func (s *Screen) print(lines ...string) {
	s.queue(lines)
	s.flush()
}

// maxPending is how many bytes may wait for a flush.
const maxPending = 64 << 10

// queue masks any secrets in the lines, and adds the lines to the buffer that the next flush writes. It flushes the
// buffer itself if the buffer is full.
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
