package agent

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/charmbracelet/x/ansi"

	"ralph/loop"
	"ralph/loop/proc"
)

var statusPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:^|status(?: ?code)?\W{1,3}|http |error: |login[^(\n]*\(|failed: )([45]\d\d)\b`)
})

// failure classifies an error. Its words must be the CLI's or its model service's. A zero status is unknown.
func (t *transcript) failure(status int64, words string) loop.Ending {
	return t.classify(t.backend.causes(), status, words)
}

func (t *transcript) classify(causes []cause, status int64, words string) loop.Ending {
	words = excerpt(strings.TrimSpace(words), loop.MaxMessage)
	lower := strings.ToLower(strings.ReplaceAll(words, "’", "'"))
	if match := statusPattern().FindStringSubmatch(lower); status == 0 && match != nil {
		status, _ = strconv.ParseInt(match[1], 10, 64)
	}
	detail := cmp.Or(excerpt(readable(words), maxDetail), http.StatusText(int(status)), "the agent reported an error")
	for _, c := range causes {
		if c.matches(status, lower) {
			return until(loop.Ending{Kind: c.kind, Detail: detail, Fix: c.fix}, resetTime(words, t.now()))
		}
	}
	return loop.Ending{Kind: loop.Crashed, Detail: detail}
}

// until gives a limit the time at which it resets, if that is known. A lack of credit that ends then is a limit too.
func until(ending loop.Ending, resetsAt time.Time) loop.Ending {
	if resetsAt.IsZero() || ending.Kind != loop.Limited && ending.Fix != fixCredit {
		return ending
	}
	return loop.Ending{Kind: loop.Limited, Detail: ending.Detail, ResetsAt: resetsAt}
}

// readable replaces a model service's JSON error in words with its message.
func readable(words string) string {
	before, body, _ := strings.Cut(words, "{")
	object := value("{" + body)
	if message := cmp.Or(object.get("error", "message"), object.get("message"), object.get("detail")); message != "" {
		return before + message.text()
	}
	return words
}

// ending decides how the run ended.
func (t *transcript) ending(exit proc.Exit) loop.Ending {
	ending := t.reported(exit)
	if t.worked && ending.Fix == t.backend.loginFix() {
		// The login was good a moment ago, so a refresh was lost. If it is gone for good, the next run says so.
		return loop.Ending{Kind: loop.Outage, Detail: ending.Detail}
	}
	return ending
}

// reported chooses among the CLI's verdict, the error that it was retrying, and ralph's reason for stopping it.
func (t *transcript) reported(exit proc.Exit) loop.Ending {
	reason := t.reason.Load()
	halted := reason != nil && exit.Stopped
	switch kind := t.verdict.Kind; {
	case kind == loop.Finished:
		// What fails after the result, such as a hook of the user's, does not undo the work.
		return t.verdict
	case kind != "" && (!halted || reason.Kind == loop.Stalled && kind != loop.Crashed):
		// A CLI that ralph stops reports the interruption as a crash, which would hide the reason.
		return t.verdict
	case t.retried.Kind != "" && (!halted || t.retried.Kind.Transient()):
		return t.retried
	case halted:
		return *reason
	}
	return t.unexplained(exit.Code)
}

// unexplained is the ending of a run whose events give none.
func (t *transcript) unexplained(code int) loop.Ending {
	const cannotExecute, notFound, signalled = 126, 127, 128
	log := strings.TrimSpace(ansi.Strip(t.logTail.String()))
	if t.plain != nil {
		log = cmp.Or(log, strings.TrimSpace(t.message))
	} else if !t.worked && code < signalled {
		if ending := t.startFailure(log); ending.Kind != loop.Crashed {
			return ending
		}
	}
	ending := loop.Ending{Kind: loop.Crashed, Detail: fmt.Sprintf("the agent exited with status %d", code)}
	if code == 0 {
		ending.Detail = "the agent exited without a result"
	}
	if log != "" {
		ending.Detail += ": " + lastWords(log)
	}
	switch missing := code == cannotExecute || code == notFound; {
	case missing && (t.plain != nil || !t.worked):
		ending.Kind, ending.Fix = loop.Denied, t.backend.missingFix()
	case t.plain == nil && !t.worked:
		ending.Kind, ending.Fix = loop.Denied, fixStart
	}
	return ending
}

// startFailure classifies the log of a run in which nothing but the CLI has run, so that the words are its own.
func (t *transcript) startFailure(log string) loop.Ending {
	known := append(t.backend.startCauses(), t.backend.causes()...)
	ending := t.classify(known, 0, log)
	// A person reads one line of it, which should be the one that tells.
	for line := range strings.Lines(log) {
		if told := t.classify(known, 0, line); told.Kind == ending.Kind && told.Fix == ending.Fix {
			ending.Detail = excerpt(strings.TrimSpace(line), maxDetail)
			break
		}
	}
	return ending
}

// lastWords returns the last few lines of text.
func lastWords(text string) string {
	if len(text) <= maxDetail {
		return text
	}
	text = text[len(text)-maxDetail:]
	if _, whole, found := strings.Cut(text, "\n"); found {
		text = whole
	}
	return strings.ToValidUTF8(text, "")
}
