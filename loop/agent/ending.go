package agent

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/charmbracelet/x/ansi"

	"ralph/loop"
)

// cause is a family of errors, known by its HTTP statuses or by phrases in lower case.
type cause struct {
	kind     loop.EndingKind
	fix      string
	statuses []int64
	phrases  []string
}

const (
	fixLogin = "log in again, or check the API key"
	fixModel = "choose a model that your account has, with --model"
)

// causes is in order of precedence: an exhausted account also answers 429, and a usage limit mentions credits.
func causes() []cause {
	return []cause{
		{kind: loop.Overflow, statuses: []int64{413}, phrases: []string{
			"prompt is too long", "prompt_too_long", "context length", "context_length", "context window", "context_limit",
			"contextoverflow", "maximum number of tokens", "input_too_large",
		}},
		{kind: loop.Denied, fix: "ask whoever runs the account to restore access, or choose another --backend", phrases: []string{
			"has been disabled", "has disabled", "is disabled", "deactivated", "suspended", "does not have access", "org_not_allowed",
		}},
		{kind: loop.Limited, phrases: []string{"usage limit", "usage_limit", "daily quota", "quota exceeded for", "retry in"}},
		{kind: loop.Denied, fix: "add credit to the account, or choose another --backend", statuses: []int64{402}, phrases: []string{
			"billing_error", "credit balance", "insufficient_quota", "quota exceeded", "exceeded your current quota",
			"insufficient credit", "out of credits",
		}},
		{kind: loop.Limited, statuses: []int64{429}, phrases: []string{
			"rate limit", "rate_limit", "too many requests", "resource_exhausted", "hit your", "limit reached",
		}},
		{kind: loop.Denied, fix: fixLogin, statuses: []int64{401, 403}, phrases: []string{
			"authentication", "unauthorized", "api key", "not logged in", "/login", "log in", "sign in", "auth method",
			"missing environment variable", "providerautherror",
		}},
		{kind: loop.Denied, fix: fixModel, statuses: []int64{404}, phrases: []string{
			"model_not_found", "modelnotfound", "model not found", "requested model", "unknown model", "--list-models", "from --model",
		}},
		{kind: loop.Outage, statuses: []int64{408, 500, 502, 503, 504, 520, 521, 522, 523, 524, 529}, phrases: []string{
			"server_error", "overloaded", "high demand", "at capacity", "unavailable", "connection", "could not connect", "cannot connect",
			"unable to connect", "network", "fetch failed", "error sending request", "timed out", "econn", "enotfound", "eai_again",
			"etimedout", "socket hang up", "stream disconnected", "finish_reason", "finish reason",
		}},
	}
}

// refusals are how a CLI turns down its command line. The help that follows may mention anything.
func refusals() []cause {
	return []cause{
		{kind: loop.Denied, fix: "use --sandbox, or run ralph as a user other than root", phrases: []string{"root/sudo"}},
		{kind: loop.Denied, fix: "check --agent, --effort and --agent-arg, or update the agent's CLI", phrases: []string{
			"unknown option", "unknown argument", "unexpected argument", "invalid value", "is invalid. allowed", "requires --",
			"positionals:", "no such agent", "available agents", "trusted directory", "error loading config", "required mcp servers",
		}},
	}
}

var statusPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:^|status(?:code)?\W{1,3}|http |error: )([45]\d\d)\b`)
})

// failure classifies an error. Its words must be the CLI's or its model service's. A zero status is unknown.
func (t *transcript) failure(status int64, words string) loop.Ending {
	return t.classify(causes(), status, words)
}

func (t *transcript) classify(causes []cause, status int64, words string) loop.Ending {
	words = excerpt(strings.TrimSpace(words), loop.MaxMessage)
	lower := strings.ToLower(words)
	if match := statusPattern().FindStringSubmatch(lower); status == 0 && match != nil {
		status, _ = strconv.ParseInt(match[1], 10, 64)
	}
	ending := loop.Ending{Kind: loop.Crashed, Detail: cmp.Or(excerpt(readable(words), maxDetail), http.StatusText(int(status)), "the agent reported an error")}
	for _, c := range causes {
		// A failing service may say anything, such as that its authentication is down.
		said := status < 500 && slices.ContainsFunc(c.phrases, func(phrase string) bool { return strings.Contains(lower, phrase) })
		if said || slices.Contains(c.statuses, status) {
			ending.Kind, ending.Fix = c.kind, c.fix
			break
		}
	}
	if b := t.backend; ending.Fix == fixLogin {
		ending.Fix = fmt.Sprintf("log in with `%s`, or check %s", strings.Join(b.Login.Command, " "), b.Credentials()[0])
	}
	if ending.Kind == loop.Limited {
		ending.ResetsAt = resetTime(words, t.now())
	}
	return ending
}

// readable replaces a model service's JSON error in words with its message.
func readable(words string) string {
	before, body, _ := strings.Cut(words, "{")
	object := value("{" + body)
	if message := cmp.Or(object.get("error", "message"), object.get("message")); message != "" {
		return before + message.text()
	}
	return words
}

// unexplained is the ending of a run whose events give none.
func (t *transcript) unexplained(code int) loop.Ending {
	const cannotExecute, notFound, signalled = 126, 127, 128
	log := strings.TrimSpace(ansi.Strip(t.logTail.String()))
	if t.plain != nil {
		log = cmp.Or(log, strings.TrimSpace(t.message))
	} else if !t.worked && log != "" && code < signalled {
		// Nothing but the CLI has run yet, so these words are its own.
		known := append(refusals(), causes()...)
		if ending := t.classify(known, 0, log); ending.Kind != loop.Crashed {
			// A person reads one line of it, which should be the one that tells.
			for line := range strings.Lines(log) {
				if t.classify(known, 0, line).Fix == ending.Fix {
					ending.Detail = excerpt(strings.TrimSpace(line), maxDetail)
					break
				}
			}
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
	if code == cannotExecute || code == notFound {
		ending.Kind, ending.Fix = loop.Denied, "check that the agent's command is installed and executable"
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
