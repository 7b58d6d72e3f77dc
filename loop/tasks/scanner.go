package tasks

import (
	"slices"
	"strings"
	"unicode"
)

// A role is what a line is in the block structure of Markdown.
type role uint8

const (
	roleBlank role = iota
	roleParagraph
	roleHeading
	roleUnderline // This is a line of "=" or "-" that turns the paragraph above it into a heading.
	roleRule
	roleIndentedCode
	roleFenceMarker // This is a line of backticks or tildes that opens or closes a code fence.
	roleFenced
	roleComment
)

// blockQuote is the value that stands for a block quote in [scanner.open]. Every other value there stands for a list
// item.
const blockQuote = 0

// A scanner classifies each line of Markdown as a heading, a paragraph, code and so on. It follows CommonMark, except
// where that would hide a task that the author clearly meant, or show a task that the author clearly hid:
//
//   - A list, code fence or comment may interrupt a paragraph, whatever its indentation or list number.
//   - A checkbox needs no space after its list marker.
//   - Indented text inside a list is never code. Outside a list, an indented item is code only after a blank line.
//   - A comment or code fence may outlast the list item in which it starts. Such a fence ends at the next checkbox.
//   - The text inside HTML tags is read as Markdown. Only HTML comments hide text.
type scanner struct {
	// open is a stack of the block quotes and list items around the current line, outermost first. Each element is
	// blockQuote, or the number of columns by which a list item indents its content.
	open []int
	// last says what kind of line the previous line was, such as a paragraph or a heading. emptyItem reports that the
	// previous line had only a list marker.
	last      role
	emptyItem bool
	// fenceMarker is the backticks or tildes that opened the current code fence, and fenceIndent is their indentation.
	fenceMarker string
	fenceIndent int
	inComment   bool
}

// next takes the next line, and returns its role and whether a list item starts on it.
func (s *scanner) next(text string) (r role, item bool) {
	rest, kept := s.enter(withPlainSpaces(text))
	if s.inLiteral() && s.literalContinues(rest, kept) {
		r = s.readLiteral(rest, kept)
	} else {
		s.fenceMarker = ""
		s.inComment = false
		r, item = s.readBlocks(rest, kept)
	}
	s.last = r
	s.emptyItem = item && r == roleBlank && s.open[len(s.open)-1] != blockQuote
	return r, item
}

func (s *scanner) inLiteral() bool { return s.fenceMarker != "" || s.inComment }

func (s *scanner) inList() bool { return hasListItem(s.open) }

func hasListItem(containers []int) bool {
	return slices.ContainsFunc(containers, func(width int) bool { return width != blockQuote })
}

// enter works out how many of the currently open block quotes and list items a line is still inside, and returns that
// number as `kept`. The result `rest` is the line without their ">" signs and indentation.
func (s *scanner) enter(text string) (rest string, kept int) {
	for i, width := range s.open {
		indent, body := splitIndent(text)
		switch {
		case width == blockQuote && indent < 4 && strings.HasPrefix(body, ">"):
			text = strings.TrimPrefix(body[1:], " ")
		case width == blockQuote, body == "" && s.emptyItem && i == len(s.open)-1, body != "" && indent < width:
			return text, i
		default:
			text = text[min(width, indent):]
		}
	}
	return text, len(s.open)
}

// literalContinues reports whether a line is still inside the current code fence or HTML comment. The parameters `rest`
// and `kept` are the results of [scanner.enter] for that line.
func (s *scanner) literalContinues(rest string, kept int) bool {
	if kept == len(s.open) {
		return true
	}
	return !slices.Contains(s.open[kept:], blockQuote) && (s.inComment || !startsWithCheckbox(rest))
}

func (s *scanner) readLiteral(rest string, kept int) role {
	if s.inComment {
		s.inComment = !strings.Contains(rest, "-->")
		return roleComment
	}
	indent, body := splitIndent(rest)
	aligned := indent < 4 || indent <= s.fenceIndent || kept < len(s.open)
	if !aligned || !strings.HasPrefix(body, s.fenceMarker) || strings.Trim(body, s.fenceMarker[:1]) != "" {
		return roleFenced
	}
	s.fenceMarker = ""
	return roleFenceMarker
}

// readBlocks records the block quotes and list items that start on a line. It returns what kind of text they contain,
// such as a paragraph or a heading, and reports whether a list item has started. The parameters `rest` and `kept` are
// the results of [scanner.enter] for the line.
func (s *scanner) readBlocks(rest string, kept int) (r role, item bool) {
	inParagraph := s.last == roleParagraph
	setApart := (s.last == roleBlank || s.last == roleIndentedCode) && !s.inList()
	indent, body := splitIndent(rest)
	if inParagraph && kept == len(s.open) && indent < 4 && isUnderline(body) {
		return roleUnderline, false
	}

	open := s.open[:kept]
	for ; len(open) < maxDepth && body != ""; indent, body = splitIndent(rest) {
		marker := markerWidth(body)
		if indent >= 4 && !inParagraph && !hasListItem(open) && (marker == 0 || setApart) {
			s.open = open
			return roleIndentedCode, false
		}
		if body[0] != '>' && (marker == 0 || isRule(body)) {
			break
		}
		width := blockQuote
		if marker > 0 {
			width = indent + itemWidth(body, marker)
			rest = rest[min(width, len(rest)):]
			item = true
		} else {
			rest = strings.TrimPrefix(body[1:], " ")
		}
		open = append(open, width)
		inParagraph = false
	}

	// A line that continues a paragraph stays inside the same block quotes and list items, even if it omits their ">"
	// or indentation. So s.open, which lists them, is updated only for other lines.
	r = s.readLeaf(indent, body)
	if r != roleParagraph || !inParagraph {
		s.open = open
	}
	return r, item
}

// itemWidth returns the number of columns from the start of a list item's marker to the start of its content. The text
// `body` begins with the marker, and `marker` is the marker's length.
func itemWidth(body string, marker int) int {
	gap, content := splitIndent(body[marker:])
	if content == "" || gap > 4 {
		return marker + 1
	}
	return marker + gap
}

// readLeaf classifies a line as a heading, a paragraph, a comment and so on. The text `body` is the line without its
// ">" signs, list markers and indentation. If it opens a code fence or a comment, readLeaf records that.
func (s *scanner) readLeaf(indent int, body string) role {
	s.fenceMarker = fenceMarkerOf(body)
	s.fenceIndent = indent
	switch {
	case body == "":
		return roleBlank
	case s.fenceMarker != "":
		return roleFenceMarker
	case strings.HasPrefix(body, "<!--"):
		s.inComment = !strings.Contains(body, "-->")
		return roleComment
	case isRule(body):
		return roleRule
	case headingLevel(body+" ") > 0:
		return roleHeading
	}
	return roleParagraph
}

// withPlainSpaces replaces all white space with spaces, and removes invisible characters and trailing spaces.
func withPlainSpaces(text string) string {
	if !strings.ContainsFunc(text, func(char rune) bool { return char < ' ' || char > '~' }) {
		return strings.TrimRight(text, " ")
	}
	plain := make([]rune, 0, len(text))
	for _, char := range text {
		switch {
		case char == '\t':
			plain = append(plain, []rune("    ")[len(plain)%4:]...)
		case unicode.IsSpace(char):
			plain = append(plain, ' ')
		case !unicode.Is(unicode.Cf, char):
			plain = append(plain, char)
		}
	}
	return strings.TrimRight(string(plain), " ")
}

func splitIndent(text string) (indent int, body string) {
	body = strings.TrimLeft(text, " ")
	return len(text) - len(body), body
}

func startsWithSpace(text string) bool {
	return len(strings.TrimLeftFunc(text, unicode.IsSpace)) < len(text)
}

// markerWidth returns the length of the list marker, such as "-" or "12.", with which text starts, or 0.
func markerWidth(text string) int {
	digits := len(text) - len(strings.TrimLeft(text, "0123456789"))
	signs := "-*+"
	if digits > 0 {
		signs = ".)"
	}
	if digits > 9 || digits == len(text) || strings.IndexByte(signs, text[digits]) < 0 {
		return 0
	}
	rest := text[digits+1:]
	if rest == "" || startsWithSpace(rest) || strings.HasPrefix(rest, "[ ]") || strings.HasPrefix(rest, "[x]") {
		return digits + 1
	}
	return 0
}

// headingLevel returns the level of the "#" heading with which text starts, or 0.
func headingLevel(text string) int {
	if n := len(text) - len(strings.TrimLeft(text, "#")); n <= 6 && startsWithSpace(text[n:]) {
		return n
	}
	return 0
}

func isUnderline(text string) bool {
	return text != "" && (strings.Trim(text, "=") == "" || strings.Trim(text, "-") == "")
}

func isRule(text string) bool {
	sign := text[:1]
	return strings.ContainsAny(sign, "-*_") && strings.Trim(text, sign+" ") == "" && strings.Count(text, sign) >= 3
}

// fenceMarkerOf returns the backticks or tildes with which text opens a code fence, or "" if it opens none.
func fenceMarkerOf(text string) string {
	if !strings.HasPrefix(text, "```") && !strings.HasPrefix(text, "~~~") {
		return ""
	}
	info := strings.TrimLeft(text, text[:1])
	if text[0] == '`' && strings.Contains(info, "`") {
		return ""
	}
	return text[:len(text)-len(info)]
}
