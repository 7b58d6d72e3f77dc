package testrun

import (
	"strings"

	"ralph/loop/lazy"
)

// Vitest is the vitest test runner for JavaScript.
const Vitest Runner = "vitest"

var (
	vitestRemark = lazy.Regexp(`(?: \d+ms)?(?: \((?:retry|repeat) x\d+\))*(?: \d+ MB heap used)?$`)
	vitestTotal  = lazy.Regexp(`^Tests +(?:no tests$|\d+ (?:passed|failed|skipped|todo|expected fail))`)
)

// A vitestParser reads vitest. Vitest prints the full names of passing tests only with --reporter=verbose.
type vitestParser struct {
	*collector
	tests results
	// inRun is true from vitest's header until its summary.
	inRun bool
	// unhandled reports that vitest has caught an error outside any test.
	unhandled bool
}

func (p *vitestParser) read(l line) {
	switch mark, rest, _ := strings.Cut(l.text, " "); mark {
	case "RUN":
		p.inRun = p.inRun || strings.HasPrefix(rest, " v")
	case "Vitest":
		p.unhandled = p.unhandled || strings.Contains(rest, " unhandled error")
	case "✓":
		p.readResult(vitestRemark().ReplaceAllString(rest, ""), Passed)
	case "↓", "□":
		p.readResult(rest, Skipped)
	case "FAIL":
		p.readResult(rest, Failed)
	case "Tests":
		if vitestTotal().MatchString(l.text) {
			p.finish(rest)
		}
	case "No":
		if strings.HasPrefix(rest, "test files found") {
			p.finish("")
		}
	}
}

// readResult reads "file > group > test", or "file [ file ]" for a file that did not load. The name of a vitest project
// may precede the file.
func (p *vitestParser) readResult(text string, outcome Outcome) {
	head, title, isTest := strings.Cut(text, groupSeparator)
	if !isTest {
		var isFile bool
		head, _, isFile = strings.Cut(text, " [ ")
		if !isFile || outcome != Failed {
			return
		}
	}
	words := strings.Fields(strings.ReplaceAll(withoutPosition(head), "|", " "))
	if len(words) == 0 || !isScript(words[len(words)-1]) {
		return
	}
	label := strings.Join(words, " ")
	file := words[len(words)-1]
	if isTest {
		p.tests.add(label+groupSeparator+title, file, outcome)
	} else {
		p.tests.add(label, file, Unbuilt)
	}
}

func (p *vitestParser) finish(summary string) {
	r := run{runner: Vitest, tests: p.tests, repeatsNames: true}
	skipped := countOf(summary, "skipped", "todo", "expected")
	r.setCounts(countOf(summary, "passed"), countOf(summary, "failed"), skipped)
	r.incomplete = p.unhandled || r.tests.count(Failed) < r.failed
	p.add(r)
	*p = vitestParser{collector: p.collector}
}

func (p *vitestParser) end() {
	if p.inRun {
		p.add(run{runner: Vitest, incomplete: true})
	}
}
