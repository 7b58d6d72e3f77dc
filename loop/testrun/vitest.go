package testrun

import "strings"

var (
	vitestRemark = pattern(`(?: \d+ms)?(?: \((?:retry|repeat) x\d+\))*(?: \d+ MB heap used)?$`)
	vitestTotal  = pattern(`^Tests +(?:no tests$|\d+ (?:passed|failed|skipped|todo|expected fail))`)
)

// A vitestParser reads vitest, which gives the whole name of a test that passes only with --reporter=verbose.
type vitestParser struct {
	*total
	tests results
	// open is set from the header on, and unhandled if there was an error outside any test.
	open, unhandled bool
}

func (p *vitestParser) read(l line) {
	switch mark, rest, _ := strings.Cut(l.text, " "); mark {
	case "RUN":
		p.open = p.open || strings.HasPrefix(rest, " v")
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

// readResult reads "file > group > test", or "file [ file ]" for one that did not load. A project may come first.
func (p *vitestParser) readResult(text string, outcome Outcome) {
	head, title, isTest := strings.Cut(text, nesting)
	if !isTest {
		var isFile bool
		if head, _, isFile = strings.Cut(text, " [ "); !isFile || outcome != Failed {
			return
		}
	}
	words := strings.Fields(strings.ReplaceAll(withoutPosition(head), "|", " "))
	if len(words) == 0 || !isScript(words[len(words)-1]) {
		return
	}
	label, file := strings.Join(words, " "), words[len(words)-1]
	if isTest {
		p.tests.add(label+nesting+title, file, outcome)
	} else {
		p.tests.add(label, file, Unbuilt)
	}
}

func (p *vitestParser) finish(summary string) {
	r := run{runner: Vitest, tests: p.tests, repeats: true}
	r.counts(countOf(summary, "passed"), countOf(summary, "failed"), countOf(summary, "skipped", "todo", "expected"))
	r.lost = p.unhandled || r.tests.count(Failed) < r.failed
	p.add(r)
	*p = vitestParser{total: p.total}
}

func (p *vitestParser) end() {
	if p.open {
		p.add(run{runner: Vitest, lost: true})
	}
}
