package testrun

import (
	"slices"
	"strings"
)

const pytestHeader = "test session starts"

var pytestSummary = pattern(`^(?:=+ )?(?:no tests ran|\d+ \w+(?: \w+)?(?:, \d+ \w+(?: \w+)?)*)` +
	` in [\d.]+ ?s(?:econds)?(?: \([\d:]+\))?(?: =+)?$`)

// A pytestParser reads pytest's short summary, and the progress that -v shows with or without xdist.
type pytestParser struct {
	*total
	// quiet is set if ralph asked for the passes to be listed.
	quiet bool

	progress, listed results
	// open is set from the header on, reporting once what tests printed may follow, and listing in the short summary.
	open, reporting, listing bool
	// nested is set in the output of a pytest that a test has run, and stopped if the session ended early.
	nested, stopped bool
}

func (p *pytestParser) read(l line) {
	switch {
	case l.indent > 0 || l.text == "":
	case p.reporting && strings.Trim(l.text, "= ") == pytestHeader:
		p.nested = true
	case p.nested:
		p.nested = !p.isSummary(l.text)
	case p.isSummary(l.text):
		p.finish(l.text)
	case strings.HasPrefix(l.text, "=") && strings.HasSuffix(l.text, "="):
		title := strings.Trim(l.text, "= ")
		p.open = p.open || title == pytestHeader
		p.listing = title == "short test summary info"
		p.reporting = p.reporting || slices.Contains([]string{"FAILURES", "ERRORS", "PASSES"}, title)
	case strings.HasPrefix(l.text, "!") && contains(l.text, "Interrupt", "stopping after", "Exit: "):
		p.stopped = true
	case strings.HasPrefix(l.text, "ImportError while loading conftest '"):
		p.add(unbuilt(Pytest, strings.Split(l.text, "'")[1]))
	case p.listing:
		readPytestResult(&p.listed, l.text)
	case p.open && !p.reporting && strings.Contains(l.text, "::"):
		p.readProgress(l.text)
	}
}

// isSummary tells pytest's last line from such a line of another tool, as in "12 files checked in 0.1s".
func (p *pytestParser) isSummary(text string) bool {
	return len(text) < 300 && (text[0] == '=' || text[0] == 'n' || startsWithDigit(text)) &&
		(contains(text, " passed", "failed", " skipped", " deselected", "no tests ran") || p.open || p.listing) &&
		pytestSummary().MatchString(text)
}

// hides reports whether the line that was just read is only there because ralph asked for it.
func (p *pytestParser) hides(l line) bool {
	return p.quiet && p.listing && strings.HasPrefix(l.raw, "PASSED ")
}

func (p *pytestParser) readProgress(text string) {
	if strings.HasPrefix(text, "[gw") {
		for strings.HasPrefix(text, "[") && strings.Contains(text, "] ") {
			_, text, _ = strings.Cut(text, "] ")
		}
		readPytestResult(&p.progress, text)
		return
	}
	for _, word := range []string{" PASSED", " FAILED", " ERROR", " SKIPPED", " XFAIL", " XPASS"} {
		at := strings.LastIndex(text, word)
		if rest := text[max(at, 0):]; at > 0 && (rest == word || strings.HasPrefix(rest, word+" ")) {
			id, _, _ := strings.Cut(text[:at], " <- ")
			readPytestResult(&p.progress, word[1:]+" "+id)
			return
		}
	}
}

// readPytestResult reads a line such as "FAILED a.py::test_b[c - d] - reason".
func readPytestResult(tests *results, text string) {
	word, id, _ := strings.Cut(text, " ")
	if strings.HasPrefix(word, "SUBFAIL") {
		// The subtest's own description stands before the id.
		path, _, _ := strings.Cut(text, "::")
		word, id = "FAILED", text[strings.LastIndexByte(path, ' ')+1:]
	}
	reason := strings.Index(id, " - ")
	if open := strings.IndexByte(id, '['); open >= 0 && open < reason {
		if reason = strings.Index(id, "] - "); reason >= 0 {
			reason++
		}
	}
	if reason >= 0 {
		id = id[:reason]
	}
	file, _, isTest := strings.Cut(id, "::")
	switch {
	case word == "ERROR" && !isTest && id != "":
		tests.add(id, file, Unbuilt)
	case !isTest:
	case word == "PASSED":
		tests.add(id, file, Passed)
	case word == "FAILED", word == "ERROR":
		tests.add(id, file, Failed)
	case word == "SKIPPED", word == "XFAIL", word == "XPASS":
		tests.add(id, file, Skipped)
	}
}

func (p *pytestParser) finish(summary string) {
	r := run{runner: Pytest, repeats: true}
	r.counts(countOf(summary, "passed"), countOf(summary, "failed"), countOf(summary, "skipped", "xfailed", "xpassed"))
	r.failed += countOf(summary, "error", "errors")
	// A test may be in both lists, so each outcome is taken from the one that has more of it.
	for _, outcome := range []Outcome{Passed, Skipped, Failed, Unbuilt} {
		from := p.listed
		if p.progress.count(outcome) > from.count(outcome) {
			from = p.progress
		}
		other := func(test Test) bool { return test.Outcome != outcome }
		r.tests = append(r.tests, slices.DeleteFunc(slices.Clone(from), other)...)
	}
	if p.stopped {
		r.stopped = []string{""}
		for _, test := range r.tests {
			if test.Outcome == Failed {
				r.stopped = append(r.stopped, test.Place)
			}
		}
	}
	p.add(r)
	*p = pytestParser{total: p.total, quiet: p.quiet}
}

func (p *pytestParser) end() {
	if p.open {
		p.add(run{runner: Pytest, lost: true})
	}
}
