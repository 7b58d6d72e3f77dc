package install

import "path/filepath"

func vscode(s site, dir string) []part {
	entry, shared := s.server(), copilotHome(s)
	entry.Type = "stdio"
	if s.Project != "" {
		entry.Dir, shared = "${workspaceFolder}", filepath.Join(s.Project, ".github")
	}
	return append(copilotTexts(shared), member(filepath.Join(dir, "mcp.json"), "servers", "ralph", entry))
}

// claudeDesktop starts servers with a bare environment and expands no variables,
// so it gets the values of those that say where things are. None is a secret.
func claudeDesktop(s site, dir string) []part {
	entry := s.server()
	entry.Env = map[string]string{}
	for _, name := range append(locations(), "PATH") {
		if value := s.Getenv(name); value != "" {
			entry.Env[name] = value
		}
	}
	return []part{member(filepath.Join(dir, "claude_desktop_config.json"), "mcpServers", "ralph", entry)}
}

// zedFolder is where Zed keeps the user's settings on that system. On macOS it ignores XDG_CONFIG_HOME.
func zedFolder(s site, system string) string {
	switch system {
	case "darwin":
		return filepath.Join(s.Home, ".config", "zed")
	case "windows":
		return s.application("Zed")
	}
	return s.config("zed")
}

func zed(s site, dir string) []part {
	return []part{member(filepath.Join(dir, "settings.json"), "context_servers", "ralph", s.server())}
}
