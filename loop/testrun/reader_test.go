package testrun_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"ralph/loop/testrun"
)

func TestSaysWhatItDoesNotKnow(t *testing.T) {
	const nothingKnown = "ran ?, skipped 0"
	for output, want := range map[string]string{
		"ok 1 server is up\nnot ok\n12 files checked in 0.1s\n": nothingKnown,
		"  ✔ built (3ms)\nFAIL: lint\nDONE here in time\n":      nothingKnown,

		// These outputs end early, or count tests that they do not name.
		"=== RUN   TestA\n--- PASS: TestA (0s)\n": nothingKnown,
		"=== test session starts ===\na.py ..":    nothingKnown,
		"TAP version 13\nok 1 a\n":                nothingKnown,
		"running 2 tests\ntest a ... ok\n":        nothingKnown,
		"1..3\nok 1 a\nBail out!\n":               "ran 1, skipped 0",
		"=== 2 failed, 1 passed in 0.1s ===\n":    "ran 3, skipped 0",
		"1..6\n# tests 6\n# pass 5\n# fail 1\n":   "ran 6, skipped 0",
		"  3 passing (5ms)\n  1 failing\n":        "ran 4, skipped 0",
		"Tests: 1 failed, 2 passed, 3 total\n":    "ran 3, skipped 0",
		" 2 pass\n 0 fail\n":                      "ran 2, skipped 0, names failures",

		"Vitest caught 1 unhandled error during the test run.\n Tests  2 passed (2)\n": "ran 2, skipped 0",
	} {
		if report, _ := read(output, nil); headline(report) != want {
			t.Errorf("%q: got %s, want %s", output, headline(report), want)
		}
	}
}

func TestReadsOtherForms(t *testing.T) {
	for _, c := range []struct{ name, output, want string }{
		{
			"Python 3.10", "====================\nFAIL: test_a (m.C)\n====================\nERROR: setUpClass (m.D)\n" +
				"Ran 2 tests in 0.1s\n\nFAILED (failures=1, errors=1)\n",
			"ran 2, skipped 0, names failures\nfailed m.C.test_a [unittest m]\nfailed m.D.setUpClass [unittest m]\n" +
				"stopped [unittest m]\n",
		},
		{
			"pytest's subtests", pytestRun("2 failed, 1 passed", "PASSED a.py::t", "SUBFAILED(n=1) a.py::t - x",
				"SUBFAILED[b c] a.py::t"),
			"ran 3, skipped 0, names passes, names failures\nfailed a.py::t [pytest a.py]\n",
		},
		{
			"pytest within pytest", "=== FAILURES ===\n=== test session starts ===\n" +
				pytestRun("1 failed", "FAILED inner.py::t") + pytestRun("1 failed", "FAILED a.py::t"),
			"ran 1, skipped 0, names passes, names failures\nfailed a.py::t [pytest a.py]\n",
		},
		{
			"a conftest that does not load", "ImportError while loading conftest '/project/t/conftest.py'.\n",
			"ran ?, skipped 0, names passes, names failures\nunbuilt t/conftest.py [pytest ]\n",
		},
		{
			"jest repeats itself",
			"FAIL unit a.js (6.1 s)\n  ● b\n  ● b\nSummary of all failing tests\nFAIL ./a.js\n  ● b\n" +
				"Tests: 1 failed, 1 total\n",
			"ran 1, skipped 0, names passes, names failures\nfailed unit a.js > b [jest a.js]\n",
		},
		{
			"gotestsum", "✖  . (6ms)\n=== FAIL: . TestA (0.00s)\n=== FAIL: b  (0.00s)\nFAIL\tx/b [build failed]\n" +
				"=== FAIL: c TestC (unknown)\n=== Errors\nDONE 7 tests, 3 failures, 1 error in 0.106s\n",
			"ran 7, skipped 0, names failures\nfailed TestA [go .]\nfailed c TestC [go ./c]\nunbuilt b [go ./b]\n",
		},
		{
			"a Go test prints another runner's output",
			"=== RUN   A\n1..1\nnot ok 1 a\n--- PASS: A (0s)\nPASS\nok  \tx\t0s\n",
			"ran 1, skipped 0, names passes, names failures\npassed x A [go x]\n",
		},
	} {
		if report, _ := read(c.output, nil); describe(report) != c.want {
			t.Errorf("%s: got\n%swant\n%s", c.name, describe(report), c.want)
		}
	}
}

func TestAGoPackageThatExitsAtOnceLosesItsTests(t *testing.T) {
	other := strings.ReplaceAll(goRun("+B"), "\tx", "\ty")
	before, _ := read(goRun("+A")+other, nil, "GOFLAGS=-test.v")
	after, _ := read("ok  \tx\t0.1s\n"+other, nil, "GOFLAGS=-test.v")
	if gone := testrun.Compare(before, after).Gone; !slices.Equal(gone, []string{"x A"}) {
		t.Errorf("gone: %q", gone)
	}
}

func TestHidesTheOutputThatOnlyTheAddedVariablesCause(t *testing.T) {
	for _, r := range recordings(t) {
		if r.command != "make test" {
			continue
		}
		_, shown := read(r.output, nil, "GOFLAGS=-test.v", "PYTEST_ADDOPTS=-rfEp")
		for _, noise := range []string{"=== RUN", "--- PASS", "--- SKIP", "chatter", "\nPASS"} {
			if strings.Contains(shown, noise) {
				t.Errorf("%s: %q is in\n%s", r.name, noise, shown)
			}
		}
		if !strings.Contains(shown, "two_words (0.00s)\n    calc_test.go:15: got 3") &&
			!strings.Contains(shown, "\nFAILED ") {
			t.Errorf("%s: the failure is not in\n%s", r.name, shown)
		}
	}
	chatter := strings.Repeat("chatter\n", 1<<18)
	_, shown := read("=== RUN   A\n"+chatter+"panic: test timed out\n", nil, "GOFLAGS=-test.v")
	if !strings.HasSuffix(shown, "timed out\n") || len(shown) > len(chatter)/4 {
		t.Errorf("of a test that never ends, %d bytes are shown", len(shown))
	}
}

func TestKeepsFailuresBeyondTheLimitOfNames(t *testing.T) {
	var output strings.Builder
	for i := range 200_001 {
		fmt.Fprintf(&output, "=== RUN   T%d\n--- PASS: T%[1]d (0s)\n", i)
	}
	report, _ := read(output.String()+goRun("-"+strings.Repeat("é", 5000)), nil)
	failed := report.With(testrun.Failed)
	if headline(report) != "ran 200002, skipped 0, names failures" || len(failed) != 1 || len(failed[0]) > 500 {
		t.Errorf("%s; failed: %q", headline(report), failed)
	}
}

func TestFindsJUnitFiles(t *testing.T) {
	started := time.Unix(1000, 5)
	xml := func(class string, age time.Duration) *fstest.MapFile {
		return &fstest.MapFile{ModTime: started.Add(-age), Data: []byte(`<?xml version="1.0"?><testsuite>` +
			`<testcase classname="` + class + `" name="t"><failure/></testcase></testsuite>`)}
	}
	files := fstest.MapFS{
		"pom.xml": {ModTime: started, Data: []byte("<project/>")},

		"top.xml":              xml("top", 0),
		"old.xml":              xml("old", time.Millisecond),
		"test-results/a/b.xml": xml("results", 0),
		"out/named.xml":        xml("named", 0),
		"out/printed.xml":      xml("printed", 0),
		"out/other.xml":        xml("other", 0),
		"core/target/surefire-reports/TEST-a.xml": xml("maven", 0),
		"libs/a/build/test-results/test/a.xml":    xml("gradle", 0),
	}
	failed := func(output string) (string, testrun.Report) {
		reader := testrun.NewReader(testrun.Gate{
			Dirs: []string{recordedDir}, Files: files, Text: "run --junit=./out/named.xml ../up.xml", Started: started,
		})
		reader.Read(output)
		report, _ := reader.End()
		return strings.ReplaceAll(strings.Join(report.With(testrun.Failed), " "), " > t", ""), report
	}
	got, report := failed("wrote /project/out/printed.xml\n")
	if got != "gradle maven named printed results top" || !report.NamesFailures {
		t.Errorf("got %s: %s", headline(report), got)
	}
	// Once the output names a runner, the other reports are only a check. Here they have more failures than the output.
	got, report = failed(goRun("-A"))
	if got != "gradle maven x A" || report.NamesFailures {
		t.Errorf("got %s: %s", headline(report), got)
	}
	files["top.xml"].Data = []byte("<testsuite><testcase")
	if _, report = failed(""); report.NamesFailures {
		t.Error("a truncated report counts as naming all failures")
	}
}

func TestEnv(t *testing.T) {
	const verbose, listed = "GOFLAGS=-test.v", "PYTEST_ADDOPTS=-rfEp"
	for _, c := range []struct{ text, environ, want string }{
		{"go test ./...", "", verbose},
		{"go test ./... 2>&1 || exit 1", "GOFLAGS=-mod=mod", "GOFLAGS=-mod=mod -test.v"},
		{"go test ./...", "GOENV=" + absolute(t, "testdata/goenv"), "GOFLAGS=-tags=stored -test.v"},
		{"make test\n@$(GO) test $$(go list ./... | grep -v x)\ngofmt -l . | wc -l", "", verbose},
		{"go vet ./... && python -m pytest -q && go test .", "", verbose + " " + listed},
		{"uv run pytest", "PYTEST_ADDOPTS=-x -ra", "PYTEST_ADDOPTS=-x -ra -rap"},

		{"true", "", ""},
		{"cargo test", "", ""},
		{"cat pytest.ini", "", ""},
		{"go test -v ./...", "", ""},
		{"go test \\\n -json ./...", "", ""},
		{"go test ./...", "GOFLAGS=-v", ""},
		{"make\ngo test $(GOFLAGS) ./...", "", ""},
		{"go test ./... | grep -q ok", "", ""},
		{"go test ./... >out 2>&1", "", ""},
		{`test -z "$(go test ./...)"`, "", ""},
		{"make test | tail -3\ngo test ./...", "", ""},
		{"(cd a && pytest; true) | wc", "", ""},
		{"pytest -rA", "", ""},
		{"pytest -p no:terminal", "", ""},
	} {
		if got := strings.Join(testrun.Env(c.text, []string{c.environ}), " "); got != c.want {
			t.Errorf("%q with %q: got %q, want %q", c.text, c.environ, got, c.want)
		}
	}
}

func absolute(t *testing.T, file string) string {
	abs, err := filepath.Abs(file)
	if err != nil {
		t.Fatal(err)
	}
	return abs
}
