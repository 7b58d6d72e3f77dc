package agent

import (
	"cmp"
	"context"
	"net/http"
	"os"
	"time"

	"ralph/loop"
)

// HasEndpoint reports whether ralph can tell which model service the CLI uses, as it is set up on this machine.
func (b Backend) HasEndpoint() bool { return b.endpoint != nil && b.endpoint(loop.Agent{}) != "" }

// Reachable reports whether the agent's own model service answers with something other than a server error. It sends no
// credential and contacts no other host, so it returns false if ralph cannot tell which service the agent uses. A
// service that answers may still be overloaded.
func Reachable(ctx context.Context, a loop.Agent) bool {
	b, err := Lookup(a.Backend)
	if err != nil || !b.HasEndpoint() {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodHead, b.endpoint(a), nil)
	if err != nil {
		return false
	}
	req.Close = true
	resp, err := http.DefaultTransport.RoundTrip(req) // Unlike a client, a transport follows no redirect.
	if err != nil {
		return false
	}
	_ = resp.Body.Close()
	return resp.StatusCode < http.StatusInternalServerError || resp.StatusCode == http.StatusNotImplemented
}

// endpointFrom returns a function for the `endpoint` field of a [Backend]. That function returns the value of the
// environment variable, or the URL `standard` if the variable is not set.
func endpointFrom(variable, standard string) func(loop.Agent) string {
	return func(loop.Agent) string { return cmp.Or(os.Getenv(variable), standard) }
}
