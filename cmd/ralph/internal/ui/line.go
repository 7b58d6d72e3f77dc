package ui

import (
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"

	"ralph/loop/report"
)

// lineKind is the kind of a line of live output. Its value is the prefix that such a line has in plain text, so
// [Look.Redraw] can read the kind back from a log. Only the prefixes of an agent's lines begin with a space, so an
// agent cannot imitate one of ralph's verdicts.
type lineKind string

// These are the kinds of lines that show ralph's own messages, such as headings and the results of gates.
const (
	lineHeading lineKind = "== "
	lineGood    lineKind = "ok   "
	lineDoubt   lineKind = "note "
	lineBad     lineKind = "FAIL "
	lineInfo    lineKind = "info "
	lineQuoted  lineKind = "...  "
)

// These are the kinds of lines that show what an agent says and does.
const (
	lineAgentText  lineKind = "   "
	lineToolCall   lineKind = " > "
	lineToolOutput lineKind = " | "
	lineToolError  lineKind = " ! "
	lineNotice     lineKind = " ~ "
	lineTodoCount  lineKind = " = "
	lineTodoDone   lineKind = " [x] "
	lineTodoActive lineKind = " [>] "
	lineTodoOpen   lineKind = " [ ] "
)

var lineKinds = [...]lineKind{
	lineHeading, lineGood, lineDoubt, lineBad, lineInfo, lineQuoted,
	lineAgentText, lineToolCall, lineToolOutput, lineToolError, lineNotice,
	lineTodoCount, lineTodoDone, lineTodoActive, lineTodoOpen,
}

func kindOf(tone report.Tone) lineKind { return lineKind(ToneBadge(tone).Word + " ") }

// line is one line of live output. Its text has no control characters. A double space splits the text into two parts: a
// tool's name and its argument, or one of ralph's messages and a remark.
type line struct {
	// worker is a prefix such as "[2] " if several workers run at once, and otherwise empty.
	worker string
	kind   lineKind
	text   string
}

// draw formats ln for the terminal or as plain text, and appends the result to `lines`. A long line may be wrapped into
// several.
func (l Look) draw(lines []string, ln line) []string {
	if !l.Symbols {
		return append(lines, ln.worker+string(ln.kind)+ln.text)
	}

	lead := l.Paint(Faint, ln.worker)
	cut := func(symbolInk Ink, symbol string, ink Ink) []string {
		room := Look{Width: max(l.Width-len(ln.worker)-utf8.RuneCountInString(symbol), 1)}
		return append(lines, lead+l.Paint(symbolInk, symbol)+l.Paint(ink, room.Cut(ln.text)))
	}
	text, remark, _ := strings.Cut(ln.text, "  ")
	verdict := func(tone report.Tone) []string {
		remark = strings.ReplaceAll(strings.TrimSuffix(strings.TrimPrefix(remark, "("), ")"), "; ", factSeparator)
		return append(lines, l.withRemark(lead+l.Badge(ToneBadge(tone))+" ", text, remark)...)
	}

	switch ln.kind {
	case lineHeading:
		return append(lines, l.rule(lead+l.Paint(Bold, text), strings.Trim(remark, "()")))
	case lineGood:
		return verdict(report.Good)
	case lineDoubt:
		return verdict(report.Doubt)
	case lineBad:
		return verdict(report.Bad)
	case lineInfo:
		return verdict(report.Neutral)
	case lineQuoted:
		return cut(Faint, "  │ ", Faint)
	case lineToolCall:
		return append(lines, l.Cut(lead+"  "+l.Paint(Cyan, "▸ "+text)+" "+remark))
	case lineToolOutput:
		return cut(Faint, "    │ ", Faint)
	case lineToolError:
		return cut(Red, "    ✗ ", Faint)
	case lineNotice:
		return append(lines, l.Hang(lead+l.Paint(Yellow, "  ! "), Faint, ln.text)...)
	case lineTodoCount:
		return cut(Cyan, "  ≡ ", Cyan)
	case lineTodoDone:
		return cut(Green, "    ✓ ", Faint)
	case lineTodoActive:
		return cut(Cyan, "    ● ", Normal)
	case lineTodoOpen:
		return cut(Faint, "    ○ ", Normal)
	default:
		return append(lines, l.Hang(lead+"  ", Normal, ln.text)...)
	}
}

// maxRule is the greatest width, in columns, of a heading in live output. It keeps the heading's title and the remark
// at its other end close together on a wide screen.
const maxRule = 100

// rule joins a heading's title and remark with a horizontal line. If both do not fit, it returns only the title.
func (l Look) rule(title, remark string) string {
	gap := min(l.Width, maxRule) - ansi.StringWidth(title+remark) - 2
	if gap < 1 {
		return l.Cut(title)
	}
	return title + " " + l.Paint(Faint, strings.Repeat("─", gap)+" "+remark)
}

// Redraw formats a line of activity.log as live output would have shown it. An agent can write to that file, so
// control characters are removed again.
func (l Look) Redraw(plain string) []string {
	ln := line{kind: lineAgentText, text: cleanLine(plain)}
	worker, rest, ok := strings.Cut(ln.text+" ", "] ")
	if ok && len(worker) <= 3 && strings.HasPrefix(worker, "[") {
		ln.worker, ln.text = worker+"] ", rest
	}
	for _, k := range lineKinds {
		if text, ok := strings.CutPrefix(ln.text+" ", string(k)); ok {
			ln.kind, ln.text = k, strings.TrimRight(text, " ")
			break
		}
	}
	return l.draw(nil, ln)
}

// cleanLine removes control characters from a line that ralph did not write, and keeps the line's indentation.
func cleanLine(text string) string {
	return strings.TrimRight(strings.ReplaceAll(report.Clean(text), "\t", "    "), " \n")
}
