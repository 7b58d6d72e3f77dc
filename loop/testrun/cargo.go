package testrun

import (
	"path"
	"strings"
)

var docTestLine = pattern(` \(line \d+\)`)

// A cargoParser reads cargo test, which runs one test binary after another and stops at the first that fails.
type cargoParser struct {
	*total
	tests results
	// place is the file of an integration test, or the name of a crate. It is empty with --quiet.
	place string
	// open is set while a binary runs, reporting once what its tests printed follows,
	// and listing in the list of failures.
	open, reporting, listing bool
	// gaveUp is set after a binary has failed, until cargo shows that it went on.
	gaveUp bool
}

func (p *cargoParser) read(l line) {
	switch {
	case strings.HasPrefix(l.text, "test result: ") && strings.Contains(l.text, " passed;"):
		r := run{runner: Cargo, tests: p.tests}
		r.counts(countOf(l.text, "passed"), countOf(l.text, "failed"), countOf(l.text, "ignored"))
		p.add(r)
		*p = cargoParser{total: p.total}
	case strings.HasPrefix(l.raw, "     Running ") && strings.Contains(l.raw, ".rs ("):
		p.abandon()
		p.place = shorten(cargoPlace(l.text))
	case strings.HasPrefix(l.raw, "error: could not compile `"):
		p.add(unbuilt(Cargo, "crate "+strings.Split(l.raw, "`")[1]))
	case hasPrefix(l.raw, "error: test failed", "error: doctest failed"):
		p.gaveUp = true
	case strings.HasPrefix(l.raw, "error: ") && contains(l.raw, " target failed", " targets failed"):
		p.gaveUp = false
	case strings.HasPrefix(l.raw, "running ") && !p.reporting:
		count, word, _ := strings.Cut(strings.TrimPrefix(l.raw, "running "), " ")
		p.open = p.open || isNumber(count) && (word == "test" || word == "tests")
	case p.open:
		p.readTests(l)
	}
}

// cargoPlace reads "Running tests/a.rs (target/debug/deps/a-1f)", or "Running unittests src/lib.rs (...)".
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
		// The first such line comes before what the tests printed, and the last before their names.
		p.reporting, p.listing = true, true
		p.tests = p.tests[:len(p.tests)-p.tests.count(Failed)]
	case p.listing && l.indent == 4:
		p.name(l.text, Failed)
	case p.reporting:
		p.listing = false
	case strings.HasPrefix(l.raw, "test "):
		name, verdict, _ := strings.Cut(strings.TrimPrefix(l.text, "test "), " ... ")
		if verdict == "ok" {
			p.name(name, Passed)
		} else if strings.HasPrefix(verdict, "ignored") {
			p.name(name, Skipped)
		}
	}
}

func (p *cargoParser) name(name string, outcome Outcome) {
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

// abandon gives up on a binary that crashed before its summary.
func (p *cargoParser) abandon() {
	if p.open {
		p.add(run{runner: Cargo, lost: true})
	}
	*p = cargoParser{total: p.total}
}

func (p *cargoParser) end() {
	if p.gaveUp {
		p.add(run{runner: Cargo, stopped: []string{""}})
	}
	p.abandon()
}
