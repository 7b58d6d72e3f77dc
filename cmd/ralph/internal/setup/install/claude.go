package install

import (
	"path/filepath"
	"slices"
	"time"

	"ralph/hooks"
)

// manifest describes a plugin or an extension.
type manifest struct {
	Name        string            `json:"name,omitempty"`
	Version     string            `json:"version,omitempty"`
	Description string            `json:"description,omitempty"`
	Servers     map[string]server `json:"mcpServers,omitempty"`
}

// newManifest has a fixed version: the files are replaced in place, and no client fetches them.
func newManifest() manifest {
	return manifest{Name: "ralph", Version: "1.0.0", Description: "Run the agent in a loop until the work is proven done"}
}

// claude is a plugin in the skills folder, which Claude Code loads with no
// marketplace, and one setting that lifts its cap of 8 blocked stops.
func claude(s site, dir string) []part {
	plugin := filepath.Join(dir, "skills", "ralph")
	uncap := member(filepath.Join(dir, "settings.json"), "env", hooks.ClaudeCapVariable, "0")
	uncap.Common = true
	return slices.Concat(
		[]part{
			uncap,
			wholeJSON(filepath.Join(plugin, ".claude-plugin", "plugin.json"), newManifest()),
			wholeJSON(filepath.Join(plugin, ".mcp.json"), manifest{Servers: map[string]server{"ralph": s.server()}}),
			hookFile(filepath.Join(plugin, "hooks", "hooks.json"), "claude", 0, s.hookGroups("claude", time.Second)),
		},
		commands(filepath.Join(plugin, "skills"), ""),
		skills(filepath.Join(plugin, "skills"), ""),
		agents(plugin, "claude", func(t text) string {
			return t.named(t.ifReads("tools: Read, Grep, Glob")...)
		}),
	)
}
