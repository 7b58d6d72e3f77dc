package testrun

import (
	"slices"
	"strconv"
	"strings"
)

var (
	mochaPassing = pattern(`^\d+ passing \(\w+\)$`)
	mochaTime    = pattern(`(?: \(\d+ms\))+$`)
)

// maxTitles bounds the lines between two results that are kept as possible titles of suites.
const maxTitles = 200

// A mochaParser reads the tree of mocha's spec reporter, and the failures that most reporters list after the summary.
type mochaParser struct {
	*total
	tests results
	// seen is the total's count of summaries when the first result came.
	seen int
	// suites has the titles above the last result. Titles has the lines since then, which tests may have printed.
	suites []string
	titles []title
	// parted is set where a top-level suite can begin: after an empty line, or a test that is in no suite.
	parted bool

	// summed is the run whose summary has been read. Its failures are numbered, and failure has the titles of one.
	summed  *run
	listed  int
	failure []string
}

type title struct {
	depth int
	text  string
}

func (p *mochaParser) read(l line) {
	if p.summed != nil && p.readEpilogue(l) {
		return
	}
	parted := p.parted
	p.parted = l.text == "" || parted && l.indent == 0
	switch {
	case strings.HasPrefix(l.text, "Exception during run:"):
		p.add(unbuilt(Mocha, "mocha's test files"))
	case startsWithDigit(l.text) && strings.Contains(l.text, " passing (") && mochaPassing().MatchString(l.text):
		p.end()
		p.forgetOthers()
		p.summed = &run{runner: Mocha, tests: p.tests}
		p.summed.counts(countOf(l.text, "passing"), 0, 0)
		p.tests, p.suites, p.titles = nil, nil, nil
		p.summaries++
	case l.indent >= 2 && l.indent%2 == 0 && l.text != "":
		p.readTree(l.indent/2, l.text, parted)
	}
}

// forgetOthers drops the results that came before another runner's summary, since some look the same.
func (p *mochaParser) forgetOthers() {
	if p.seen != p.summaries {
		p.tests, p.suites, p.seen = nil, nil, p.summaries
	}
}

func (p *mochaParser) readTree(depth int, text string, parted bool) {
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
		printed := mark == "at" && strings.Contains(name, ":") || strings.ContainsAny(text[len(text)-1:], ",{[")
		if !printed && (depth > 1 || parted) {
			if len(p.titles) == maxTitles {
				p.titles = append(p.titles[:0], p.titles[maxTitles/2:]...)
			}
			p.titles = append(p.titles, title{depth, text})
		}
		return
	}
	p.forgetOthers()
	p.enter(depth - 1)
	p.parted = depth == 1
	if outcome != Failed {
		p.tests.add(mochaName(append(p.suites, name)), "", outcome)
	}
}

// enter finds the suites of a result at a depth. Only an unbroken chain of titles that leads down to it counts.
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

// mochaName leaves out the time that a slow test is given.
func mochaName(titles []string) string {
	name := strings.Join(titles, nesting)
	if strings.HasSuffix(name, "ms)") {
		return mochaTime().ReplaceAllString(name, "")
	}
	return name
}

// readEpilogue reports whether a line belongs to the counts and the failures after the summary's first line.
func (p *mochaParser) readEpilogue(l line) bool {
	if len(p.failure) > 0 && len(p.failure) < maxTitles && l.indent == 5+2*len(p.failure) {
		p.failure = append(p.failure, l.text)
		return true
	}
	p.endFailure()
	r := p.summed
	switch first, rest, _ := strings.Cut(l.text, " "); {
	case rest == "pending" && isNumber(first) && p.listed == 0:
		r.skipped = number(first)
	case rest == "failing" && isNumber(first) && p.listed == 0:
		r.counts(r.passed, number(first), r.skipped)
	case l.indent == 2 && p.listed < r.failed && first == strconv.Itoa(p.listed+1)+")":
		p.listed++
		p.failure = []string{rest}
	case p.listed > 0 && len(r.tests) > 0 && strings.Contains(l.text, " Context.<anonymous> ("):
		_, location, _ := strings.Cut(strings.TrimSuffix(l.text, ")"), "(")
		if last := &r.tests[len(r.tests)-1]; last.Outcome == Failed {
			last.Place = shorten(withoutPosition(location))
		}
	default:
		return p.listed < r.failed
	}
	return true
}

func (p *mochaParser) endFailure() {
	if len(p.failure) == 0 {
		return
	}
	last := len(p.failure) - 1
	p.failure[last] = strings.TrimSuffix(p.failure[last], ":")
	p.summed.tests.add(mochaName(p.failure), "", Failed)
	// A hook that fails ends its suite.
	if hasPrefix(p.failure[last], `"before all" hook`, `"before each" hook`, `"after each" hook`) {
		p.summed.stopped = append(p.summed.stopped, shorten(strings.Join(p.failure[:last], nesting)))
	}
	p.failure = nil
}

func (p *mochaParser) end() {
	if p.summed == nil {
		return
	}
	p.endFailure()
	r := *p.summed
	if r.tests.count(Skipped) != r.skipped {
		// Some of them are lists that tests printed.
		r.tests = slices.DeleteFunc(r.tests, func(test Test) bool { return test.Outcome == Skipped })
	}
	p.addLate(r)
	p.summed, p.listed = nil, 0
}
