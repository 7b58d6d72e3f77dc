package install

import (
	"path/filepath"
	"slices"

	"ralph/loop/folder"
)

type opencodeServer struct {
	Type    string   `json:"type"`
	Command []string `json:"command"`
}

func opencode(s site, dir string) []part {
	settings := filepath.Join(dir, "opencode.json")
	if folder.Exists(settings + "c") {
		settings += "c"
	}
	entry := opencodeServer{Type: "local", Command: append([]string{s.command}, s.server().Args...)}
	return slices.Concat(
		[]part{memberPart(settings, "mcp", "ralph", entry)},
		skills(filepath.Join(dir, "skills"), "ralph-"),
		agents(dir, "opencode", func(t text) string {
			if t.name == "plan" || t.name == "explore" {
				return "" // OpenCode has built-in agents with these names, which ralph's files would replace.
			}
			return t.markdown(t.ifReadOnly("permission: {edit: deny, bash: deny}")...)
		}),
	)
}
