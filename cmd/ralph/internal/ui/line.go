package ui

import (
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"

	"ralph/loop/report"
)

// kind is what a line of live output is. Its value is the line's prefix in plain
// text, from which [Look.Redraw] knows it again. The agent's lines begin with a
// space and ralph's do not, so an agent cannot pass its words off as a verdict.
type kind string

const (
	heading kind = "== "
	good    kind = "ok   "
	doubt   kind = "note "
	bad     kind = "FAIL "
	info    kind = "info "
	quoted  kind = "...  "

	said      kind = "   "
	call      kind = " > "
	output    kind = " | "
	complaint kind = " ! "
	notice    kind = " ~ "
	todos     kind = " = "
	todoDone  kind = " [x] "
	todoNow   kind = " [>] "
	todoOpen  kind = " [ ] "
)

func kindOf(tone report.Tone) kind { return kind(ToneBadge(tone).Word + " ") }

// line is one line of live output. Its text is clean; two spaces part a tool
// from its argument, and a verdict or a heading from its remark.
type line struct {
	// worker is "[2] " where several work at once.
	worker string
	kind   kind
	text   string
}

// draw appends ln to lines as l shows it.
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
		remark = strings.ReplaceAll(strings.TrimSuffix(strings.TrimPrefix(remark, "("), ")"), "; ", between)
		return append(lines, l.withAside(lead+l.Badge(ToneBadge(tone))+" ", text, remark)...)
	}
	switch ln.kind {
	case heading:
		return append(lines, l.rule(lead+l.Paint(Bold, text), strings.Trim(remark, "()")))
	case good:
		return verdict(report.Good)
	case doubt:
		return verdict(report.Doubt)
	case bad:
		return verdict(report.Bad)
	case info:
		return verdict(report.Neutral)
	case quoted:
		return cut(Faint, "  │ ", Faint)
	case call:
		return append(lines, l.Cut(lead+"  "+l.Paint(Cyan, "▸ "+text)+" "+remark))
	case output:
		return cut(Faint, "    │ ", Faint)
	case complaint:
		return cut(Red, "    ✗ ", Faint)
	case notice:
		return append(lines, l.Hang(lead+l.Paint(Yellow, "  ! "), Faint, ln.text)...)
	case todos:
		return cut(Cyan, "  ≡ ", Cyan)
	case todoDone:
		return cut(Green, "    ✓ ", Faint)
	case todoNow:
		return cut(Cyan, "    ● ", Normal)
	case todoOpen:
		return cut(Faint, "    ○ ", Normal)
	default:
		return append(lines, l.Hang(lead+"  ", Normal, ln.text)...)
	}
}

// maxRule keeps a heading's two ends within one glance on a wide screen.
const maxRule = 100

// rule draws a line from title to remark, if both fit.
func (l Look) rule(title, remark string) string {
	gap := min(l.Width, maxRule) - ansi.StringWidth(title+remark) - 2
	if gap < 1 {
		return l.Cut(title)
	}
	return title + " " + l.Paint(Faint, strings.Repeat("─", gap)+" "+remark)
}

// Redraw returns a line of activity.log as live output would have shown it under l.
// The file is within the agent's reach, so the line is cleaned again.
func (l Look) Redraw(plain string) []string {
	ln := line{kind: said, text: flat(plain)}
	if worker, rest, ok := strings.Cut(ln.text+" ", "] "); ok && len(worker) <= 3 && strings.HasPrefix(worker, "[") {
		ln.worker, ln.text = worker+"] ", rest
	}
	for _, k := range []kind{heading, good, doubt, bad, info, quoted, said, call, output, complaint, notice, todos, todoDone, todoNow, todoOpen} {
		if text, ok := strings.CutPrefix(ln.text+" ", string(k)); ok {
			ln.kind, ln.text = k, strings.TrimRight(text, " ")
			break
		}
	}
	return l.draw(nil, ln)
}

// flat makes one line of foreign text fit to print, keeping its indentation.
func flat(text string) string {
	return strings.TrimRight(strings.ReplaceAll(report.Clean(text), "\t", "    "), " \n")
}
