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

// gemini is an extension for the user. A project cannot hold one, so there the
// same things go into its settings and folders.
func gemini(s site, dir string) []part {
	// Gemini hides from a server the variables that look secret, unless they are named.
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
			wholeJSON(filepath.Join(dir, "gemini-extension.json"), extension),
			hookFile(filepath.Join(dir, "hooks", "hooks.json"), "gemini", 0, groups),
		}
	} else {
		settings := filepath.Join(dir, "settings.json")
		parts = append(hookItems(settings, "gemini", "{}\n", groups), member(settings, "mcpServers", "ralph", entry))
	}
	for _, t := range texts("commands") {
		command := geminiCommand{t.description, hooks.Expansion(t.name, t.body, "{{args}}")}
		parts = append(parts, whole(filepath.Join(dir, "commands", "ralph", t.name+".toml"), tomlOf(command)))
	}
	return slices.Concat(
		parts,
		skills(filepath.Join(dir, "skills"), "ralph-"),
		agents(dir, "gemini", func(t text) string {
			return t.named(t.ifReads("tools: [read_file, glob, grep_search, list_directory]")...)
		}),
	)
}
