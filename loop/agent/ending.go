package agent

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"ralph/loop"
	"ralph/loop/proc"
)

// These exit statuses have a fixed meaning in a shell. Every status from exitSignalled up means death by a signal.
const (
	exitCannotExecute = 126
	exitNotFound      = 127
	exitSignalled     = 128
)

// ending decides how the run ended. If the CLI's login failed after the model had already answered, the run counts as
// ended by an outage. In every other case chooseEnding decides.
func (t *transcript) ending(exit proc.Exit) loop.Ending {
	ending := t.chooseEnding(exit)
	if t.worked && ending.Fix == t.backend.loginFix() {
		// The login worked earlier in this run, so probably only one refresh failed, and that is treated as an outage.
		// If the login is really gone, the next run fails before the model answers, and ends as denied.
		return loop.Ending{Kind: loop.Outage, Detail: ending.Detail}
	}
	return ending
}

// chooseEnding works out how the run ended. It chooses between the outcome that the CLI reported, an error that the CLI
// was still retrying, and ralph's own reason for stopping the CLI. If none of these exists, the CLI's exit status
// decides.
func (t *transcript) chooseEnding(exit proc.Exit) loop.Ending {
	reason := t.watchdog.reason.Load()
	halted := reason != nil && exit.Stopped
	switch kind := t.reported.Kind; {
	case kind == loop.Finished:
		// The run has finished even if something failed after the result, such as one of the user's hooks, because the
		// work is done by then.
		return t.reported
	case kind != "" && (!halted || reason.Kind == loop.Stalled && kind != loop.Crashed):
		// The CLI reported an error, and then either exited or hung until ralph stopped it. That error is the run's
		// ending. If ralph stopped the CLI, a reported crash does not count, because a CLI reports being interrupted as
		// a crash.
		return t.reported
	case t.retrying.Kind != "" && (!halted || t.retrying.Kind.Transient()):
		return t.retrying
	case halted:
		return *reason
	}
	return t.endingFromExit(exit.Code)
}

// endingFromExit works out the ending from the exit status and the log, for a run whose events report no ending.
func (t *transcript) endingFromExit(code int) loop.Ending {
	isPlain := t.backend.printsPlainText()
	log := strings.TrimSpace(ansi.Strip(t.log.String()))
	if isPlain {
		log = cmp.Or(log, strings.TrimSpace(t.message))
	} else if !t.worked && code < exitSignalled {
		if ending := t.classifier.classifyStart(log); ending.Kind != loop.Crashed {
			return ending
		}
	}

	detail := fmt.Sprintf("the agent exited with status %d", code)
	if code == 0 {
		detail = "the agent exited without a result"
	}
	if log != "" {
		detail += ": " + lastLines(log)
	}

	isMissing := code == exitCannotExecute || code == exitNotFound
	switch {
	case isMissing && (isPlain || !t.worked):
		return loop.Ending{Kind: loop.Denied, Detail: detail, Fix: t.backend.missingFix()}
	case !isPlain && !t.worked:
		return loop.Ending{Kind: loop.Denied, Detail: detail, Fix: fixStart}
	}
	return loop.Ending{Kind: loop.Crashed, Detail: detail}
}

// lastLines returns as many of the last lines of text as fit in maxDetail bytes.
func lastLines(text string) string {
	if len(text) <= maxDetail {
		return text
	}
	text = text[len(text)-maxDetail:]
	if _, wholeLines, found := strings.Cut(text, "\n"); found {
		text = wholeLines
	}
	return strings.ToValidUTF8(text, "")
}
