package testrun

import (
	"slices"
	"strings"

	"ralph/loop/lazy"
)

// Pytest is pytest, with or without xdist.
const Pytest Runner = "pytest"

const pytestHeader = "test session starts"

var pytestSummary = lazy.Regexp(`^(?:=+ )?(?:no tests ran|\d+ \w+(?: \w+)?(?:, \d+ \w+(?: \w+)?)*)` +
	` in [\d.]+ ?s(?:econds)?(?: \([\d:]+\))?(?: =+)?$`)

// A pytestParser reads pytest's short summary, and the progress lines that pytest prints with -v.
type pytestParser struct {
	*collector
	// addedPasses reports that ralph has asked pytest to list the passing tests in its summary.
	addedPasses bool

	// progress holds the results from pytest's progress lines. The field `listed` holds the results from its short
	// summary.
	progress, listed results
	// inSession is true once pytest's header has been read.
	inSession bool
	// inDetails is true once pytest has begun its FAILURES, ERRORS or PASSES section, which may quote the tests' own
	// output.
	inDetails bool
	// inSummary is true inside the short summary.
	inSummary bool
	// nested is true inside the output of another pytest session, which one of the tests has run.
	nested bool
	// stopped reports that the session has ended before all tests had run.
	stopped bool
}

func newPytestParser(c *collector, gate Gate) *pytestParser {
	return &pytestParser{collector: c, addedPasses: valueOf(gate.AddedEnv, pytestOptions) != ""}
}

func (p *pytestParser) read(l line) {
	switch {
	case l.indent > 0 || l.text == "":
	case p.inDetails && strings.Trim(l.text, "= ") == pytestHeader:
		p.nested = true
	case p.nested:
		p.nested = !p.isSummary(l.text)
	case p.isSummary(l.text):
		p.finish(l.text)
	case strings.HasPrefix(l.text, "=") && strings.HasSuffix(l.text, "="):
		title := strings.Trim(l.text, "= ")
		p.inSession = p.inSession || title == pytestHeader
		p.inSummary = title == "short test summary info"
		p.inDetails = p.inDetails || slices.Contains([]string{"FAILURES", "ERRORS", "PASSES"}, title)
	case strings.HasPrefix(l.text, "!") && contains(l.text, "Interrupt", "stopping after", "Exit: "):
		p.stopped = true
	case strings.HasPrefix(l.text, "ImportError while loading conftest '"):
		p.add(unbuiltRun(Pytest, strings.Split(l.text, "'")[1]))
	case p.inSummary:
		readPytestResult(&p.listed, l.text)
	case p.inSession && !p.inDetails && strings.Contains(l.text, "::"):
		p.readProgress(l.text)
	}
}

// isSummary reports whether text is pytest's last line, and not a similar line such as "12 files checked in 0.1s".
func (p *pytestParser) isSummary(text string) bool {
	if len(text) >= 300 || text[0] != '=' && text[0] != 'n' && !startsWithDigit(text) {
		return false
	}
	namesOutcome := contains(text, " passed", "failed", " skipped", " deselected", "no tests ran")
	return (namesOutcome || p.inSession || p.inSummary) && pytestSummary().MatchString(text)
}

func (p *pytestParser) hides(l line) bool {
	return p.addedPasses && p.inSummary && strings.HasPrefix(l.raw, "PASSED ")
}

func (p *pytestParser) readProgress(text string) {
	// With the xdist plugin, a line starts with tags such as "[gw0]". The tags are removed, which leaves the outcome
	// followed by the test.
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
		// A failed subtest is read as a failure of its test. The subtest's description, which stands between "SUBFAIL"
		// and the test's id, is skipped.
		path, _, _ := strings.Cut(text, "::")
		word = "FAILED"
		id = text[strings.LastIndexByte(path, ' ')+1:]
	}
	id = withoutPytestReason(id)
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

// withoutPytestReason removes the " - reason" after a test's id. The parameters in an id may contain " - " too.
func withoutPytestReason(text string) string {
	end := strings.Index(text, " - ")
	if end < 0 {
		return text
	}
	if !strings.Contains(text[:end], "[") {
		return text[:end]
	}
	if end := strings.Index(text, "] - "); end >= 0 {
		return text[:end+1]
	}
	return text
}

func (p *pytestParser) finish(summary string) {
	r := run{runner: Pytest, repeatsNames: true}
	skipped := countOf(summary, "skipped", "xfailed", "xpassed")
	r.setCounts(countOf(summary, "passed"), countOf(summary, "failed"), skipped)
	r.failed += countOf(summary, "error", "errors")

	// A test may appear in both pytest's progress lines and its short summary. So for each outcome, the results are
	// taken only from the list that has more of them.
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
	*p = pytestParser{collector: p.collector, addedPasses: p.addedPasses}
}

func (p *pytestParser) end() {
	if p.inSession {
		p.add(run{runner: Pytest, incomplete: true})
	}
}
