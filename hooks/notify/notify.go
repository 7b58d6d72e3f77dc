// Package notify tells a person, on the desktop and through a webhook, that a loop has ended, has a question, or faces
// a long wait.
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

// sendTimeout is how long one notification may take to reach all its channels.
const sendTimeout = 10 * time.Second

// message is one notification. Its JSON form is the plain webhook's body.
type message struct {
	// Event is "ended", "question" or "waiting".
	Event string `json:"event"`
	Title string `json:"title"`
	Text  string `json:"text"`
	// Questions are the agent's questions that are waiting for a person's answer.
	Questions []question `json:"questions,omitempty"`
	loop.Summary
}

type question struct {
	Task  string `json:"task"`
	Title string `json:"title"`
	Text  string `json:"text"`
}

// isUrgent reports whether nothing will happen until a person acts.
func (m message) isUrgent() bool {
	return m.State == loop.StatusBlocked || m.State == loop.StatusFailed
}

// Observer returns a function to call with each event of a loop and the state after that event. The function sends any
// notification that is due, and returns within ten seconds. Each failure is passed to warn, without the webhook's URL.
func Observer(to config.Notify, warn func(text string)) func(loop.State, loop.Event) {
	var channels []channel
	if to.Desktop {
		channels = append(channels, func(ctx context.Context, m message) error { return desktop(ctx, runtime.GOOS, m) })
	}
	if to.Webhook != "" {
		channels = append(channels, func(ctx context.Context, m message) error { return post(ctx, to, m) })
	}

	waits := waitTracker{long: to.LongWait}
	return func(state loop.State, e loop.Event) {
		if len(channels) == 0 {
			return
		}
		isLongWait := waits.becomesLong(state, e)
		if e.Ended == nil && !raisesQuestion(state, e) && !isLongWait {
			return
		}
		// Secrets in the message are masked, because the message can hold a gate's command, which the journal stores
		// unmasked.
		m := secret.Masked(secret.New(os.Environ()), describe(state, e))
		for _, err := range sendToAll(channels, m) {
			if err != nil {
				warn(err.Error())
			}
		}
	}
}

// channel sends a message to the desktop or to a webhook.
type channel func(context.Context, message) error

// sendToAll sends a message through all the channels at once, and returns the result of each channel.
func sendToAll(channels []channel, m message) []error {
	ctx, cancel := context.WithTimeout(context.Background(), sendTimeout)
	defer cancel()
	errs := make([]error, len(channels))
	var sending sync.WaitGroup
	for i, send := range channels {
		sending.Go(func() { errs[i] = send(ctx, m) })
	}
	sending.Wait()
	return errs
}

// raisesQuestion reports whether the event sets a task aside because the agent has a question for a person. It is false
// for a loop without a task list. Such a loop ends at the question, and the notification of that end already holds the
// question.
func raisesQuestion(state loop.State, e loop.Event) bool {
	return e.Judged != nil && e.Judged.Blocked && e.Judged.Outcome == loop.SetAside && state.Contract.Goal.List != ""
}

// waitTracker measures how long a loop has been waiting for its model service. During an outage, one stretch of waiting
// is made of many short waits between retries.
type waitTracker struct {
	// long is how long a stretch of waiting must last for the person to be notified.
	long time.Duration

	mu sync.Mutex
	// since is when the loop began to wait during the current outage of the model service. The field `told` says that
	// the person has been notified of this wait.
	since time.Time
	told  bool
}

// becomesLong records an event, and reports whether the loop's total wait during the current outage of the model
// service will reach w.long. It returns true at most once for each outage.
func (w *waitTracker) becomesLong(state loop.State, e loop.Event) bool {
	if e.Ran == nil {
		return false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if !e.Ran.Ending.Kind.Transient() {
		w.since = time.Time{}
		w.told = false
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

// describe returns the notification for an event.
func describe(state loop.State, e loop.Event) message {
	m := message{Event: "ended", Summary: state.Summary(e.At)}
	isQuestion := raisesQuestion(state, e)
	what := string(m.State)
	switch {
	case isQuestion:
		m.Event = "question"
		what = "has a question"
	case m.State == loop.StatusWaiting:
		m.Event = "waiting"
		what = "waiting for " + loop.Duration(m.WaitUntil.Sub(e.At).Round(time.Second))
	case m.State == loop.StatusLimit:
		what = "reached a limit"
	}
	m.Title = fmt.Sprintf("ralph: %s %s", loop.Headline(filepath.Base(m.Project)), what)

	// A notification of a new question lists only that question. Every other notification lists all the questions that
	// are open.
	for _, aside := range state.Questions() {
		if !isQuestion || aside.Task == e.Judged.Turn.Task {
			m.Questions = append(m.Questions, question{aside.Task, aside.Title, aside.Question})
		}
	}

	m.Text = fmt.Sprintf("%d of %s done in %s",
		m.Tasks.Done, loop.Plural(m.Tasks.Total, "task"), loop.Plural(m.Iteration, "iteration"))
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

// maxQuestions is how many questions the text of one notification has room for.
const maxQuestions = 3
