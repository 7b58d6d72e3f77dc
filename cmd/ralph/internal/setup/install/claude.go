package install

import (
	"path/filepath"
	"slices"
	"time"

	"ralph/hooks"
)

// manifest is the JSON file that describes a plugin of Claude Code, or an extension of Gemini CLI.
type manifest struct {
	Name        string            `json:"name,omitempty"`
	Version     string            `json:"version,omitempty"`
	Description string            `json:"description,omitempty"`
	Servers     map[string]server `json:"mcpServers,omitempty"`
}

// newManifest returns the manifest of ralph's plugin. The version never changes, because install replaces the files in
// place and no client downloads them.
func newManifest() manifest {
	return manifest{
		Name: "ralph", Version: "1.0.0", Description: "Run the agent in a loop until the work is proven done",
	}
}

// claude returns the files and settings to install for Claude Code. They are a plugin, and one setting that lets a stop
// hook keep the agent working more than 8 times in a row. The plugin goes into the skills folder, from which Claude
// Code loads it without a marketplace.
func claude(s site, dir string) []part {
	plugin := filepath.Join(dir, "skills", "ralph")
	uncap := memberPart(filepath.Join(dir, "settings.json"), "env", hooks.ClaudeCapVariable, "0")
	uncap.MayBeUsers = true
	return slices.Concat(
		[]part{
			uncap,
			jsonFilePart(filepath.Join(plugin, ".claude-plugin", "plugin.json"), newManifest()),
			jsonFilePart(filepath.Join(plugin, ".mcp.json"), manifest{Servers: map[string]server{"ralph": s.server()}}),
			hookFile(filepath.Join(plugin, "hooks", "hooks.json"), "claude", 0, s.hookGroups("claude", time.Second)),
		},
		commands(filepath.Join(plugin, "skills"), ""),
		skills(filepath.Join(plugin, "skills"), ""),
		agents(plugin, "claude", func(t text) string {
			return t.markdownWithName(t.ifReadOnly("tools: Read, Grep, Glob")...)
		}),
	)
}
