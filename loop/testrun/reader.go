package testrun

import (
	"slices"
	"strings"
)

// nesting stands between a group and a test in it.
const nesting = " > "

// A Reader takes in a gate's output, line by line.
type Reader struct{ count counter }

// Read takes in whole lines without escape sequences.
func (r *Reader) Read(text string) { r.count.read(text) }

// Report says what was read.
func (r *Reader) Report() Report { return Report{Ran: r.count.total()} }

// IsFailure reports whether a test runner names a failed test in line, which has no indentation.
func IsFailure(line string) bool {
	starts := func(prefix string) bool { return strings.HasPrefix(line, prefix) }
	return starts("not ok") && !strings.Contains(line, "# TODO") || strings.HasSuffix(line, "... FAILED") ||
		slices.ContainsFunc([]string{"--- FAIL: ", "panic: ", "FAIL: ", "FAIL ", "FAILED ", "✖ ", "✕ ", "× "}, starts)
}
