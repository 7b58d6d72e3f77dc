package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/charmbracelet/x/ansi"

	"ralph/loop"
)

// Clean returns text without escape sequences, and with no control character but newline and tab.
func Clean(text string) string {
	if !strings.ContainsFunc(text, unprintable) {
		return text
	}
	lines := strings.Split(strings.ToValidUTF8(text, "\uFFFD"), "\n")
	for i, line := range lines {
		// Each line is cleaned alone, so that an unfinished escape sequence cannot swallow the lines after it.
		lines[i] = strings.Map(func(r rune) rune {
			if r != unicode.ReplacementChar && unprintable(r) {
				return -1
			}
			return r
		}, ansi.Strip(line))
	}
	return strings.Join(lines, "\n")
}

// unprintable reports whether r is unsafe to print. Besides control characters, that includes the Unicode marks that
// change the direction of text, and the rune that stands for invalid UTF-8.
func unprintable(r rune) bool {
	if r < 0x7f {
		return r < ' ' && r != '\n' && r != '\t'
	}
	return r <= 0x9f || r == unicode.ReplacementChar || unicode.Is(unicode.Bidi_Control, r)
}

// OneLine returns text as a single line. It removes what [Clean] removes, and turns each run of white space into one
// space.
func OneLine(text string) string { return strings.Join(strings.Fields(Clean(text)), " ") }

// Join joins the parts with the separator, and leaves out the parts that are empty.
func Join(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return part == "" }), separator)
}

// Duration formats a measured time for a reader. The longer the time is, the more coarsely it is rounded, from
// milliseconds up to minutes.
func Duration(d time.Duration) string {
	unit := time.Minute
	switch {
	case d < time.Second:
		unit = time.Millisecond
	case d < 10*time.Second:
		unit = time.Second / 10
	case d < time.Hour:
		unit = time.Second
	}
	return loop.Duration(max(d, 0).Round(unit))
}

// Cost gives an amount in dollars, or "" if it is unknown.
func Cost(usd *float64) string {
	switch {
	case usd == nil:
		return ""
	case *usd > 0 && *usd < 0.01:
		return fmt.Sprintf("$%.4f", *usd)
	}
	return fmt.Sprintf("$%.2f", *usd)
}

// Amount formats a number of tokens in a short form, such as "950", "12.3k" or "1.5M".
func Amount(n int64) string {
	short := func(unit float64, suffix string) string {
		return strings.TrimSuffix(strconv.FormatFloat(float64(n)/unit, 'f', 1, 64), ".0") + suffix
	}
	switch {
	case n < 1000:
		return strconv.FormatInt(n, 10)
	case n < 999_950:
		return short(1e3, "k")
	}
	return short(1e6, "M")
}

// Tokens formats the token counts as in "12k tokens in (9k cached), 400 out". It returns "" if they are unknown.
func Tokens(u loop.Usage) string {
	if u.Tokens() == 0 {
		return ""
	}
	in := Amount(u.Tokens()-u.Output) + " tokens in"
	if u.CacheRead > 0 {
		in += " (" + Amount(u.CacheRead) + " cached)"
	}
	return in + ", " + Amount(u.Output) + " out"
}

// Diffstat formats the size of a change as in "3 files +20 -4". It returns "" if nothing changed.
func Diffstat(s loop.Stat) string {
	if s.Files == 0 {
		return ""
	}
	return fmt.Sprintf("%s +%d -%d", loop.Plural(s.Files, "file"), s.Insertions, s.Deletions)
}

// Short returns the first seven characters of a commit's id.
func Short(commit string) string { return commit[:min(len(commit), 7)] }

// Ref returns a git ref for display. For a branch it removes "refs/heads/", and any other ref stays whole.
func Ref(ref string) string { return strings.TrimPrefix(ref, "refs/heads/") }

// Clock formats t as a local time of day. It adds the date if t is not on the same day as `now`.
func Clock(t, now time.Time) string {
	t = t.Local()
	if t.Format(time.DateOnly) == now.Local().Format(time.DateOnly) {
		return t.Format("15:04")
	}
	return t.Format("Jan 2 15:04")
}

// Name returns a task's id followed by its title. It returns only the title if the id just repeats the title, or if
// ralph has made up the task itself.
func Name(id, title string) string {
	if title != "" && (loop.IsSynthetic(id) || madeFrom(id, title)) {
		return OneLine(title)
	}
	return OneLine(id + " " + title)
}

// madeFrom reports whether a task's id was derived from its title. Such an id may end in a number or a checksum, if two
// tasks have the same title or the title is long.
func madeFrom(id, title string) bool {
	letters := func(text string) string {
		return strings.Map(func(r rune) rune {
			if unicode.IsLetter(r) || unicode.IsDigit(r) {
				return unicode.ToLower(r)
			}
			return -1
		}, text)
	}
	whole, stem := letters(title), letters(id[:max(strings.LastIndexByte(id, '-'), 0)])
	return strings.HasPrefix(title, id+" ") ||
		whole != "" && (letters(id) == whole || stem == whole || len(stem) > 8 && strings.HasPrefix(whole, stem))
}

// GateVerdict says how one run of a gate went.
func GateVerdict(g loop.GateResult) string {
	switch {
	case g.Reason != "":
		return "refused: " + g.Reason
	case g.TimedOut:
		return "timed out"
	case len(g.Regressed) > 0:
		return "was red already, and now also fails in " + loop.Abbreviate(g.Regressed)
	case !g.Passed && g.ExitCode != 0:
		return "failed with exit code " + strconv.Itoa(g.ExitCode)
	case !g.Passed:
		return "failed"
	case g.Flaky:
		return "is flaky: it passed at the second try"
	case g.Unproven():
		return "passed, but ran no tests"
	case g.Recalled:
		return "passed earlier on the same files"
	case g.Tests != nil:
		return "passed, " + loop.Plural(*g.Tests, "test")
	}
	return "passed"
}
