package tasks

import "strings"

// maxContext is the largest size of [List.Context], in bytes.
const maxContext = 4000

// contextOf returns the description, rules and similar members of the object that contains a list of tasks.
func contextOf(n *node) string {
	var parts []string
	for _, name := range []string{"description", "overview", "summary", "goal", "context"} {
		parts = append(parts, n.member(name).prose())
	}
	for _, name := range []string{"goals", "nongoals", "rules", "constraints", "instructions", "conventions"} {
		if member := n.member(name); member.prose() != "" {
			parts = append(parts, member.key+":\n"+member.prose())
		}
	}
	return paragraphs(parts...)
}

// introduction returns the text of the given lines, which are those before a list's first task. Any headings or
// horizontal rules at their end are left out.
func (p *page) introduction(lines []line) string {
	for len(lines) > 0 {
		last := lines[len(lines)-1]
		if last.level == 0 && last.role != roleRule && last.role != roleUnderline {
			break
		}
		lines = lines[:len(lines)-1]
	}
	return p.promptText(lines)
}

// clip returns at most limit bytes of text, in whole characters.
func clip(text string, limit int) string {
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}
