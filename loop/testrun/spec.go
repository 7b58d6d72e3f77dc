package testrun

import (
	"strings"

	"ralph/loop/lazy"
)

var specResult = lazy.Regexp(`^(✔|✖|﹣|⚠|▶) (.*) \([\d.e-]+ms\)(?: \(passed on attempt \d+\))?( # .*)?$`)

// A specParser reads the spec reporter of node:test, which does not name the file of a test that passes.
type specParser struct {
	*collector
	tree    resultTree
	summary nodeCount
	// summariesAtStart is the value that collector.summaries had when p.tree got its first result. If that count has
	// grown since, those results came from another test runner.
	summariesAtStart int
	// inRecap is true in the list of failures that follows the summary.
	inRecap bool
	// file is the path from the latest "test at" line in the list of failures that follows the summary. It is the file
	// of the failed test that this list names next.
	file string
	// next is the index in p.tree.tests at which [specParser.placeFailure] resumes its search for a failed test. It
	// never needs to look back, because node:test lists its failures in the same order as its results.
	next int
}

func (p *specParser) read(l line) {
	if rest, ok := strings.CutPrefix(l.raw, "ℹ "); ok {
		p.readSummary(rest)
		return
	}
	switch {
	case l.raw == "✖ failing tests:":
		p.inRecap = true
	case p.inRecap && strings.HasPrefix(l.raw, "test at "):
		p.file = shorten(withoutPosition(strings.TrimPrefix(l.raw, "test at ")))
	case hasPrefix(l.text, "✔ ", "✖ ", "﹣ ", "⚠ ", "▶ "):
		if match := specResult().FindStringSubmatch(l.text); match != nil {
			p.readResult(l.indent, match[1], match[2], match[3] != "")
		}
	case l.indent == 0:
		p.tree.note(l.text)
	}
}

func (p *specParser) readSummary(text string) {
	if strings.HasPrefix(text, "tests ") {
		if p.summary.seen {
			p.end()
		}
		p.forgetOthers()
		p.summaries++
	}
	p.summary.read(text)
}

// forgetOthers drops the collected results if another test runner's summary has followed them. In that case they came
// from that test runner, such as mocha, and only looked like node:test's.
func (p *specParser) forgetOthers() {
	if p.summariesAtStart != p.summaries {
		p.tree.tests, p.tree.pending = nil, nil
		p.summariesAtStart = p.summaries
	}
}

// readResult records one test result, where `mark` is the symbol before the test's name. The parameter hasDirective
// says that the line ends with a comment such as "# SKIP" or "# TODO". node:test repeats its failures after the
// summary. For such a repeat, readResult only records which file the test is in.
func (p *specParser) readResult(indent int, mark, name string, hasDirective bool) {
	if p.file != "" {
		p.placeFailure(name)
		return
	}
	if p.summary.seen {
		p.end()
	}
	p.forgetOthers()
	outcome := Passed
	switch {
	case hasDirective || mark == "﹣":
		outcome = Skipped
	case mark == "✖":
		outcome = Failed
	}
	p.tree.add(indent, name, outcome)
}

// placeFailure sets the file of a failed test, when the list of failures after the summary names that test. That list
// is in the same order as the results.
func (p *specParser) placeFailure(name string) {
	for i := p.next; i < len(p.tree.tests); i++ {
		test := &p.tree.tests[i]
		if test.Outcome.isFailure() && (test.Name == name || strings.HasSuffix(test.Name, groupSeparator+name)) {
			test.Place = p.file
			p.next = i + 1
			break
		}
	}
	p.file = ""
}

func (p *specParser) end() {
	if p.summary.seen {
		r := run{runner: Node, tests: p.tree.tests}
		p.summary.apply(&r)
		p.addLate(r)
	}
	*p = specParser{collector: p.collector, summariesAtStart: p.summaries}
}
