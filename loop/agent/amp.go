package agent

import (
	"strings"
	"time"

	"ralph/loop"
)

// amp has been run as far as the CLI goes without its service. The format of its events is from its manual.
func amp() Backend {
	return Backend{
		Name: "amp", Title: "Amp", Program: "amp", Package: "@ampcode/cli",
		APIKeys:     []string{"AMP_API_KEY"},
		Settings:    []string{"AMP_URL"},
		Login:       Login{Command: []string{"amp", "login"}, Dir: ".local/share/amp", File: "secrets.json"},
		Hosts:       []string{"ampcode.com"},
		Stall:       30 * time.Minute,
		can:         deniesTools | setsEffort | reportsTokens | attachesMCP,
		accessFlags: []string{"--dangerously-allow-all"},
		launch:      launchAmp, parse: parseClaude, parseLog: parseAmpLog,
		endpoint: endpointFrom("AMP_URL", "https://ampcode.com"),
	}
}

type ampSettings struct {
	AllowAll    bool      `json:"amp.dangerouslyAllowAll"`
	Enable      []string  `json:"amp.tools.enable,omitempty"`
	Disable     []string  `json:"amp.tools.disable,omitempty"`
	Permissions []ampRule `json:"amp.permissions,omitempty"`
}

// ampRule is one of Amp's permissions. The first that matches a call decides it.
type ampRule struct {
	Tool    string `json:"tool"`
	Matches struct {
		Command string `json:"command"`
	} `json:"matches,omitzero"`
	Action  string `json:"action"`
	Message string `json:"message,omitempty"`
}

// ampReader are the settings for read access. Amp reads files only through its shell, so that may run the programs
// that can do nothing but read, with none of the characters that would redirect them or start another.
func ampReader() ampSettings {
	const readers = "cat|ls|grep|head|tail|wc"
	reading := ampRule{Tool: "shell_command", Action: "allow"}
	// Amp lets ^ and $ match at each line, so the pattern finds the two ends of the command in another way.
	reading.Matches.Command = `/(?<![\s\S])(` + readers + ")( [^;&|<>$`()" + `\n\r]*)?(?![\s\S])/`
	rest := ampRule{
		Tool: "*", Action: "reject",
		Message: "You may only read. Run one of " + readers + " at a time, with no pipes, brackets or variables.",
	}
	return ampSettings{Enable: []string{reading.Tool}, Permissions: []ampRule{reading, rest}}
}

func launchAmp(l *launch) {
	l.add("-x", "--stream-json")
	l.option("--mode", l.Agent.Effort)
	l.setenv("AMP_SKIP_UPDATE_CHECK", "1")
	settings := ampSettings{AllowAll: true}
	if l.access != loop.AccessFull {
		settings = ampReader()
		l.add("--plugin-ready-timeout", "60") // A plugin of Amp's own enforces the permissions.
	}
	settings.Disable = l.Permissions.DenyTools
	// The file replaces the user's settings, so the flag is better where it is enough.
	if settings.AllowAll && len(settings.Disable) == 0 {
		l.add("--dangerously-allow-all")
	} else {
		l.add("--settings-file", l.file("settings.json", toJSON(settings)))
	}
	if len(l.MCPServers) > 0 {
		l.add("--mcp-config", l.file("mcp.json", toJSON(ampServers(l))))
	}
}

// parseAmpLog stops an Amp that has no key, since it would wait for someone to log in with a browser.
func parseAmpLog(t *transcript, line string) {
	if strings.Contains(line, "Starting login flow") {
		t.halt(loop.Ending{Kind: loop.Denied, Detail: "Amp is not logged in", Fix: "run `amp login`, or set AMP_API_KEY"})
	}
}

// ampServers has no "type" in its entries, because Amp refuses that.
func ampServers(l *launch) map[string]mcpEntry {
	servers := l.mcpEntries(mcpEntry{})
	for name, server := range servers {
		server.Type = ""
		servers[name] = server
	}
	return servers
}
