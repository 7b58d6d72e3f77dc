// Package notify tells a person, on the desktop and through a webhook, that a
// loop has ended or is in for a long wait.
package notify

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"ralph/loop"
	"ralph/loop/config"
	"ralph/loop/secret"
)

// patience bounds one notification, by every channel together.
const patience = 10 * time.Second

// message is one notification. Its JSON form is the plain webhook's body.
type message struct {
	// Event is "ended" or "waiting".
	Event string `json:"event"`
	Title string `json:"title"`
	Text  string `json:"text"`
	loop.Summary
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
		if len(channels) == 0 || e.Ended == nil && !waits.turnsLong(state, e) {
			return
		}
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		// The journal's words are masked already, but a gate's command is not.
		m := secret.Masked(secret.New(os.Environ()), describe(state, e.At))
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

func describe(state loop.State, now time.Time) message {
	m := message{Event: "ended", Summary: state.Summary(now)}
	what := string(m.State)
	switch m.State {
	case loop.StatusWaiting:
		m.Event, what = "waiting", "waiting for "+loop.Duration(m.WaitUntil.Sub(now).Round(time.Second))
	case loop.StatusLimit:
		what = "reached a limit"
	default:
	}
	m.Title = fmt.Sprintf("ralph: %s %s", loop.Headline(filepath.Base(m.Project)), what)
	m.Text = fmt.Sprintf("%d of %s done in %s", m.Tasks.Done, loop.Plural(m.Tasks.Total, "task"), loop.Plural(m.Iteration, "iteration"))
	if m.CostUSD != nil {
		m.Text += fmt.Sprintf(", $%.2f", *m.CostUSD)
	}
	if reason := loop.Headline(m.Reason); reason != "" {
		m.Text += "\n" + reason
	}
	return m
}
