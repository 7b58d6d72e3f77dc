package install

import (
	"path/filepath"
	"slices"
	"time"

	"ralph/hooks"
)

type geminiCommand struct {
	Description string `toml:"description"`
	Prompt      string `toml:"prompt,multiline"`
}

// gemini returns the files and settings to install for Gemini CLI. When ralph is installed for the user, they form an
// extension. A project cannot hold an extension, so in a project they go into its own settings and folders.
func gemini(s site, dir string) []part {
	// Gemini CLI hides environment variables that look secret from an MCP server, unless the server's settings list
	// them. So every variable that can hold an agent's credentials is listed.
	entry := s.server()
	entry.Env = map[string]string{}
	for _, name := range credentials() {
		entry.Env[name] = "${" + name + "}"
	}
	groups := s.hookGroups("gemini", time.Millisecond)
	var parts []part
	if s.Project == "" {
		dir = filepath.Join(dir, "extensions", "ralph")
		extension := newManifest()
		extension.Servers = map[string]server{"ralph": entry}
		parts = []part{
			jsonFilePart(filepath.Join(dir, "gemini-extension.json"), extension),
			hookFile(filepath.Join(dir, "hooks", "hooks.json"), "gemini", 0, groups),
		}
	} else {
		settings := filepath.Join(dir, "settings.json")
		parts = hookItems(settings, "gemini", "{}\n", groups)
		parts = append(parts, memberPart(settings, "mcpServers", "ralph", entry))
	}
	for _, t := range texts("commands") {
		command := geminiCommand{t.description, hooks.Expansion(t.name, t.body, "{{args}}")}
		parts = append(parts, filePart(filepath.Join(dir, "commands", "ralph", t.name+".toml"), tomlOf(command)))
	}
	return slices.Concat(
		parts,
		skills(filepath.Join(dir, "skills"), "ralph-"),
		agents(dir, "gemini", func(t text) string {
			return t.markdownWithName(t.ifReadOnly("tools: [read_file, glob, grep_search, list_directory]")...)
		}),
	)
}
