package ui

import (
	"fmt"

	"ralph/loop/report"
)

// maxItems is how many entries of one section the closing summary shows.
const maxItems = 8

// Closing prints the summary with which a run ends.
func (s *Screen) Closing(r report.Report) {
	look := s.Look()
	lead := ""
	if look.Symbols {
		lead = look.symbol(StatusBadge(r.State)) + " "
	}
	lines := append([]string{""}, look.Hang(lead, Bold, r.Headline())...)
	lines = append(lines, look.Hang("  ", Faint, look.Join(r.Totals()...))...)
	for _, section := range append([]report.Section{r.Closed()}, r.Attention()...) {
		lines = append(lines, look.section(section)...)
	}
	// Not wrapped, so that it can be copied.
	s.print(append(lines, "", "Next: "+look.Paint(Bold, report.OneLine(r.Next)))...)
}

func (l Look) section(section report.Section) []string {
	if len(section.Items) == 0 {
		return nil
	}
	badge := ToneBadge(section.Tone)
	lines := append([]string{""}, l.Hang("", badge.Ink, section.Title)...)
	for _, item := range section.Items[:min(len(section.Items), maxItems)] {
		bullet := "  - "
		if l.Symbols {
			bullet = "  " + l.Badge(badge) + " "
		} else if item.Detail != "" {
			item.Detail = "(" + item.Detail + ")"
		}
		lines = append(lines, l.withAside(bullet, item.Text, item.Detail)...)
		if item.Place != "" {
			lines = append(lines, "    "+l.Paint(Faint, "see ")+item.Place)
		}
	}
	if more := len(section.Items) - maxItems; more > 0 {
		lines = append(lines, l.Hang("  ", Faint, fmt.Sprintf("and %d more in `ralph report`", more))...)
	}
	return lines
}
