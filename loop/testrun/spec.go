package testrun

import "strings"

var specResult = pattern(`^(✔|✖|﹣|⚠|▶) (.*) \([\d.e-]+ms\)(?: \(passed on attempt \d+\))?( # .*)?$`)

// A specParser reads the spec reporter of node:test, which does not name the file of a test that passes.
type specParser struct {
	*total
	tree    tree
	summary nodeCount
	// seen is the total's count of summaries when the first result came.
	seen int
	// recap is set in the list of failures after the summary. There, file is where the next one is,
	// and next is the index of the result to look for it from.
	recap bool
	file  string
	next  int
}

func (p *specParser) read(l line) {
	if rest, ok := strings.CutPrefix(l.raw, "ℹ "); ok {
		p.readSummary(rest)
		return
	}
	switch {
	case l.raw == "✖ failing tests:":
		p.recap = true
	case p.recap && strings.HasPrefix(l.raw, "test at "):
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
		if p.summary.said {
			p.end()
		}
		p.forgetOthers()
		p.summaries++
	}
	p.summary.read(text)
}

// forgetOthers drops the results that came before another runner's summary, since mocha's look the same.
func (p *specParser) forgetOthers() {
	if p.seen != p.summaries {
		p.tree.tests, p.tree.open, p.seen = nil, nil, p.summaries
	}
}

func (p *specParser) readResult(indent int, mark, name string, excused bool) {
	if p.file != "" {
		p.place(name)
		return
	}
	if p.summary.said {
		p.end()
	}
	p.forgetOthers()
	outcome := Passed
	switch {
	case excused || mark == "﹣":
		outcome = Skipped
	case mark == "✖":
		outcome = Failed
	}
	p.tree.add(indent, name, outcome)
}

// place gives a failure its file. The recap has the failures in the order of the results.
func (p *specParser) place(name string) {
	for i := p.next; i < len(p.tree.tests); i++ {
		test := &p.tree.tests[i]
		if test.Outcome.red() && (test.Name == name || strings.HasSuffix(test.Name, nesting+name)) {
			test.Place, p.next = p.file, i+1
			break
		}
	}
	p.file = ""
}

func (p *specParser) end() {
	if p.summary.said {
		r := run{runner: Node, tests: p.tree.tests}
		p.summary.apply(&r)
		p.addLate(r)
	}
	*p = specParser{total: p.total, seen: p.summaries}
}
