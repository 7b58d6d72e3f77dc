// Package githubtest is a mock of GitHub on loopback, for the real gh and the real git. It has the parts of the REST
// and GraphQL APIs that ralph uses, with GitHub's names for fields, its paging and its refusals.
//
// A token is the login of its user, so a test acts as someone else by giving gh another token.
package githubtest

import (
	"encoding/json"
	"net/http"
	"net/http/cgi" //nolint:gosec // it serves only the test's own git
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

// Host is the mock's host name. It is the only name for which gh uses plain HTTP and not TLS.
const Host = "github.localhost"

// Project is the OWNER/NAME of the mock's only repository that has issues and pull requests. Every other repository is
// a fork of it.
const Project = "team/shop"

// Server is the mock of GitHub. gh is told to use the server as its HTTP proxy, so that none of gh's requests can reach
// another host.
type Server struct {
	*httptest.Server
	// dir holds a bare repository at OWNER/NAME.git for each repository that a test has made.
	dir string
	api *http.ServeMux

	mu sync.Mutex
	// issues holds both the issues and the pull requests, because GitHub numbers them in one sequence.
	issues []*issue
	jobs   []job
	faults []*fault
	// clock is a counter that goes up with each comment and each timestamp. It supplies the comments' ids and the
	// made-up times.
	clock int
}

// Start starts a server for the repositories in dir. Close it when done.
func Start(dir string) *Server {
	s := &Server{dir: dir, api: http.NewServeMux()}
	s.route()
	s.Server = httptest.NewServer(http.HandlerFunc(s.serve))
	return s
}

func (s *Server) route() {
	handle := func(method, resource string, handler func(*http.Request) reply) {
		if !strings.HasPrefix(resource, "/") {
			resource = "/repos/" + Project + "/" + resource
		}
		s.api.HandleFunc(method+" "+resource, func(w http.ResponseWriter, r *http.Request) { handler(r).write(w) })
	}
	handle("POST", "/graphql", s.graphQL)
	handle("GET", "collaborators/{login}/permission", permission)
	handle("POST", "issues", s.createIssue)
	handle("PATCH", "issues/{number}", s.about(s.editIssue))
	handle("POST", "issues/{number}/dependencies/blocked_by", s.about(s.block))
	handle("GET", "issues/{number}/comments", s.about(listComments))
	handle("POST", "issues/{number}/comments", s.about(s.comment))
	handle("GET", "pulls/{number}", s.about(s.getPull))
	handle("PATCH", "pulls/{number}", s.about(s.editPull))
	handle("GET", "pulls/{number}/comments", s.about(listComments))
	handle("POST", "pulls/{number}/comments", s.about(s.review))
	handle("POST", "pulls/{number}/comments/{id}/replies", s.about(s.replyToReview))
	handle("GET", "commits/{ref}/check-runs", s.checkRuns)
	handle("GET", "commits/{ref}/status", combinedStatus)
	handle("POST", "/mock/faults", s.addFault)
	s.api.HandleFunc("GET /repos/"+Project+"/actions/jobs/{id}/logs", redirectToLog)
	s.api.HandleFunc("GET /mock/logs/{id}", s.serveLog)
}

// now returns a made-up time, which is later at each call.
func (s *Server) now() time.Time {
	s.clock++
	return time.Date(2030, 1, 1, 0, 0, s.clock, 0, time.UTC)
}

// Env returns the environment variables that make gh and git use the server, logged in as the user `login`.
func (s *Server) Env(login string) []string {
	return []string{
		"GH_HOST=" + Host, "GH_TOKEN=" + login, "GH_NO_UPDATE_NOTIFIER=1", "GH_TELEMETRY=false",
		"http_proxy=" + s.URL, "https_proxy=" + s.URL,
	}
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.Host == Host:
		git, _ := exec.LookPath("git")
		env := []string{"GIT_PROJECT_ROOT=" + s.dir, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=anyone"}
		(&cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: env}).ServeHTTP(w, r)
	case r.Host != "api."+Host:
		http.Error(w, "the mock is the only host", http.StatusForbidden)
	case loginOf(r) == "":
		refuse(http.StatusUnauthorized, "Requires authentication").write(w)
	default:
		s.mu.Lock()
		defer s.mu.Unlock()
		s.serveWithFaults(w, r)
	}
}

// git runs git in the repository whose OWNER/NAME is `name`, and returns git's output. It returns "" if git fails.
func (s *Server) git(name string, args ...string) string {
	args = append([]string{"--git-dir", filepath.Join(s.dir, name+".git")}, args...)
	out, err := exec.Command("git", args...).Output()
	if err != nil {
		return ""
	}
	return strings.TrimSpace(string(out))
}

// loginOf returns the login of the user who made a request. In the mock, a user's token is their login.
func loginOf(r *http.Request) string {
	return strings.TrimPrefix(r.Header.Get("Authorization"), "token ")
}

// object is a JSON object.
type object = map[string]any

// reply is an answer of the API.
type reply struct {
	status int
	body   any
	link   string
}

func ok(body any) reply { return reply{status: http.StatusOK, body: body} }

func refuse(status int, message string) reply {
	return reply{status: status, body: object{"message": message}}
}

func (r reply) write(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	if r.link != "" {
		w.Header().Set("Link", r.link)
	}
	w.WriteHeader(r.status)
	_ = json.NewEncoder(w).Encode(r.body)
}

// read decodes the JSON body of a request into value. Fields that the body leaves out keep their values.
func read(r *http.Request, value any) { _ = json.NewDecoder(r.Body).Decode(value) }
