package testrun

import "strings"

// A countParser reads only the summaries of cargo nextest and bun. It does not read the names of their tests.
type countParser struct{ *collector }

func (p *countParser) read(l line) {
	var r run
	switch count, word, _ := strings.Cut(l.text, " "); {
	case strings.HasPrefix(l.text, "Summary [") && contains(l.text, " test run:", " tests run:"):
		ran := countOf(l.text, "test", "tests")
		passed := countOf(l.text, "passed")
		r.setCounts(passed, ran-passed, countOf(l.text, "skipped"))
	case word == "pass" && isNumber(count):
		r.setCounts(number(count), 0, 0)
	case word == "fail" && isNumber(count):
		r.setCounts(0, number(count), 0)
	default:
		return
	}
	p.add(r)
}

func (p *countParser) end() {}
