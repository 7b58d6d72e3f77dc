package testrun

import "strings"

var (
	proveFile    = pattern(`^(?:\[[\d:]+\] )?(\S+\.t) \.{2,}(?: (.*))?$`)
	proveTrouble = pattern(`^(\S+) +\(Wstat: (\d+).* Tests: (\d+) Failed: (\d+)\)`)
)

// A proveParser reads Perl's prove, which has one result for each file.
type proveParser struct {
	*total
	tests results
	// troubled is the last file that the summary listed.
	troubled string
}

// take reports whether a line is prove's.
func (p *proveParser) take(l line) bool {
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
		return false
	case strings.Contains(l.raw, "(Wstat: "):
		p.readTrouble(l.raw)
	case strings.HasPrefix(l.text, "Parse errors: "):
		p.mark(Failed)
	case strings.HasPrefix(l.raw, "Files="):
		_, rest, _ := strings.Cut(l.raw, "Tests=")
		count, _, _ := strings.Cut(rest, ",")
		p.add(run{runner: Prove, tests: p.tests, ran: number(count), counted: true, skipped: p.tests.count(Skipped)})
		p.tests = nil
	}
	return true
}

func (p *proveParser) readTrouble(raw string) {
	match := proveTrouble().FindStringSubmatch(raw)
	if match == nil {
		return
	}
	switch p.troubled = match[1]; {
	case match[2] != "0" && match[3] == "0":
		p.mark(Unbuilt)
	case match[2] != "0" || match[4] != "0":
		p.mark(Failed)
	}
}

func (p *proveParser) mark(outcome Outcome) {
	for i, test := range p.tests {
		if test.Name == p.troubled && !test.Outcome.red() {
			p.tests[i].Outcome = outcome
		}
	}
}

func (p *proveParser) end() {
	if len(p.tests) > 0 {
		p.add(run{runner: Prove, lost: true})
	}
}
