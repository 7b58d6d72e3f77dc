package testrun

import (
	"path"
	"slices"
	"strings"
)

// A tree names nested results that come before the result of their group, as in TAP and node:test.
type tree struct {
	tests results
	// open has the results whose group is still to come, each with the index at which its own subtests begin.
	open []branch
	// asserted is set if a failed assertion was printed since the last result.
	asserted bool
}

type branch struct{ indent, first int }

// add takes in a result, and returns it so that its place can be set. It is nil if there is no room.
func (t *tree) add(indent int, name string, outcome Outcome) *Test {
	count := len(t.tests)
	first := count
	for len(t.open) > 0 && t.open[len(t.open)-1].indent > indent {
		first = t.open[len(t.open)-1].first
		t.open = t.open[:len(t.open)-1]
	}
	for i := first; i < count; i++ {
		t.tests[i].Name = shorten(name + nesting + t.tests[i].Name)
	}
	if len(t.open) == 0 || t.open[len(t.open)-1].indent < indent {
		t.open = append(t.open, branch{indent, first})
	}
	place := ""
	// node:test names a file in place of its tests if it crashes or has none. A failed assertion shows that it loaded.
	if indent == 0 && first == count && isScript(name) && (path.IsAbs(name) || !strings.Contains(name, " ")) {
		if place = name; outcome == Failed && !t.asserted {
			outcome = Unbuilt
		}
	}
	t.asserted = false
	if t.tests.add(name, place, outcome); len(t.tests) == count {
		return nil
	}
	return &t.tests[count]
}

// note takes in a line that is no result.
func (t *tree) note(text string) {
	t.asserted = t.asserted || hasPrefix(text, "AssertionError", "# AssertionError")
}

func isScript(file string) bool {
	return slices.Contains([]string{".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts"}, path.Ext(file))
}

// withoutPosition takes the line and column off "file:8:5".
func withoutPosition(location string) string {
	for {
		at := strings.LastIndexByte(location, ':')
		if at < 0 || !isNumber(location[at+1:]) {
			return location
		}
		location = location[:at]
	}
}

// A nodeCount is the summary of node:test or tape, which has a line such as "pass 3" for each number.
type nodeCount struct {
	said                    bool
	passed, failed, skipped int
}

func (c *nodeCount) read(text string) bool {
	word, count, _ := strings.Cut(text, " ")
	if count = strings.TrimSpace(count); !isNumber(count) {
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
	c.said = true
	return true
}

// apply sets the counts of a run. A file that did not load is counted by the runner, but is no test.
func (c *nodeCount) apply(r *run) {
	r.counts(c.passed, c.failed, c.skipped)
	r.ran -= r.tests.count(Unbuilt)
}
