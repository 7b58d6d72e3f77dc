package tasks

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"ralph/loop"
)

// A page is a Markdown file, as lines that know where they are written.
type page struct {
	file, text string
	// front is where the front matter ends, before its closing "---"; 0 if there is none.
	front int
	lines []line
	// busy holds the signs that mean "in progress" in a box.
	busy string
	// unclosed is the offset of a code fence or comment that hides boxes by never ending, or -1.
	unclosed int
}

// A line is one line of a page. Blank lines are left out.
type line struct {
	span
	// text is what follows the indentation and any list marker, box or "#"; at is its offset.
	text   string
	at     int
	indent int
	// level is that of a heading, and 0 for any other line.
	level  int
	bullet bool
	// box is the inside of the line's checkbox, and mark what it says; "" if there is none.
	box  span
	mark loop.Mark
	// starred is true for "[ ]*", which is how Kiro marks a task as optional.
	starred bool
	role    role
	// literal lines are code or comments.
	literal    bool
	afterBlank bool
}

// page returns the source's own file as Markdown.
func (s *source) page() *page {
	if s.scanned == nil {
		s.scanned = scan(s.name, s.text)
	}
	return s.scanned
}

// scan reads the block structure of Markdown in one pass.
func scan(file, text string) *page {
	p := &page{file: file, text: text, busy: busySigns(file, text)}
	p.lines = make([]line, 0, strings.Count(text, "\n")+1)
	var s scanner
	blank, opened := true, 0
	for start := p.skipFrontMatter(); start < len(text); {
		end := lineEnd(text, start)
		l := line{span: span{start, end}, at: start, afterBlank: blank}
		l.text = strings.TrimRightFunc(text[start:end], unicode.IsSpace)
		start = nextLine(text, end)
		if !s.inLiteral() {
			opened = l.start
		}
		l.role, l.bullet = s.next(l.text)
		l.skipIndent()
		if blank = l.text == ""; blank {
			continue
		}
		l.literal = slices.Contains([]role{roleIndentedCode, roleRail, roleFenced, roleComment}, l.role)
		if l.bullet || !l.literal {
			l.readMarkers(p.busy)
		}
		if last := len(p.lines) - 1; l.role == roleUnderline && !s.inList() && last >= 0 && p.lines[last].isProse() {
			p.lines[last].level = underline(l.text)
		}
		p.lines = append(p.lines, l)
	}
	if p.unclosed = -1; s.inLiteral() && strings.Contains(text[opened:], " [ ] ") {
		p.unclosed = opened
	}
	return p
}

// skipFrontMatter returns where the Markdown starts.
func (p *page) skipFrontMatter() int {
	start := len(p.text) - len(strings.TrimLeft(p.text, " \t\r\n"))
	for n := 0; start < len(p.text); n++ {
		end := lineEnd(p.text, start)
		text := strings.TrimRight(p.text[start:end], " \t")
		switch {
		case n == 0 && text != "---", startsWithCheckbox(text) && !startsWithSpace(text): // a rule above a list
			return 0
		case n > 0 && (text == "---" || text == "..."):
			p.front = start
			return nextLine(p.text, end)
		}
		start = nextLine(p.text, end)
	}
	return 0
}

// underline returns the level of the heading that text, the line below it, makes.
func underline(text string) int {
	switch {
	case len(text) >= 3 && strings.Trim(text, "=") == "":
		return 1
	case len(text) >= 3 && strings.Trim(text, "-") == "":
		return 2
	}
	return 0
}

func (l *line) isProse() bool {
	return !l.literal && !l.bullet && l.level == 0 && underline(l.text) == 0
}

// skip drops n bytes of the text, and the white space after them.
func (l *line) skip(n int) {
	rest := strings.TrimLeftFunc(l.text[n:], unicode.IsSpace)
	l.text, l.at = rest, l.at+len(l.text)-len(rest)
}

// skipIndent measures the indentation. The marks of a quotation count as some.
func (l *line) skipIndent() {
	for l.text != "" {
		char, size := utf8.DecodeRuneInString(l.text)
		switch {
		case char == '\t':
			l.indent += 4 - l.indent%4
		case char == '>' || unicode.IsSpace(char):
			l.indent++
		case unicode.Is(unicode.Cf, char): // invisible, such as the BOM of a file that was pasted in
		default:
			return
		}
		l.text, l.at = l.text[size:], l.at+size
	}
}

// readMarkers takes a heading's "#", or the list markers, off the text, and then the box.
func (l *line) readMarkers(busy string) {
	if l.level = headingLevel(l.text); l.level > 0 {
		l.skip(l.level)
		if open := strings.TrimRight(l.text, "#"); strings.HasSuffix(open, " ") {
			l.text = strings.TrimSpace(open)
		}
	}
	for n := markerWidth(l.text); l.level == 0 && n > 0 && n < len(l.text); n = markerWidth(l.text) {
		l.skip(n)
	}
	if l.bullet || l.level > 0 {
		l.readBox(busy)
	}
}

// gist is the line without its layout and its box.
func (l *line) gist() string {
	return strings.Repeat("#", l.level) + squeeze(l.text)
}

// source returns lines as they are written.
func (p *page) source(lines []line) string {
	if len(lines) == 0 {
		return ""
	}
	return p.text[lines[0].start:lines[len(lines)-1].end]
}

// plain returns lines for a prompt: not indented, and with plain line endings.
func (p *page) plain(lines []line) string {
	text := p.source(lines)
	return strings.ToValidUTF8(reindent(text, indentation(text), "", "\n"), "\uFFFD")
}
