package ui

import (
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// column is one column of a table.
type column struct {
	title string
	right bool
	// elastic lets the column be cut on a narrow screen.
	elastic bool
	// spare orders the columns that a narrow screen does without, highest first. Zero always stays.
	spare int
}

// minElastic is the width that an elastic column keeps while another can be spared.
const minElastic = 16

// table sets rows of clean cells under their titles. A column with nothing in it is left out.
func (l Look) table(columns []column, rows [][]string) []string {
	widths := make([]int, len(columns))
	titles := make([]string, len(columns))
	for i, c := range columns {
		for _, row := range rows {
			widths[i] = max(widths[i], ansi.StringWidth(row[i]))
		}
		if widths[i] > 0 {
			widths[i], titles[i] = max(widths[i], len(c.title)), l.Paint(Faint, c.title)
		}
	}
	if l.Width > 0 {
		fit(columns, widths, l.Width)
	}
	lines := make([]string, 0, len(rows)+1)
	for _, row := range slices.Concat([][]string{titles}, rows) {
		var cells []string
		for i, cell := range row {
			switch {
			case widths[i] == 0:
			case columns[i].right:
				cells = append(cells, Pad("", widths[i]-ansi.StringWidth(cell))+cell)
			default:
				cells = append(cells, Pad(Look{Width: widths[i]}.Cut(cell), widths[i]))
			}
		}
		lines = append(lines, l.Cut(strings.TrimRight(strings.Join(cells, "  "), " ")))
	}
	return lines
}

// fit narrows widths to room, first by dropping what can be spared and then by cutting what is elastic.
func fit(columns []column, widths []int, room int) {
	for {
		excess, give, spare := -2-room, 0, -1
		for i, c := range columns {
			if widths[i] == 0 {
				continue
			}
			excess += widths[i] + 2
			if c.elastic {
				give += max(widths[i]-minElastic, 0)
			}
			if c.spare > 0 && (spare < 0 || c.spare > columns[spare].spare) {
				spare = i
			}
		}
		if excess > give && spare >= 0 {
			widths[spare] = 0
			continue
		}
		for i, c := range slices.Backward(columns) {
			if cut := min(excess, widths[i]-minElastic); c.elastic && cut > 0 {
				widths[i] -= cut
				excess -= cut
			}
		}
		return
	}
}
