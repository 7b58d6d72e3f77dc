package testrun

import (
	"strings"

	"ralph/loop/lazy"
)

// Unittest is the unittest module of Python's standard library.
const Unittest Runner = "unittest"

var (
	unittestRan    = lazy.Regexp(`^Ran (\d+) tests? in [\d.]+s$`)
	unittestCounts = lazy.Regexp(`([a-z][a-z ]*)=(\d+)`)
)

const failedImport = "unittest.loader._FailedTest"

// A unittestParser reads the blocks in which Python's unittest reports failures, and the progress that -v shows.
type unittestParser struct {
	*collector
	run run
	// current is the test that -v has just named. Its outcome comes after anything that the test prints.
	current Test
	// afterRule reports that the previous line was the row of "=" that opens the block of a failure.
	afterRule bool
	// afterCount reports that the "Ran 3 tests" line has been read, so the verdict comes next.
	afterCount bool
	// fixtures counts the failures of setUpClass and similar functions, which unittest does not count as tests.
	fixtures int
}

func (p *unittestParser) read(l line) {
	afterRule := p.afterRule
	p.afterRule = strings.HasSuffix(l.raw, "====================")
	if rest, ok := cutPrefix(l.raw, "FAIL: ", "ERROR: ", "UNEXPECTED SUCCESS: "); ok && afterRule {
		p.readFailure(rest)
		return
	}
	switch {
	case p.afterCount && hasPrefix(l.raw, "OK", "FAILED", "NO TESTS RAN"):
		p.finish(l.raw)
	case strings.HasPrefix(l.raw, "Ran ") && unittestRan().MatchString(l.text):
		p.run.ran = countOf(l.text, "test", "tests")
		p.afterCount = true
	default:
		p.readProgress(l)
	}
}

// unittestID reads a test's name in the form "test_a (module.Class.test_a)", or "test_a (module.Class)" before Python
// 3.11. The outcome of the result is Failed, or Unbuilt for a module that could not be imported.
func unittestID(text string) (test Test, ok bool) {
	method, rest, _ := strings.Cut(text, " ")
	if !strings.HasPrefix(rest, "(") {
		return Test{}, false
	}
	class, _, ok := strings.Cut(rest[1:], ")")
	if !ok || strings.Contains(class, " ") {
		return Test{}, false
	}
	if strings.HasPrefix(class, failedImport) {
		return Test{Name: method, Place: method, Outcome: Unbuilt}, true
	}
	class = strings.TrimSuffix(class, "."+method)
	module := class
	if dot := strings.LastIndexByte(class, '.'); dot > 0 && !strings.HasSuffix(method, "Module") {
		module = class[:dot]
	}
	return Test{Name: class + "." + method, Place: module, Outcome: Failed}, true
}

func (p *unittestParser) readFailure(text string) {
	test, ok := unittestID(text)
	if !ok {
		return
	}
	if hasPrefix(text, "setUpClass ", "setUpModule ", "tearDownClass ", "tearDownModule ") {
		p.fixtures++
		if strings.HasPrefix(text, "setUp") && len(p.run.stopped) < maxFailures {
			p.run.stopped = append(p.run.stopped, shorten(test.Place))
		}
	}
	p.run.tests.add(test.Name, test.Place, test.Outcome)
}

func (p *unittestParser) readProgress(l line) {
	if strings.HasPrefix(l.raw, "test") {
		if test, ok := unittestID(l.raw); ok {
			p.current = test
		}
	}
	if p.current.Name == "" {
		return
	}
	verdict := l.text
	if at := strings.LastIndex(verdict, " ... "); at >= 0 {
		verdict = verdict[at+len(" ... "):]
	}
	switch {
	case verdict == "ok":
		p.run.tests.add(p.current.Name, p.current.Place, Passed)
	case hasPrefix(verdict, "skipped '", `skipped "`, "expected failure"):
		p.run.tests.add(p.current.Name, p.current.Place, Skipped)
	case verdict != "FAIL" && verdict != "ERROR":
		return
	}
	p.current = Test{}
}

func (p *unittestParser) finish(verdict string) {
	r := p.run
	r.runner = Unittest
	r.counted = true
	r.repeatsNames = true
	for _, match := range unittestCounts().FindAllStringSubmatch(verdict, -1) {
		if match[1] == "skipped" || match[1] == "expected failures" {
			r.skipped += number(match[2])
		} else {
			r.failed += number(match[2])
		}
	}
	// The numbers of tests that ran and passed are corrected here. unittest counts a module that it could not import as
	// a test, and counts each failed subtest as a separate failure.
	r.ran = max(r.ran-r.skipped-r.tests.count(Unbuilt), 0)
	r.passed = r.ran - (withOneFailureEach(r.tests).count(Failed) - p.fixtures)
	p.add(r)
	*p = unittestParser{collector: p.collector}
}

func (p *unittestParser) end() {
	if p.afterCount {
		p.run.incomplete = true
		p.finish("")
	}
}
