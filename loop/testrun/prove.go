package testrun

import (
	"strings"

	"ralph/loop/lazy"
)

// Prove is Perl's prove.
const Prove Runner = "prove"

var (
	proveFile    = lazy.Regexp(`^(?:\[[\d:]+\] )?(\S+\.t) \.{2,}(?: (.*))?$`)
	proveProblem = lazy.Regexp(`^(\S+) +\(Wstat: (\d+).* Tests: (\d+) Failed: (\d+)\)`)
)

// A proveParser reads Perl's prove, which has one result for each file.
type proveParser struct {
	*collector
	tests results
	// problemFile is the file that prove's summary has most recently listed as having a problem.
	problemFile string
}

func (p *proveParser) take(l line, whole string) (shown string, taken bool) {
	if strings.Contains(l.raw, ".t ..") {
		if match := proveFile().FindStringSubmatch(l.text); match != nil {
			outcome := Passed
			if strings.HasPrefix(match[2], "skipped") {
				outcome = Skipped
			}
			p.tests.add(match[1], match[1], outcome)
		}
	}
	switch {
	case len(p.tests) == 0:
		return whole, false
	case strings.Contains(l.raw, "(Wstat: "):
		p.readProblem(l.raw)
	case strings.HasPrefix(l.text, "Parse errors: "):
		p.mark(Failed)
	case strings.HasPrefix(l.raw, "Files="):
		_, rest, _ := strings.Cut(l.raw, "Tests=")
		count, _, _ := strings.Cut(rest, ",")
		skipped := p.tests.count(Skipped)
		p.add(run{runner: Prove, tests: p.tests, ran: number(count), counted: true, skipped: skipped})
		p.tests = nil
	}
	return whole, true
}

// readProblem reads a line of the summary such as "t/a.t (Wstat: 256 Tests: 3 Failed: 1)".
func (p *proveParser) readProblem(raw string) {
	match := proveProblem().FindStringSubmatch(raw)
	if match == nil {
		return
	}
	p.problemFile = match[1]
	status, tests, failed := match[2], match[3], match[4]
	switch {
	case status != "0" && tests == "0":
		p.mark(Unbuilt)
	case status != "0" || failed != "0":
		p.mark(Failed)
	}
}

// mark sets the outcome of the test file p.problemFile, unless that file's outcome is already Failed or Unbuilt.
func (p *proveParser) mark(outcome Outcome) {
	for i, test := range p.tests {
		if test.Name == p.problemFile && !test.Outcome.isFailure() {
			p.tests[i].Outcome = outcome
		}
	}
}

func (p *proveParser) end() (shown string) {
	if len(p.tests) > 0 {
		p.add(run{runner: Prove, incomplete: true})
	}
	return ""
}
