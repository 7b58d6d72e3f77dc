package testrun

import "strings"

// gotestsum reads the summary with which that wrapper of go test ends. It names no passes.
type gotestsum struct {
	tests results
	open  bool
}

// take reports whether a line is a part of the summary, and returns the run at its end.
func (g *gotestsum) take(l line) (ended *run, taken bool) {
	switch {
	case strings.HasPrefix(l.raw, "DONE ") && contains(l.raw, " tests in ", " tests, "):
		r := run{runner: Go, tests: g.tests}
		failed, skipped := countOf(l.raw, "failure", "failures"), countOf(l.raw, "skipped")
		// A package that is not built counts as a failure, but not as a test.
		unbuilt := g.tests.count(Unbuilt)
		r.counts(max(countOf(l.raw, "tests")+unbuilt-failed-skipped, 0), failed, skipped)
		r.ran -= unbuilt
		r.lost = countOf(l.raw, "error", "errors") > 0 && unbuilt == 0
		*g = gotestsum{}
		return &r, true
	case hasPrefix(l.raw, "=== FAIL: ", "=== SKIP: "):
		g.open = true
		g.readResult(goOutcome(l.raw[4:8]), strings.Fields(l.raw[10:]))
	case len(g.tests) > 0 && strings.HasPrefix(l.raw, "FAIL\t") && isBroken(l.raw):
		g.tests[len(g.tests)-1].Outcome = Unbuilt
	}
	return nil, g.open
}

// readResult takes in the folder of a package, the name of a test if there is one, and a time.
func (g *gotestsum) readResult(outcome Outcome, words []string) {
	if len(words) < 2 {
		return
	}
	place, name := "./"+words[0], words[0]+" "+words[1]
	switch {
	case strings.HasPrefix(words[1], "("):
		name = words[0]
	case words[0] == ".":
		name = words[1]
	}
	g.tests.add(name, strings.TrimSuffix(place, "/."), outcome)
}
