package ui

import (
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// column is one column of a table.
type column struct {
	title      string
	alignRight bool
	// canCut lets the cells of the column be shortened on a narrow screen.
	canCut bool
	// dropRank says in which order columns are left out if the screen is too narrow. The column with the highest rank
	// is left out first, and a column of rank zero always stays.
	dropRank int
}

// minCutWidth is the least width to which a column is shortened.
const minCutWidth = 16

// table formats rows as aligned columns under their titles, and leaves out any column whose cells are all empty. It
// does not clean the cells, so the caller must remove control characters from untrusted text.
func (l Look) table(columns []column, rows [][]string) []string {
	widths := make([]int, len(columns))
	titles := make([]string, len(columns))
	for i, c := range columns {
		for _, row := range rows {
			widths[i] = max(widths[i], ansi.StringWidth(row[i]))
		}
		if widths[i] > 0 {
			widths[i] = max(widths[i], len(c.title))
			titles[i] = l.Paint(Faint, c.title)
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
			case columns[i].alignRight:
				cells = append(cells, Pad("", widths[i]-ansi.StringWidth(cell))+cell)
			default:
				cells = append(cells, Pad(Look{Width: widths[i]}.Cut(cell), widths[i]))
			}
		}
		lines = append(lines, l.Cut(strings.TrimRight(strings.Join(cells, "  "), " ")))
	}
	return lines
}

// fit changes `widths` so that the table fits into `room` characters, if that is possible. It first drops columns, by
// setting their width to zero, until the rest can be made to fit. Then it narrows the columns that may be shortened.
func fit(columns []column, widths []int, room int) {
	const gap = 2
	for {
		excess := -gap - room // There is no gap after the last column.
		cuttable := 0
		toDrop := -1
		for i, c := range columns {
			if widths[i] == 0 {
				continue
			}
			excess += widths[i] + gap
			if c.canCut {
				cuttable += max(widths[i]-minCutWidth, 0)
			}
			if c.dropRank > 0 && (toDrop < 0 || c.dropRank > columns[toDrop].dropRank) {
				toDrop = i
			}
		}
		if excess > cuttable && toDrop >= 0 {
			widths[toDrop] = 0
			continue
		}

		for i, c := range slices.Backward(columns) {
			if cut := min(excess, widths[i]-minCutWidth); c.canCut && cut > 0 {
				widths[i] -= cut
				excess -= cut
			}
		}
		return
	}
}
