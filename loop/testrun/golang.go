package testrun

import (
	"cmp"
	"encoding/json"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"
)

// Go is go test, whether it runs by itself or through gotestsum.
const Go Runner = "go"

// A goParser reads the output of go test: plain, with -v, or with -json. In text output, a package's name comes after
// the results of its tests.
type goParser struct {
	*collector
	// module returns the module path from the go.mod in the gate's folder, or "".
	module func() string
	// addedVerbose reports that ralph has turned -v on. The extra output is then shown only for tests that fail.
	addedVerbose bool
	held         heldOutput

	// current collects the results of the package that is being read, if the output is text and not JSON.
	current *goPackage
	// packages holds the unfinished packages of -json output, by import path.
	packages map[string]*goPackage
	// currentTest names the test that the next line of output belongs to. It is "" between tests.
	currentTest string
	// verbose reports that the output has named the start of at least one test.
	verbose bool
	// hasUnnamedPasses reports that a package has ended without listing the tests that it ran.
	hasUnnamedPasses bool
	summary          gotestsum
}

// A goPackage holds the results of one Go package's tests while the output of go test is being read.
type goPackage struct {
	run
	verbose bool
	// running holds the tests that have started and have no result yet. The value is false while a test is paused.
	running map[string]bool
	// finished reports that the test binary reached its end, and did not crash.
	finished bool
	// lastFailed is the name of the top-level test that was last reported as failed. It is set only for output without
	// -v, where it helps to recognise the results of that test's subtests.
	lastFailed string
	// lastLine is the "FAIL" line that ends the package's output. It is set only for the output of go test -json.
	lastLine string
}

func newGoPackage() *goPackage { return &goPackage{run: run{runner: Go}, running: map[string]bool{}} }

func newGoParser(c *collector, gate Gate) *goParser {
	return &goParser{
		collector:    c,
		module:       sync.OnceValue(func() string { return modulePath(gate.Files) }),
		addedVerbose: valueOf(gate.AddedEnv, goFlags) != "",
		current:      newGoPackage(),
		packages:     map[string]*goPackage{},
	}
}

func modulePath(files fs.FS) string {
	for text := range strings.Lines(readFile(files, "go.mod")) {
		if words := strings.Fields(text); len(words) > 1 && words[0] == "module" {
			return strings.Trim(words[1], `"`)
		}
	}
	return ""
}

func (p *goParser) take(l line, whole string) (shown string, taken bool) {
	if p.currentTest == "" {
		r, taken := p.summary.take(l)
		// Some formats of gotestsum print go test's own result lines as well as a summary. The summary is ignored if
		// such lines have been read, so that no test is counted twice.
		if r != nil && !p.verbose && !p.hasUnnamedPasses {
			p.add(*r)
		}
		if taken {
			return whole, true
		}
	}

	switch {
	case strings.HasPrefix(l.raw, `{"`) && len(p.current.running) == 0 && p.readEvent(l.raw):
		return whole, true
	case p.readPackage(l.raw):
		return p.held.releaseAll() + whole, true
	case p.readStart(l):
		return p.unlessHidden(whole), true
	case l.raw == "PASS" && p.current.verbose && p.currentTest == "":
		return p.unlessHidden(whole), true
	case l.raw == "FAIL" && p.currentTest == "":
		p.current.finished = p.current.verbose || p.current.failed > 0
		return whole, false
	}

	if name, outcome, ok := p.readResult(l); ok {
		output := p.held.release(name)
		if outcome == Failed {
			return whole + output, true
		}
		return p.unlessHidden(whole), true
	}

	if p.currentTest == "" {
		return whole, false
	}
	if p.addedVerbose {
		p.held.add(p.currentTest, whole)
	}
	return p.unlessHidden(whole), true
}

// unlessHidden returns `text`, or "" if it was ralph that turned -v on. Callers pass it output that go test prints only
// with -v, so the user does not see output that they did not ask for.
func (p *goParser) unlessHidden(text string) string {
	if p.addedVerbose {
		return ""
	}
	return text
}

// readStart reads a line such as "=== RUN   TestA", and reports whether the line is one. The marker may be in the
// middle of the line, after a test's output that did not end with a line break.
func (p *goParser) readStart(l line) bool {
	_, rest, ok := strings.Cut(l.raw, "=== ")
	if !ok || l.indent > 0 || !hasPrefix(rest, "RUN   ", "PAUSE ", "CONT  ", "NAME  ") {
		return false
	}
	action := strings.TrimSpace(rest[:6])
	name := shorten(strings.TrimSpace(rest[6:]))
	p.verbose = true
	p.current.noteAction(strings.ToLower(action), name)
	p.currentTest = name
	return true
}

// noteAction records that a test has started ("run"), has paused ("pause"), or has resumed (any other action).
func (g *goPackage) noteAction(action, name string) {
	g.verbose = true
	if _, known := g.running[name]; known || action == "run" && len(g.running) < maxNames {
		g.running[name] = action != "pause"
	}
}

// readResult reads a line such as "--- FAIL: TestA (0.00s)". It ignores such a line if a test has merely printed it.
func (p *goParser) readResult(l line) (name string, outcome Outcome, ok bool) {
	at := strings.LastIndex(l.raw, "--- ")
	if at < 0 {
		return "", "", false
	}
	word, rest, _ := strings.Cut(l.raw[at+4:], ": ")
	name, _, timed := strings.Cut(rest, " (")
	name = shorten(name)
	outcome = goOutcome(word)

	pkg := p.current
	_, running := pkg.running[name]
	switch {
	case outcome == "" || !timed || pkg.verbose && !running:
		return "", "", false
	case !pkg.verbose && l.indent == 0:
		pkg.lastFailed = name
	case !pkg.verbose && !strings.HasPrefix(name, pkg.lastFailed+"/"):
		return "", "", false
	}
	pkg.addResult(name, outcome)
	p.currentTest = ""
	return name, outcome, true
}

func goOutcome(word string) Outcome {
	switch word {
	case "PASS", "pass":
		return Passed
	case "FAIL", "fail":
		return Failed
	case "SKIP", "skip":
		return Skipped
	}
	return ""
}

func (g *goPackage) addResult(name string, outcome Outcome) {
	delete(g.running, name)
	g.tests.add(name, "", outcome)
	g.tally(outcome)
}

// readPackage reads the "ok", "FAIL" or "?" line that ends a package, and reports whether raw is such a line.
func (p *goParser) readPackage(raw string) bool {
	rest, ok := cutPrefix(raw, "ok  \t", "FAIL\t", "?   \t")
	words := strings.Fields(rest)
	if !ok || len(words) == 0 {
		return false
	}
	p.endPackage(p.current, words[0], raw[0] == 'F', rest)
	p.current = newGoPackage()
	p.currentTest = ""
	return true
}

// A goEvent is a line of go test -json.
type goEvent struct{ Action, Package, Test, Output string }

// readEvent reads a line of go test -json, and reports whether raw is such a line.
func (p *goParser) readEvent(raw string) bool {
	var event goEvent
	if !strings.Contains(raw, `"Action":"`) || json.Unmarshal([]byte(raw), &event) != nil || event.Package == "" {
		return false
	}
	pkg := p.packages[event.Package]
	if pkg == nil {
		if len(p.packages) >= maxFailures {
			return true
		}
		pkg = newGoPackage()
		pkg.verbose = true
		p.packages[event.Package] = pkg
	}

	p.verbose = true
	switch outcome := goOutcome(event.Action); {
	case event.Action == "output":
		pkg.finished = pkg.finished || event.Output == "FAIL\n"
		if strings.HasPrefix(event.Output, "FAIL\t") {
			pkg.lastLine = shorten(event.Output)
		}
	case outcome == "":
		pkg.noteAction(event.Action, shorten(event.Test))
	case event.Test != "":
		pkg.addResult(shorten(event.Test), outcome)
	default:
		p.endPackage(pkg, event.Package, outcome == Failed, pkg.lastLine)
		delete(p.packages, event.Package)
	}
	return true
}

// endPackage gives a package's tests their full names, and adds them to the collector. lastLine is the text of the line
// that ends the package.
func (p *goParser) endPackage(pkg *goPackage, importPath string, failed bool, lastLine string) {
	place, label := p.folderOf(importPath)
	unbuilt := isBuildFailure(lastLine)
	if failed && !unbuilt && !pkg.finished {
		// The test binary crashed, so the tests that were running count as failed.
		pkg.stopped = []string{place}
		for _, name := range slices.Sorted(maps.Keys(pkg.running)) {
			if pkg.running[name] {
				pkg.addResult(name, Failed)
			}
		}
	}
	if !failed {
		// The package passed, so its failures are dropped. Any line that looked like a failure was printed by one of
		// its tests.
		pkg.tests = slices.DeleteFunc(pkg.tests, func(test Test) bool { return test.Outcome == Failed })
		pkg.failed = 0
	}

	for i, test := range pkg.tests {
		pkg.tests[i].Name = strings.TrimSpace(label + " " + test.Name)
		pkg.tests[i].Place = place
	}
	switch {
	case unbuilt:
		pkg.tests.add(cmp.Or(label, importPath), place, Unbuilt)
	case failed && pkg.failed == 0:
		pkg.tests.add(cmp.Or(label, importPath), place, Failed)
	}

	pkg.counted = pkg.verbose || contains(lastLine, "[no test files]", "[no tests to run]")
	if pkg.verbose {
		pkg.ran = pkg.passed + pkg.failed
	}
	p.hasUnnamedPasses = p.hasUnnamedPasses || !pkg.counted && !unbuilt
	p.hasUncounted = p.hasUncounted || unbuilt
	p.add(pkg.run)
}

func isBuildFailure(text string) bool { return contains(text, "[build failed]", "[setup failed]") }

// folderOf returns the [Test.Place] for a package's tests, and the label that goes before their names. For a package in
// the gate's own module, the place is its folder, such as "./pkg/foo". For any other package, the place is its import
// path.
func (p *goParser) folderOf(importPath string) (place, label string) {
	if importPath == p.module() {
		return ".", ""
	}
	if folder, ok := strings.CutPrefix(importPath, p.module()+"/"); ok {
		return "./" + folder, folder
	}
	return importPath, importPath
}

func (p *goParser) end() (shown string) {
	if p.current.verbose || len(p.packages) > 0 {
		p.add(run{runner: Go, incomplete: true})
	}
	// A package that has ended without naming any test may have run tests that were not counted, and the report must
	// say so. The exception is when the -v that ralph added has worked. The package would then have named any test that
	// it ran.
	if p.hasUnnamedPasses && (!p.addedVerbose || !p.verbose) {
		p.add(run{runner: Go, hasUncounted: true})
	}
	return p.held.releaseAll()
}
