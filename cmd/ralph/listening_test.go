package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestListening runs the transcripts that need a web server. It is at $SERVER,
// logs each request to $WORK/requests, and fails those whose path has "broken" in it.
func TestListening(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Files: scenarios(t, "testdata/listening"),
		Cmds:  map[string]func(*testscript.TestScript, bool, []string){"project": project, "exits": exits},
		Setup: func(env *testscript.Env) error {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				name := filepath.Join(env.WorkDir, "requests")
				if log, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644); err == nil {
					fmt.Fprintf(log, "%s %s %s\n", r.Method, r.URL.Path, body)
					log.Close()
				}
				if strings.Contains(r.URL.Path, "broken") {
					w.WriteHeader(http.StatusServiceUnavailable)
				}
			}))
			env.Defer(server.Close)
			env.Setenv("SERVER", server.URL)
			return isolate(env)
		},
	})
}
