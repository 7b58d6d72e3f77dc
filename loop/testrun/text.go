package testrun

import (
	"slices"
	"strconv"
	"strings"
)

func hasPrefix(text string, prefixes ...string) bool {
	_, ok := cutPrefix(text, prefixes...)
	return ok
}

func cutPrefix(text string, prefixes ...string) (rest string, ok bool) {
	for _, prefix := range prefixes {
		if rest, ok := strings.CutPrefix(text, prefix); ok {
			return rest, true
		}
	}
	return text, false
}

func contains(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

// number parses a count. It returns zero if text is not a number, or is too large to be a count.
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
