package tasks

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"ralph/loop"
)

// inProgressSignsOf returns the characters that mean "in progress" in the checkboxes of a file. The planning tools Kiro
// and Conductor use characters such as "~" for this, which mean "skipped" in any other list.
func inProgressSignsOf(file, text string) string {
	folders := strings.Split(file, "/")
	switch {
	case slices.Contains(folders, ".kiro") || strings.Contains(text, "_Requirements:"):
		return "/-~"
	case slices.Contains(folders, "conductor") || strings.Contains(text, "Task: Conductor"):
		return "/~"
	}
	return "/"
}

// startsWithCheckbox reports whether text is a Markdown list item that begins with a checkbox.
func startsWithCheckbox(text string) bool {
	l := line{text: strings.TrimSpace(text), isListItem: true}
	if markerWidth(l.text) > 0 {
		l.readMarkers("")
	}
	return l.mark != ""
}

// readBox reads the checkbox at the start of the line's text, if there is one. It sets the line's mark, and removes the
// checkbox from the text. A link such as [x](url) or a tag such as [P] is not a checkbox.
func (l *line) readBox(inProgressSigns string) {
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
	case strings.ContainsRune(inProgressSigns, char):
		l.mark = loop.Open
	case char == '!':
		l.mark = loop.Blocked
	case unicode.IsLetter(char) || unicode.IsDigit(char):
		return
	default:
		l.mark = loop.Skipped
	}

	after := strings.TrimPrefix(l.text[end+1:], `\`) // Markdown formatters put a backslash before the star.
	l.starred = strings.HasPrefix(after, "*") && startsWithSpace(after[1:])
	if l.starred && l.mark == loop.Open {
		l.mark = loop.Skipped
	}
	l.box = span{l.textStart + 1, l.textStart + end}
	l.skip(end + 1)
}

// setBox returns the text edit that sets a line's checkbox to the given status, or nil if the checkbox shows that
// status already.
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

// skipSign returns the character to put in a checkbox for a skipped task. It picks one that does not mean "in progress"
// in this file.
func (p *page) skipSign() string { return strings.TrimLeft("~->", p.inProgressSigns)[:1] }
