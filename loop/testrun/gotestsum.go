package testrun

import "strings"

// gotestsum reads the summary that the gotestsum program prints after go test. That summary names no passing tests.
type gotestsum struct {
	tests     results
	inSummary bool
}

// take reads a line, and reports whether it is part of gotestsum's summary. At the summary's last line, it also returns
// all the results from that summary.
func (g *gotestsum) take(l line) (ended *run, taken bool) {
	switch {
	case strings.HasPrefix(l.raw, "DONE ") && contains(l.raw, " tests in ", " tests, "):
		r := run{runner: Go, tests: g.tests}
		failed := countOf(l.raw, "failure", "failures")
		skipped := countOf(l.raw, "skipped")
		// The packages that did not build are counted apart, because gotestsum includes each of them in its number of
		// failures, but not in its number of tests.
		unbuilt := g.tests.count(Unbuilt)
		r.setCounts(max(countOf(l.raw, "tests")+unbuilt-failed-skipped, 0), failed, skipped)
		r.ran -= unbuilt
		r.incomplete = countOf(l.raw, "error", "errors") > 0 && unbuilt == 0
		*g = gotestsum{}
		return &r, true
	case hasPrefix(l.raw, "=== FAIL: ", "=== SKIP: "):
		g.inSummary = true
		g.readResult(goOutcome(l.raw[4:8]), strings.Fields(l.raw[10:]))
	case len(g.tests) > 0 && strings.HasPrefix(l.raw, "FAIL\t") && isBuildFailure(l.raw):
		g.tests[len(g.tests)-1].Outcome = Unbuilt
	}
	return nil, g.inSummary
}

// readResult adds a result from the words after "=== FAIL:" or "=== SKIP:". These are a package's folder, a test's name
// unless the result is for the whole package, and a time.
func (g *gotestsum) readResult(outcome Outcome, words []string) {
	if len(words) < 2 {
		return
	}
	place := "./" + words[0]
	name := words[0] + " " + words[1]
	switch {
	case strings.HasPrefix(words[1], "("):
		name = words[0]
	case words[0] == ".":
		name = words[1]
	}
	g.tests.add(name, strings.TrimSuffix(place, "/."), outcome)
}
