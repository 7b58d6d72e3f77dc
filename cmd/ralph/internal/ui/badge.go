package ui

import (
	"ralph/loop"
	"ralph/loop/report"
)

// Badge shows a state as a coloured symbol on a terminal, and as a word in plain text.
type Badge struct {
	Symbol, Word string
	Ink          Ink
}

// Badge returns the badge's coloured symbol if the output can show symbols. Otherwise it returns the badge's word.
func (l Look) Badge(b Badge) string {
	if l.Symbols {
		return l.Paint(b.Ink, b.Symbol)
	}
	return b.Word
}

// ToneBadge returns the badge that marks a line as good, doubtful, bad or neutral.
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

// MarkBadge returns the badge for a task's status.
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

// symbol returns a badge's coloured symbol. Unlike [Look.Badge], it returns "" and not the badge's word if the output
// is plain text. Use it beside text that already names the state.
func (l Look) symbol(b Badge) string { return l.Badge(Badge{Symbol: b.Symbol, Ink: b.Ink}) }

// StatusBadge returns the badge for a loop's status.
func StatusBadge(status loop.Status) Badge {
	badge := ToneBadge(report.StatusTone(status))
	if status.Live() {
		badge.Symbol = "●"
	}
	return badge
}
