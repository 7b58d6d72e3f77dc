package tasks

import "strings"

// newline returns the line ending that text uses.
func newline(text string) string {
	switch i := strings.IndexAny(text, "\r\n"); {
	case i < 0 || text[i] == '\n':
		return "\n"
	case strings.HasPrefix(text[i:], "\r\n"):
		return "\r\n"
	}
	return "\r"
}

// lineStart returns the start of the line of text that holds offset.
func lineStart(text string, offset int) int {
	return strings.LastIndexAny(text[:offset], "\r\n") + 1
}

// lineEnd returns the end of the line of text that holds offset, before the line ending.
func lineEnd(text string, offset int) int {
	if i := strings.IndexAny(text[offset:], "\r\n"); i >= 0 {
		return offset + i
	}
	return len(text)
}

// nextLine returns the start of the next line, given the result of [lineEnd] for the current line.
func nextLine(text string, end int) int {
	if strings.HasPrefix(text[end:], "\r\n") {
		return end + 2
	}
	return min(end+1, len(text))
}

// indentation returns the white space with which line begins.
func indentation(line string) string {
	return line[:len(line)-len(strings.TrimLeft(line, " \t"))]
}

// reindent replaces the indentation `from` with the indentation `to` on each line of the text, and joins the lines with
// `eol`.
func reindent(text, from, to, eol string) string {
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n")
	for i, line := range lines {
		if line != "" {
			lines[i] = to + strings.TrimPrefix(line, from)
		}
	}
	return strings.Join(lines, eol)
}
