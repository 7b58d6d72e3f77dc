package install

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"ralph/loop"
)

// client is an agent or an editor.
type client struct {
	name string
	// programs, or the user's folder, show that it is on this machine.
	programs []string
	user     func(site) string
	// project is its folder in a project; empty if it reads none.
	project string
	// parts is what goes into dir, one of those two folders.
	parts func(s site, dir string) []part
	next  string
}

const tryLoop = "start a new session and type /ralph:loop TASK"

func clients() []client {
	return []client{
		{"claude", []string{"claude"}, func(s site) string { return s.folder("CLAUDE_CONFIG_DIR", ".claude") },
			".claude", claude, tryLoop},
		{"codex", []string{"codex"}, func(s site) string { return s.folder("CODEX_HOME", ".codex") },
			".codex", codex, "start Codex, approve ralph's hooks with /hooks, and type $ralph:loop TASK"},
		{"gemini", []string{"gemini"}, func(s site) string { return filepath.Join(s.folder("GEMINI_CLI_HOME"), ".gemini") },
			".gemini", gemini, tryLoop},
		{"copilot", []string{"copilot"}, copilotHome,
			".github", copilot, tryLoop + " (Copilot allows it 9 iterations)"},
		{"cursor", []string{"cursor", "cursor-agent"}, func(s site) string { return filepath.Join(s.Home, ".cursor") },
			".cursor", cursor, "open a new chat and type /ralph-loop TASK"},
		{"vscode", []string{"code"}, func(s site) string { return filepath.Join(s.application("Code"), "User") },
			".vscode", vscode, "trust the ralph server when VS Code asks, then ask the agent to start a ralph loop"},
		{"claude-desktop", nil, func(s site) string { return s.application("Claude") },
			"", claudeDesktop, "restart Claude Desktop, then ask it to start a ralph loop in a folder that you name"},
		{"zed", []string{"zed", "zeditor"}, func(s site) string { return zedFolder(s, runtime.GOOS) },
			".zed", zed, "ask Zed's agent to start a ralph loop"},
		{"opencode", []string{"opencode"}, func(s site) string { return s.config("opencode") },
			".opencode", opencode, "start a new session and ask it to start a ralph loop"},
	}
}

// Clients lists the names that Install takes.
func Clients() []string {
	var names []string
	for _, c := range clients() {
		names = append(names, c.name)
	}
	return names
}

// choose returns the named clients or, if none is named, those that fit the scope and pass the test.
func choose(names []string, s site, test func(client) bool) ([]client, error) {
	for _, name := range names {
		if !slices.Contains(Clients(), name) {
			return nil, loop.Problemf("unknown client %q", name).Fix("name one of %s", strings.Join(Clients(), ", "))
		}
	}
	var chosen []client
	for _, c := range clients() {
		named, fits := slices.Contains(names, c.name), s.Project == "" || c.project != ""
		if named && !fits {
			return nil, loop.Problemf("%s reads no settings from a project", c.name).Fix("leave out --project")
		}
		if named || len(names) == 0 && fits && test(c) {
			chosen = append(chosen, c)
		}
	}
	return chosen, nil
}

func (c client) found(s site) bool {
	if slices.ContainsFunc(c.programs, func(name string) bool { return len(s.onPath(name)) > 0 }) {
		return true
	}
	return exists(c.user(s))
}

func (c client) dir(s site) string {
	if s.Project != "" {
		return filepath.Join(s.Project, c.project)
	}
	return c.user(s)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
