package tasks

import (
	"slices"
	"strings"
	"unicode"

	"ralph/loop"
)

// markOf returns the mark for a status such as "done" or "Blocked: no account yet". An unknown status means open.
func markOf(status string) loop.Mark {
	said := append(words(status), "", "")
	for _, word := range []string{said[0] + said[1], said[0]} {
		switch word {
		case "done", "complete", "completed", "finished", "closed", "passed", "passes", "passing",
			"resolved", "merged", "shipped":
			if isQualified(status) {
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

// isQualified reports whether a status that starts with a word for "done" goes on to take it back, as in "done when
// tests pass", "completed 2 of 5" and "[ ] Done". It is false for "Done as of May".
func isQualified(status string) bool {
	status, _ = splitStatus(status)
	said := words(status)
	says := func(word string) bool { return slices.Contains(said, word) }
	qualifiers := []string{
		"when", "if", "once", "but", "except", "partly", "partially", "not", "pending", "open", "todo",
	}
	return strings.Contains(status, "[ ]") || says("of") && !says("as") || slices.ContainsFunc(qualifiers, says)
}

// readsAsStatus reports whether text is empty or could be a task's status. "in progress" could be, but "404" could not.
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

// defaultWord returns the status to write for a mark if the list has no word of its own. It reports false for a mark
// that a file cannot hold.
func defaultWord(mark loop.Mark) (string, bool) {
	if mark == loop.Open {
		return "pending", true
	}
	return string(mark), mark == loop.Done || mark == loop.Blocked || mark == loop.Skipped
}

// inCaseOf returns the lower-case `word` in the letter case of the text `model`. The result is in capitals, has a
// leading capital, or is unchanged.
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
