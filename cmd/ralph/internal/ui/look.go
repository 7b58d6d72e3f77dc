package ui

import (
	"strings"

	"github.com/charmbracelet/x/ansi"

	"ralph/loop/report"
)

// Look says what a terminal, pipe or file can show. The zero Look means plain text with lines of any length.
type Look struct {
	Symbols, Color bool
	// Width is the number of columns. Zero means that there is no limit.
	Width int
}

// Ink is the escape sequence for a colour or a font weight. Only colours of the terminal's own palette are used, so
// that the text is readable in every theme.
type Ink string

// These are all the colours and font weights that ralph uses.
const (
	Normal Ink = ""
	Bold   Ink = "\x1b[1m"
	Faint  Ink = "\x1b[2m"
	Red    Ink = "\x1b[31m"
	Green  Ink = "\x1b[32m"
	Yellow Ink = "\x1b[33m"
	Cyan   Ink = "\x1b[36m"
)

// Paint returns `text` in the colour or font weight `ink`. It returns the text unchanged if the output has no colour.
func (l Look) Paint(ink Ink, text string) string {
	if !l.Color || ink == Normal || text == "" {
		return text
	}
	return string(ink) + text + ansi.ResetStyle
}

// factSeparator separates short pieces of information, such as a time and a cost, that share a line on a terminal.
const factSeparator = " · "

// join puts short pieces of information on one line with separators between them, and leaves out empty ones.
func (l Look) join(facts ...string) string {
	if l.Symbols {
		return report.Join(factSeparator, facts...)
	}
	return report.Join("; ", facts...)
}

// minBar is the fewest columns in which a progress bar is still worth drawing.
const minBar = 4

// Bar draws a progress bar that is `width` columns wide. The parameter `share` is the filled fraction, from 0 to 1. It
// is rounded down, so the bar is full only at 1. In plain text there is no bar.
func (l Look) Bar(ink Ink, share float64, width int) string {
	if !l.Symbols || width < minBar {
		return ""
	}
	filled := int(float64(width) * min(max(share, 0), 1))
	return l.Paint(ink, strings.Repeat("━", filled)) + l.Paint(Faint, strings.Repeat("─", width-filled))
}

// Cut shortens a line that is wider than l.Width, and ends it with an ellipsis.
func (l Look) Cut(line string) string {
	if l.Width == 0 || len(line) <= l.Width {
		return line
	}
	// This is a fast path for printable ASCII, which most lines of an agent's output are. Slicing such a line is
	// several times faster than calling ansi.Truncate.
	if !strings.ContainsFunc(line[:l.Width+1], func(r rune) bool { return r < ' ' || r > '~' }) {
		return line[:l.Width-1] + "…"
	}
	return ansi.Truncate(line, l.Width, "…")
}

// Pad fills text with spaces up to width columns.
func Pad(text string, width int) string {
	return text + strings.Repeat(" ", max(width-ansi.StringWidth(text), 0))
}

// Hang returns `lead` followed by `text`, wrapped with a hanging indent: the later lines of the text start in the same
// column as its first line. The text gets the colour or font weight `ink`.
func (l Look) Hang(lead string, ink Ink, text string) []string {
	if l.Width == 0 {
		return []string{lead + l.Paint(ink, text)}
	}
	indent := ansi.StringWidth(lead)
	lines := wrap(text, max(l.Width-indent, 1))
	for i, line := range lines {
		lines[i] = lead + l.Paint(ink, line)
		lead = strings.Repeat(" ", indent)
	}
	return lines
}

// wrap breaks text into lines of at most `width` columns. It breaks at a factSeparator where possible, and otherwise at
// a space. Unlike ansi.Wrap, it never breaks at a hyphen, so flags and git refs stay whole.
func wrap(text string, width int) []string {
	var lines []string
	for ansi.StringWidth(text) > width {
		head := ansi.Truncate(text, width, "")
		if head == "" || !strings.HasPrefix(text, head) {
			return append(lines, strings.Split(ansi.Hardwrap(text, width, false), "\n")...)
		}
		end, next := len(head), len(head)
		for _, gap := range []string{factSeparator, " "} {
			if i := strings.LastIndex(text[:min(len(head)+len(gap), len(text))], gap); i > 0 {
				end, next = i, i+len(gap)
				break
			}
		}
		lines = append(lines, strings.TrimRight(text[:end], " "))
		text = strings.TrimLeft(text[next:], " ")
	}
	return append(lines, text)
}
