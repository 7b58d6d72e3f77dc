package agent

import (
	"time"

	"ralph/loop"
)

// amp follows Amp's manual; it has not been run against a model.
func amp() Backend {
	return Backend{
		Name: "amp", Title: "Amp", Program: "amp", Package: "@sourcegraph/amp",
		APIKeys:     []string{"AMP_API_KEY"},
		Settings:    []string{"AMP_URL"},
		Login:       Login{Command: []string{"amp", "login"}, Dir: ".local/share/amp", File: "secrets.json"},
		Hosts:       []string{"ampcode.com"},
		Stall:       30 * time.Minute,
		can:         deniesTools | setsEffort | reportsTokens | attachesMCP,
		accessFlags: []string{"--dangerously-allow-all"},
		launch:      launchAmp, parse: parseClaude, endpoint: endpointFrom("AMP_URL", "https://ampcode.com"),
	}
}

type ampSettings struct {
	AllowAll bool     `json:"amp.dangerouslyAllowAll"`
	Enable   []string `json:"amp.tools.enable,omitempty"`
	Disable  []string `json:"amp.tools.disable,omitempty"`
}

func launchAmp(l *launch) {
	l.add("-x", "--stream-json")
	l.option("--mode", l.Agent.Effort)
	settings := ampSettings{AllowAll: l.access == loop.AccessFull, Disable: l.Permissions.DenyTools}
	if !settings.AllowAll {
		settings.Enable = []string{"Read", "Grep", "glob"}
	}
	// The file replaces the user's settings, so the flag is better where it is enough.
	if settings.AllowAll && len(settings.Disable) == 0 {
		l.add("--dangerously-allow-all")
	} else {
		l.add("--settings-file", l.file("settings.json", toJSON(settings)))
	}
	if len(l.MCPServers) > 0 {
		l.add("--mcp-config", l.file("mcp.json", toJSON(l.mcpEntries(mcpEntry{}))))
	}
}
