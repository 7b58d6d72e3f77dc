package tasks

import (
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
	// literal lines are code or comments. Those of a fence, but not its rails, are also fenced.
	literal, fenced bool
	afterBlank      bool
}

// page returns the source's own file as Markdown.
func (s *source) page() *page {
	if s.scanned == nil {
		s.scanned = scan(s.name, s.text)
	}
	return s.scanned
}

// scan reads the block structure of Markdown in one pass. Where CommonMark
// would see no list in what a person plainly meant as one, scan sees a list:
// a task that goes unread would let a loop end too soon.
func scan(file, text string) *page {
	p := &page{file: file, text: text, lines: make([]line, 0, strings.Count(text, "\n")+1)}
	var s scanner
	blank, opened := true, 0
	for start := p.skipFrontMatter(); start < len(text); {
		end := lineEnd(text, start)
		l := line{span: span{start, end}, text: strings.TrimRightFunc(text[start:end], unicode.IsSpace), at: start, afterBlank: blank}
		start = nextLine(text, end)
		if l.skipIndent(); l.text == "" {
			blank = true
			continue
		}
		blank = false
		if s.fence == "" && !s.comment {
			opened = l.start
		}
		s.classify(&l)
		if last := len(p.lines) - 1; last >= 0 && !l.literal && !l.afterBlank && !s.inList && p.lines[last].isProse() {
			p.lines[last].level = underline(l.text)
		}
		p.lines = append(p.lines, l)
	}
	if p.unclosed = -1; (s.fence != "" || s.comment) && strings.Contains(text[opened:], " [ ] ") {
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
		item := line{text: text}
		switch item.readMarkers(); {
		case n == 0 && text != "---", item.bullet && item.mark != "": // a rule above a list
			return 0
		case n > 0 && (text == "---" || text == "..."):
			p.front = start
			return nextLine(p.text, end)
		}
		start = nextLine(p.text, end)
	}
	return 0
}

// A scanner is what the lines so far have left open.
type scanner struct {
	fence string
	// fenceIndent is that of the list item that holds the fence, or -1.
	fenceIndent int
	comment     bool
	inList      bool
	listIndent  int
	indented    bool
}

func (s *scanner) classify(l *line) {
	if s.fence != "" && l.indent <= s.fenceIndent && l.indent <= s.listIndent && strings.HasPrefix(l.text, "- [") {
		s.fence = "" // it ends with its list item
	}
	switch {
	case s.fence != "":
		if strings.HasPrefix(l.text, s.fence) && strings.Trim(l.text, s.fence[:1]) == "" {
			s.fence = ""
		}
		l.literal, l.fenced = true, s.fence != ""
		return
	case s.comment:
		l.literal, s.comment = true, !strings.Contains(l.text, "-->") || opensComment(l.text)
		return
	}
	if s.indented = l.indent >= 4 && !s.inList && (l.afterBlank || s.indented); s.indented {
		l.literal = true
		return
	}
	l.readMarkers()
	if l.bullet {
		s.inList, s.listIndent = true, l.indent
	} else if l.level > 0 || l.indent == 0 && l.afterBlank {
		s.inList = false
	}
	if s.fence, s.fenceIndent = fenceOf(l.text), -1; s.fence != "" && s.inList && l.indent > s.listIndent {
		s.fenceIndent = s.listIndent
	}
	l.literal = l.mark == "" && (s.fence != "" || strings.HasPrefix(l.text, "<!--"))
	s.comment = s.fence == "" && strings.HasPrefix(l.text, "<!--") && opensComment(l.text)
}

func opensComment(text string) bool {
	open := strings.LastIndex(text, "<!--")
	return open >= 0 && !strings.Contains(text[open+2:], "-->")
}

// fenceOf returns the backticks or tildes with which text opens a code fence.
func fenceOf(text string) string {
	if !strings.HasPrefix(text, "```") && !strings.HasPrefix(text, "~~~") {
		return ""
	}
	info := strings.TrimLeft(text, text[:1])
	if text[0] == '`' && strings.Contains(info, "`") {
		return ""
	}
	return text[:len(text)-len(info)]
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

func (l *line) readMarkers() {
	spaceAt := func(n int) bool {
		char, _ := utf8.DecodeRuneInString(l.text[n:])
		return unicode.IsSpace(char)
	}
	if n := len(l.text) - len(strings.TrimLeft(l.text, "#")); n > 0 && n <= 6 && spaceAt(n) {
		l.level = n
		l.skip(n)
		if open := strings.TrimRight(l.text, "#"); strings.HasSuffix(open, " ") {
			l.text = strings.TrimSpace(open)
		}
	}
	for l.level == 0 && l.text != "" {
		n, markers := len(l.text)-len(strings.TrimLeft(l.text, "0123456789")), "-*+"
		if n > 0 {
			markers = ".)"
		}
		if n > 9 || n == len(l.text) || !strings.Contains(markers, l.text[n:n+1]) || !spaceAt(n+1) && !strings.HasPrefix(l.text[n+1:], "[ ]") && !strings.HasPrefix(l.text[n+1:], "[x]") {
			break
		}
		l.bullet = true
		l.skip(n + 1)
	}
	if l.bullet || l.level > 0 {
		l.readBox()
	}
}

// readBox reads a checkbox. A link such as [x](url), or a tag such as [P], is none.
func (l *line) readBox() {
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
	case strings.ContainsRune("xX✓✔✅", char):
		l.mark = loop.Done
	case char == '!':
		l.mark = loop.Blocked
	case unicode.IsLetter(char) || unicode.IsDigit(char):
		return
	default:
		l.mark = loop.Skipped
	}
	l.box = span{l.at + 1, l.at + end}
	l.skip(end + 1)
}

// gist is the line without its layout and its box.
func (l *line) gist() string {
	return strings.Repeat("#", l.level) + squeeze(l.text)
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
		inside = "~"
	default:
	}
	return []splice{{p.file, l.box, inside}}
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
