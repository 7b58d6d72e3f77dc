package tasks

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"ralph/loop"
)

// A page is a Markdown file, split into lines that each know their offset in the file.
type page struct {
	file, text string
	// frontMatterEnd is the offset of the "---" that closes the front matter, or 0 if the file has no front matter.
	frontMatterEnd int
	lines          []line
	// inProgressSigns holds the characters that mean "in progress" in a checkbox of this file.
	inProgressSigns string
	// unclosedAt is the offset of a code fence or comment that never ends, and so hides unticked checkboxes below it.
	// It is -1 if there is no such fence or comment.
	unclosedAt int
}

// A line is one parsed line of a Markdown file. Blank lines are not stored.
type line struct {
	span
	// text is the line without its indentation, list marker, checkbox and a heading's "#" signs. textStart is the
	// offset of that text in the file.
	text      string
	textStart int
	indent    int
	// level is the line's heading level, or 0 if the line is not a heading.
	level      int
	isListItem bool
	// box is the span between the brackets of the line's checkbox.
	box span
	// mark is the status that the line's checkbox shows, or "" if the line has no checkbox.
	mark loop.Mark
	// starred is true if a star follows the checkbox, as in "[ ]*". That is how the tool Kiro marks a task as optional.
	starred bool
	role    role
	// literal reports that the line is code or an HTML comment, and not prose.
	literal    bool
	afterBlank bool
}

// page returns the list's own file, scanned as Markdown.
func (s *source) page() *page {
	if s.scanned == nil {
		s.scanned = scan(s.name, s.text)
	}
	return s.scanned
}

// scan splits the text of a Markdown file into lines, and works out in one pass what each line is, such as a heading, a
// list item or code.
func scan(file, text string) *page {
	p := &page{file: file, text: text, inProgressSigns: inProgressSignsOf(file, text), unclosedAt: -1}
	p.lines = make([]line, 0, strings.Count(text, "\n")+1)
	var s scanner
	blank := true
	literalStart := 0
	for start := p.skipFrontMatter(); start < len(text); {
		end := lineEnd(text, start)
		l := line{span: span{start, end}, textStart: start, afterBlank: blank}
		l.text = strings.TrimRightFunc(text[start:end], unicode.IsSpace)
		start = nextLine(text, end)
		if !s.inLiteral() {
			literalStart = l.start
		}
		l.role, l.isListItem = s.next(l.text)
		l.skipIndent()
		blank = l.text == ""
		if blank {
			continue
		}

		l.literal = slices.Contains([]role{roleIndentedCode, roleFenceMarker, roleFenced, roleComment}, l.role)
		if l.isListItem || !l.literal {
			l.readMarkers(p.inProgressSigns)
		}
		if last := len(p.lines) - 1; l.role == roleUnderline && !s.inList() && last >= 0 && p.lines[last].isProse() {
			p.lines[last].level = underlineLevel(l.text)
		}
		p.lines = append(p.lines, l)
	}

	if s.inLiteral() && strings.Contains(text[literalStart:], " [ ] ") {
		p.unclosedAt = literalStart
	}
	return p
}

// skipFrontMatter sets frontMatterEnd, and returns the offset at which the Markdown starts.
func (p *page) skipFrontMatter() int {
	start := len(p.text) - len(strings.TrimLeft(p.text, " \t\r\n"))
	for n := 0; start < len(p.text); n++ {
		end := lineEnd(p.text, start)
		text := strings.TrimRight(p.text[start:end], " \t")
		switch {
		case n == 0 && text != "---":
			return 0
		case startsWithCheckbox(text) && !startsWithSpace(text):
			// The file has no front matter after all. This line is a checkbox, so the "---" at the top of the file was
			// only a horizontal rule.
			return 0
		case n > 0 && (text == "---" || text == "..."):
			p.frontMatterEnd = start
			return nextLine(p.text, end)
		}
		start = nextLine(p.text, end)
	}
	return 0
}

// underlineLevel returns the heading level that a line of "===" or "---" gives the line above it, or 0 for other text.
func underlineLevel(text string) int {
	switch {
	case len(text) >= 3 && strings.Trim(text, "=") == "":
		return 1
	case len(text) >= 3 && strings.Trim(text, "-") == "":
		return 2
	}
	return 0
}

func (l *line) isProse() bool {
	return !l.literal && !l.isListItem && l.level == 0 && underlineLevel(l.text) == 0
}

// skip removes n bytes from the start of the line's text, together with any white space after them.
func (l *line) skip(n int) {
	rest := strings.TrimLeftFunc(l.text[n:], unicode.IsSpace)
	l.textStart += len(l.text) - len(rest)
	l.text = rest
}

// skipIndent removes the line's indentation and measures it. The ">" of a block quote counts as indentation.
func (l *line) skipIndent() {
	for l.text != "" {
		char, size := utf8.DecodeRuneInString(l.text)
		switch {
		case char == '\t':
			l.indent += 4 - l.indent%4
		case char == '>' || unicode.IsSpace(char):
			l.indent++
		case unicode.Is(unicode.Cf, char):
			// An invisible character is skipped without adding to the indentation. An example is the byte order mark of
			// a file that was pasted in.
		default:
			return
		}
		l.text = l.text[size:]
		l.textStart += size
	}
}

// readMarkers removes a heading's "#" or the list markers from the line's text, and then reads the checkbox.
func (l *line) readMarkers(inProgressSigns string) {
	l.level = headingLevel(l.text)
	if l.level > 0 {
		l.skip(l.level)
		if open := strings.TrimRight(l.text, "#"); strings.HasSuffix(open, " ") {
			l.text = strings.TrimSpace(open)
		}
	}
	for n := markerWidth(l.text); l.level == 0 && n > 0 && n < len(l.text); n = markerWidth(l.text) {
		l.skip(n)
	}
	if l.isListItem || l.level > 0 {
		l.readBox(inProgressSigns)
	}
}

// content returns the line without its layout and its checkbox, for comparing lines. A heading keeps its "#" signs.
func (l *line) content() string {
	return strings.Repeat("#", l.level) + oneLine(l.text)
}

// rawText returns consecutive lines exactly as the file has them.
func (p *page) rawText(lines []line) string {
	if len(lines) == 0 {
		return ""
	}
	return p.text[lines[0].start:lines[len(lines)-1].end]
}

// promptText returns consecutive lines for a prompt: without the first line's indentation, and with "\n" line endings.
func (p *page) promptText(lines []line) string {
	text := p.rawText(lines)
	return strings.ToValidUTF8(reindent(text, indentation(text), "", "\n"), "\uFFFD")
}

func hasCheckbox(lines []line) bool {
	return slices.ContainsFunc(lines, func(l line) bool { return l.mark != "" })
}
