// Package mcpserver offers ralph's commands as tools over the Model Context Protocol. It is the only package that
// imports mcp-go.
//
// The table in tools.go is used to register the tools, to validate their arguments and to generate docs/mcp-tools.md. A
// connection holds no state, because loops are stored on disk and other processes may change them. Slow work, such as
// running the gates, goes on in the background after its tool call has returned (flight.go).
package mcpserver

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
	"github.com/rs/zerolog"

	"ralph/loop"
	"ralph/loop/control"
	"ralph/loop/draft"
	"ralph/loop/secret"
)

// MaxWait is the longest that a call may wait. Together with the time to answer, a call then takes less than 25 s,
// which is within the time-out of every known client.
const MaxWait = 22 * time.Second

// Options holds what the server needs from the program that runs it.
type Options struct {
	Version string
	// Dir is the project that the user named, if any. WorkDir is the working directory of the process.
	Dir, WorkDir string
	Getenv       func(string) string
	Log          zerolog.Logger
	// Wait is the longest that a tool call may wait. If it is zero, MaxWait is used.
	Wait time.Duration

	// Open returns the project that holds dir. It must be cheap.
	Open func(dir string) (*control.Project, error)
	// Detach hands a loop to a runner that outlives the server, and returns the loop's state once it has started. If
	// `fresh` is true, a new loop starts even if an unfinished loop has the same goal. If `restart` is not empty, it is
	// the id of the loop to continue.
	Detach func(ctx context.Context, p *control.Project, d draft.Draft, fresh bool, restart string) (loop.State, error)
	// Sandbox carries out the actions of ralph_sandbox.
	Sandbox SandboxFunc
}

// Server is an MCP server. Close it when done.
type Server struct {
	options Options
	mcp     *server.MCPServer
	// spawnedBy is set if the client is an agent that ralph started. It is the id of that agent's loop.
	spawnedBy string

	// lifetime is a context that ends when the server is closed. File watchers, and work that outlasts a call, run with
	// this context. The WaitGroup `running` tracks their goroutines.
	lifetime context.Context
	stop     context.CancelFunc
	running  sync.WaitGroup
	// waits is a semaphore that limits how many calls may wait at once. It holds one value for each waiting call.
	waits chan struct{}
	roots roots

	mu       sync.Mutex
	projects map[string]*project
}

// New returns a server. It opens nothing and runs no program.
func New(options Options) *Server {
	options.Wait = cmp.Or(options.Wait, MaxWait)
	s := &Server{
		options:   options,
		spawnedBy: options.Getenv("RALPH_LOOP_ID"),
		waits:     make(chan struct{}, maxWaits),
		projects:  map[string]*project{},
	}
	s.lifetime, s.stop = context.WithCancel(context.Background())

	guide := instructions
	if s.spawnedBy != "" {
		guide = spawnedInstructions
	}
	s.mcp = server.NewMCPServer("ralph", options.Version,
		server.WithInstructions(guide), server.WithToolCapabilities(false), server.WithInputSchemaValidation(),
		server.WithRecovery(), server.WithResourceRecovery(),
		server.WithHooks(&server.Hooks{OnAfterCallTool: []server.OnAfterCallToolFunc{shortenError}}),
	)

	for _, t := range tools() {
		if s.spawnedBy == "" || t.forSpawned {
			s.mcp.AddTool(t.describe(), s.toolHandler(t))
		}
	}
	s.addResources()
	if s.spawnedBy == "" {
		s.addPrompts()
	}
	forgetRoots := func(context.Context, mcp.JSONRPCNotification) {
		s.roots.known.Store(false)
	}
	s.mcp.AddNotificationHandler(mcp.MethodNotificationRootsListChanged, forgetRoots)
	return s
}

// Close stops all work that is under way, including the processes of gates. The loops stay live, and a later call
// continues each loop where it stopped.
func (s *Server) Close() {
	s.mu.Lock()
	s.stop()
	s.mu.Unlock()
	s.running.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.projects {
		p.Close()
	}
}

// spawn runs the function `work` in a goroutine, with a context that ends when the server is closed. Close waits for
// `work` to return, unless the server was already closed when spawn was called.
func (s *Server) spawn(work func(context.Context)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lifetime.Err() != nil {
		go work(s.lifetime)
		return
	}
	s.running.Go(func() { work(s.lifetime) })
}

// reserveWait takes one of the maxWaits slots for waiting calls, and returns the context to wait on. If no slot is
// free, the returned context is already cancelled, so the caller does not wait. The caller must call `done` when the
// wait is over.
func (s *Server) reserveWait(ctx context.Context) (_ context.Context, done func()) {
	select {
	case s.waits <- struct{}{}:
		return ctx, func() { <-s.waits }
	default:
		ctx, cancel := context.WithCancel(ctx)
		cancel()
		return ctx, cancel
	}
}

// toolHandler returns the function with which mcp-go calls a tool. If the tool fails, the function returns a result
// that the model can read, and never a protocol error.
func (s *Server) toolHandler(t tool) server.ToolHandlerFunc {
	return func(ctx context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		ctx, cancel := context.WithTimeout(ctx, s.options.Wait)
		defer cancel()
		stopProgress := s.showProgress(ctx, request)
		defer stopProgress()

		c, err := s.newCall(ctx, request, t.name)
		if err != nil {
			return errorResult(err), nil
		}
		r, err := t.handle(ctx, c, request)
		if question, ok := errors.AsType[*confirmation](err); ok {
			return question.ask(), nil
		}
		if err != nil {
			return errorResult(err), nil
		}

		r = secret.Masked(c.project.Secrets(), r, "Prompt")
		return r.encode(func(data []byte) string { return c.project.saveResult(r.ID, data) }), nil
	}
}

// newCall opens the project that a request names, and returns the [call] that describes the request. If the client is
// an agent that ralph started, newCall refuses a request that names another loop than the agent's own.
func (s *Server) newCall(ctx context.Context, request mcp.CallToolRequest, tool string) (call, error) {
	p, err := s.project(ctx, request.GetString("project", ""))
	if err != nil {
		return call{}, err
	}
	id := request.GetString("loop", "")
	if s.spawnedBy != "" && !strings.HasPrefix(s.spawnedBy, id) && !strings.HasSuffix(s.spawnedBy, id) {
		return call{}, loop.Problemf("a loop's agent can reach only that loop").Fix("leave out `loop`")
	}
	return call{server: s, project: p, tool: tool, loopID: id, person: personOf(ctx, request)}, nil
}

// progressSteps sets how often a waiting tool call sends a progress notification. The interval is the longest allowed
// wait divided by progressSteps.
const progressSteps = 10

// showProgress sends progress notifications during a call, if the client has asked for them. No notification is sent
// after stop returns.
func (s *Server) showProgress(ctx context.Context, request mcp.CallToolRequest) (stop func()) {
	if request.Params.Meta == nil || request.Params.Meta.ProgressToken == nil {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	var sender sync.WaitGroup
	sender.Go(func() {
		ticks := time.Tick(s.options.Wait / progressSteps)
		for step := 1; step < progressSteps; step++ {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
				// A notification only shows that the call is alive, so a failure to send it does no harm.
				_ = s.mcp.SendNotificationToClient(ctx, "notifications/progress", map[string]any{
					"progressToken": request.Params.Meta.ProgressToken,
					"progress":      step,
					"message":       "waiting for the loop",
				})
			}
		}
	})
	return func() {
		cancel()
		sender.Wait()
	}
}
