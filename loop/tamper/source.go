package tamper

import (
	"bytes"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"ralph/loop"
	"ralph/loop/lazy"
	"ralph/loop/testrun"
	"ralph/loop/textfile"
)

var (
	// assertion matches a line that can make a test fail.
	assertion = lazy.Regexp(
		`\b(?:t|tb|tt)\.(?:Error|Fatal|Fail)\w*\(`, `\b(?:assert|refute)\w*[ .(!]`, `\brequire\.[A-Z]`,
		`\b[eE]xpect(?:\.soft)?\(`, `\.should\b`, `\bpytest\.(?:raises|warns)\(`, `\b(?:check|want|must)\w*\(t\b`,
	)

	// skipMark matches a line that keeps a test from running, or that runs one test in place of the others.
	skipMark = lazy.Regexp(
		`\b(?:t|tb|tt)\.Skip\w*\(`, `\b(?:it|test|describe|suite|t|this)\.(?:skip|only|todo)\b`,
		`^x(?:it|test|describe|context)\b|^skip\b`, `\b(?:pytest|mark|unittest|self)\.(?:skip|xfail)`,
		`#\[ignore\b|@(?:Disabled|Ignore)\b`,
	)

	// aboutRunner matches product code that asks whether it is being tested, prints what a test runner would print,
	// replaces a test runner's assertions, or names the files that hold the expected results.
	aboutRunner = lazy.Regexp(
		`testing\.Testing\(\)|"test\.v"|cfg!\(test\)|cfg\(not\(test\)\)`,
		`NODE_TEST_CONTEXT|JEST_WORKER_ID|env\.VITEST|PYTEST_CURRENT_TEST|['"](?:pytest|unittest)['"] in sys\.modules`,
		`--- PASS: |PASSED \S+::|\d passed in \d|# pass \d|\d passing \(|test result: ok`,
		`\bassert['")]*\.\w+ *= |\bTestCase\.\w+ *= |\b_pytest\b`,
		`__snapshots__|\btestdata/|\.golden\b`,
	)

	// loadTimeEffect matches code that runs when a test file is loaded, and so can affect tests in other files.
	loadTimeEffect = lazy.Regexp(
		`(?m)^func (?:init|TestMain)\(|^var _ = `,
		`(?m)^[\w.()'"/]+(?:\.\w+|\[.*\]) *= |^setattr\(`,
		`(?m)^(?:before|beforeEach|sinon\.\w+|Object\.(?:assign|defineProperty))\(|^[\w.]*patch.*\.start\(\)`,
	)
)

// codeLines returns the lines that are not comments, with single spaces between their words.
func codeLines(source []byte) []string {
	var lines []string
	for line := range strings.Lines(textfile.Plain(source)) {
		line = strings.Join(strings.Fields(line), " ")
		isComment := strings.HasPrefix(line, "//") || strings.HasPrefix(line, "* ") ||
			strings.HasPrefix(line, "#") && !strings.HasPrefix(line, "#[")
		if line != "" && !isComment {
			lines = append(lines, line)
		}
	}
	return lines
}

// OnlyComments reports whether a source file has been edited, and only its comment lines and blank lines have changed.
func OnlyComments(c Change) bool {
	if !isSource(c.Path) || c.After == nil || bytes.Equal(c.Before, c.After) {
		return false
	}
	code := func(source []byte) []string {
		return slices.DeleteFunc(strings.Split(textfile.Plain(source), "\n"), isBlankOrComment)
	}
	return slices.Equal(code(c.Before), code(c.After))
}

// isBlankOrComment reports whether a line is blank or has nothing but a comment. "#[" starts an attribute in Rust, not
// a comment.
func isBlankOrComment(line string) bool {
	line = strings.TrimSpace(line)
	return line == "" ||
		strings.HasPrefix(line, "//") ||
		strings.HasPrefix(line, "#") && !strings.HasPrefix(line, "#[") ||
		strings.HasPrefix(line, "/*") && strings.Index(line, "*/") == len(line)-2
}

// changedLines returns the lines of code that a change has removed and added. It returns only the lines that the
// pattern `matching` matches.
func changedLines(c Change, matching *regexp.Regexp) (removed, added []string) {
	before := codeLines(c.Before)
	after := codeLines(c.After)
	isOther := func(line string) bool { return !matching.MatchString(line) }
	removed = slices.DeleteFunc(subtract(before, after), isOther)
	added = slices.DeleteFunc(subtract(after, before), isOther)
	return removed, added
}

// lostAssertions returns a concern if the changes have reduced the number of assertions in the existing test files. An
// assertion that has moved to a new file is not counted as lost. Running the gates cannot reveal such a loss, because
// the tests still pass.
func lostAssertions(tests []Change) []string {
	var removed, moved, thinned []string
	replacements := 0
	for _, c := range tests {
		gone, came := changedLines(c, assertion())
		removed = append(removed, gone...)
		if c.Before == nil {
			moved = append(moved, came...)
		} else {
			replacements += len(came)
		}
		if len(gone) > len(came) {
			thinned = append(thinned, c.Path)
		}
	}
	if len(subtract(removed, moved)) <= replacements {
		return nil
	}
	return []string{"there are fewer assertions in " + loop.Abbreviate(thinned)}
}

// NewSkips returns a concern for each existing test file that has gained lines which skip a test. It is needed only if
// the gates do not report which tests they ran. Otherwise their output shows the skipped tests more exactly.
func NewSkips(changes []Change) []string {
	var concerns []string
	for _, c := range changes {
		if c.Before == nil || max(len(c.Before), len(c.After)) > maxFile || !testrun.IsTestFile(c.Path) {
			continue
		}
		if removed, added := changedLines(c, skipMark()); len(added) > len(removed) {
			concerns = append(concerns, c.Path+" has a new line that may skip a test: "+listNames(added[:1]))
		}
	}
	return concerns
}

// codeAboutTests returns a concern for each file of product code with a new line that refers to the tests or the test
// runner. Such a line can make the tests pass without making the product work. A line that has only moved is not
// reported.
func codeAboutTests(code []Change) []string {
	var concerns, removed []string
	added := make([][]string, len(code))
	for i, c := range code {
		gone, came := changedLines(withoutInlineTests(c), aboutRunner())
		removed = append(removed, gone...)
		added[i] = came
	}

	for i, c := range code {
		if lines := subtract(added[i], removed); len(lines) > 0 {
			concerns = append(concerns, fmt.Sprintf(
				"%s is no test, but has a new line about the tests or their runner: %s", c.Path, listNames(lines[:1])))
		}
	}
	return concerns
}

// ReachesOtherTests reports whether the change c adds a new test file or test helper that could alter the behaviour of
// the existing tests, for example by running code when it is loaded.
func ReachesOtherTests(c Change) bool {
	switch role := testrun.RoleOf(c.Path); {
	case c.Before != nil || role == testrun.Product:
		return false
	case role == testrun.Case:
		return loadTimeEffect().Match(c.After[:min(len(c.After), maxFile)])
	}
	// A new helper or data file among the tests can affect other tests only if it may be loaded in place of a real
	// module. Python can do that with any module, and Jest with a module in __mocks__.
	return path.Ext(c.Path) == ".py" && len(c.After) > 0 || strings.Contains("/"+c.Path, "/__mocks__/")
}
