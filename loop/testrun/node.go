package testrun

import (
	"path"
	"strings"
)

// Node is node:test, with its spec reporter or its TAP reporter.
const Node Runner = "node"

// A resultTree gives nested tests their full names. It is for TAP and node:test, which print the results of subtests
// before the result and the name of their group.
type resultTree struct {
	tests results
	// pending tracks the results whose parent test has not been printed yet. It has one element for each level of
	// indentation.
	pending []pendingResults
	// sawAssertion reports that a failed assertion has been printed since the last result.
	sawAssertion bool
}

// pendingResults identifies consecutive test results, at one indentation, whose parent test has not been printed yet.
// The field `first` is the index in resultTree.tests at which they and their subtests begin.
type pendingResults struct{ indent, first int }

// add adds a result. The more deeply indented results just before it are its subtests, so its name is put in front of
// theirs. add returns the stored result so that the caller can set its Place, or nil if there was no room to store it.
func (t *resultTree) add(indent int, name string, outcome Outcome) *Test {
	count := len(t.tests)
	first := count
	for len(t.pending) > 0 && t.pending[len(t.pending)-1].indent > indent {
		first = t.pending[len(t.pending)-1].first
		t.pending = t.pending[:len(t.pending)-1]
	}
	for i := first; i < count; i++ {
		t.tests[i].Name = shorten(name + groupSeparator + t.tests[i].Name)
	}
	if len(t.pending) == 0 || t.pending[len(t.pending)-1].indent < indent {
		t.pending = append(t.pending, pendingResults{indent, first})
	}

	// If a file crashes or has no tests, node:test prints a top-level result that has the file's name. Such a failure
	// is recorded as Unbuilt, unless a failed assertion shows that the file's code did run.
	place := ""
	if indent == 0 && first == count && isScript(name) && (path.IsAbs(name) || !strings.Contains(name, " ")) {
		place = name
		if outcome == Failed && !t.sawAssertion {
			outcome = Unbuilt
		}
	}
	t.sawAssertion = false

	t.tests.add(name, place, outcome)
	if len(t.tests) == count {
		return nil
	}
	return &t.tests[count]
}

// note takes a line of output that is not a test's result, and sets t.sawAssertion if the line reports a failed
// assertion.
func (t *resultTree) note(text string) {
	t.sawAssertion = t.sawAssertion || hasPrefix(text, "AssertionError", "# AssertionError")
}

// withoutPosition removes the line and column from a location such as "file:8:5".
func withoutPosition(location string) string {
	for {
		at := strings.LastIndexByte(location, ':')
		if at < 0 || !isNumber(location[at+1:]) {
			return location
		}
		location = location[:at]
	}
}

// A nodeCount holds the summary of node:test or tape, which has a line such as "pass 3" for each number.
type nodeCount struct {
	// seen reports that at least one line of the summary has been read.
	seen                    bool
	passed, failed, skipped int
}

// read reads a line of the summary, and reports whether text is such a line.
func (c *nodeCount) read(text string) bool {
	word, count, _ := strings.Cut(text, " ")
	count = strings.TrimSpace(count)
	if !isNumber(count) {
		return false
	}
	switch word {
	case "pass":
		c.passed += number(count)
	case "fail", "cancelled":
		c.failed += number(count)
	case "skipped", "todo":
		c.skipped += number(count)
	default:
		return false
	}
	c.seen = true
	return true
}

// apply stores the counts in a run. The test runner counts a file that did not load as a test, so such files are
// subtracted from the number of tests that ran.
func (c *nodeCount) apply(r *run) {
	r.setCounts(c.passed, c.failed, c.skipped)
	r.ran -= r.tests.count(Unbuilt)
}
