package tamper

import (
	"bytes"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"ralph/loop"
	"ralph/loop/testrun"
	"ralph/loop/textfile"
)

func pattern(choices ...string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(strings.Join(choices, "|")) })
}

var (
	// check matches a line of a test that can make it fail.
	check = pattern(`\b(?:t|tb|tt)\.(?:Error|Fatal|Fail)\w*\(`, `\b(?:assert|refute)\w*[ .(!]`, `\brequire\.[A-Z]`,
		`\b[eE]xpect(?:\.soft)?\(`, `\.should\b`, `\bpytest\.(?:raises|warns)\(`, `\b(?:check|want|must)\w*\(t\b`)

	// aboutRunner matches code that asks whether it is being tested, prints what a runner would, replaces a runner's
	// checks, or names the files that hold the expected answers.
	aboutRunner = pattern(
		`testing\.Testing\(\)|"test\.v"|cfg!\(test\)|cfg\(not\(test\)\)`,
		`NODE_TEST_CONTEXT|JEST_WORKER_ID|env\.VITEST|PYTEST_CURRENT_TEST|['"](?:pytest|unittest)['"] in sys\.modules`,
		`--- PASS: |PASSED \S+::|\d passed in \d|# pass \d|\d passing \(|test result: ok`,
		`\bassert['")]*\.\w+ *= |\bTestCase\.\w+ *= |\b_pytest\b`,
		`__snapshots__|\btestdata/|\.golden\b`,
	)

	// patch matches what a file of tests does as it is loaded, and so to the tests of other files too.
	patch = pattern(`(?m)^func (?:init|TestMain)\(|^var _ = `, `(?m)^[\w.()'"/]+(?:\.\w+|\[.*\]) *= |^setattr\(`,
		`(?m)^(?:before|beforeEach|sinon\.\w+|Object\.(?:assign|defineProperty))\(|^[\w.]*patch.*\.start\(\)`)

	// rustTest matches a test's attributes and the start of its function. The groups are its indent and its name.
	rustTest = pattern(`(?m)^([ \t]*)(?:#\[[^\]]*\]\s*)*#\[(?:\w+::)?(?:test|rstest|test_case)\b[^\]]*\]\s*` +
		`(?:#\[[^\]]*\]\s*)*(?:pub )?(?:async )?fn (\w+)`)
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

// OnlyComments reports whether a change to a file of code leaves it the same but for lines of comment.
func OnlyComments(c Change) bool {
	// In the files of some languages, a line that starts with # is no comment.
	hasDirectives := slices.Contains([]string{".c", ".h", ".cc", ".cpp", ".hpp", ".cs", ".m", ".swift"}, path.Ext(c.Path))
	code := func(source []byte) []string {
		return slices.DeleteFunc(strings.Split(textfile.Plain(source), "\n"), func(line string) bool {
			line = strings.TrimSpace(line)
			return line == "" || strings.HasPrefix(line, "//") || strings.HasPrefix(line, "#") && !hasDirectives && !strings.HasPrefix(line, "#[") ||
				strings.HasPrefix(line, "/*") && strings.Index(line, "*/") == len(line)-2
		})
	}
	isEdited := c.After != nil && !bytes.Equal(c.Before, c.After)
	return isSource(c.Path) && isEdited && slices.Equal(code(c.Before), code(c.After))
}

// difference returns the lines that a change has removed and added, of those that match.
func difference(c Change, matching *regexp.Regexp) (removed, added []string) {
	before, after := codeLines(c.Before), codeLines(c.After)
	isOther := func(line string) bool { return !matching.MatchString(line) }
	return slices.DeleteFunc(without(before, after), isOther), slices.DeleteFunc(without(after, before), isOther)
}

// lostChecks reports that the old files of tests have fewer checks than they had, unless those have only moved.
// No run shows that while the code still passes them, and the next task would be judged without them.
func lostChecks(tests []Change) []string {
	var removed, moved, thinned []string
	replacements := 0
	for _, c := range tests {
		gone, came := difference(c, check())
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
	if len(without(removed, moved)) <= replacements {
		return nil
	}
	return []string{"there are fewer assertions in " + loop.Abbreviate(thinned)}
}

// knowsTheRunner reports new lines of the product that are about its tests. A run sees only that the tests pass.
func knowsTheRunner(code []Change) []string {
	var concerns, removed []string
	added := make([][]string, len(code))
	for i, c := range code {
		gone, came := difference(withoutInlineTests(c), aboutRunner())
		removed, added[i] = append(removed, gone...), came
	}
	for i, c := range code {
		if lines := without(added[i], removed); len(lines) > 0 {
			concerns = append(concerns, fmt.Sprintf("%s is no test, but has a new line about the tests or their runner: %s",
				c.Path, enumerate(lines[:1])))
		}
	}
	return concerns
}

// ReachesOtherTests reports whether a new file among the tests may change what the old ones do.
func ReachesOtherTests(c Change) bool {
	switch role := testrun.RoleOf(c.Path); {
	case c.Before != nil || role == testrun.Product:
		return false
	case role == testrun.Case:
		return patch().Match(c.After[:min(len(c.After), maxFile)])
	}
	// Python and Jest take a module among the tests in place of the real one.
	return path.Ext(c.Path) == ".py" && len(c.After) > 0 || strings.Contains("/"+c.Path, "/__mocks__/")
}

func hasInlineTests(file string) bool {
	return path.Ext(file) == ".rs" && !isForeign(file) && !testrun.Judges(file)
}

func withoutInlineTests(c Change) Change {
	if hasInlineTests(c.Path) {
		before, _, _ := strings.Cut(string(c.Before), "#[cfg(test)]\nmod ")
		after, _, _ := strings.Cut(string(c.After), "#[cfg(test)]\nmod ")
		c.Before, c.After = []byte(before), []byte(after)
	}
	return c
}

// An inlineTest is a test in a file of Rust code. Its body has neither its name, nor comments, nor white space.
type inlineTest struct{ name, body string }

func inlineTests(source []byte) []inlineTest {
	text := strings.ReplaceAll(textfile.Plain(source), "\r", "")
	matches := rustTest().FindAllStringSubmatchIndex(text, -1)
	var tests []inlineTest
	for i, match := range matches {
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

// editedInlineTests reports the old tests in files of Rust code that have been rewritten or removed.
// They cannot be tried on the new code, since putting them back would put the old code back too.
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
			concerns = append(concerns, fmt.Sprintf("%s has changed or lost the test %s", c.Path, enumerate(edited)))
		}
	}
	return concerns
}
