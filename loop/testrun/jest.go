package testrun

import "strings"

var (
	jestRemark = pattern(` \([\d.]+ ?m?s(?:, \d+ MB heap size)?\)$| \(\d+ MB heap size\)$`)
	jestTotal  = pattern(`^Tests: +(?:\d+ \w+, )*\d+ total$`)
)

// A jestParser reads jest, which lists the tests that pass only with --verbose or for a single file.
type jestParser struct {
	*total
	run run
	// label is the file with the name of its project, if it has one. Failing is set if the file is red.
	label, file string
	failing     bool
	// listing is set in the list that follows the file's line, where groups has a title for each depth.
	listing bool
	groups  []string
	// recap is set where the failures are repeated.
	recap bool
}

func (p *jestParser) read(l line) {
	switch {
	case strings.HasPrefix(l.text, "Tests: ") && jestTotal().MatchString(l.text):
		p.finish(l.text)
	case strings.HasPrefix(l.text, "No tests found"):
		p.finish("")
	case strings.HasPrefix(l.text, "Test Suites: "):
		if contains(l.text, " failed") && contains(l.text, " of ") && !contains(l.text, " skipped") {
			p.run.stopped = []string{""}
		}
	case l.text == "Summary of all failing tests":
		p.recap = true
	case p.recap:
	case l.indent < 2 && hasPrefix(l.text, "PASS ", "FAIL "):
		words := strings.Fields(jestRemark().ReplaceAllString(l.text, ""))
		p.label, p.file = shorten(strings.Join(words[1:], " ")), shorten(words[len(words)-1])
		p.failing, p.listing, p.groups = words[0] == "FAIL", isScript(p.file), nil
	case l.indent == 2 && strings.HasPrefix(l.text, "● "):
		p.listing = false
		p.readFailure(strings.TrimPrefix(l.text, "● "))
	case l.indent < 2 || l.text == "":
		p.listing = false
	case p.listing:
		p.readListed(l)
	}
}

func (p *jestParser) readFailure(title string) {
	switch {
	case !p.failing || title == "Console" || strings.HasPrefix(title, " "):
	case title == "Test suite failed to run":
		p.run.tests.add(p.label, p.file, Unbuilt)
	default:
		p.run.tests.add(p.label+nesting+strings.ReplaceAll(title, " › ", nesting), p.file, Failed)
	}
}

func (p *jestParser) readListed(l line) {
	p.groups = p.groups[:min(len(p.groups), l.indent/2-1)]
	add := func(title string, outcome Outcome) {
		parts := append(append([]string{p.label}, p.groups...), title)
		p.run.tests.add(strings.Join(parts, nesting), p.file, outcome)
	}
	if title, ok := cutPrefix(l.text, "✓ ", "√ "); ok {
		add(jestRemark().ReplaceAllString(title, ""), Passed)
	} else if title, ok := cutPrefix(l.text, "○ skipped ", "✎ todo "); ok {
		add(title, Skipped)
	} else if !hasPrefix(l.text, "✕ ", "× ") {
		p.groups = append(p.groups, shorten(l.text))
	}
}

func (p *jestParser) finish(summary string) {
	r := p.run
	r.runner, r.repeats = Jest, true
	r.counts(countOf(summary, "passed"), countOf(summary, "failed"), countOf(summary, "skipped", "todo"))
	r.lost = r.tests.count(Failed) < r.failed
	p.add(r)
	*p = jestParser{total: p.total}
}

func (p *jestParser) end() {
	if len(p.run.tests) > 0 {
		p.add(run{runner: Jest, lost: true})
	}
}
