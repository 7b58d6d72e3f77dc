package agent

import (
	"cmp"
	"context"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/tailscale/hujson"
	"github.com/tidwall/gjson"

	"ralph/loop"
)

// HasEndpoint reports whether [Reachable] can tell which service the backend uses, as it is set up here.
func (b Backend) HasEndpoint() bool { return b.endpoint != nil && b.endpoint(loop.Agent{}) != "" }

// Reachable reports whether the agent's own model service answers. It sends no
// credential and asks no one else, so it is false where ralph cannot tell which
// service that is. A service can answer and still be overloaded.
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
	resp, err := http.DefaultTransport.RoundTrip(req) // It follows no redirect.
	if err != nil {
		return false
	}
	_ = resp.Body.Close()
	return resp.StatusCode < http.StatusInternalServerError || resp.StatusCode == http.StatusNotImplemented
}

// endpointFrom is the endpoint of a CLI that takes it from one variable.
func endpointFrom(variable, standard string) func(loop.Agent) string {
	return func(loop.Agent) string { return cmp.Or(os.Getenv(variable), standard) }
}

// Folder is the CLI's folder for a user with that home and environment.
func (l Login) Folder(home string, getenv func(string) string) string {
	if l.DirVariable != "" && getenv(l.DirVariable) != "" {
		return getenv(l.DirVariable)
	}
	return filepath.Join(home, l.Dir)
}

// Stored reports whether a user with that home and environment has a login in File.
func (l Login) Stored(home string, getenv func(string) string) bool {
	data := readSmall(filepath.Join(l.Folder(home, getenv), l.File))
	if len(l.Marks) == 0 {
		return len(data) > 0
	}
	data, _ = hujson.Standardize(data) // Copilot's file begins with a comment.
	return slices.ContainsFunc(l.Marks, func(key string) bool {
		mark := gjson.GetBytes(data, key)
		return mark.IsArray() && len(mark.Array()) > 0 || len(mark.Map()) > 0
	})
}

// userFile is the path of a file in the CLI's folder.
func (l Login) userFile(name string) string {
	home, _ := os.UserHomeDir()
	return filepath.Join(l.Folder(home, os.Getenv), name)
}
