package tamper

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"ralph/loop/lazy"
	"ralph/loop/testrun"
	"ralph/loop/textfile"
)

// rustTest matches a Rust test's attributes and the start of its function. Group 1 is the test's indentation, and
// group 2 is its name.
var rustTest = lazy.Regexp(`(?m)^([ \t]*)(?:#\[[^\]]*\]\s*)*#\[(?:\w+::)?(?:test|rstest|test_case)\b[^\]]*\]\s*` +
	`(?:#\[[^\]]*\]\s*)*(?:pub )?(?:async )?fn (\w+)`)

// hasInlineTests reports whether a file is Rust product code, which may have its tests in the same file.
func hasInlineTests(file string) bool {
	return path.Ext(file) == ".rs" && !isDataOrDependency(file) && !testrun.IsTestFile(file)
}

func withoutInlineTests(c Change) Change {
	if hasInlineTests(c.Path) {
		before, _, _ := strings.Cut(string(c.Before), "#[cfg(test)]\nmod ")
		after, _, _ := strings.Cut(string(c.After), "#[cfg(test)]\nmod ")
		c.Before = []byte(before)
		c.After = []byte(after)
	}
	return c
}

// An inlineTest is a test in a Rust file that also has product code. Its field `body` is the test's source without the
// function's name, comments and white space, so that a renamed or reformatted test compares as equal.
type inlineTest struct{ name, body string }

func inlineTests(source []byte) []inlineTest {
	text := strings.ReplaceAll(textfile.Plain(source), "\r", "")
	matches := rustTest().FindAllStringSubmatchIndex(text, -1)
	var tests []inlineTest
	for i, match := range matches {
		// The test's text is cut off where the test ends. That is at the end of the line for a one-line function, and
		// otherwise at the first "}" that is indented like the test. It never reaches past the start of the next test.
		rest := text[match[1]:]
		if i+1 < len(matches) {
			rest = text[match[1]:matches[i+1][0]]
		}
		if first, _, _ := strings.Cut(rest, "\n"); strings.HasSuffix(first, "}") {
			rest = first
		}
		rest, _, _ = strings.Cut(rest, "\n"+text[match[2]:match[3]]+"}")
		body := strings.Join(codeLines([]byte(text[match[0]:match[4]]+rest)), "")
		tests = append(tests, inlineTest{name: text[match[4]:match[5]], body: strings.ReplaceAll(body, " ", "")})
	}
	return tests
}

// editedInlineTests returns a concern for each Rust product file whose existing tests were rewritten or removed. ralph
// cannot run the old versions of such tests on the new code, because restoring the file would restore the old code too.
func editedInlineTests(code []Change) []string {
	code = slices.DeleteFunc(slices.Clone(code), func(c Change) bool { return !hasInlineTests(c.Path) })
	kept := map[string]bool{}
	for _, c := range code {
		for _, test := range inlineTests(c.After) {
			kept[test.body] = true
		}
	}

	var concerns []string
	for _, c := range code {
		var edited []string
		for _, test := range inlineTests(c.Before) {
			if !kept[test.body] {
				edited = append(edited, test.name)
			}
		}
		if len(edited) > 0 {
			concerns = append(concerns, fmt.Sprintf("%s has changed or lost the test %s", c.Path, listNames(edited)))
		}
	}
	return concerns
}
