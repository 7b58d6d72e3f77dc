package install

import (
	"path/filepath"
	"slices"

	"ralph/hooks"
)

type cursorHook struct {
	Command string `json:"command"`
	Timeout int    `json:"timeout"`
	// LoopLimit is set only for the stop hook, where a JSON null lifts Cursor's limit of 5 follow-up prompts. It is a
	// double pointer so that it can be either omitted (nil) or written as null (a pointer to nil).
	LoopLimit **int `json:"loop_limit,omitempty"`
}

func cursor(s site, dir string) []part {
	entry := s.server()
	// The MCP server is told the project's folder through a variable, because Cursor may start the server in any
	// folder. The server reads CLAUDE_PROJECT_DIR whichever client started it.
	entry.Env = map[string]string{"CLAUDE_PROJECT_DIR": "${workspaceFolder}"}
	hookFor := func(event hooks.Event) cursorHook {
		hook := cursorHook{Command: s.hookCommand("cursor", event, "1"), Timeout: int(event.Timeout().Seconds())}
		if event == hooks.Stop {
			hook.LoopLimit = new(*int)
		}
		return hook
	}
	return slices.Concat(
		[]part{memberPart(filepath.Join(dir, "mcp.json"), "mcpServers", "ralph", entry)},
		hookItems(filepath.Join(dir, "hooks.json"), "cursor", "{\n  \"version\": 1\n}\n", hookFor),
		commands(filepath.Join(dir, "skills"), "ralph-"),
		skills(filepath.Join(dir, "skills"), "ralph-"),
		agents(dir, "cursor", func(t text) string {
			return t.markdownWithName(t.ifReadOnly("readonly: true")...)
		}),
	)
}
