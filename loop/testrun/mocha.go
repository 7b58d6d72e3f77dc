package testrun

import (
	"slices"
	"strconv"
	"strings"

	"ralph/loop/lazy"
)

// Mocha is the mocha test runner for JavaScript.
const Mocha Runner = "mocha"

var (
	mochaPassing = lazy.Regexp(`^\d+ passing \(\w+\)$`)
	mochaTime    = lazy.Regexp(`(?: \(\d+ms\))+$`)
)

// maxTitles limits how many lines between two results are kept as possible titles of suites.
const maxTitles = 200

// A mochaParser reads the tree of mocha's spec reporter, and the failures that most reporters list after the summary.
type mochaParser struct {
	*collector
	tests results
	// summariesAtStart is the value that collector.summaries had when p.tests got its first result. If that count has
	// grown since, those results came from another test runner.
	summariesAtStart int
	// suites holds the titles of the suites that contain the last result, outermost first.
	suites []string
	// titles holds the indented lines since the last result. Each may be a suite's title or a test's output.
	titles []title
	// suiteMayStart is true if the next line can be the title of a top-level suite. That is so after an empty line, and
	// after a test outside any suite.
	suiteMayStart bool

	// ended is the result of a mocha run whose "passing" line has been read, and whose numbered failures may still
	// follow. It is nil before that line.
	ended *run
	// failuresListed counts the numbered failures so far, and failureTitles holds the titles of the current failure.
	failuresListed int
	failureTitles  []string
}

type title struct {
	depth int
	text  string
}

func (p *mochaParser) read(l line) {
	if p.ended != nil && p.readEpilogue(l) {
		return
	}
	suiteMayStart := p.suiteMayStart
	p.suiteMayStart = l.text == "" || suiteMayStart && l.indent == 0
	switch {
	case strings.HasPrefix(l.text, "Exception during run:"):
		p.add(unbuiltRun(Mocha, "mocha's test files"))
	case startsWithDigit(l.text) && strings.Contains(l.text, " passing (") && mochaPassing().MatchString(l.text):
		p.end()
		p.forgetOthers()
		p.ended = &run{runner: Mocha, tests: p.tests}
		p.ended.setCounts(countOf(l.text, "passing"), 0, 0)
		p.tests, p.suites, p.titles = nil, nil, nil
		p.summaries++
	case l.indent >= 2 && l.indent%2 == 0 && l.text != "":
		p.readTree(l.indent/2, l.text, suiteMayStart)
	}
}

// forgetOthers drops the results that were read before another test runner's summary. They came from that test runner,
// and only looked like mocha's.
func (p *mochaParser) forgetOthers() {
	if p.summariesAtStart != p.summaries {
		p.tests, p.suites = nil, nil
		p.summariesAtStart = p.summaries
	}
}

// readTree reads an indented line of the spec reporter's tree, which is a result or may be the title of a suite.
func (p *mochaParser) readTree(depth int, text string, suiteMayStart bool) {
	mark, name, _ := strings.Cut(text, " ")
	var outcome Outcome
	switch {
	case mark == "✔", mark == "✓", mark == "√":
		outcome = Passed
	case mark == "-":
		outcome = Skipped
	case strings.HasSuffix(mark, ")") && isNumber(mark[:len(mark)-1]):
		outcome = Failed
	default:
		isOutput := mark == "at" && strings.Contains(name, ":") || strings.ContainsAny(text[len(text)-1:], ",{[")
		if !isOutput && (depth > 1 || suiteMayStart) {
			if len(p.titles) == maxTitles {
				p.titles = append(p.titles[:0], p.titles[maxTitles/2:]...)
			}
			p.titles = append(p.titles, title{depth, text})
		}
		return
	}

	p.forgetOthers()
	p.enter(depth - 1)
	p.suiteMayStart = depth == 1
	if outcome != Failed {
		p.tests.add(mochaName(append(p.suites, name)), "", outcome)
	}
}

// enter updates p.suites, the titles of the enclosing suites, for a test result that is nested `depth` suites deep. It
// searches backwards through the preceding lines in p.titles, and takes the nearest line at each level of indentation
// as a suite's title. It assumes that the tests printed the other lines.
func (p *mochaParser) enter(depth int) {
	var entered []string
	for _, title := range slices.Backward(p.titles) {
		if title.depth == depth {
			entered = append(entered, shorten(title.text))
			depth--
		}
	}
	slices.Reverse(entered)
	p.suites = append(p.suites[:min(len(p.suites), depth)], entered...)
	p.titles = p.titles[:0]
}

// mochaName joins titles into a test's name, without the duration that mocha adds to a slow test.
func mochaName(titles []string) string {
	name := strings.Join(titles, groupSeparator)
	if strings.HasSuffix(name, "ms)") {
		return mochaTime().ReplaceAllString(name, "")
	}
	return name
}

// readEpilogue reads the counts and numbered failures after the "passing" line, and reports whether l is part of them.
func (p *mochaParser) readEpilogue(l line) bool {
	depth := len(p.failureTitles)
	if depth > 0 && depth < maxTitles && l.indent == 5+2*depth {
		p.failureTitles = append(p.failureTitles, l.text)
		return true
	}
	p.endFailure()

	r := p.ended
	switch first, rest, _ := strings.Cut(l.text, " "); {
	case rest == "pending" && isNumber(first) && p.failuresListed == 0:
		r.skipped = number(first)
	case rest == "failing" && isNumber(first) && p.failuresListed == 0:
		r.setCounts(r.passed, number(first), r.skipped)
	case l.indent == 2 && p.failuresListed < r.failed && first == strconv.Itoa(p.failuresListed+1)+")":
		p.failuresListed++
		p.failureTitles = []string{rest}
	case p.failuresListed > 0 && len(r.tests) > 0 && strings.Contains(l.text, " Context.<anonymous> ("):
		_, location, _ := strings.Cut(strings.TrimSuffix(l.text, ")"), "(")
		if last := &r.tests[len(r.tests)-1]; last.Outcome == Failed {
			last.Place = shorten(withoutPosition(location))
		}
	default:
		return p.failuresListed < r.failed
	}
	return true
}

func (p *mochaParser) endFailure() {
	if len(p.failureTitles) == 0 {
		return
	}
	last := len(p.failureTitles) - 1
	p.failureTitles[last] = strings.TrimSuffix(p.failureTitles[last], ":")
	p.ended.tests.add(mochaName(p.failureTitles), "", Failed)
	// The suite is recorded as stopped early if the failure is in one of these hooks, because mocha then does not run
	// the rest of the suite.
	if hasPrefix(p.failureTitles[last], `"before all" hook`, `"before each" hook`, `"after each" hook`) {
		suite := strings.Join(p.failureTitles[:last], groupSeparator)
		p.ended.stopped = append(p.ended.stopped, shorten(suite))
	}
	p.failureTitles = nil
}

func (p *mochaParser) end() {
	if p.ended == nil {
		return
	}
	p.endFailure()
	r := *p.ended
	if r.tests.count(Skipped) != r.skipped {
		// The skipped tests are dropped, because their number differs from the summary's. A skipped test looks like "-
		// name", so some of these results may be bullet lists that tests have printed.
		r.tests = slices.DeleteFunc(r.tests, func(test Test) bool { return test.Outcome == Skipped })
	}
	p.addLate(r)
	p.ended = nil
	p.failuresListed = 0
}
