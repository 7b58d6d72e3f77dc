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

// A goParser reads go test, plain, with -v or with -json. The name of a package comes after its tests.
type goParser struct {
	*total
	module func() string
	// asked is set if ralph turned -v on. What that adds is then held back, and shown only for tests that fail.
	asked bool
	held  held

	// current is the package that plain text is about, and packages are those of JSON events.
	current  *goPackage
	packages map[string]*goPackage
	// speaker is the test that the next line is from.
	speaker string
	// verbose is set once a test has been named as it started, and unnamed once a package passed without.
	verbose, unnamed bool
	summary          gotestsum
}

type goPackage struct {
	run
	verbose bool
	// running has the tests that have no result yet. One that waits for its turn is false.
	running map[string]bool
	// finished is set if the test binary came to its end, and top is the last failed test that is no subtest.
	finished bool
	top      string
	// remark is the line that ends the package, as a JSON event had it.
	remark string
}

func newGoPackage() *goPackage { return &goPackage{run: run{runner: Go}, running: map[string]bool{}} }

func newGoParser(t *total, files fs.FS, asked bool) *goParser {
	module := sync.OnceValue(func() string {
		for text := range strings.Lines(readFile(files, "go.mod")) {
			if words := strings.Fields(text); len(words) > 1 && words[0] == "module" {
				return strings.Trim(words[1], `"`)
			}
		}
		return ""
	})
	return &goParser{total: t, module: module, asked: asked, current: newGoPackage(), packages: map[string]*goPackage{}}
}

// take reports whether a line is go test's, and returns what is to be shown in its place.
func (p *goParser) take(l line, whole string) (shown string, taken bool) {
	if p.speaker == "" {
		r, taken := p.summary.take(l)
		// In gotestsum's standard formats, go test's own lines have said it all.
		if r != nil && !p.verbose && !p.unnamed {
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
		return p.unlessAsked(whole), true
	case l.raw == "PASS" && p.current.verbose && p.speaker == "":
		return p.unlessAsked(whole), true
	case l.raw == "FAIL" && p.speaker == "":
		p.current.finished = p.current.verbose || p.current.failed > 0
		return whole, false
	}
	if name, outcome, ok := p.readResult(l); ok {
		if output := p.held.release(name); outcome == Failed {
			return whole + output, true
		}
		return p.unlessAsked(whole), true
	}
	if p.speaker == "" {
		return whole, false
	}
	if p.asked {
		p.held.add(p.speaker, whole)
	}
	return p.unlessAsked(whole), true
}

func (p *goParser) unlessAsked(text string) string {
	if p.asked {
		return ""
	}
	return text
}

// readStart reads the lines with which -v says whose turn it is. Output with no line break may precede them.
func (p *goParser) readStart(l line) bool {
	_, rest, ok := strings.Cut(l.raw, "=== ")
	if !ok || l.indent > 0 || !hasPrefix(rest, "RUN   ", "PAUSE ", "CONT  ", "NAME  ") {
		return false
	}
	action, name := strings.TrimSpace(rest[:6]), shorten(strings.TrimSpace(rest[6:]))
	p.verbose = true
	p.current.step(strings.ToLower(action), name)
	p.speaker = name
	return true
}

func (g *goPackage) step(action, name string) {
	g.verbose = true
	if _, known := g.running[name]; known || action == "run" && len(g.running) < maxNames {
		g.running[name] = action != "pause"
	}
}

// readResult reads a line such as "--- FAIL: TestA (0.00s)", unless a test merely quotes it.
func (p *goParser) readResult(l line) (name string, outcome Outcome, ok bool) {
	at := strings.LastIndex(l.raw, "--- ")
	if at < 0 {
		return "", "", false
	}
	word, rest, _ := strings.Cut(l.raw[at+4:], ": ")
	name, _, timed := strings.Cut(rest, " (")
	name, outcome = shorten(name), goOutcome(word)
	pkg := p.current
	_, running := pkg.running[name]
	switch {
	case outcome == "" || !timed || pkg.verbose && !running:
		return "", "", false
	case !pkg.verbose && l.indent == 0:
		pkg.top = name
	case !pkg.verbose && !strings.HasPrefix(name, pkg.top+"/"):
		return "", "", false
	}
	pkg.result(name, outcome)
	p.speaker = ""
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

func (g *goPackage) result(name string, outcome Outcome) {
	delete(g.running, name)
	g.tests.add(name, "", outcome)
	g.tally(outcome)
}

// readPackage reads the line that ends a package.
func (p *goParser) readPackage(raw string) bool {
	rest, ok := cutPrefix(raw, "ok  \t", "FAIL\t", "?   \t")
	words := strings.Fields(rest)
	if !ok || len(words) == 0 {
		return false
	}
	p.endPackage(p.current, words[0], raw[0] == 'F', rest)
	p.current, p.speaker = newGoPackage(), ""
	return true
}

// A goEvent is a line of go test -json.
type goEvent struct{ Action, Package, Test, Output string }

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
			pkg.remark = shorten(event.Output)
		}
	case outcome == "":
		pkg.step(event.Action, shorten(event.Test))
	case event.Test != "":
		pkg.result(shorten(event.Test), outcome)
	default:
		p.endPackage(pkg, event.Package, outcome == Failed, pkg.remark)
		delete(p.packages, event.Package)
	}
	return true
}

// endPackage names the tests of a package. The remark is the rest of the line that ends it.
func (p *goParser) endPackage(pkg *goPackage, importPath string, failed bool, remark string) {
	place, label := p.folderOf(importPath)
	broken := isBroken(remark)
	empty := contains(remark, "[no test files]", "[no tests to run]")
	if failed && !broken && !pkg.finished {
		pkg.stopped = []string{place}
		for _, name := range slices.Sorted(maps.Keys(pkg.running)) {
			if pkg.running[name] {
				pkg.result(name, Failed)
			}
		}
	}
	if !failed {
		// What looked like a failure was printed by a test.
		pkg.tests = slices.DeleteFunc(pkg.tests, func(test Test) bool { return test.Outcome == Failed })
		pkg.failed = 0
	}
	for i, test := range pkg.tests {
		pkg.tests[i].Name, pkg.tests[i].Place = strings.TrimSpace(label+" "+test.Name), place
	}
	switch {
	case broken:
		pkg.tests.add(cmp.Or(label, importPath), place, Unbuilt)
	case failed && pkg.failed == 0:
		pkg.tests.add(cmp.Or(label, importPath), place, Failed)
	}
	if pkg.counted = pkg.verbose || empty; pkg.verbose {
		pkg.ran = pkg.passed + pkg.failed
	}
	p.unnamed = p.unnamed || !pkg.counted && !broken
	p.silent = p.silent || broken
	p.add(pkg.run)
}

func isBroken(remark string) bool { return contains(remark, "[build failed]", "[setup failed]") }

// folderOf returns the place of a package, and what goes before the names of its tests.
// A package of the gate's own module is known by its folder, as in "./pkg/foo".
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
		p.add(run{runner: Go, lost: true})
	}
	// Where ralph's -v has worked, a package that names no test has run none: its TestMain exits at once.
	if p.unnamed && (!p.asked || !p.verbose) {
		p.add(run{runner: Go, silent: true})
	}
	return p.held.releaseAll()
}
