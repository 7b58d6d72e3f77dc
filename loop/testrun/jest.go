package testrun

import (
	"strings"

	"ralph/loop/lazy"
)

// Jest is the jest test runner for JavaScript.
const Jest Runner = "jest"

var (
	jestRemark = lazy.Regexp(` \([\d.]+ ?m?s(?:, \d+ MB heap size)?\)$| \(\d+ MB heap size\)$`)
	jestTotal  = lazy.Regexp(`^Tests: +(?:\d+ \w+, )*\d+ total$`)
)

// A jestParser reads jest. Jest names the passing tests only with --verbose, or when it runs a single file.
type jestParser struct {
	*collector
	run run
	// file is the current test file. label is the same, preceded by the name of its jest project if it has one.
	label, file string
	// failing reports that the current file has failed.
	failing bool
	// inTestList is true in the list of tests that follows a file's "PASS" or "FAIL" line.
	inTestList bool
	// groups holds the titles of the describe blocks around the current line in a file's list of tests, outermost
	// first.
	groups []string
	// inRecap is true in the part of the output that repeats all failures.
	inRecap bool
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
		p.inRecap = true
	case p.inRecap:
	case l.indent < 2 && hasPrefix(l.text, "PASS ", "FAIL "):
		words := strings.Fields(jestRemark().ReplaceAllString(l.text, ""))
		p.label = shorten(strings.Join(words[1:], " "))
		p.file = shorten(words[len(words)-1])
		p.failing = words[0] == "FAIL"
		p.inTestList = isScript(p.file)
		p.groups = nil
	case l.indent == 2 && strings.HasPrefix(l.text, "● "):
		p.inTestList = false
		p.readFailure(strings.TrimPrefix(l.text, "● "))
	case l.indent < 2 || l.text == "":
		p.inTestList = false
	case p.inTestList:
		p.readListed(l)
	}
}

func (p *jestParser) readFailure(title string) {
	switch {
	case !p.failing || title == "Console" || strings.HasPrefix(title, " "):
	case title == "Test suite failed to run":
		p.run.tests.add(p.label, p.file, Unbuilt)
	default:
		p.run.tests.add(p.label+groupSeparator+strings.ReplaceAll(title, " › ", groupSeparator), p.file, Failed)
	}
}

func (p *jestParser) readListed(l line) {
	p.groups = p.groups[:min(len(p.groups), l.indent/2-1)]
	add := func(title string, outcome Outcome) {
		parts := append(append([]string{p.label}, p.groups...), title)
		p.run.tests.add(strings.Join(parts, groupSeparator), p.file, outcome)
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
	r.runner = Jest
	r.repeatsNames = true
	r.setCounts(countOf(summary, "passed"), countOf(summary, "failed"), countOf(summary, "skipped", "todo"))
	r.incomplete = r.tests.count(Failed) < r.failed
	p.add(r)
	*p = jestParser{collector: p.collector}
}

func (p *jestParser) end() {
	if len(p.run.tests) > 0 {
		p.add(run{runner: Jest, incomplete: true})
	}
}
