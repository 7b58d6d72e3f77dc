package ui

import (
	"strings"

	"github.com/charmbracelet/x/ansi"

	"ralph/loop"
	"ralph/loop/report"
)

// Look is what a destination can show. The zero Look is plain text of any width.
type Look struct {
	Symbols, Color bool
	// Width is the number of columns; zero is unlimited.
	Width int
}

// Ink is a colour or a weight. Only the terminal's own palette is used, so that every theme works.
type Ink string

// The inks.
const (
	Normal Ink = ""
	Bold   Ink = "\x1b[1m"
	Faint  Ink = "\x1b[2m"
	Red    Ink = "\x1b[31m"
	Green  Ink = "\x1b[32m"
	Yellow Ink = "\x1b[33m"
	Cyan   Ink = "\x1b[36m"
)

// Paint returns text in ink.
func (l Look) Paint(ink Ink, text string) string {
	if !l.Color || ink == Normal || text == "" {
		return text
	}
	return string(ink) + text + ansi.ResetStyle
}

// Badge is a state as one symbol or, where there are none, as a word.
type Badge struct {
	Symbol, Word string
	Ink          Ink
}

// Badge returns b as l shows it.
func (l Look) Badge(b Badge) string {
	if l.Symbols {
		return l.Paint(b.Ink, b.Symbol)
	}
	return b.Word
}

// ToneBadge is the badge of a piece of news.
func ToneBadge(tone report.Tone) Badge {
	switch tone {
	case report.Good:
		return Badge{"✓", "ok  ", Green}
	case report.Doubt:
		return Badge{"!", "note", Yellow}
	case report.Bad:
		return Badge{"✗", "FAIL", Red}
	default:
		return Badge{"•", "info", Cyan}
	}
}

// MarkBadge is the badge of a task.
func MarkBadge(mark loop.Mark) Badge {
	switch mark {
	case loop.Done:
		return Badge{"✓", string(mark), Green}
	case loop.Provisional, loop.Awaiting:
		return Badge{"◐", string(mark), Yellow}
	case loop.Blocked:
		return Badge{"✗", string(mark), Red}
	case loop.Skipped:
		return Badge{"–", string(mark), Faint}
	default:
		return Badge{"○", string(mark), Faint}
	}
}

// between parts two facts on a terminal.
const between = " · "

// join sets the facts that are not empty side by side.
func (l Look) join(facts ...string) string {
	if l.Symbols {
		return report.Join(between, facts...)
	}
	return report.Join("; ", facts...)
}

// minBar is the narrowest bar that says anything.
const minBar = 4

// Bar draws a share in width columns. It is full only if that is the whole.
func (l Look) Bar(ink Ink, share float64, width int) string {
	if !l.Symbols || width < minBar {
		return ""
	}
	filled := int(float64(width) * min(max(share, 0), 1))
	return l.Paint(ink, strings.Repeat("━", filled)) + l.Paint(Faint, strings.Repeat("─", width-filled))
}

// Cut shortens a line to the width.
func (l Look) Cut(line string) string {
	if l.Width == 0 || len(line) <= l.Width {
		return line
	}
	// Most lines of a fast stream take this way, which is several times quicker.
	if !strings.ContainsFunc(line[:l.Width+1], func(r rune) bool { return r < ' ' || r > '~' }) {
		return line[:l.Width-1] + "…"
	}
	return ansi.Truncate(line, l.Width, "…")
}

// Pad fills text with spaces up to width columns.
func Pad(text string, width int) string {
	return text + strings.Repeat(" ", max(width-ansi.StringWidth(text), 0))
}

// Hang returns text in ink after lead, wrapped so that its further lines start under its first.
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

// wrap breaks a line between facts, or else at spaces. Unlike ansi.Wrap it keeps a flag or a ref whole, though it has hyphens.
func wrap(text string, width int) []string {
	var lines []string
	for ansi.StringWidth(text) > width {
		head := ansi.Truncate(text, width, "")
		if head == "" || !strings.HasPrefix(text, head) {
			return append(lines, strings.Split(ansi.Hardwrap(text, width, false), "\n")...)
		}
		end, next := len(head), len(head)
		for _, gap := range []string{between, " "} {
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
