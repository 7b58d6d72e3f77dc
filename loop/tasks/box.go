package tasks

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"ralph/loop"
)

// busySigns returns the signs that mean "in progress" in the boxes of a file. Kiro
// and Conductor have their own, which elsewhere mean that a task was given up.
func busySigns(file, text string) string {
	folders := strings.Split(file, "/")
	switch {
	case slices.Contains(folders, ".kiro") || strings.Contains(text, "_Requirements:"):
		return "/-~"
	case slices.Contains(folders, "conductor") || strings.Contains(text, "Task: Conductor"):
		return "/~"
	}
	return "/"
}

// startsWithCheckbox reports whether text is a list item with a box.
func startsWithCheckbox(text string) bool {
	l := line{text: strings.TrimSpace(text), bullet: true}
	if markerWidth(l.text) > 0 {
		l.readMarkers("")
	}
	return l.mark != ""
}

// readBox reads a checkbox. A link such as [x](url), or a tag such as [P], is none.
func (l *line) readBox(busy string) {
	end := strings.IndexByte(l.text[:min(len(l.text), 10)], ']')
	if !strings.HasPrefix(l.text, "[") || end < 0 || strings.HasPrefix(l.text[end+1:], "(") {
		return
	}
	inside := strings.TrimSpace(strings.TrimSuffix(l.text[1:end], "\uFE0F"))
	char, size := utf8.DecodeRuneInString(inside)
	switch {
	case inside == "":
		l.mark = loop.Open
	case size < len(inside):
		return
	case strings.ContainsRune("xXｘＸ✓✔✅√☑", char):
		l.mark = loop.Done
	case strings.ContainsRune(busy, char):
		l.mark = loop.Open
	case char == '!':
		l.mark = loop.Blocked
	case unicode.IsLetter(char) || unicode.IsDigit(char):
		return
	default:
		l.mark = loop.Skipped
	}
	after := strings.TrimPrefix(l.text[end+1:], `\`) // Formatters escape the star.
	if l.starred = strings.HasPrefix(after, "*") && startsWithSpace(after[1:]); l.starred && l.mark == loop.Open {
		l.mark = loop.Skipped
	}
	l.box = span{l.at + 1, l.at + end}
	l.skip(end + 1)
}

// setBox gives the line's box a mark, unless it has it.
func (p *page) setBox(l *line, mark loop.Mark) []splice {
	if l.mark == mark {
		return nil
	}
	inside := " "
	switch mark {
	case loop.Done:
		inside = "x"
	case loop.Blocked:
		inside = "!"
	case loop.Skipped:
		inside = p.skipSign()
	default:
	}
	return []splice{{p.file, l.box, inside}}
}

// skipSign returns a sign that does not mean "in progress" on this page.
func (p *page) skipSign() string { return strings.TrimLeft("~->", p.busy)[:1] }
