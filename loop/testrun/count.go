package testrun

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// A counter adds up the tests that test runners say they ran. A skipped test was not run.
type counter struct {
	count int
	// said is set once a runner has given a number, and silent once one has run tests without.
	said, silent bool
	// verbose is set while go test names each test of a package.
	verbose bool
	// points are TAP results. They count if there is a plan, and no summary that has them.
	points  int
	planned bool
}

// total returns nil unless the output says how many tests ran, or that none did.
func (c *counter) total() *int {
	count := c.count
	if c.planned {
		count += c.points
	}
	if !c.said && !c.planned || count <= 0 && c.silent {
		return nil
	}
	return new(max(count, 0))
}

func (c *counter) add(n int) { c.count, c.said = c.count+n, true }

func (c *counter) read(text string) {
	for line := range strings.Lines(text) {
		if trimmed := strings.TrimSpace(line); trimmed != "" && !c.readGo(line, trimmed) && !c.readTAP(line, trimmed) {
			c.readSummary(trimmed)
		}
	}
}

func (c *counter) readGo(line, trimmed string) bool {
	switch {
	case strings.HasPrefix(line, "=== RUN "):
		c.verbose, c.said = true, true
	case strings.HasPrefix(trimmed, "--- PASS: "), strings.HasPrefix(trimmed, "--- FAIL: "):
		if c.verbose {
			c.add(1)
		}
	case strings.HasPrefix(line, "ok  \t"), strings.HasPrefix(line, "FAIL\t"), strings.HasPrefix(line, "?   \t"):
		none := strings.Contains(line, "[no test files]") || strings.Contains(line, "[no tests to run]")
		c.said, c.silent, c.verbose = c.said || none, c.silent || !none && !c.verbose, false
	case strings.HasPrefix(line, `{"`) && strings.Contains(line, `"Action":"`): // go test -json
		if c.said = true; strings.Contains(line, `"Test":"`) && (strings.Contains(line, `"Action":"pass"`) || strings.Contains(line, `"Action":"fail"`)) {
			c.add(1)
		}
	default:
		return false
	}
	return true
}

func (c *counter) readTAP(line, trimmed string) bool {
	switch {
	case strings.HasPrefix(line, "ok "), strings.HasPrefix(line, "not ok"), trimmed == "ok":
		if lower := strings.ToLower(line); !strings.Contains(lower, "# skip") && !strings.Contains(lower, "# todo") {
			c.points++
		}
	case strings.HasPrefix(line, "1.."):
		last, _, _ := strings.Cut(trimmed[3:], " #")
		_, err := strconv.Atoi(last)
		c.planned = c.planned || err == nil
	default:
		return false
	}
	return true
}

// A summary is a line with which a runner sums up. Its groups are numbers of
// tests that ran; with no group, the line's own "3 passed" and "1 failed" are.
type summary struct {
	pattern *regexp.Regexp
	// sign is -1 for tests that an earlier line counted but that did not run.
	sign int
}

var summaries = sync.OnceValue(func() []summary {
	ran := func(pattern string) summary { return summary{regexp.MustCompile(pattern), 1} }
	return []summary{
		ran(`^(?:=+ )?(?:no tests ran|\d+ \w+(?:, \d+ \w+(?: \w+)?)*) in [\d.]+ ?s(?:econds)?(?: \([\d:]+\))?(?: =+)?$`), // pytest
		ran(`^Ran (\d+) tests? in [\d.]+s$`),                                    // unittest
		{regexp.MustCompile(`^(?:OK|FAILED) \(.*skipped=(\d+)`), -1},            // unittest
		ran(`^test result: \w+\. \d+ passed;`),                                  // cargo
		ran(`^Summary \[.*\] (\d+) tests? run:`),                                // cargo nextest
		ran(`^Tests:? +(?:no tests$|\d+ (?:passed|failed|skipped|todo|total))`), // jest, vitest
		ran(`^No test(?:s| files) found\b`),                                     // jest, vitest
		ran(`^(\d+) (?:passing \(\w+\)|failing)$`),                              // mocha
		ran(`^[#ℹ] (?:pass|fail) +(\d+)$`),                                      // node --test, tape
		ran(`^(\d+) (?:pass|fail)$`),                                            // bun
	}
})

func (c *counter) readSummary(line string) {
	has := func(word string) bool { return strings.Contains(line, word) }
	if len(line) > 200 || !slices.ContainsFunc([]string{"pass", "fail", "est", "skipped", "deselected"}, has) {
		return
	}
	for _, s := range summaries() {
		match := s.pattern.FindStringSubmatch(line)
		switch {
		case match == nil:
			continue
		case len(match) > 1:
			n, _ := strconv.Atoi(match[1][:min(len(match[1]), 9)])
			c.add(s.sign * n)
		default:
			c.add(passedAndFailed(line))
		}
		if line[0] == '#' {
			c.points = 0
		}
		return
	}
}

func passedAndFailed(line string) (sum int) {
	words := strings.Fields(line)
	for i := 1; i < len(words); i++ {
		if word := strings.TrimRight(words[i], ",;"); word == "passed" || word == "failed" {
			n, _ := strconv.ParseInt(words[i-1], 10, 32)
			sum += int(n)
		}
	}
	return sum
}
