package mcpserver

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"ralph/loop"
	"ralph/loop/control"
)

const (
	// maxProjects bounds the watchers that one server can be made to start.
	maxProjects  = 50
	rootsTimeout = 3 * time.Second
)

// project is a project that some call has named.
type project struct {
	*control.Project
	// turns holds what moves the loop on. The others are apart, so that neither waits for a gate.
	turns, cancels, sandbox, decisions singleFlight
	guarded                            sync.Once
}

// project returns the project that a call named, or else the client's workspace.
func (s *Server) project(ctx context.Context, named string) (*project, error) {
	var opened *control.Project
	var err error
	if !filepath.IsAbs(named) || s.spawnedBy != "" {
		if opened, err = s.workspace(ctx); err != nil {
			return nil, err
		}
	}
	if own := opened; named != "" {
		if !filepath.IsAbs(named) {
			named = filepath.Join(own.Root, named)
		}
		if opened, err = s.options.Open(named); err != nil {
			return nil, err
		}
		if s.spawnedBy != "" && opened.Root != own.Root {
			return nil, loop.Problemf("a loop's agent can reach only that loop's project").Fix("leave out `project`")
		}
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.projects[opened.Root] == nil {
		if len(s.projects) == maxProjects {
			return nil, loop.Problemf("this server has %d projects open, which is its limit", maxProjects).
				Fix("restart it")
		}
		s.projects[opened.Root] = &project{Project: opened}
	}
	return s.projects[opened.Root], nil
}

// workspace opens the project that the user named, or else guesses it. A client
// may start the server in any folder, so / and the home folder are no guess.
func (s *Server) workspace(ctx context.Context) (*control.Project, error) {
	if s.options.Dir != "" {
		return s.options.Open(s.options.Dir)
	}
	dir := s.options.Getenv("CLAUDE_PROJECT_DIR")
	if dir == "" {
		var err error
		if dir, err = pickRoot(s.roots.list(ctx, s.mcp), s.options.WorkDir); err != nil {
			return nil, err
		}
	}
	p, err := s.options.Open(cmp.Or(dir, s.options.WorkDir))
	if err != nil {
		return nil, err
	}
	if home, _ := filepath.EvalSymlinks(s.options.Getenv("HOME")); p.Root == home || p.Root == filepath.Dir(p.Root) {
		return nil, loop.Problemf("the server was started in %s, which is no project", p.Root).
			Fix("pass the project's absolute path as `project`")
	}
	return p, nil
}

// pickRoot returns the client's only root, or the one that holds workDir, or "" if it has none.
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

// roots remembers the folders of the stdio client. Over HTTP there is no session to ask in.
type roots struct {
	// fresh is cleared from the read loop, which must not wait for mu: its holder waits for the read loop.
	fresh atomic.Bool
	mu    sync.Mutex
	dirs  []string
}

// stdioSession is the id that mcp-go gives that client.
const stdioSession = "stdio"

func (r *roots) list(ctx context.Context, s *server.MCPServer) []string {
	// mcp-go would ask a client that never offered roots, and wait for it.
	session, ok := server.ClientSessionFromContext(ctx).(server.SessionWithClientInfo)
	if !ok || server.IsModernRequest(ctx) || session.SessionID() != stdioSession || session.GetClientCapabilities().Roots == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.fresh.Swap(true) {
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

// guard starts to undo illegal edits as they are made. A runner does that for its own loop.
func (c call) guard() {
	c.project.guarded.Do(func() { c.server.spawn(c.project.Guard) })
}

// save keeps what a result has no room for among a loop's run files, and returns its path or "".
func (p *project) save(id string, data []byte) string {
	l, err := p.Loop(id)
	if err != nil {
		return ""
	}
	sum := sha256.Sum256(data)
	name := fmt.Sprintf("result-%x.json", sum[:6])
	file, err := l.Runs.Open(name)
	if err != nil {
		_, _ = l.Runs.Appender(name).Write(data)
		if file, err = l.Runs.Open(name); err != nil {
			return ""
		}
	}
	defer func() { _ = file.Close() }()
	return file.Name()
}
