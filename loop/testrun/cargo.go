package testrun

import (
	"path"
	"strings"

	"ralph/loop/lazy"
)

// Cargo is cargo test.
const Cargo Runner = "cargo"

var docTestLine = lazy.Regexp(` \(line \d+\)`)

// A cargoParser reads cargo test, which runs one test binary after another and stops at the first that fails.
type cargoParser struct {
	*collector
	tests results
	// place names the test binary that is running. It is the file of an integration test, or the name of the crate for
	// unit tests. It is empty if cargo has printed no "Running" line for the binary, as with --quiet.
	place string
	// inBinary is true while a test binary runs.
	inBinary bool
	// inDetails is true once the binary has begun to repeat what its failed tests printed.
	inDetails bool
	// inFailureList is true directly after a "failures:" line, where the names of the failed tests may follow.
	inFailureList bool
	// gaveUp reports that cargo seems to have stopped at a failed test binary, without running the remaining binaries.
	gaveUp bool
}

func (p *cargoParser) read(l line) {
	switch {
	case strings.HasPrefix(l.text, "test result: ") && strings.Contains(l.text, " passed;"):
		r := run{runner: Cargo, tests: p.tests}
		r.setCounts(countOf(l.text, "passed"), countOf(l.text, "failed"), countOf(l.text, "ignored"))
		p.add(r)
		*p = cargoParser{collector: p.collector}
	case strings.HasPrefix(l.raw, "     Running ") && strings.Contains(l.raw, ".rs ("):
		p.abandon()
		p.place = shorten(cargoPlace(l.text))
	case strings.HasPrefix(l.raw, "error: could not compile `"):
		p.add(unbuiltRun(Cargo, "crate "+strings.Split(l.raw, "`")[1]))
	case hasPrefix(l.raw, "error: test failed", "error: doctest failed"):
		p.gaveUp = true
	case strings.HasPrefix(l.raw, "error: ") && contains(l.raw, " target failed", " targets failed"):
		p.gaveUp = false
	case strings.HasPrefix(l.raw, "running ") && !p.inDetails:
		count, word, _ := strings.Cut(strings.TrimPrefix(l.raw, "running "), " ")
		p.inBinary = p.inBinary || isNumber(count) && (word == "test" || word == "tests")
	case p.inBinary:
		p.readTests(l)
	}
}

// cargoPlace returns the file in "Running tests/a.rs (target/debug/deps/a-1f)". For unit tests, as in "Running
// unittests src/lib.rs (target/debug/deps/a-1f)", it returns the name of the crate.
func cargoPlace(text string) string {
	file, binary, _ := strings.Cut(strings.TrimPrefix(text, "Running "), " (")
	if !strings.HasPrefix(file, "unittests ") {
		return file
	}
	crate, _, _ := strings.Cut(path.Base(strings.ReplaceAll(binary, `\`, "/")), "-")
	return crate
}

func (p *cargoParser) readTests(l line) {
	switch {
	case l.raw == "failures:":
		// The line "failures:" occurs twice: before the output of the failed tests, and before their names. Only the
		// second starts the real list, so any failures that were collected after the first are dropped.
		p.inDetails = true
		p.inFailureList = true
		p.tests = p.tests[:len(p.tests)-p.tests.count(Failed)]
	case p.inFailureList && l.indent == 4:
		p.addTest(l.text, Failed)
	case p.inDetails:
		p.inFailureList = false
	case strings.HasPrefix(l.raw, "test "):
		name, verdict, _ := strings.Cut(strings.TrimPrefix(l.text, "test "), " ... ")
		if verdict == "ok" {
			p.addTest(name, Passed)
		} else if strings.HasPrefix(verdict, "ignored") {
			p.addTest(name, Skipped)
		}
	}
}

func (p *cargoParser) addTest(name string, outcome Outcome) {
	for _, remark := range []string{" - should panic", " - compile fail", " - compile"} {
		name = strings.TrimSuffix(name, remark)
	}
	switch file, _, isDoc := strings.Cut(name, " - "); {
	case isDoc:
		p.tests.add(docTestLine().ReplaceAllString(name, ""), file, outcome)
	case p.place == "":
		p.tests.add(name, "", outcome)
	default:
		p.tests.add(p.place+"::"+name, p.place, outcome)
	}
}

// abandon resets the parser. If a test binary was still running, that binary crashed before its summary, so abandon
// first records an incomplete run for it.
func (p *cargoParser) abandon() {
	if p.inBinary {
		p.add(run{runner: Cargo, incomplete: true})
	}
	*p = cargoParser{collector: p.collector}
}

func (p *cargoParser) end() {
	if p.gaveUp {
		p.add(run{runner: Cargo, stopped: []string{""}})
	}
	p.abandon()
}
