package testrun

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// pattern compiles a regular expression on first use, since every hook call pays for start-up.
func pattern(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

// number returns the count that text is, or zero.
func number(text string) int {
	n, err := strconv.ParseUint(text, 10, 30)
	if err != nil {
		return 0
	}
	return int(n)
}

func isNumber(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

func startsWithDigit(text string) bool { return text != "" && isNumber(text[:1]) }

// countOf adds up the numbers that stand before any of the words, as in "3 passed, 1 failed".
func countOf(text string, words ...string) (sum int) {
	fields := strings.Fields(text)
	for i := 1; i < len(fields); i++ {
		if slices.Contains(words, strings.TrimRight(fields[i], ",;")) {
			sum += number(fields[i-1])
		}
	}
	return sum
}

// A countParser reads the summaries of runners whose tests are not read by name: cargo nextest and bun.
type countParser struct{ *total }

func (p *countParser) read(l line) {
	var r run
	switch count, word, _ := strings.Cut(l.text, " "); {
	case strings.HasPrefix(l.text, "Summary [") && contains(l.text, " test run:", " tests run:"):
		ran, passed := countOf(l.text, "test", "tests"), countOf(l.text, "passed")
		r.counts(passed, ran-passed, countOf(l.text, "skipped"))
	case word == "pass" && isNumber(count):
		r.counts(number(count), 0, 0)
	case word == "fail" && isNumber(count):
		r.counts(0, number(count), 0)
	default:
		return
	}
	p.add(r)
}

func (p *countParser) end() {}
