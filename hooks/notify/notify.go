// Package notify tells a person, on the desktop and through a webhook, that a
// loop has ended, has a question, or is in for a long wait.
package notify

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"

	"ralph/loop"
	"ralph/loop/config"
	"ralph/loop/report"
	"ralph/loop/secret"
)

// patience bounds one notification, by every channel together.
const patience = 10 * time.Second

// message is one notification. Its JSON form is the plain webhook's body.
type message struct {
	// Event is "ended", "question" or "waiting".
	Event string `json:"event"`
	Title string `json:"title"`
	Text  string `json:"text"`
	// Questions are those that wait for an answer.
	Questions []question `json:"questions,omitempty"`
	loop.Summary
}

type question struct {
	Task  string `json:"task"`
	Title string `json:"title"`
	Text  string `json:"text"`
}

// urgent reports whether nothing will happen until a person acts.
func (m message) urgent() bool { return m.State == loop.StatusBlocked || m.State == loop.StatusFailed }

// Observer returns a function to call with each event and the state after it.
// It returns within 10 s. A failure goes to warn, which never sees the webhook's URL.
func Observer(to config.Notify, warn func(text string)) func(loop.State, loop.Event) {
	var channels []func(context.Context, message) error
	if to.Desktop {
		channels = append(channels, func(ctx context.Context, m message) error { return desktop(ctx, runtime.GOOS, m) })
	}
	if to.Webhook != "" {
		channels = append(channels, func(ctx context.Context, m message) error { return post(ctx, to, m) })
	}
	waits := waits{long: to.LongWait}
	return func(state loop.State, e loop.Event) {
		if len(channels) == 0 || e.Ended == nil && !asks(state, e) && !waits.turnsLong(state, e) {
			return
		}
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		// The journal's words are masked already, but a gate's command is not.
		m := secret.Masked(secret.New(os.Environ()), describe(state, e))
		errs := make([]error, len(channels))
		var sending sync.WaitGroup
		for i, send := range channels {
			sending.Go(func() { errs[i] = send(ctx, m) })
		}
		sending.Wait()
		for _, err := range errs {
			if err != nil {
				warn(err.Error())
			}
		}
	}
}

// asks reports whether e sets a task aside with a question. A plain prompt ends with that, which is told anyway.
func asks(state loop.State, e loop.Event) bool {
	return e.Judged != nil && e.Judged.Blocked && e.Judged.Outcome == loop.SetAside && state.Contract.Goal.List != ""
}

// waits follows a stretch of waiting, which in an outage is made of many short holds.
type waits struct {
	long time.Duration

	mu    sync.Mutex
	since time.Time
	told  bool
}

// turnsLong reports, once for each stretch, that e makes it a long one.
func (w *waits) turnsLong(state loop.State, e loop.Event) bool {
	if e.Ran == nil {
		return false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if !e.Ran.Ending.Kind.Transient() {
		w.since, w.told = time.Time{}, false
		return false
	}
	hold, waiting := state.Waiting(e.At)
	if !waiting || w.told {
		return false
	}
	if w.since.IsZero() {
		w.since = e.At
	}
	w.told = hold.Until.Sub(w.since) >= w.long
	return w.told
}

func describe(state loop.State, e loop.Event) message {
	now := e.At
	m := message{Event: "ended", Summary: state.Summary(now)}
	what := string(m.State)
	switch m.State {
	case loop.StatusWaiting:
		m.Event, what = "waiting", "waiting for "+loop.Duration(m.WaitUntil.Sub(now).Round(time.Second))
	case loop.StatusLimit:
		what = "reached a limit"
	default:
	}
	for _, aside := range state.Questions() {
		if !asks(state, e) || aside.Task == e.Judged.Turn.Task {
			m.Questions = append(m.Questions, question{aside.Task, aside.Title, aside.Question})
		}
	}
	if asks(state, e) {
		m.Event, what = "question", "has a question"
	}
	m.Title = fmt.Sprintf("ralph: %s %s", loop.Headline(filepath.Base(m.Project)), what)
	m.Text = fmt.Sprintf("%d of %s done in %s", m.Tasks.Done, loop.Plural(m.Tasks.Total, "task"), loop.Plural(m.Iteration, "iteration"))
	if m.CostUSD != nil {
		m.Text += fmt.Sprintf(", $%.2f", *m.CostUSD)
	}
	if reason := loop.Headline(m.Reason); reason != "" {
		m.Text += "\n" + reason
	}
	for _, q := range m.Questions[:min(len(m.Questions), maxQuestions)] {
		if !strings.Contains(m.Text, q.Text) {
			m.Text += "\n" + report.Name(q.Task, q.Title) + ": " + report.OneLine(q.Text)
		}
	}
	return m
}

// maxQuestions is how many the text of one notification has room for.
const maxQuestions = 3
