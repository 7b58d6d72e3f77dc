package mcpserver

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"pgregory.net/rapid"

	"ralph/loop"
	"ralph/loop/config"
	"ralph/loop/control"
	"ralph/loop/draft"
	"ralph/loop/jsontext"
	"ralph/loop/store"
)

// newServer returns a server for an empty project, which calls sandbox in place of a container engine.
func newServer(t *testing.T, sandbox SandboxFunc) *Server {
	env := map[string]string{"RALPH_STATE_DIR": t.TempDir()}
	getenv := func(name string) string { return env[name] }
	open := func(dir string) (*control.Project, error) {
		return control.Open(dir, control.Options{Options: store.Options{Getenv: getenv}})
	}
	s := New(Options{Dir: t.TempDir(), Getenv: getenv, Sandbox: sandbox, Open: open})
	t.Cleanup(s.Close)
	return s
}

// send returns the JSON of the answer to one request.
func send(ctx context.Context, s *Server, method, params string) string {
	request := `{"jsonrpc":"2.0","id":1,"method":"` + method + `","params":` + params + `}`
	answer, _ := json.Marshal(s.mcp.HandleMessage(ctx, []byte(request)))
	return string(answer)
}

func TestNoCallLastsOver25Seconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		runs := 0
		s := newServer(t, func(
			ctx context.Context, _ *control.Project, _ SandboxAction, _ func([]string) bool,
		) (SandboxState, error) {
			runs++
			select {
			case <-time.After(90 * time.Second):
				return SandboxState{Removed: []string{"all of it"}}, nil
			case <-ctx.Done():
				return SandboxState{}, ctx.Err()
			}
		})
		const clean = `{"name":"ralph_sandbox","arguments":{"action":"clean"}}`
		impatient, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		send(impatient, s, "tools/call", clean)

		began := time.Now()
		answer := `"checking":true`
		for strings.Contains(answer, `"checking":true`) {
			asked := time.Now()
			answer = send(t.Context(), s, "tools/call", clean)
			if time.Since(asked) >= 25*time.Second {
				t.Fatalf("a call took %s", time.Since(asked))
			}
		}
		if took := time.Since(began); runs != 1 || took != 89*time.Second || !strings.Contains(answer, "all of it") {
			t.Errorf("%d runs took %s and gave %s", runs, took, answer)
		}

		began = time.Now()
		answer = send(t.Context(), s, "tools/call", `{"name":"ralph_sandbox","arguments":{"action":"up"}}`)
		s.Close()
		if time.Since(began) != firstUpWait || !strings.Contains(answer, `"checking":true`) {
			t.Errorf("up and Close took %s, and gave %s", time.Since(began), answer)
		}
	})
}

func TestEveryResultFits(t *testing.T) {
	text := rapid.Custom(func(t *rapid.T) string {
		character := rapid.SampledFrom([]string{"a", "<", `"`, "\x01", "界"}).Draw(t, "rune")
		return strings.Repeat(character, rapid.IntRange(0, 12000).Draw(t, "length"))
	})
	rapid.Check(t, func(t *rapid.T) {
		r := result{Prompt: text.Draw(t, "prompt"), Judgement: text.Draw(t, "judgement")}
		r.promptCopy = rapid.SampledFrom([]string{"", "copy.md"}).Draw(t, "copy")
		r.Reason = text.Draw(t, "reason")
		r.Warnings = rapid.SliceOfN(text, 0, 2).Draw(t, "warnings")
		for _, command := range rapid.SliceOfN(text, 0, 6).Draw(t, "gates") {
			r.Gates = append(r.Gates, loop.GateSummary{Command: command})
		}

		var saved []byte
		encoded := r.encode(func(data []byte) string {
			saved = data
			return "saved.json"
		})
		got := encoded.StructuredContent.(result)
		whole := jsontext.Of(r)
		var asText result
		err := json.Unmarshal([]byte(encoded.Content[0].(mcp.TextContent).Text), &asText)
		if err != nil || size(encoded) > maxResult {
			t.Fatalf("%d bytes, %v", size(encoded), err)
		}
		for _, view := range []result{got, asText} {
			if view.ResultFile != "" && string(saved) == whole {
				continue
			}
			if view.PromptFile != "" {
				view.Prompt = r.Prompt
				view.PromptFile = ""
				view.Next = r.Next
			}
			if jsontext.Of(view) != whole {
				t.Fatal("something was left out, and no file holds it")
			}
		}
	})
}

func TestAccessBeyondTheSettingsIsDetected(t *testing.T) {
	configured := config.Settings{Sandbox: config.Sandbox{Network: "public", Share: []string{"gh"}}}
	for want, given := range map[bool][]config.Sandbox{
		false: {configured.Sandbox, {Network: "none", Share: []string{"gh"}}},
		true: {
			{Share: []string{"gh", "docker"}}, {Share: []string{"gh"}, Mounts: []string{"/a:/a"}},
			{Share: []string{"gh"}, Bind: true}, {Share: []string{"gh"}, Network: "open"},
		},
	} {
		for _, box := range given {
			d := draft.Draft{Settings: config.Settings{Sandbox: box}, Contract: loop.Contract{Sandboxed: true}}
			if grant := extraHostAccess(d, configured); (grant != "") != want {
				t.Errorf("%+v gave %q", box, grant)
			}
		}
	}
}

func TestLongAndBlankLinesAreDropped(t *testing.T) {
	var refusals bytes.Buffer
	long := strings.Repeat("x", 3*maxMessage)
	passed, err := io.ReadAll(newLineLimiter(strings.NewReader("a\r\n\r\n"+long+"\nb\n"+long+"\nc"), &refusals))
	if err != nil || string(passed) != "a\r\nb\nc" {
		t.Errorf("passed %.100q, %v", passed, err)
	}
	first, _, _ := strings.Cut(refusals.String(), "\n")
	if !json.Valid([]byte(first)) || strings.Count(refusals.String(), "1 MiB") != 2 {
		t.Errorf("refused with %s", &refusals)
	}
}

func TestHTTPAdmitsOnlyItsOwnClients(t *testing.T) {
	for _, address := range []string{"0.0.0.0:0", "[::]:0", "example.com:0", "1:2:3"} {
		_, err := Listen(t.Context(), address)
		if err == nil || !strings.Contains(err.Error(), "not a loopback address") {
			t.Errorf("%s: %v", address, err)
		}
	}
	listener, err := Listen(t.Context(), "localhost:0")
	if err != nil {
		t.Fatal(err)
	}
	s := newServer(t, nil)
	served := make(chan error)
	ctx, stop := context.WithCancel(t.Context())
	go func() { served <- s.Serve(ctx, listener, "secret") }()

	const ping = `{"jsonrpc":"2.0","id":1,"method":"ping"}`
	own := "http://" + listener.Addr().String()
	for _, test := range []struct {
		header, value, body string
		want                int
	}{
		{"Origin", own, ping, http.StatusOK},
		{"Origin", "https://example.com", ping, http.StatusForbidden},
		{"Origin", "http://localhost:1", ping, http.StatusForbidden},
		{"Origin", "null", ping, http.StatusForbidden},
		{"Host", "example.com", ping, http.StatusForbidden},
		{"Authorization", "", ping, http.StatusUnauthorized},
		{"Authorization", "Bearer secre", ping, http.StatusUnauthorized},
		{"Authorization", "bearer secret", ping, http.StatusOK},
		{"Accept", "application/json", ping + strings.Repeat(" ", maxMessage), http.StatusRequestEntityTooLarge},
	} {
		request, _ := http.NewRequestWithContext(ctx, http.MethodPost, own+Endpoint, strings.NewReader(test.body))
		request.Header = http.Header{"Content-Type": {"application/json"}, "Authorization": {"Bearer secret"}}
		request.Header.Set(test.header, test.value)
		request.Host = request.Header.Get("Host")
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		_ = response.Body.Close()
		if response.StatusCode != test.want {
			t.Errorf("%s: %s gave %s", test.header, test.value, response.Status)
		}
	}
	stop()
	if err := <-served; err != nil && !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}
