package agent

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"time"

	"ralph/loop"
	"ralph/loop/lazy"
)

// statusPattern finds an HTTP error status in an error message that is in lower case.
var statusPattern = lazy.Regexp(`(?:^|status(?: ?code)?\W{1,3}|http |error: |login[^(\n]*\(|failed: )([45]\d\d)\b`)

// classifier turns the error messages of one backend into endings.
type classifier struct {
	backend Backend
	now     func() time.Time
}

// classify returns the ending for an error. The status is an HTTP status, or zero if that is unknown. The message must
// come from the CLI or its model service, never from the model or a tool.
func (c classifier) classify(status int64, message string) loop.Ending {
	return c.match(c.backend.causes(), status, message)
}

// classifyStart works out from a CLI's log why the CLI exited before its model answered. The whole log can be searched
// for errors, because no model or tool has written to it yet.
func (c classifier) classifyStart(log string) loop.Ending {
	causes := append(c.backend.startCauses(), c.backend.causes()...)
	ending := c.match(causes, 0, log)
	// The ending's detail is set to the first line of the log that shows the cause, because a person is shown only one
	// line.
	for line := range strings.Lines(log) {
		if ofLine := c.match(causes, 0, line); ofLine.Kind == ending.Kind && ofLine.Fix == ending.Fix {
			ending.Detail = excerpt(strings.TrimSpace(line), maxDetail)
			break
		}
	}
	return ending
}

// match finds the first entry of `causes` that fits an error's HTTP status or message, and returns the run's ending for
// that cause. If no entry fits, the run counts as crashed.
func (c classifier) match(causes []cause, status int64, message string) loop.Ending {
	message = excerpt(strings.TrimSpace(message), loop.MaxMessage)
	lower := strings.ToLower(strings.ReplaceAll(message, "’", "'"))
	if found := statusPattern().FindStringSubmatch(lower); status == 0 && found != nil {
		status, _ = strconv.ParseInt(found[1], 10, 64)
	}
	detail := excerpt(unwrapJSONError(message), maxDetail)
	detail = cmp.Or(detail, http.StatusText(int(status)), "the agent reported an error")

	for _, cause := range causes {
		if cause.matches(status, lower) {
			ending := loop.Ending{Kind: cause.kind, Detail: detail, Fix: cause.fix}
			return withResetTime(ending, resetTime(message, c.now()))
		}
	}
	return loop.Ending{Kind: loop.Crashed, Detail: detail}
}

// withResetTime records in a run's ending when the rate limit will end. If the run ended for lack of credit, the ending
// is changed to a rate limit, because the credit returns at resetsAt. Any other ending is returned unchanged, and so is
// every ending if resetsAt is zero.
func withResetTime(ending loop.Ending, resetsAt time.Time) loop.Ending {
	if resetsAt.IsZero() || ending.Kind != loop.Limited && ending.Fix != fixCredit {
		return ending
	}
	return loop.Ending{Kind: loop.Limited, Detail: ending.Detail, ResetsAt: resetsAt}
}

// unwrapJSONError replaces a model service's JSON error object in text with the message that the object holds.
func unwrapJSONError(text string) string {
	before, body, _ := strings.Cut(text, "{")
	object := jsonValue("{" + body)
	if message := cmp.Or(object.get("error", "message"), object.get("message"), object.get("detail")); message != "" {
		return before + message.text()
	}
	return text
}
