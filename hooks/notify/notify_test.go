package notify

import (
	"context"
	"encoding/json"
	"io"
	"mime"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"ralph/loop"
	"ralph/loop/config"
)

// fakeLoop is a loop that tells its observer of each event.
type fakeLoop struct {
	state   loop.State
	now     time.Time
	observe func(loop.State, loop.Event)
}

func newFakeLoop(observe func(loop.State, loop.Event)) *fakeLoop {
	n := &fakeLoop{now: time.Date(2030, 1, 1, 3, 0, 0, 0, time.UTC), observe: observe}
	contract := loop.Contract{Goal: loop.Goal{Prompt: "p"}}
	n.append(loop.Event{Started: &loop.Start{ID: "id", Project: "/src/café", Contract: contract}})
	return n
}

func (n *fakeLoop) append(e loop.Event) {
	e.At = n.now
	n.state = n.state.Apply(e)
	n.observe(n.state, e)
}

// run plays a turn with the given kind of ending, and then lets the given wait pass.
func (n *fakeLoop) run(kind loop.EndingKind, wait time.Duration) {
	n.append(loop.Event{Began: &loop.Turn{Task: loop.PromptTask}})
	ending := loop.Ending{Kind: kind, Detail: "503"}
	n.append(loop.Event{Ran: &loop.Run{Role: loop.RoleWorker, Ending: ending, HoldUntil: n.now.Add(wait)}})
	n.now = n.now.Add(wait)
}

const reason = `<!channel> "$(x)" & more`

func (n *fakeLoop) block() {
	n.run(loop.Finished, 0)
	n.append(loop.Event{Ended: &loop.End{Status: loop.StatusBlocked, Reason: reason}})
}

type request struct {
	header http.Header
	body   string
}

func listen(t *testing.T, format config.WebhookFormat) (*fakeLoop, chan request) {
	requests := make(chan request, 10)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		requests <- request{r.Header, string(body)}
	}))
	t.Cleanup(server.Close)
	to := config.Notify{Webhook: server.URL, Format: format, LongWait: 10 * time.Minute}
	return newFakeLoop(Observer(to, func(text string) { t.Error(text) })), requests
}

func TestFormats(t *testing.T) {
	const title, text = "ralph: café blocked", "0 of 1 task done in 1 iteration\n" + reason
	sent := func(format config.WebhookFormat) request {
		n, requests := listen(t, format)
		n.block()
		if len(requests) != 1 {
			t.Fatalf("%s: %d requests", format, len(requests))
		}
		return <-requests
	}

	var m message
	if err := json.Unmarshal([]byte(sent(config.FormatAuto).body), &m); err != nil ||
		m.Event != "ended" || m.Title != title || m.Text != text || m.State != loop.StatusBlocked || m.ID != "id" {
		t.Errorf("JSON: %+v, %v", m, err)
	}
	err := json.Unmarshal([]byte(sent(config.FormatSlack).body), &m)
	if err != nil || !strings.HasSuffix(m.Text, `&lt;!channel&gt; "$(x)" &amp; more`) {
		t.Errorf("Slack: %q, %v", m.Text, err)
	}
	ntfy := sent(config.FormatNtfy)
	got, _ := new(mime.WordDecoder).DecodeHeader(ntfy.header.Get("Title"))
	if got != title || ntfy.body != text || ntfy.header.Get("Priority") != "high" {
		t.Errorf("ntfy: %+v", ntfy)
	}
}

func TestFormatGoesByHost(t *testing.T) {
	for address, want := range map[string]config.WebhookFormat{
		"https://hooks.slack.com/services/x":  config.FormatSlack,
		"https://NTFY.example.com/topic":      config.FormatNtfy,
		"https://example.com/hooks.slack.com": config.FormatJSON,
	} {
		if got := format(config.Notify{Webhook: address, Format: config.FormatAuto}); got != want {
			t.Errorf("%s: %s", address, got)
		}
	}
}

func TestEachLongWaitIsToldOnce(t *testing.T) {
	n, requests := listen(t, config.FormatJSON)
	for i, step := range []struct {
		kind loop.EndingKind
		wait time.Duration
		told int
	}{
		{loop.Outage, 4 * time.Minute, 0}, {loop.Outage, 5 * time.Minute, 0},
		{loop.Outage, 5 * time.Minute, 1}, {loop.Outage, 5 * time.Minute, 1},
		{loop.Finished, 0, 1}, {loop.Limited, time.Minute, 1}, {loop.Finished, 0, 1}, {loop.Limited, 3 * time.Hour, 2},
	} {
		n.run(step.kind, step.wait)
		if len(requests) != step.told {
			t.Fatalf("step %d: told %d times", i, len(requests))
		}
	}
	<-requests
	if body := (<-requests).body; !strings.Contains(body, `"event":"waiting","title":"ralph: café waiting for 3h"`) {
		t.Error(body)
	}
}

func TestFailuresNeverShowTheURL(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		switch r.URL.Path {
		case "/s3cret/moved":
			http.Redirect(w, r, "/", http.StatusFound)
		case "/s3cret/hang":
			cancel()
			<-r.Context().Done()
		case "/s3cret/drop":
			panic(http.ErrAbortHandler)
		}
	})
	plain, untrusted := httptest.NewServer(handler), httptest.NewTLSServer(handler)
	defer plain.Close()
	defer untrusted.Close()
	for _, c := range [][2]string{
		{plain.URL + "/s3cret/moved", "status 302"}, {plain.URL + "/s3cret/drop", "cannot be reached"},
		{untrusted.URL + "/s3cret", "not trusted"}, {plain.URL + "/s3cret/hang", "in time"},
	} {
		err := post(ctx, config.Notify{Webhook: c[0]}, message{})
		if err == nil || !strings.Contains(err.Error(), c[1]) ||
			strings.Contains(err.Error(), "s3cret") || strings.Contains(err.Error(), "127.0.0.1") {
			t.Errorf("%s: %v", c[0], err)
		}
	}
}

func TestOsascriptGetsTextAsArguments(t *testing.T) {
	dir := t.TempDir()
	const script = "#!/bin/sh\nshift 6; printf '%s|' \"$@\" >\"$0.args\"\n"
	if err := os.WriteFile(filepath.Join(dir, "osascript"), []byte(script), 0o755); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir)
	err := desktop(t.Context(), "darwin", message{Title: "title", Text: reason})
	args, _ := os.ReadFile(filepath.Join(dir, "osascript.args"))
	if err != nil || string(args) != "title|"+reason+"|" {
		t.Errorf("arguments %q, error %v", args, err)
	}
}

func TestNoDesktopIsAWarning(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	t.Setenv("DBUS_SESSION_BUS_ADDRESS", "unix:path="+filepath.Join(t.TempDir(), "no-bus"))
	var warnings []string
	newFakeLoop(Observer(config.Notify{Desktop: true}, func(text string) { warnings = append(warnings, text) })).block()
	if len(warnings) != 1 || !strings.HasPrefix(warnings[0], "the desktop was not notified") {
		t.Errorf("warnings = %q", warnings)
	}
}

func TestASecretInAGatesCommandIsMasked(t *testing.T) {
	t.Setenv("SERVICE_TOKEN", "swordfish")
	n, requests := listen(t, config.FormatJSON)
	n.append(loop.Event{Checked: &loop.Check{Gates: []loop.GateResult{{Command: "login swordfish"}}}})
	n.block()
	if body := (<-requests).body; !strings.Contains(body, "login [masked]") {
		t.Errorf("the body is %s", body)
	}
}
