package testrun

import "strings"

var (
	unittestRan    = pattern(`^Ran (\d+) tests? in [\d.]+s$`)
	unittestCounts = pattern(`([a-z][a-z ]*)=(\d+)`)
)

const failedImport = "unittest.loader._FailedTest"

// A unittestParser reads the blocks in which Python's unittest reports failures, and the progress that -v shows.
type unittestParser struct {
	*total
	run run
	// current is the test that -v has named, and whose outcome follows whatever it prints.
	current Test
	// ruled is set after the line that opens a block, and summed after the line that counts the tests.
	ruled, summed bool
	// fixtures counts the failures of setUpClass and the like, which are not among the tests that ran.
	fixtures int
}

func (p *unittestParser) read(l line) {
	ruled := p.ruled
	p.ruled = strings.HasSuffix(l.raw, "====================")
	if rest, ok := cutPrefix(l.raw, "FAIL: ", "ERROR: ", "UNEXPECTED SUCCESS: "); ok && ruled {
		p.readFailure(rest)
		return
	}
	switch {
	case p.summed && hasPrefix(l.raw, "OK", "FAILED", "NO TESTS RAN"):
		p.finish(l.raw)
	case strings.HasPrefix(l.raw, "Ran ") && unittestRan().MatchString(l.text):
		p.run.ran, p.summed = countOf(l.text, "test", "tests"), true
	default:
		p.readProgress(l)
	}
}

// unittestID reads "test_a (module.Class.test_a)", which lacks the last part before Python 3.11.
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
	r.runner, r.counted, r.repeats = Unittest, true, true
	for _, match := range unittestCounts().FindAllStringSubmatch(verdict, -1) {
		if match[1] == "skipped" || match[1] == "expected failures" {
			r.skipped += number(match[2])
		} else {
			r.failed += number(match[2])
		}
	}
	// The runner counts a module that it could not import as a test, and each failed subtest as a failure.
	r.ran = max(r.ran-r.skipped-r.tests.count(Unbuilt), 0)
	r.passed = r.ran - (failOnce(r.tests).count(Failed) - p.fixtures)
	p.add(r)
	*p = unittestParser{total: p.total}
}

func (p *unittestParser) end() {
	if p.summed {
		p.run.lost = true
		p.finish("")
	}
}
