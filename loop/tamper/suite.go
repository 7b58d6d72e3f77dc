package tamper

import (
	"path"
	"regexp"
	"slices"
	"sort"
	"strings"
	"unicode"
)

// A suite is what one file holds: its tests, and the rest, such as helpers.
type suite struct {
	tests []*test
	rest  test
}

// A test is one test function. Its lines have neither layout nor comments.
type test struct {
	name       string
	body       []string
	assertions []string
	skips      []string
	// guards are those of skips that have a condition.
	guards []string
	// constraint is the build constraint of its file.
	constraint string
}

// read finds the tests of a file.
func (lang *language) read(file, source string) *suite {
	code, prose := lang.blank(source)
	s := &suite{}
	if lang.start != nil && !strings.Contains("/"+file, "/tests/") && path.Base(file) != "tests.rs" {
		at := lang.start.FindStringIndex(code)
		if at == nil {
			return s
		}
		start := strings.LastIndexByte(code[:at[0]], '\n') + 1
		start = decorated(code, start, 0)
		code, prose = code[start:], prose[start:]
	}
	constraint := buildConstraint(file, source)

	var starts, ends []int
	matches := lang.test.FindAllStringSubmatchIndex(code, -1)
	for i, match := range matches {
		for match[len(match)-1] < 0 {
			match = match[:len(match)-2]
		}
		from, to, floor, limit := match[len(match)-2], match[len(match)-1], 0, len(code)
		if i > 0 {
			floor = ends[i-1]
		}
		if i+1 < len(matches) {
			limit = max(matches[i+1][0], to)
		}
		// The match may begin with the line break before the test.
		start := floor + strings.LastIndexByte(code[floor:max(min(match[0]+1, from), floor)], '\n') + 1
		end := blockEnd(code[:limit], start, to)
		t := &test{name: strings.Trim(prose[from:to], "\"'`"), constraint: constraint}
		t.body = bodyLines(strings.ReplaceAll(prose[to:end], t.name, ""))
		if _, below, _ := strings.Cut(code[to:end], "\n"); returnsAtOnce(below) {
			t.skips = append(t.skips, "return")
		}
		if t.name == "TestMain" && !runsTests(code[to:end]) {
			t.skips = append(t.skips, "TestMain without m.Run")
		}
		s.tests, starts, ends = append(s.tests, t), append(starts, decorated(code, start, floor)), append(ends, end)
	}
	owner := func(offset int) *test {
		if i := sort.SearchInts(ends, offset); i < len(ends) && starts[i] < offset {
			return s.tests[i]
		}
		return &s.rest
	}
	each(lang.skip, code, func(from, to int) {
		t, marker := owner(to), strings.Trim(squeeze(code[from:to]), ",;#[{ (\"'`")
		if t.skips = append(t.skips, marker); isGuard(code[max(from-maxLine, 0):from], marker) {
			t.guards = append(t.guards, marker)
		}
	})
	each(lang.assertion, code, func(from, to int) {
		line, _, _ := strings.Cut(prose[from:min(to+maxLine, len(prose))], "\n")
		if line = squeeze(line); !isVacuous(line) {
			t := owner(to)
			t.assertions = append(t.assertions, line)
		}
	})
	return s
}

// buildConstraint returns a Go file's //go:build line, or else the platform that ends its name.
func buildConstraint(file, source string) string {
	if path.Ext(file) != ".go" {
		return ""
	}
	header, _, _ := strings.Cut(source, "\npackage ")
	_, constraint, _ := strings.Cut(header, "//go:build ")
	constraint, _, _ = strings.Cut(constraint, "\n")
	for platform := range strings.FieldsSeq("linux darwin windows freebsd openbsd netbsd plan9 js wasm amd64 arm64 arm 386") {
		if constraint == "" && strings.HasSuffix(file, "_"+platform+"_test.go") {
			return platform
		}
	}
	return constraint
}

// maxLine is how much of an assertion is compared.
const maxLine = 200

func each(pattern *regexp.Regexp, code string, found func(from, to int)) {
	for _, match := range pattern.FindAllStringIndex(code, -1) {
		found(match[0], match[1])
	}
}

// blank returns source with spaces for its comments: as code, also for what is
// inside its strings, and as prose, not. Offsets stay the same.
func (lang *language) blank(source string) (code, prose string) {
	c, p := []byte(source), []byte(source)
	each(lang.opaque, source, func(from, to int) {
		token := strings.TrimLeft(source[from:to], " \t")
		if token[0] != '/' && token[0] != '#' {
			for i := from + 1; i < to-1; i++ {
				c[i] = ' '
			}
			return
		}
		for i := from; i < to; i++ {
			if c[i] != '\n' {
				c[i], p[i] = ' ', ' '
			}
		}
	})
	return string(c), string(p)
}

// decorated moves start up over the decorators and attributes above it, but not past floor.
func decorated(code string, start, floor int) int {
	for start > floor {
		above := floor + strings.LastIndexByte(code[floor:start-1], '\n') + 1
		if line := strings.TrimSpace(code[above:start]); !strings.HasPrefix(line, "@") && !strings.HasPrefix(line, "#[") {
			break
		}
		start = above
	}
	return start
}

// blockEnd returns the end of what is indented below the line at start, looking from offset from.
func blockEnd(code string, start, from int) int {
	indentOf := func(line string) int { return len(line) - len(strings.TrimLeft(line, " \t")) }
	indent, end := indentOf(code[start:]), from
	for line := range strings.Lines(code[from:]) {
		if trimmed := strings.TrimSpace(line); end > from && trimmed != "" && indentOf(line) <= indent && !strings.ContainsAny(trimmed[:1], "){") {
			break
		}
		end += len(line)
	}
	return end
}

// bodyLines returns the lines that say something, without white space. What
// follows the name on its own line is one of them only if there is no other.
func bodyLines(body string) []string {
	var lines []string
	for line := range strings.Lines(body) {
		if lines == nil || strings.ContainsFunc(line, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }) {
			lines = append(lines, strings.Join(strings.Fields(line), ""))
		}
	}
	if len(lines) > 1 {
		return lines[1:]
	}
	return lines
}

func returnsAtOnce(body string) bool {
	first, rest, _ := strings.Cut(strings.TrimSpace(body), "\n")
	return strings.TrimRight(first, "; ") == "return" && rest != ""
}

// isGuard reports whether a marker, which follows the code before, skips only on a condition.
func isGuard(before, marker string) bool {
	marker = strings.ToLower(marker)
	lines := strings.Split(before, "\n")
	return containsAny(marker, "skipif", "skipunless", "importorskip", "runif") ||
		strings.Contains(marker, "skip") && slices.ContainsFunc(lines[max(len(lines)-5, 0):], func(line string) bool {
			return strings.HasPrefix(strings.TrimSpace(line), "if ")
		})
}

// runsTests reports whether a TestMain, given from its parameters on, uses its *testing.M.
func runsTests(function string) bool {
	names := strings.FieldsFunc(function, func(r rune) bool { return !unicode.IsLetter(r) })
	return len(names) > 0 && slices.Contains(names[1:], names[0])
}

// isVacuous reports whether an assertion cannot fail.
func isVacuous(line string) bool {
	return slices.ContainsFunc([]string{"assert True", "assert(true", "assert!(true", "assert.ok(true", "expect(true)", ".assertTrue(True", "assert.True(t, true"}, func(prefix string) bool {
		return strings.HasPrefix(line, prefix)
	})
}
