package install

import (
	"path/filepath"
	"slices"
)

type opencodeServer struct {
	Type    string   `json:"type"`
	Command []string `json:"command"`
}

func opencode(s site, dir string) []part {
	settings := filepath.Join(dir, "opencode.json")
	if exists(settings + "c") {
		settings += "c"
	}
	return slices.Concat(
		[]part{member(settings, "mcp", "ralph", opencodeServer{"local", append([]string{s.command}, s.server().Args...)})},
		skills(filepath.Join(dir, "skills"), "ralph-"),
		agents(dir, "opencode", func(t text) string {
			if t.name == "plan" || t.name == "explore" {
				return "" // a file of that name would replace OpenCode's own
			}
			return t.markdown(t.ifReads("permission: {edit: deny, bash: deny}")...)
		}),
	)
}
