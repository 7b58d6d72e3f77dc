package testrun

import (
	"cmp"
	"strings"

	"ralph/loop/lazy"
)

// TAP is any test runner that writes the Test Anything Protocol.
const TAP Runner = "tap"

var (
	tapResult    = lazy.Regexp(`^(not )?ok(?: +\d+)?(?: +-)?(?: +(.*))?$`)
	tapDirective = lazy.Regexp(`(?i)(?:^| )# *(skip|todo|time=)`)
	tapPlan      = lazy.Regexp(`^1\.\.(\d+)(?: +#.*)?$`)
	batsTime     = lazy.Regexp(` in \d+(?:ms|sec)$`)
)

// A tapParser reads the Test Anything Protocol, as node:test, tape, bats and others write it. "ok" is a common word, so
// results are reported only if the output also has a plan line such as "1..3", a version line or a summary.
type tapParser struct {
	*collector
	tree resultTree
	// run counts the TAP results that passed, failed or were skipped, not including subtests.
	run     run
	summary nodeCount

	// plan is the number of results that a line such as "1..3" announces. The field `planned` says that such a line has
	// been read.
	plan    int
	planned bool
	// versioned reports that the output began with a "TAP version" line.
	versioned bool
	// complete reports that the plan line, such as "1..3", and all the results that it announces have been read. A
	// further result then starts a new stream of TAP output.
	complete bool
	// isNode reports that a "# Subtest" comment has been read, which marks the output as node:test's.
	isNode bool
	// group is the text of the latest TAP comment. The test runner tape prints a test's name as a comment before the
	// results of the test's assertions.
	group string
	// last is the most recent result, and afterResult reports that it was on the previous line.
	last        *Test
	afterResult bool
	// yamlIndent is the indentation of the YAML block that is being read, or 0 outside such a block.
	yamlIndent int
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
		p.plan = number(tapPlan().FindStringSubmatch(l.text)[1])
		p.planned = true
		p.readPlan()
	case hasPrefix(l.text, "ok ", "not ok") || l.text == "ok" && p.planned && !p.complete:
		p.readResult(l)
	case strings.HasPrefix(l.text, "# Subtest"):
		p.isNode = true
	case strings.HasPrefix(l.raw, "# "):
		p.readComment(l.text)
	}
}

func (p *tapParser) readComment(text string) {
	if p.readSummary(text[1:]) {
		return
	}
	p.tree.note(text)
	p.group = shorten(strings.TrimSpace(text[1:]))
}

func (p *tapParser) resultCount() int { return p.run.passed + p.run.failed + p.run.skipped }

func (p *tapParser) readPlan() {
	// The line just read, such as "1..3", says how many results the TAP output has. It can come before or after them.
	// If the results read so far do not add up to that number, and nothing else marks them as TAP, they came from
	// another program and are dropped.
	if p.resultCount() != p.plan && !p.versioned && !p.summary.seen {
		p.tree, p.run = resultTree{}, run{}
	}
	p.complete = p.resultCount() > 0 || p.plan == 0
}

// readSummary reads a summary line such as "pass 3", and reports whether `text` is one. If the output has a "TAP
// version" line, its summary must come after the plan line, such as "1..3". Before that point, a similar line is
// assumed to have been printed by a test.
func (p *tapParser) readSummary(text string) bool {
	return (p.planned || !p.versioned) && p.summary.read(strings.TrimSpace(text))
}

func (p *tapParser) readResult(l line) {
	match := tapResult().FindStringSubmatch(l.text)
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
	case p.versioned && !p.isNode && p.group != "":
		name = p.group + groupSeparator + name
	}

	p.last = p.tree.add(l.indent, name, outcome)
	p.afterResult = true
	if l.indent == 0 {
		p.run.tally(outcome)
		p.complete = p.planned && p.resultCount() >= p.plan
	}
}

// readYAML reads the block of YAML that may follow a result, and reports whether l is part of such a block.
func (p *tapParser) readYAML(l line) bool {
	afterResult := p.afterResult
	p.afterResult = false
	switch {
	case afterResult && l.text == "---":
		p.yamlIndent = l.indent
	case p.yamlIndent == 0:
		return false
	case l.text != "" && l.indent < p.yamlIndent:
		p.yamlIndent = 0
		return false
	case l.indent == p.yamlIndent && l.text == "...":
		p.yamlIndent = 0
	case l.indent == p.yamlIndent && p.last != nil:
		if location, ok := strings.CutPrefix(l.text, "location: "); ok {
			p.last.Place = shorten(withoutPosition(strings.Trim(location, `'"`)))
		}
	}
	return true
}

// end adds the current stream of results to the collector. A summary may follow the plan, so a stream ends only when
// the next stream begins or the output ends.
func (p *tapParser) end() {
	r := p.run
	r.runner = TAP
	r.tests = p.tree.tests
	if p.isNode {
		r.runner = Node
	}
	if p.summary.seen {
		// The skipped results are moved from the number of passes to the number of skips, because the test runner tape
		// counts a skipped assertion as passed.
		uncountedSkips := max(r.skipped-p.summary.skipped, 0)
		unnamedPasses := max(p.summary.passed-r.tests.count(Passed), 0)
		p.summary.passed -= min(uncountedSkips, unnamedPasses)
		p.summary.skipped = max(p.summary.skipped, r.skipped)
		p.summary.apply(&r)
	} else {
		r.setCounts(r.passed, r.failed, r.skipped)
		r.counted = p.planned
		r.incomplete = !p.planned || p.resultCount() < p.plan
	}
	if p.planned || p.versioned || p.summary.seen {
		p.addLate(r)
	}
	*p = tapParser{collector: p.collector}
}
