package install

import "path/filepath"

func vscode(s site, dir string) []part {
	entry := s.server()
	entry.Type = "stdio"
	copilotDir := copilotHome(s)
	if s.Project != "" {
		entry.Dir = "${workspaceFolder}"
		copilotDir = filepath.Join(s.Project, ".github")
	}
	return append(copilotTexts(copilotDir), memberPart(filepath.Join(dir, "mcp.json"), "servers", "ralph", entry))
}

// claudeDesktop returns the MCP server entry to install for Claude Desktop, which starts servers with a bare
// environment and expands no variables. So the entry holds the current values of PATH and of the variables that locate
// folders and Docker. None of these values is a secret.
func claudeDesktop(s site, dir string) []part {
	entry := s.server()
	entry.Env = map[string]string{}
	for _, name := range append(locations(), "PATH") {
		if value := s.Getenv(name); value != "" {
			entry.Env[name] = value
		}
	}
	return []part{memberPart(filepath.Join(dir, "claude_desktop_config.json"), "mcpServers", "ralph", entry)}
}

// zedFolder returns the folder of the user's Zed settings. The parameter `system` is a value of runtime.GOOS. On macOS,
// Zed ignores XDG_CONFIG_HOME.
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
	return []part{memberPart(filepath.Join(dir, "settings.json"), "context_servers", "ralph", s.server())}
}
