package mcpserver

import (
	"cmp"
	"context"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"ralph/loop"
)

// roots remembers the folders that the stdio client has open. An HTTP client cannot be asked for its folders, because
// the server keeps no session with it.
type roots struct {
	// known is true if the field dirs is up to date. It is atomic so that mcp-go's goroutine that reads the client's
	// messages can clear it without taking mu. Taking mu there could deadlock, because the holder of mu may be waiting
	// for a message from the client.
	known atomic.Bool
	mu    sync.Mutex
	dirs  []string
}

const rootsTimeout = 3 * time.Second

// stdioSession is the id that mcp-go gives to the session of the stdio client.
const stdioSession = "stdio"

// list returns the client's folders, or nil if the client cannot name any. The client is asked once, and again after
// it has reported a change.
func (r *roots) list(ctx context.Context, s *server.MCPServer) []string {
	session, ok := server.ClientSessionFromContext(ctx).(server.SessionWithClientInfo)
	if !ok || server.IsModernRequest(ctx) || session.SessionID() != stdioSession {
		return nil
	}
	// A client that lacks MCP's Roots capability is not asked for its open folders. mcp-go does not check this itself,
	// and would send the request and wait for an answer.
	if session.GetClientCapabilities().Roots == nil {
		return nil
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	wasKnown := r.known.Swap(true)
	if wasKnown {
		return r.dirs
	}

	r.dirs = nil
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), rootsTimeout)
	defer cancel()
	answer, err := s.RequestRoots(ctx, mcp.ListRootsRequest{})
	if err != nil {
		return nil
	}
	for _, root := range answer.Roots {
		if address, err := url.Parse(root.URI); err == nil && address.Scheme == "file" {
			r.dirs = append(r.dirs, filepath.FromSlash(address.Path))
		}
	}
	return r.dirs
}

// pickRoot chooses the project among the folders that the client has open. If there is one folder, it returns that
// folder. If there are several, it returns the one that holds workDir, or an error if none does. It returns "" if the
// client has no folders.
func pickRoot(roots []string, workDir string) (string, error) {
	if len(roots) <= 1 {
		return cmp.Or(roots...), nil
	}
	for _, root := range roots {
		if rel, err := filepath.Rel(root, workDir); err == nil && filepath.IsLocal(rel) {
			return root, nil
		}
	}
	return "", loop.Problemf("the workspace has several folders (%s)", strings.Join(roots, ", ")).
		Fix("pass one as `project`")
}
