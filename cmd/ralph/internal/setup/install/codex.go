package install

import (
	"path/filepath"
	"slices"
	"time"
)

type codexServer struct {
	Command string   `toml:"command"`
	Args    []string `toml:"args"`
	Forward []string `toml:"env_vars,multiline"`
}

type codexAgent struct {
	Name         string `toml:"name"`
	Description  string `toml:"description"`
	Sandbox      string `toml:"sandbox_mode,omitempty"`
	Instructions string `toml:"developer_instructions,multiline"`
}

// codex returns the files and settings to install for Codex. They do not mark ralph's hooks as trusted, because only
// the user should approve code that runs at every turn.
func codex(s site, dir string) []part {
	table := part{
		File: filepath.Join(dir, "config.toml"), Form: tomlTable, At: []string{"mcp_servers"}, Key: "ralph",
		Text: "[mcp_servers.ralph]\n" + tomlOf(codexServer{s.command, s.server().Args, forwarded()}),
	}
	slash := commands(filepath.Join(dir, "skills"), "ralph:")
	for _, command := range slices.Clone(slash) {
		policy := filepath.Join(filepath.Dir(command.File), "agents", "openai.yaml")
		slash = append(slash, filePart(policy, "policy:\n  allow_implicit_invocation: false\n"))
	}
	return slices.Concat(
		[]part{table},
		hookItems(filepath.Join(dir, "hooks.json"), "codex", "{}\n", s.hookGroups("codex", time.Second)),
		slash,
		skills(filepath.Join(dir, "skills"), "ralph-"),
		agents(dir, "codex", func(t text) string {
			agent := codexAgent{Name: t.name, Description: t.description, Instructions: t.body}
			if t.isReadOnly() {
				agent.Sandbox = "read-only"
			}
			return tomlOf(agent)
		}),
	)
}
