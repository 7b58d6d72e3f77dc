package install

import (
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"ralph/loop"
	"ralph/loop/folder"
)

// client is an agent CLI or an editor that ralph can be connected to.
type client struct {
	name string
	// programs are the names of the client's programs. Finding one on PATH shows that the client is on this machine.
	programs []string
	// userDir returns the folder in which the client keeps the user's own settings, as opposed to a project's settings.
	userDir func(site) string
	// projectDir is the client's folder in a project. It is empty if the client reads no settings from a project.
	projectDir string
	// parts returns the files and settings that ralph installs for the client. The parameter `dir` is the client's
	// settings folder, either the user's own or a project's.
	parts func(s site, dir string) []part
	// next tells the user what to do after the installation.
	next string
}

const tryLoop = "start a new session and type /ralph:loop TASK"

func clients() []client {
	return []client{
		{
			name: "claude", programs: []string{"claude"}, parts: claude, projectDir: ".claude",
			userDir: func(s site) string { return s.folder("CLAUDE_CONFIG_DIR", ".claude") },
			next:    tryLoop,
		},
		{
			name: "codex", programs: []string{"codex"}, parts: codex, projectDir: ".codex",
			userDir: func(s site) string { return s.folder("CODEX_HOME", ".codex") },
			next:    "start Codex, approve ralph's hooks with /hooks, and type $ralph:loop TASK",
		},
		{
			name: "gemini", programs: []string{"gemini"}, parts: gemini, projectDir: ".gemini",
			userDir: func(s site) string { return filepath.Join(s.folder("GEMINI_CLI_HOME"), ".gemini") },
			next:    tryLoop,
		},
		{
			name: "copilot", programs: []string{"copilot"}, parts: copilot, projectDir: ".github",
			userDir: copilotHome,
			next:    tryLoop + " (Copilot allows it 9 iterations)",
		},
		{
			name: "cursor", programs: []string{"cursor", "cursor-agent"}, parts: cursor, projectDir: ".cursor",
			userDir: func(s site) string { return filepath.Join(s.Home, ".cursor") },
			next:    "open a new chat and type /ralph-loop TASK",
		},
		{
			name: "vscode", programs: []string{"code"}, parts: vscode, projectDir: ".vscode",
			userDir: func(s site) string { return filepath.Join(s.application("Code"), "User") },
			next:    "trust the ralph server when VS Code asks, then ask the agent to start a ralph loop",
		},
		{
			name: "claude-desktop", parts: claudeDesktop,
			userDir: func(s site) string { return s.application("Claude") },
			next:    "restart Claude Desktop, then ask it to start a ralph loop in a folder that you name",
		},
		{
			name: "zed", programs: []string{"zed", "zeditor"}, parts: zed, projectDir: ".zed",
			userDir: func(s site) string { return zedFolder(s, runtime.GOOS) },
			next:    "ask Zed's agent to start a ralph loop",
		},
		{
			name: "opencode", programs: []string{"opencode"}, parts: opencode, projectDir: ".opencode",
			userDir: func(s site) string { return s.config("opencode") },
			next:    "start a new session and ask it to start a ralph loop",
		},
	}
}

// Clients lists the names of the clients that [Install] accepts.
func Clients() []string {
	var names []string
	for _, c := range clients() {
		names = append(names, c.name)
	}
	return names
}

// choose returns the clients with the given names. If there are no names, it returns each client for which isDefault is
// true. For an installation in a project, only clients that read a project's settings can be chosen.
func choose(names []string, s site, isDefault func(client) bool) ([]client, error) {
	for _, name := range names {
		if !slices.Contains(Clients(), name) {
			return nil, loop.Problemf("unknown client %q", name).Fix("name one of %s", strings.Join(Clients(), ", "))
		}
	}
	var chosen []client
	for _, c := range clients() {
		named := slices.Contains(names, c.name)
		fits := s.Project == "" || c.projectDir != ""
		if named && !fits {
			return nil, loop.Problemf("%s reads no settings from a project", c.name).Fix("leave out --project")
		}
		if named || len(names) == 0 && fits && isDefault(c) {
			chosen = append(chosen, c)
		}
	}
	return chosen, nil
}

// isOnMachine reports whether one of the client's programs is on PATH, or its folder of user settings exists.
func (c client) isOnMachine(s site) bool {
	if slices.ContainsFunc(c.programs, func(name string) bool { return len(s.onPath(name)) > 0 }) {
		return true
	}
	return folder.Exists(c.userDir(s))
}

func (c client) dir(s site) string {
	if s.Project != "" {
		return filepath.Join(s.Project, c.projectDir)
	}
	return c.userDir(s)
}
