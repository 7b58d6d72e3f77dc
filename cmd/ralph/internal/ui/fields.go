package ui

import (
	"github.com/charmbracelet/x/ansi"

	"ralph/loop/report"
)

// field is a labelled value, with an optional remark after it. Its `lead` is a prefix, such as a status symbol or a
// progress bar, that stands before the value and is printed as it is. Control characters are removed from the label,
// the value and the remark before they are printed.
type field struct{ label, lead, value, remark string }

// fields formats a list of fields as three aligned columns: label, value and remark. If a value is too long for its
// column, its remark follows it directly.
func (l Look) fields(fields []field) []string {
	labelWidth, valueWidth := 0, 0
	for _, f := range fields {
		labelWidth = max(labelWidth, ansi.StringWidth(report.OneLine(f.label)))
		width := ansi.StringWidth(report.Join(" ", f.lead, report.OneLine(f.value)))
		if f.remark != "" && labelWidth+width <= l.Width/2 {
			valueWidth = max(valueWidth, width)
		}
	}

	var lines []string
	for _, f := range fields {
		lead := l.Paint(Faint, Pad(report.OneLine(f.label), labelWidth)) + "  "
		if f.lead != "" {
			lead += f.lead + " "
		}
		value := report.OneLine(f.value)
		if f.remark != "" {
			f.remark = "(" + report.OneLine(f.remark) + ")"
			value = Pad(value, labelWidth+2+valueWidth-ansi.StringWidth(lead))
		}
		lines = append(lines, l.withRemark(lead, value, f.remark)...)
	}
	return lines
}

// withRemark wraps `text` after the prefix `lead`, as [Look.Hang] does, and adds `remark` in faint type. The remark
// goes on the last line if it fits there, and otherwise below.
func (l Look) withRemark(lead, text, remark string) []string {
	lines := l.Hang(lead, Normal, text)
	last := &lines[len(lines)-1]
	switch {
	case remark == "":
	case l.Width == 0 || ansi.StringWidth(*last+"  "+remark) <= l.Width:
		*last += "  " + l.Paint(Faint, remark)
	default:
		lines = append(lines, l.Hang(Pad("", ansi.StringWidth(lead)), Faint, remark)...)
	}
	return lines
}
