package ui

import (
	"fmt"

	"ralph/loop/report"
)

// firstFew shortens a list for display. It returns a list of up to five items unchanged. For a longer list, it returns
// the first four items and a text such as "and 7 more".
func firstFew[T any](items []T) (first []T, rest string) {
	const most = 5
	if len(items) <= most {
		return items, ""
	}
	return items[:most-1], fmt.Sprintf("and %d more", len(items)-most+1)
}

// Closing prints the summary that is shown when a loop ends.
func (s *Screen) Closing(r report.Report) {
	look := s.Look()
	lead := ""
	if look.Symbols {
		lead = look.symbol(StatusBadge(r.State)) + " "
	}
	lines := append([]string{""}, look.Hang(lead, Bold, report.OneLine(report.Ending(r.State, r.Reason)))...)
	lines = append(lines, look.Hang("  ", Faint, look.join(r.Totals()...))...)
	for _, section := range append([]report.Section{r.Closed()}, r.Attention()...) {
		lines = append(lines, look.section(section)...)
	}
	// The command that ralph suggests running next is not wrapped, so that the user can copy it.
	s.print(append(lines, "", "Next: "+look.Paint(Bold, report.OneLine(r.Next)))...)
}

func (l Look) section(section report.Section) []string {
	if len(section.Items) == 0 {
		return nil
	}
	badge := ToneBadge(section.Tone)
	lines := append([]string{""}, l.Hang("", badge.Ink, section.Title)...)
	items, rest := firstFew(section.Items)
	for _, item := range items {
		bullet := "  - "
		if l.Symbols {
			bullet = "  " + l.Badge(badge) + " "
		} else if item.Detail != "" {
			item.Detail = "(" + item.Detail + ")"
		}
		lines = append(lines, l.withRemark(bullet, item.Text, item.Detail)...)
		if item.Command != "" {
			lines = append(lines, "    "+item.Command)
		}
		if item.Place != "" {
			lines = append(lines, "    "+l.Paint(Faint, "see ")+item.Place)
		}
	}
	if rest != "" {
		lines = append(lines, l.Hang("  ", Faint, rest+" in `ralph report`")...)
	}
	return lines
}
