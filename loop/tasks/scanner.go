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
	roleUnderline // It makes the paragraph above it a heading.
	roleRule
	roleIndentedCode
	roleRail // It opens or closes a code fence.
	roleFenced
	roleComment
)

// quotation stands for a block quote among the open containers.
const quotation = 0

// A scanner tells what each line of Markdown is. It follows CommonMark, except
// where that would hide a task that a person plainly meant, or show one that
// they plainly hid:
//
//   - A list, fence or comment may start in a paragraph, with any number and indentation.
//   - A box needs no space after its list marker.
//   - Indented code does not occur in a list. It holds list items only if a blank line sets it apart.
//   - A comment in a list item outlasts the item. So does a fence, until the next checkbox.
//   - HTML other than comments hides nothing.
type scanner struct {
	// open holds the containers, outermost first: a quotation, or how far a list item indents its content.
	open []int
	// last is the role of the line before, and emptyItem says that it had only a list marker.
	last      role
	emptyItem bool
	// rail is what opened the current code fence, and railIndent how far that was indented.
	rail       string
	railIndent int
	inComment  bool
}

// next takes the next line, and returns its role and whether a list item starts on it.
func (s *scanner) next(text string) (r role, item bool) {
	rest, kept := s.enter(withPlainSpaces(text))
	if s.inLiteral() && s.literalHolds(rest, kept) {
		r = s.readLiteral(rest, kept)
	} else {
		s.rail, s.inComment = "", false
		r, item = s.readBlocks(rest, kept)
	}
	s.last, s.emptyItem = r, item && r == roleBlank && s.open[len(s.open)-1] != quotation
	return r, item
}

func (s *scanner) inLiteral() bool { return s.rail != "" || s.inComment }

func (s *scanner) inList() bool { return holdsItem(s.open) }

func holdsItem(containers []int) bool {
	return slices.ContainsFunc(containers, func(width int) bool { return width != quotation })
}

// enter returns how many of the open containers go on in text, and what is inside the last of them.
func (s *scanner) enter(text string) (rest string, kept int) {
	for i, width := range s.open {
		indent, body := splitIndent(text)
		switch {
		case width == quotation && indent < 4 && strings.HasPrefix(body, ">"):
			text = strings.TrimPrefix(body[1:], " ")
		case width == quotation, body == "" && s.emptyItem && i == len(s.open)-1, body != "" && indent < width:
			return text, i
		default:
			text = text[min(width, indent):]
		}
	}
	return text, len(s.open)
}

// literalHolds reports whether the open fence or comment goes on in a line that is inside kept containers.
func (s *scanner) literalHolds(rest string, kept int) bool {
	if kept == len(s.open) {
		return true
	}
	return !slices.Contains(s.open[kept:], quotation) && (s.inComment || !startsWithCheckbox(rest))
}

func (s *scanner) readLiteral(rest string, kept int) role {
	if s.inComment {
		s.inComment = !strings.Contains(rest, "-->")
		return roleComment
	}
	indent, body := splitIndent(rest)
	aligned := indent < 4 || indent <= s.railIndent || kept < len(s.open)
	if !aligned || !strings.HasPrefix(body, s.rail) || strings.Trim(body, s.rail[:1]) != "" {
		return roleFenced
	}
	s.rail = ""
	return roleRail
}

// readBlocks opens the containers that start in rest, and reads what follows their markers.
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
		if indent >= 4 && !inParagraph && !holdsItem(open) && (marker == 0 || setApart) {
			s.open = open
			return roleIndentedCode, false
		}
		if body[0] != '>' && (marker == 0 || isRule(body)) {
			break
		}
		width := quotation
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
	// A paragraph goes on in a line that leaves out the marks of its containers.
	if r = s.readLeaf(indent, body); r != roleParagraph || !inParagraph {
		s.open = open
	}
	return r, item
}

// itemWidth returns where the content of a list item starts, counted from its marker.
func itemWidth(body string, marker int) int {
	gap, content := splitIndent(body[marker:])
	if content == "" || gap > 4 {
		return marker + 1
	}
	return marker + gap
}

func (s *scanner) readLeaf(indent int, body string) role {
	s.rail, s.railIndent = railOf(body), indent
	switch {
	case body == "":
		return roleBlank
	case s.rail != "":
		return roleRail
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

// withPlainSpaces writes all white space as spaces, and leaves out invisible characters and the spaces at the end.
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
	digits, signs := len(text)-len(strings.TrimLeft(text, "0123456789")), "-*+"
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

// railOf returns the backticks or tildes with which text opens a code fence.
func railOf(text string) string {
	if !strings.HasPrefix(text, "```") && !strings.HasPrefix(text, "~~~") {
		return ""
	}
	info := strings.TrimLeft(text, text[:1])
	if text[0] == '`' && strings.Contains(info, "`") {
		return ""
	}
	return text[:len(text)-len(info)]
}
