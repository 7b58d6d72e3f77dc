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

// Every reply of the scripted model reports these numbers of tokens.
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

// Request is a request from an agent CLI that the server has answered with a step of its script.
type Request struct {
	Backend string
	// Body is the JSON as it was sent, with the whole conversation so far.
	Body string
}

// Mentions reports whether any string in the request's JSON body contains the given text.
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

// Start starts a server that answers with the steps of `script` until the test ends. A request past the script's end
// fails the test.
func Start(t testing.TB, script ...Step) *Server {
	t.Helper()
	s := &Server{t: t, address: "127.0.0.1:0", script: script}
	s.Up()
	t.Cleanup(s.Down)
	return s
}

// URL returns the address to which the named backend should send its requests.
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

// Up makes the server listen. After [Server.Down], the server gets the same port as before.
func (s *Server) Up() {
	s.mu.Lock()
	defer s.mu.Unlock()
	listener, err := net.Listen("tcp", s.address)
	if err != nil {
		s.t.Fatalf("model server: %v", err)
	}
	s.address = listener.Addr().String()
	s.http = &http.Server{Handler: s}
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

	// Agent CLIs also make side requests, for example to get a title for the conversation. These get a fixed answer,
	// and do not use up a step of the script. A side request is recognised by offering no tools. That test does not
	// apply to a request that continues a thread, or to one in OpenAI's Responses format.
	reply.Step = Say("A side call.")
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

// next records a request, and returns the step that answers it and the request's number.
func (s *Server) next(r Request) (step Step, id int) {
	s.mu.Lock()
	s.requests = append(s.requests, r)
	id = len(s.requests)
	step, found := s.takeStep()
	s.mu.Unlock()

	if !found {
		s.t.Errorf("model server: %s made request %d, past the end of the script", r.Backend, id)
		return Fail(http.StatusUnauthorized), id
	}
	for step.choose != nil {
		step = step.choose(r)
	}
	return step, id
}

// takeStep removes and returns the next step of the script, skipping any that have expired. A step with an `until` time
// stays in the script, so that it answers every request until then. The caller must hold s.mu.
func (s *Server) takeStep() (step Step, found bool) {
	for len(s.script) > 0 && s.script[0].hasExpired() {
		s.script = s.script[1:]
	}
	if len(s.script) == 0 {
		return Step{}, false
	}
	step = s.script[0]
	if step.until.IsZero() {
		s.script = s.script[1:]
	}
	return step, true
}
