package runner

import (
	"strings"

	"ralph/loop"
	"ralph/loop/agent"
	"ralph/loop/store"
)

// equip returns the MCP servers for a turn's agent: ralph's own, and the user's.
func (r Runner) equip(s loop.State, turn loop.Turn) []agent.MCPServer {
	// ralph's server is given the loop's variables explicitly, because some agent CLIs pass almost none of their
	// environment on to an MCP server.
	env := map[string]string{}
	for _, entry := range s.Env(turn, turn.Role()) {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	env["RALPH_STATE_DIR"], _ = store.StateDir(r.Getenv)
	own := agent.MCPServer{Name: "ralph", Command: r.Executable, Args: []string{"mcp", "-C", s.Project}, Env: env}
	servers := []agent.MCPServer{own}
	for _, server := range r.Settings.MCPServers {
		server = server.Expand(r.Getenv)
		servers = append(servers, agent.MCPServer{
			Name: server.Name, Command: server.Command, Args: server.Args, Env: server.Env,
			URL: server.URL, Headers: server.Headers, SSE: server.Type == "sse", Tools: server.Tools,
		})
	}
	return servers
}

// preTool returns the command line of the hook that a backend runs before each tool call. The hook passes the tool call
// to the user's pre-tool script.
func (r Runner) preTool(backend string) []string {
	return []string{r.Executable, "hook", backend, "pre-tool", "-C", r.Loop.Project.Root}
}
