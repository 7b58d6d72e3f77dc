// Package mcpserver offers ralph's verbs over the Model Context Protocol. It is
// the only importer of mcp-go.
//
// One table, in tools.go, feeds registration, validation and docs/mcp-tools.md.
// A connection holds no state: loops are on disk, and any other process may move
// them. What can outlast a call runs in a singleFlight (flight.go), on the server's context.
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

// MaxWait is the longest that a call may wait. With the time to answer, it stays
// under 25 s, which is within the time-out of every known client.
const MaxWait = 22 * time.Second

// Options are the server's ties to its process.
type Options struct {
	Version string
	// Dir is the project that the user named, if any, and WorkDir the process's folder.
	Dir, WorkDir string
	Getenv       func(string) string
	Log          zerolog.Logger
	// Wait replaces MaxWait if it is set.
	Wait time.Duration

	// Open returns the project that holds dir. It must be cheap.
	Open func(dir string) (*control.Project, error)
	// Detach hands a loop to a runner that outlives the server, and returns its state once it has started.
	// Fresh is that of Start. Restart, if it is set, is the id of the loop to continue.
	Detach func(ctx context.Context, p *control.Project, d draft.Draft, fresh bool, restart string) (loop.State, error)
	// Sandbox carries out an action of ralph_sandbox. Approve is asked about what the devcontainer wants of the host.
	Sandbox func(ctx context.Context, p *control.Project, action SandboxAction, approve func([]string) bool) (SandboxState, error)
}

// Server is an MCP server. Close it when done.
type Server struct {
	options Options
	mcp     *server.MCPServer
	// spawnedBy is the id of the loop whose agent is the client, if ralph spawned that agent.
	spawnedBy string

	// life ends with the server. Checks and watchers run on it, and are counted in running.
	life    context.Context
	end     context.CancelFunc
	running sync.WaitGroup
	// waits holds a token for each call that is waiting.
	waits chan struct{}
	roots roots

	mu       sync.Mutex
	projects map[string]*project
}

// New returns a server. It opens nothing and runs no program.
func New(options Options) *Server {
	options.Wait = cmp.Or(options.Wait, MaxWait)
	s := &Server{
		options: options, spawnedBy: options.Getenv("RALPH_LOOP_ID"),
		waits: make(chan struct{}, maxWaits), projects: map[string]*project{},
	}
	s.life, s.end = context.WithCancel(context.Background())
	guide := instructions
	if s.spawnedBy != "" {
		guide = spawnedInstructions
	}
	s.mcp = server.NewMCPServer("ralph", options.Version,
		server.WithInstructions(guide), server.WithToolCapabilities(false), server.WithInputSchemaValidation(),
		server.WithRecovery(), server.WithResourceRecovery(),
		server.WithHooks(&server.Hooks{OnAfterCallTool: []server.OnAfterCallToolFunc{boundFailure}}),
	)
	for _, t := range tools() {
		if s.spawnedBy == "" || t.forSpawned {
			s.mcp.AddTool(t.describe(), s.handler(t))
		}
	}
	s.addResources()
	if s.spawnedBy == "" {
		s.addPrompts()
	}
	s.mcp.AddNotificationHandler(mcp.MethodNotificationRootsListChanged, func(context.Context, mcp.JSONRPCNotification) { s.roots.fresh.Store(false) })
	return s
}

// Close stops every check and its processes. The loops stay live, and a later call takes each up where it stopped.
func (s *Server) Close() {
	s.mu.Lock()
	s.end()
	s.mu.Unlock()
	s.running.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.projects {
		p.Close()
	}
}

// spawn runs work on the server's context, and has Close wait for it.
func (s *Server) spawn(work func(context.Context)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.life.Err() != nil {
		go work(s.life)
		return
	}
	s.running.Go(func() { work(s.life) })
}

// mayWait returns ctx, or one that has ended if too many calls are waiting already. Call done when the wait is over.
func (s *Server) mayWait(ctx context.Context) (_ context.Context, done func()) {
	select {
	case s.waits <- struct{}{}:
		return ctx, func() { <-s.waits }
	default:
		ctx, cancel := context.WithCancel(ctx)
		cancel()
		return ctx, cancel
	}
}

// handler adapts a tool to mcp-go. Every failure becomes a result that the model can read.
func (s *Server) handler(t tool) server.ToolHandlerFunc {
	return func(ctx context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		ctx, cancel := context.WithTimeout(ctx, s.options.Wait)
		defer cancel()
		defer s.showProgress(ctx, request)()
		p, err := s.project(ctx, request.GetString("project", ""))
		if err != nil {
			return failure(err), nil
		}
		c := call{server: s, project: p, tool: t.name, loop: request.GetString("loop", ""), person: personOf(ctx, request)}
		if s.spawnedBy != "" && c.loop != "" && !strings.HasPrefix(s.spawnedBy, c.loop) && !strings.HasSuffix(s.spawnedBy, c.loop) {
			return failure(loop.Problemf("a loop's agent can reach only that loop").Fix("leave out `loop`")), nil
		}
		r, err := t.call(ctx, c, request)
		if q, isQuestion := errors.AsType[*question](err); isQuestion {
			return q.ask(), nil
		}
		if err != nil {
			return failure(err), nil
		}
		r = secret.Masked(p.Secrets(), r, "Prompt")
		return r.encode(func(data []byte) string { return p.save(r.ID, data) }), nil
	}
}

// progressSteps is how many notifications a call that waits to its end gets.
const progressSteps = 10

// showProgress tells a client that asked for it that its call is alive. None is sent after stop returns.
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
				// A lost notification loses nothing.
				_ = s.mcp.SendNotificationToClient(ctx, "notifications/progress", map[string]any{
					"progressToken": request.Params.Meta.ProgressToken, "progress": step, "message": "waiting for the loop",
				})
			}
		}
	})
	return func() {
		cancel()
		sender.Wait()
	}
}
