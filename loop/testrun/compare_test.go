package testrun_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"ralph/loop/testrun"
)

// goRun returns the output of go test -v for a package named x. Each result is a test's name, preceded by "+" if the
// test passes, "-" if it fails, or "~" if it is skipped.
func goRun(results ...string) string {
	output := ""
	end := "PASS\nok  \tx\t0.1s\n"
	for _, result := range results {
		word := map[byte]string{'+': "PASS", '-': "FAIL", '~': "SKIP"}[result[0]]
		output += fmt.Sprintf("=== RUN   %s\n--- %s: %[1]s (0.00s)\n", result[1:], word)
		if word == "FAIL" {
			end = "FAIL\nFAIL\tx\t0.1s\n"
		}
	}
	return output + end
}

func pytestRun(summary string, lines ...string) string {
	return "=== short test summary info ===\n" + strings.Join(lines, "\n") + "\n=== " + summary + " in 0.1s ===\n"
}

func jestRun(failure, summary string) string {
	return "FAIL a.js\n  ● " + failure + "\nTests: " + summary + ", 9 total\n"
}

func nodeRun(points ...string) string {
	return fmt.Sprintf("TAP version 13\n# Subtest: a\n%s\n1..%d\n", strings.Join(points, "\n"), len(points))
}

func TestCompare(t *testing.T) {
	const (
		goUnbuilt   = "FAIL\tx [build failed]\n"
		interrupted = "!!! Interrupted: 1 error during collection !!!"
		jestGreen   = "Tests: 9 passed, 9 total\n"
		noCrate     = "error: could not compile `c` (lib test)\n"
		crateRed    = "running 2 tests\ntest a ... ok\nfailures:\n    b\ntest result: FAILED. 1 passed; 1 failed;\n"
	)
	for _, c := range []struct{ name, before, after, fixed, broken, gone string }{
		{
			"each kind", goRun("-A", "+B", "+C", "+D", "-E"), goRun("+A", "-B", "~C", "-E", "-F", "+G"), "x A",
			"x B|x F", "x C|x D",
		},
		{"a failure is deleted or skipped", goRun("-A", "-B", "+C"), goRun("~B", "+C"), "", "", ""},
		{"subtests", goRun("-A", "-A/a", "+B", "+B/a"), goRun("+A", "+A/a", "-B", "-B/a"), "x A/a", "x B/a", ""},
		{"another subtest fails", goRun("-A", "-A/a", "+A/b"), goRun("-A", "+A/a", "-A/b"), "x A/a", "x A/b", ""},
		{"a parent is gone", goRun("+A", "+A/a", "+B"), goRun("+B"), "", "", "x A"},
		{"a package builds", goUnbuilt, goRun("+A", "-B"), "x A", "", ""},
		{"a package does not build", goRun("+A", "-B"), goUnbuilt, "", "x", ""},
		{"a crash hides the rest", goRun("+A", "+B"), "=== RUN   A\npanic: no\nFAIL\tx\t0.1s\n", "", "x A", ""},
		{
			"passes are not named", "--- FAIL: A (0s)\nFAIL\nFAIL\tx\t0s\n", "--- FAIL: B (0s)\nFAIL\nFAIL\tx\t0s\n",
			"x A", "x B", "",
		},

		{
			"one of two namesakes fails", nodeRun("ok 1 a", "not ok 2 a"), nodeRun("not ok 1 a", "not ok 2 a"), "", "a",
			"",
		},
		{"one of two namesakes is gone", nodeRun("ok 1 a", "ok 2 a"), nodeRun("ok 1 a"), "", "", "a"},
		{"namesakes change places", nodeRun("ok 1 a", "not ok 2 a"), nodeRun("not ok 1 a", "ok 2 a"), "", "", ""},
		{"a file loads", nodeRun("ok 1 a", "not ok 2 /project/b.js"), nodeRun("ok 1 a", "ok 2 b"), "b", "", ""},
		{"a file exits at once", nodeRun("ok 1 a"), nodeRun("ok 1 /project/a.js"), "", "", "a"},

		{
			"an import error stops pytest", pytestRun("1 failed, 1 passed", "PASSED a.py::a", "FAILED a.py::b"),
			pytestRun("1 error", "ERROR b.py", interrupted), "", "b.py", "",
		},
		{
			"pytest gets past an import error", pytestRun("1 error", "ERROR t/b", interrupted),
			pytestRun("1 failed, 2 passed", "PASSED a.py::a", "FAILED a.py::b", "PASSED t/b/c.py::c"), "t/b/c.py::c",
			"", "",
		},
		{"a suite loads", jestRun("Test suite failed to run", "1 passed"), jestGreen, "a.js", "", ""},
		{
			"a suite loads and fails", jestRun("Test suite failed to run", "1 passed"),
			jestRun("b", "1 failed"), "", "", "",
		},
		{"a crate compiles", noCrate, crateRed, "a", "", ""},
		{"a crate does not compile", crateRed, noCrate, "", "crate c", ""},

		{
			"the second runner is not reached", goRun("+A") + jestRun("b", "1 failed"),
			"--- FAIL: A (0s)\nFAIL\nFAIL\tx\t0s\n", "", "x A", "",
		},
		{"the second runner is reached", goRun("-A"), goRun("+A") + jestRun("b", "1 failed"), "x A", "", ""},
		{"nothing is known before", "", goRun("-A"), "", "", ""},
		{"nothing is known after", goRun("-A", "+B"), "", "", "", ""},
	} {
		before, _ := read(c.before, nil)
		after, _ := read(c.after, nil)
		d := testrun.Compare(before, after)
		got := []string{strings.Join(d.Fixed, "|"), strings.Join(d.Broken, "|"), strings.Join(d.Gone, "|")}
		if want := []string{c.fixed, c.broken, c.gone}; !slices.Equal(got, want) {
			t.Errorf("%s: fixed, broken and gone are %q, want %q", c.name, got, want)
		}
	}
}

func TestWithNamesAFailureByItsSubtest(t *testing.T) {
	report, _ := read(goRun("-B", "-A", "-A/a", "-B", "+C"), nil)
	if got := report.With(testrun.Failed); !slices.Equal(got, []string{"x A/a", "x B"}) {
		t.Errorf("got %q", got)
	}
}
