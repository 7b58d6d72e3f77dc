package install

import (
	"path/filepath"
	"slices"

	"ralph/hooks"
)

type copilotHook struct {
	Type    string `json:"type"`
	Command string `json:"bash"`
	Timeout int    `json:"timeoutSec"`
}

func copilotHome(s site) string { return s.folder("COPILOT_HOME", ".copilot") }

func copilot(s site, dir string) []part {
	servers := filepath.Join(dir, "mcp-config.json")
	if s.Project != "" {
		servers = filepath.Join(dir, "mcp.json")
	}
	entry := s.server()
	entry.Type = "stdio"
	entry.Tools = []string{"*"} // This offers all of ralph's tools to the model. It does not approve any of them.
	return slices.Concat(
		[]part{
			memberPart(servers, "mcpServers", "ralph", entry),
			// Copilot denies a tool call if its hook fails in any way. So each hook's shell command is made to exit
			// with 0 even if ralph fails.
			hookFile(filepath.Join(dir, "hooks", "ralph.json"), "copilot", 1, func(event hooks.Event) copilotHook {
				return copilotHook{"command", s.hookCommand("copilot", event, "0"), int(event.Timeout().Seconds())}
			}),
		},
		commands(filepath.Join(dir, "skills"), "ralph:"),
		copilotTexts(dir),
	)
}

// copilotTexts returns the skills and custom agents, which Copilot reads both in the terminal and in VS Code.
func copilotTexts(dir string) []part {
	return append(
		skills(filepath.Join(dir, "skills"), "ralph-"),
		agents(dir, "copilot", func(t text) string {
			return t.markdownWithName(t.ifReadOnly("tools: [read, search]")...)
		})...,
	)
}
