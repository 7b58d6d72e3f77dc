package tasks

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/text/unicode/norm"

	"ralph/loop"
)

// pattern compiles a regular expression on first use, so that a hook call does not pay for it.
func pattern(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

// normal gives full-width letters and separate accents their usual form, for comparing text.
func normal(text string) string { return norm.NFKC.String(text) }

// words is [wordsAsWritten] for text in its normal form.
func words(text string) []string { return wordsAsWritten(normal(text)) }

// wordsAsWritten splits text into its runs of letters and digits, in lower case.
func wordsAsWritten(text string) []string {
	return strings.FieldsFunc(strings.ToLower(text), func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !unicode.IsMark(r)
	})
}

// fold makes dependsOn, depends_on and "Depends on" one name.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, normal(name))
}

// squeeze puts text on one line with single spaces.
func squeeze(text string) string {
	return strings.Join(strings.Fields(text), " ")
}

// title returns text as a title: on one line, with no control characters and no comment at its end.
func title(text string) string {
	if before, _, ok := strings.Cut(text, "<!--"); ok && strings.HasSuffix(text, "-->") && before != "" {
		text = before
	}
	if text = squeeze(text); strings.ContainsFunc(text, unicode.IsControl) {
		text = strings.Join(strings.FieldsFunc(ansi.Strip(text), unicode.IsControl), "")
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// markOf reads a status such as "done" or "Blocked: no account yet". A word
// that it does not know leaves the task open.
func markOf(status string) loop.Mark {
	said := append(words(status), "", "")
	for _, word := range []string{said[0] + said[1], said[0]} {
		switch word {
		case "done", "complete", "completed", "finished", "closed", "passed", "passes", "passing",
			"resolved", "merged", "shipped":
			if isHedged(status) {
				return loop.Open
			}
			return loop.Done
		case "blocked", "onhold", "stuck":
			return loop.Blocked
		case "skip", "skipped", "cancelled", "canceled", "deferred", "dropped", "obsolete", "superseded",
			"wontfix", "wontdo", "wont", "optional":
			return loop.Skipped
		}
	}
	return loop.Open
}

// isHedged tells "done when tests pass", "completed 2 of 5" and "[ ] Done" from "done as of May".
func isHedged(status string) bool {
	status, _ = splitStatus(status)
	said := words(status)
	says := func(word string) bool { return slices.Contains(said, word) }
	hedges := []string{"when", "if", "once", "but", "except", "partly", "partially", "not", "pending", "open", "todo"}
	return strings.Contains(status, "[ ]") || says("of") && !says("as") || slices.ContainsFunc(hedges, says)
}

// readsAsStatus tells "in progress" and "done" from "404".
func readsAsStatus(text string) bool {
	said := words(text)
	return len(said) == 0 || markOf(text) != loop.Open || slices.Contains([]string{
		"open", "pending", "todo", "to", "planned", "new", "draft", "ready", "not", "in", "started",
		"active", "doing", "wip", "review", "failed",
	}, said[0])
}

// splitStatus splits "blocked (no account yet)" into the status and the remark after it.
func splitStatus(text string) (status, remark string) {
	end := strings.IndexAny(text, "(:,;.—–<")
	if dash := strings.Index(text, " - "); dash >= 0 && (end < 0 || dash < end) {
		end = dash
	}
	if end <= 0 {
		return text, ""
	}
	status = strings.TrimSpace(text[:end])
	return status, text[len(status):]
}

// defaultWord is the status written for a mark where the list has no word of its own.
func defaultWord(mark loop.Mark) (string, bool) {
	if mark == loop.Open {
		return "pending", true
	}
	return string(mark), mark == loop.Done || mark == loop.Blocked || mark == loop.Skipped
}

// inCaseOf writes word in capitals, or with one, if model is so written.
func inCaseOf(model, word string) string {
	switch {
	case model == strings.ToLower(model):
		return word
	case model == strings.ToUpper(model):
		return strings.ToUpper(word)
	case unicode.IsUpper(rune(model[0])):
		return strings.ToUpper(word[:1]) + word[1:]
	}
	return word
}

// meansNone reports whether a field's value says that there is nothing to list.
func meansNone(value string) bool {
	said := words(value)
	return len(said) == 0 || said[0] == "none" || slices.Contains([]string{"na", "nothing", "no", "tbd"}, fold(value))
}

// meansSuccess reports whether what a check is expected to do is just to pass.
// Any other check is no gate: `grep FIXME`, expected to find nothing, exits 1.
func meansSuccess(expectation string) bool {
	said := words(expectation)
	if !slices.ContainsFunc(said, func(word string) bool { return word != "and" && word != "then" }) {
		return true
	}
	text := " " + strings.Join(said, " ") + " "
	has := func(phrase string) bool { return strings.Contains(text, " "+phrase+" ") }
	return !has("not") && slices.ContainsFunc([]string{
		"pass", "passes", "passed", "passing", "success", "succeed", "succeeds", "successfully", "ok", "green", "clean",
		"exit 0", "exits 0", "exit code 0", "exit status 0", "exits with 0", "no errors", "no failures",
	}, has)
}

// newline returns the line ending that text uses.
func newline(text string) string {
	switch i := strings.IndexAny(text, "\r\n"); {
	case i < 0 || text[i] == '\n':
		return "\n"
	case strings.HasPrefix(text[i:], "\r\n"):
		return "\r\n"
	}
	return "\r"
}

// lineStart returns the start of the line of text that holds offset.
func lineStart(text string, offset int) int {
	return strings.LastIndexAny(text[:offset], "\r\n") + 1
}

// lineEnd returns the end of that line, before its line ending.
func lineEnd(text string, offset int) int {
	if i := strings.IndexAny(text[offset:], "\r\n"); i >= 0 {
		return offset + i
	}
	return len(text)
}

// nextLine returns the start of the line after one that ends at end.
func nextLine(text string, end int) int {
	if strings.HasPrefix(text[end:], "\r\n") {
		return end + 2
	}
	return min(end+1, len(text))
}

// indentation returns the white space with which line begins.
func indentation(line string) string {
	return line[:len(line)-len(strings.TrimLeft(line, " \t"))]
}

// reindent moves whole lines to another indentation and line ending.
func reindent(text, from, to, eol string) string {
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n")
	for i, line := range lines {
		if line != "" {
			lines[i] = to + strings.TrimPrefix(line, from)
		}
	}
	return strings.Join(lines, eol)
}
