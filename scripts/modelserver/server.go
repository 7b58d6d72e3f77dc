// Package modelserver is a scripted model on loopback, for tests that run real
// agent CLIs with no account. It speaks the wire formats of Anthropic, OpenAI
// (Responses and Chat Completions) and Gemini, and answers each request with the
// next [Step] of its script:
//
//	model := modelserver.Start(t, modelserver.Shell("touch made"), modelserver.Say("Done."))
//	home := modelserver.NewHome(t)
//	home.Connect("claude", model)
//	cmd.Env = home.Env
package modelserver

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"
)

// The tokens that each reply reports.
const (
	InputTokens  = 100
	CachedTokens = 1000
	OutputTokens = 50
)

// Server is a running scripted model.
type Server struct {
	t       testing.TB
	address string

	mu       sync.Mutex
	http     *http.Server
	script   []Step
	requests []Request
}

// Request is a request that the script answered.
type Request struct {
	Backend string
	// Body is the JSON as it was sent, with the whole conversation so far.
	Body string
}

// Mentions reports whether any string in the request holds text.
func (r Request) Mentions(text string) bool { return mentions(gjson.Parse(r.Body), text) }

func mentions(v gjson.Result, text string) bool {
	if v.Type != gjson.JSON {
		return strings.Contains(v.Str, text)
	}
	found := false
	v.ForEach(func(_, inner gjson.Result) bool {
		found = mentions(inner, text)
		return !found
	})
	return found
}

// Start serves script until the test ends. A request past the script's end fails the test.
func Start(t testing.TB, script ...Step) *Server {
	t.Helper()
	s := &Server{t: t, address: "127.0.0.1:0", script: script}
	s.Up()
	t.Cleanup(s.Down)
	return s
}

// URL is where the named backend should send its requests.
func (s *Server) URL(backend string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return "http://" + s.address + "/" + backend
}

// Add appends steps to the script.
func (s *Server) Add(steps ...Step) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.script = append(s.script, steps...)
}

// Requests returns the requests so far, without the side calls that a CLI makes for titles or routing.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Down closes the port and every connection.
func (s *Server) Down() {
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = s.http.Close()
}

// Up listens again on the same port.
func (s *Server) Up() {
	s.mu.Lock()
	defer s.mu.Unlock()
	listener, err := net.Listen("tcp", s.address)
	if err != nil {
		s.t.Fatalf("model server: %v", err)
	}
	s.address, s.http = listener.Addr().String(), &http.Server{Handler: s}
	go func(server *http.Server) { _ = server.Serve(listener) }(s.http)
}

// ServeHTTP answers one request. The path starts with the backend's name.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	backend, route, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	reply := reply{w: w, request: Request{Backend: backend, Body: string(body)}}
	var answer func()
	switch {
	case route == "v1/messages":
		answer = reply.anthropic
	case route == "v1/responses":
		answer = reply.responses
	case route == "v1/chat/completions":
		answer = reply.chat
	case strings.HasSuffix(route, ":streamGenerateContent"):
		answer = reply.gemini
	case strings.HasSuffix(route, ":generateContent"):
		fmt.Fprint(w, geminiReply(`{"text":"{}"}`))
		return
	default:
		http.NotFound(w, r)
		return
	}
	reply.Step = Say("A side call.")
	// A request that continues a thread does not repeat the tools.
	continues := gjson.GetBytes(body, "thread.previous_message_id").Exists()
	if route == "v1/responses" || continues || gjson.GetBytes(body, "tools.0").Exists() {
		reply.Step, reply.id = s.next(reply.request)
	}
	switch {
	case reply.hang:
		<-r.Context().Done()
	case reply.status != 0:
		reply.fail()
	default:
		w.Header().Set("Content-Type", "text/event-stream")
		answer()
	}
}

func (s *Server) next(r Request) (step Step, id int) {
	s.mu.Lock()
	s.requests = append(s.requests, r)
	for len(s.script) > 0 && s.script[0].over() {
		s.script = s.script[1:]
	}
	if id = len(s.requests); len(s.script) == 0 {
		s.t.Errorf("model server: %s made request %d, past the end of the script", r.Backend, id)
		step = Fail(http.StatusUnauthorized)
	} else if step = s.script[0]; step.until.IsZero() {
		s.script = s.script[1:]
	}
	s.mu.Unlock()
	for step.choose != nil {
		step = step.choose(r)
	}
	return step, id
}
