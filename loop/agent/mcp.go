package agent

import "errors"

// MCPServer describes an MCP server: either a command that starts the server, or the URL at which it runs.
type MCPServer struct {
	Name    string
	Command string
	Args    []string
	Env     map[string]string
	URL     string
	Headers map[string]string
	// SSE says that the server at URL uses the older transport of server-sent events, and not streamable HTTP.
	SSE bool
	// Tools, if set, lists the only tools of the server that the agent may use. [Backend.LimitsTools] says whether a
	// CLI enforces the list.
	Tools []string
}

// mcpEntry is a server's entry in the settings of most CLIs.
type mcpEntry struct {
	Type    string            `json:"type,omitempty"`
	Command string            `json:"command,omitempty"`
	Args    []string          `json:"args,omitzero"`
	Env     map[string]string `json:"env,omitempty"`
	URL     string            `json:"url,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`

	// AlwaysLoad is for Claude Code, Trust for Gemini CLI, Exposure for pi, and Tools for Copilot. Each lets that CLI's
	// agent use the server's tools from the start of the run.
	AlwaysLoad bool     `json:"alwaysLoad,omitempty"`
	Trust      bool     `json:"trust,omitempty"`
	Exposure   string   `json:"exposure,omitempty"`
	Tools      []string `json:"tools,omitempty"`
}

type mcpConfig struct {
	Servers map[string]mcpEntry `json:"mcpServers"`
}

// mcpEntries returns an entry for each server, by name. Each entry starts as a copy of base, which holds the fields
// that are particular to the CLI.
func mcpEntries(servers []MCPServer, base mcpEntry) map[string]mcpEntry {
	entries := make(map[string]mcpEntry, len(servers))
	for _, server := range servers {
		entry := base
		if server.Tools != nil && base.Tools != nil {
			entry.Tools = server.Tools
		}
		if server.URL == "" {
			entry.Type = "stdio"
			entry.Command = server.Command
			entry.Args = append([]string{}, server.Args...)
			entry.Env = server.Env
		} else {
			entry.Type = "http"
			if server.SSE {
				entry.Type = "sse"
			}
			entry.URL = server.URL
			entry.Headers = server.Headers
		}
		entries[server.Name] = entry
	}
	return entries
}

// refuseSSE returns an error if a server uses server-sent events. It is for a CLI that lacks that transport.
func refuseSSE(servers []MCPServer) error {
	for _, server := range servers {
		if server.SSE {
			return errors.New("it cannot reach MCP server " + server.Name +
				` over sse: give the server's "http" address`)
		}
	}
	return nil
}
