package testrun

import (
	"cmp"
	"strings"
)

var (
	tapPoint     = pattern(`^(not )?ok(?: +\d+)?(?: +-)?(?: +(.*))?$`)
	tapDirective = pattern(`(?i)(?:^| )# *(skip|todo|time=)`)
	tapPlan      = pattern(`^1\.\.(\d+)(?: +#.*)?$`)
	batsTime     = pattern(` in \d+(?:ms|sec)$`)
)

// A tapParser reads the Test Anything Protocol, as node:test, tape, bats and others write it.
// Results count only if there is a plan, since "ok" is a common word.
type tapParser struct {
	*total
	tree tree
	// run counts the results that are no subtests.
	run     run
	summary nodeCount

	plan                         int
	versioned, planned, complete bool
	// node is set once subtests are announced. Until then, a comment is tape's name for the results that follow.
	node  bool
	group string
	// last is the result on the line before, or the one whose YAML is being read, which is indented by block.
	last  *Test
	fresh bool
	block int
}

func (p *tapParser) read(l line) {
	if p.readYAML(l) {
		return
	}
	switch {
	case strings.HasPrefix(l.raw, "TAP version "):
		p.end()
		p.versioned = true
	case strings.HasPrefix(l.raw, "1..") && tapPlan().MatchString(l.text):
		if p.planned {
			p.end()
		}
		p.plan, p.planned = number(tapPlan().FindStringSubmatch(l.text)[1]), true
		p.readPlan()
	case hasPrefix(l.text, "ok ", "not ok") || l.text == "ok" && p.planned && !p.complete:
		p.readPoint(l)
	case strings.HasPrefix(l.text, "# Subtest"):
		p.node = true
	case strings.HasPrefix(l.raw, "# ") && !p.readSummary(l.text[1:]):
		p.tree.note(l.text)
		p.group = shorten(strings.TrimSpace(l.text[1:]))
	}
}

func (p *tapParser) points() int { return p.run.passed + p.run.failed + p.run.skipped }

func (p *tapParser) readPlan() {
	// Without a version line, a plan that does not fit the results so far comes first, and they were other output.
	if p.points() != p.plan && !p.versioned && !p.summary.said {
		p.tree, p.run = tree{}, run{}
	}
	p.complete = p.points() > 0 || p.plan == 0
}

// readSummary reads the numbers at the end, which a test's own output could also look like before that.
func (p *tapParser) readSummary(text string) bool {
	return (p.planned || !p.versioned) && p.summary.read(strings.TrimSpace(text))
}

func (p *tapParser) readPoint(l line) {
	match := tapPoint().FindStringSubmatch(l.text)
	if match == nil {
		return
	}
	if p.complete {
		p.end()
	}
	name, outcome := match[2], Passed
	if match[1] != "" {
		outcome = Failed
	}
	if at := tapDirective().FindStringSubmatchIndex(name); at != nil {
		if name[at[2]:at[3]] != "time=" {
			outcome = Skipped
		}
		name = name[:at[0]]
	}
	name = cmp.Or(strings.NewReplacer(`\#`, "#", `\\`, `\`).Replace(name), "unnamed test")
	switch {
	case p.planned:
		name = batsTime().ReplaceAllString(name, "")
	case p.versioned && !p.node && p.group != "":
		name = p.group + nesting + name
	}
	p.last, p.fresh = p.tree.add(l.indent, name, outcome), true
	if l.indent == 0 {
		p.run.tally(outcome)
		p.complete = p.planned && p.points() >= p.plan
	}
}

// readYAML reports whether a line belongs to the details of a result.
func (p *tapParser) readYAML(l line) bool {
	fresh := p.fresh
	p.fresh = false
	switch {
	case fresh && l.text == "---":
		p.block = l.indent
	case p.block == 0:
		return false
	case l.text != "" && l.indent < p.block:
		p.block = 0
		return false
	case l.indent == p.block && l.text == "...":
		p.block = 0
	case l.indent == p.block && p.last != nil:
		if location, ok := strings.CutPrefix(l.text, "location: "); ok {
			p.last.Place = shorten(withoutPosition(strings.Trim(location, `'"`)))
		}
	}
	return true
}

// end ends a stream. It is put off until the next one begins, because a summary may follow the plan.
func (p *tapParser) end() {
	r := p.run
	r.runner, r.tests = TAP, p.tree.tests
	if p.node {
		r.runner = Node
	}
	if p.summary.said {
		// tape counts a skipped assertion as passed.
		p.summary.passed -= min(max(r.skipped-p.summary.skipped, 0), max(p.summary.passed-r.tests.count(Passed), 0))
		p.summary.skipped = max(p.summary.skipped, r.skipped)
		p.summary.apply(&r)
	} else {
		r.counts(r.passed, r.failed, r.skipped)
		r.counted = p.planned
		r.lost = !p.planned || p.points() < p.plan
	}
	if p.planned || p.versioned || p.summary.said {
		p.addLate(r)
	}
	*p = tapParser{total: p.total}
}
