package runner

import (
	"strings"

	"ralph/loop"
	"ralph/loop/agent"
	"ralph/loop/control"
	"ralph/loop/store"
)

// equip attaches ralph's own tools and the user's servers to one turn's agent.
func (r Runner) equip(s loop.State, turn loop.Turn) control.AgentTools {
	// Some CLIs give a server almost no environment.
	env := map[string]string{}
	for _, entry := range s.Env(turn, turn.Role()) {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	env["RALPH_STATE_DIR"], _ = store.StateDir(r.Getenv)
	tools := control.AgentTools{
		MCPServers: []agent.MCPServer{{Name: "ralph", Command: r.Executable, Args: []string{"mcp", "-C", s.Project}, Env: env}},
	}
	for _, server := range r.Settings.MCPServers {
		server = server.Expand(r.Getenv)
		tools.MCPServers = append(tools.MCPServers, agent.MCPServer{
			Name: server.Name, Command: server.Command, Args: server.Args, Env: server.Env,
			URL: server.URL, Headers: server.Headers, SSE: server.Type == "sse", Tools: server.Tools,
		})
	}
	if r.PreTool {
		tools.PreTool = []string{r.Executable, "hook", s.Contract.Agents[turn.Agent].Backend, "pre-tool", "-C", s.Project}
	}
	return tools
}
