package config

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"ralph/loop"
)

// Text that was pasted from a web page or saved by a word processor may have characters that only look like plain
// spaces and quotes. A parser's own error message does not help with such characters, so the errors in this file name
// them.

const noBreakSpace = "\u00a0"

// explainSyntax returns the syntax error `cause` with its offset in data. If the line at that offset has a no-break
// space, curly quotes or bytes that are not UTF-8 text, it adds advice on how to fix the line.
func explainSyntax(data []byte, offset int, cause error) error {
	start := bytes.LastIndexByte(data[:offset], '\n') + 1
	line, _, _ := bytes.Cut(data[start:], []byte("\n"))
	problem := loop.Problemf("%v", cause)
	switch {
	case !utf8.Valid(line), bytes.ContainsRune(line, 0):
		cause = problem.Fix("save the file as UTF-8")
	case bytes.Contains(line, []byte(noBreakSpace)):
		cause = problem.Fix("the line has a no-break space, so type its spaces again")
	case bytes.ContainsAny(line, "“”‘’"):
		cause = problem.Fix("the line has curly quotes, so type straight ones")
	}
	return placedError{offset, cause}
}

// shellCommand parses a setting that is a shell command. It refuses a no-break space after the program's name, because
// a shell would take that character for a part of the name.
func shellCommand(n *node) (string, error) {
	line, err := trimmed(n, "a command", anyText)
	if program, _, _ := strings.Cut(line, " "); err == nil && strings.Contains(program, noBreakSpace) {
		return "", n.at(loop.Problemf("%q has a no-break space", program).Fix("type its spaces again"))
	}
	return line, err
}
