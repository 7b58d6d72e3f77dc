package loop

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"ralph/loop/lazy"
)

const maxSubject = 72

var conventional = lazy.Regexp(`^(build|chore|ci|docs|feat|fix|perf|refactor|revert|style|test)(\([^()]+\))?!?: \S`)

// TaskTrailer begins the line of a commit's message that names the commit's task.
const TaskTrailer = "Ralph-Task: "

// closing matches a keyword with which GitHub closes an issue, and the start of the reference that follows it.
var closing = lazy.Regexp(`(?i)((?:\b|_)(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)[*_\x60:]*)\s*` +
	`([*_\[(\x60]*(?:(?:[\w.-]+/[\w.-]+)?#|GH-|https?://\S+/(?:issues|pull)/)\d)`)

// ClosingNothing returns an agent's text in a form with which no commit or pull request closes an issue:
// "Fixes #7" becomes "Fixes issue #7".
func ClosingNothing(text string) string { return closing().ReplaceAllString(text, "$1 issue $2") }

// CommitMessage returns a Conventional Commits message for the judged work. It uses the subject in the agent's summary
// if there is one, and otherwise makes a subject from the task's title.
func (j Judgement) CommitMessage() string {
	subject := ""
	var body []string
	for line := range strings.Lines(ClosingNothing(j.Summary)) {
		line = strings.Map(func(r rune) rune {
			if unicode.IsControl(r) && r != '\t' {
				return -1
			}
			return r
		}, line)
		switch bare := strings.Trim(line, decoration+"`"); {
		case subject == "" && conventional().MatchString(bare):
			subject = Headline(bare)
		case strings.HasPrefix(strings.ToLower(bare), strings.ToLower(proofTrailer)):
			// A Ralph-Proof trailer in the agent's summary is dropped, because an agent must not grade its own work.
		default:
			body = append(body, line)
		}
	}
	if subject == "" {
		subject = subjectFor(j.Turn)
	}
	if j.Turn.Issue != 0 {
		subject = ClosingNothing(subject)
		body = []string{strings.TrimSpace(strings.Join(body, "\n")), "", Closes(j.Turn.Issue)}
	}
	var trailers []string
	if !IsSynthetic(j.Turn.Task) {
		trailers = append(trailers, TaskTrailer+Headline(j.Turn.Task))
	}
	if j.Outcome == AwaitsPerson {
		j.Grade = Unchecked
	}
	if j.Grade != "" {
		trailers = append(trailers, proofTrailer+" "+string(j.Grade))
	}
	message := strings.TrimSpace(subject + "\n\n" + strings.TrimSpace(strings.Join(body, "\n")))
	return strings.TrimSpace(message + "\n\n" + strings.Join(trailers, "\n"))
}

const proofTrailer = "Ralph-Proof:"

func subjectFor(turn Turn) string {
	title := strings.TrimRight(Headline(turn.Title), ".:")
	if !conventional().MatchString(title) {
		verb, _, _ := strings.Cut(strings.ToLower(title), " ")
		kind := "feat"
		switch {
		case turn.Task == ReviewTask, verb == "refactor", verb == "rename", verb == "simplify":
			kind = "refactor"
		case turn.Task == RepairTask, verb == "fix", verb == "repair":
			kind = "fix"
		case verb == "document":
			kind = "docs"
		case verb == "test":
			kind = "test"
		}
		title = kind + ": " + lowerFirst(title)
	}
	if runes := []rune(title); len(runes) > maxSubject {
		return string(runes[:maxSubject-1]) + "…"
	}
	return title
}

// lowerFirst changes the first letter of a title to lower case, if the second letter is in lower case. So a name in
// capitals, such as "API", stays as it is.
func lowerFirst(title string) string {
	first, size := utf8.DecodeRuneInString(title)
	if second, _ := utf8.DecodeRuneInString(title[size:]); !unicode.IsLower(second) {
		return title
	}
	return string(unicode.ToLower(first)) + title[size:]
}
