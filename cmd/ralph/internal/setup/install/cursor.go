package install

import (
	"path/filepath"
	"slices"

	"ralph/hooks"
)

type cursorHook struct {
	Command string `json:"command"`
	Timeout int    `json:"timeout"`
	// LoopLimit is written as null at a stop, which lifts the cap of 5 follow-ups.
	LoopLimit **int `json:"loop_limit,omitempty"`
}

func cursor(s site, dir string) []part {
	entry := s.server()
	entry.Env = map[string]string{"CLAUDE_PROJECT_DIR": "${workspaceFolder}"} // a server may be started in any folder
	return slices.Concat(
		[]part{member(filepath.Join(dir, "mcp.json"), "mcpServers", "ralph", entry)},
		hookItems(filepath.Join(dir, "hooks.json"), "cursor", "{\n  \"version\": 1\n}\n", func(event hooks.Event) cursorHook {
			hook := cursorHook{Command: s.hookCommand("cursor", event, "1"), Timeout: int(event.Timeout().Seconds())}
			if event == hooks.Stop {
				hook.LoopLimit = new(*int)
			}
			return hook
		}),
		commands(filepath.Join(dir, "skills"), "ralph-"),
		skills(filepath.Join(dir, "skills"), "ralph-"),
		agents(dir, "cursor", func(t text) string {
			return t.named(t.ifReads("readonly: true")...)
		}),
	)
}
