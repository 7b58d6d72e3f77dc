package gate

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"ralph/loop"
	"ralph/loop/testrun"
)

// feed writes text to a new output in pieces of chunk bytes.
func feed(text string, chunk, limit int) *output {
	out := &output{limit: limit, tests: testrun.NewReader(testrun.Gate{})}
	for ; text != ""; text = text[min(chunk, len(text)):] {
		_, _ = out.Write([]byte(text[:min(chunk, len(text))]))
	}
	out.endLine()
	return out
}

func TestOutputKeepsHeadAndTailInFlatMemory(t *testing.T) {
	for _, text := range []string{
		"short",
		strings.Repeat("a", 101),
		strings.Repeat("b", 102),
		"first\n" + strings.Repeat("é line\n", 1e5) + "last",
		strings.Repeat("x", 4<<20),
	} {
		out := feed(text, 4093, 101)
		if got, want := out.excerpt(), loop.Excerpt(text, 101); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		if held := cap(out.line) + cap(out.head) + cap(out.tail); held > 4*maxLine {
			t.Errorf("holds %d bytes", held)
		}
	}
}

func TestOutputKeepsTheFailingLinesOfALongLog(t *testing.T) {
	passing := strings.Repeat("ok 1 - fine\n", 1000)
	for _, line := range []string{
		"not ok 7 - adds", "--- FAIL: TestAdd (0.00s)", "test adds ... FAILED", "FAIL: test_add (a.A)", "✖ adds (1ms)",
	} {
		got := feed(passing+"    "+line+"\nnot ok 8 # TODO\n"+passing+"# fail 1\n", 4093, 1000).excerpt()
		if !strings.HasSuffix(got, "\n"+line) || !strings.Contains(got, "# fail 1") || len(got) > 1050 {
			t.Errorf("%d bytes: %s", len(got), got)
		}
		if got := feed(passing+line, 4093, 1000).excerpt(); strings.Count(got, line) != 1 {
			t.Errorf("a line of the tail is repeated: %s", got)
		}
	}
}

// counts maps the output of test runners to the number of tests that ran, or to -1 if the output does not show that.
var counts = map[string]int{
	"":                             -1,
	"3 files passed\nok\n0 errors": -1,
	"1..10 of them, ok 2":          -1,

	"ok  \tx\t0.1s\n?   \ty\t[no test files]":                                                   -1,
	"ok  \tx\t(cached)\nok  \ty\t0.1s [no tests to run]":                                        -1,
	"--- FAIL: TestA (0.00s)\nFAIL\nFAIL\tx\t0.1s":                                              -1,
	"?   \ty\t[no test files]\nFAIL\tx [build failed]":                                          -1,
	"?   \ty\t[no test files]\nok  \tx\t0.1s [no tests to run]":                                 0,
	"=== RUN   TestA\n--- SKIP: TestA (0.00s)\nPASS\nok  \tx\t0.1s":                             0,
	"=== RUN   TestA\n--- FAIL: TestA (0s)\n=== RUN   TestB\nFAIL\tx":                           2,
	`{"Action":"pass","Package":"x","Test":"TestA"}` + "\n" + `{"Action":"pass","Package":"x"}`: 1,

	"\x1b[32m==== \x1b[1m1 failed, 12 passed, 2 skipped, 1 warning in 61.02s (0:01:01) ====\x1b[0m": 13,
	"4 passed in 0.01s":                           4,
	"=== no tests ran in 0.01s ===":               0,
	"3 deselected in 0.01s":                       0,
	"Ran 5 tests in 0.001s\r\n\r\nOK (skipped=2)": 3,
	"Ran 0 tests in 0.000s\n\nOK":                 0,
	"test result: ok. 3 passed; 1 failed; 2 ignored; 0 measured\ntest result: ok. 0 passed; 0 failed;": 4,
	"     Summary [   0.01s] 7 tests run: 7 passed, 1 skipped":                                         7,

	"Test Suites: 1 passed, 1 total\nTests:       1 failed, 1 skipped, 2 passed, 4 total":   3,
	"No tests found, exiting with code 0":                                                   0,
	" Test Files  1 passed (1)\n      Tests  1 failed | 2 passed (3)":                       3,
	"No test files found, exiting with code 0":                                              0,
	"  3 passing (5ms)\n  1 pending\n  1 failing":                                           4,
	"ℹ tests 3\nℹ pass 2\nℹ fail 0\nℹ skipped 1":                                            2,
	"TAP version 13\nok 1 - a\n    ok 1 - b\nok 2 - g\n1..2\n# tests 3\n# pass 2\n# fail 0": 2,
	"1..3\nok 1 a\nnot ok 2 b\nok 3 c # SKIP later":                                         2,
	"1..0 # SKIP nothing": 0,

	"ok  \tx\t0.1s\nRan 0 tests in 0.000s": -1,
}

func TestCountsTests(t *testing.T) {
	for text, want := range counts {
		got := -1
		if n := feed(text, 7, 100).end().Ran; n != nil {
			got = *n
		}
		if got != want {
			t.Errorf("%q: got %d, want %d", text, got, want)
		}
	}
}

func FuzzOutput(f *testing.F) {
	for text := range counts {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got := feed(text, 5, 40).excerpt()
		control := func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }
		if !utf8.ValidString(got) || strings.ContainsFunc(got, control) || len(got) > 120 {
			t.Errorf("excerpt %q", got)
		}
	})
}

func BenchmarkOutput(b *testing.B) {
	text := strings.Repeat("    parser_test.go:41: an ordinary line of a test's output, of the usual length\n", 10_000)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		feed(text, 32<<10, defaultOutputChars)
	}
}
