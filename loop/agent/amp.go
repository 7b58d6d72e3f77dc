package agent

import (
	"cmp"
	"path/filepath"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"ralph/loop"
	"ralph/loop/jsontext"
)

const ampService = "https://ampcode.com"

// amp returns the backend of Amp. The tests run the real CLI only until it tries to reach its service, so the format of
// its events is taken from its manual.
func amp() Backend {
	return Backend{
		Name:            "amp",
		Title:           "Amp",
		Program:         "amp",
		Package:         "@ampcode/cli",
		APIKeys:         []string{"AMP_API_KEY"},
		Settings:        []string{"AMP_URL"},
		Login:           Login{Command: []string{"amp", "login"}, Dir: ".local/share/amp", File: "secrets.json"},
		Hosts:           []string{"ampcode.com"},
		ProjectSettings: []string{".amp"},
		Stall:           30 * time.Minute,

		abilities:   deniesTools | setsEffort | reportsTokens | attachesMCP,
		accessFlags: []string{"--dangerously-allow-all"},
		launch:      launchAmp,
		newParser:   newClaudeParser,
		parseLog:    parseAmpLog,
		endpoint:    endpointFrom("AMP_URL", ampService),
		route:       routeAmp,
	}
}

type ampSettings struct {
	AllowAll    bool      `json:"amp.dangerouslyAllowAll"`
	Enable      []string  `json:"amp.tools.enable,omitempty"`
	Disable     []string  `json:"amp.tools.disable,omitempty"`
	Permissions []ampRule `json:"amp.permissions,omitempty"`
}

// ampRule is one of Amp's permission rules. The first rule that matches a tool call decides about the call.
type ampRule struct {
	Tool    string `json:"tool"`
	Matches struct {
		Command string `json:"command"`
	} `json:"matches,omitzero"`
	Action  string `json:"action"`
	Message string `json:"message,omitempty"`
}

// ampReadSettings returns Amp's settings for read access. Amp needs its shell to read files, so the settings allow a
// few read-only programs such as cat and grep. They reject a command that has a pipe, a redirection or a second
// program.
func ampReadSettings() ampSettings {
	const readers = "cat|ls|grep|head|tail|wc"
	reading := ampRule{Tool: "shell_command", Action: "allow"}
	// The regular expression must match the whole command. It is anchored with lookarounds and not with ^ and $,
	// because Amp lets those match at the start and end of every line.
	reading.Matches.Command = `/(?<![\s\S])(` + readers + ")( [^;&|<>$`()" + `\n\r]*)?(?![\s\S])/`
	rest := ampRule{
		Tool: "*", Action: "reject",
		Message: "You may only read. Run one of " + readers + " at a time, with no pipes, brackets or variables.",
	}
	return ampSettings{Enable: []string{reading.Tool}, Permissions: []ampRule{reading, rest}}
}

func launchAmp(l *launch) {
	l.add("-x", "--stream-json")
	l.addOption("--mode", l.Agent.Effort)
	l.setenv("AMP_SKIP_UPDATE_CHECK", "1")

	settings := ampSettings{AllowAll: true}
	if l.access != loop.AccessFull {
		settings = ampReadSettings()
		l.add("--plugin-ready-timeout", "60") // Amp must wait for its own plugin, which enforces the permissions.
	}
	settings.Disable = l.Permissions.DenyTools
	// A settings file from ralph would replace the user's own Amp settings. So ralph grants full access with a flag,
	// and writes a file only if it has to restrict Amp.
	if settings.AllowAll && len(settings.Disable) == 0 {
		l.add("--dangerously-allow-all")
	} else {
		l.add("--settings-file", l.writeFile("settings.json", jsontext.Of(settings)))
	}

	if len(l.MCPServers) > 0 {
		l.add("--mcp-config", l.writeFile("mcp.json", jsontext.Of(ampServers(l.MCPServers))))
	}
}

// ampServers returns the entries of the MCP servers without their "type" field, because Amp refuses that field.
func ampServers(servers []MCPServer) map[string]mcpEntry {
	entries := mcpEntries(servers, mcpEntry{})
	for name, entry := range entries {
		entry.Type = ""
		entries[name] = entry
	}
	return entries
}

// parseAmpLog reads a line of Amp's log, and stops the run if Amp has begun to log in. Amp does that when it has no
// key, and would then wait for someone to log in with a browser.
func parseAmpLog(t *transcript, line string) {
	if strings.Contains(line, "Starting login flow") {
		t.watchdog.halt(loop.Ending{
			Kind: loop.Denied, Detail: "Amp is not logged in", Fix: "run `amp login`, or set AMP_API_KEY",
		})
	}
}

func routeAmp(r *router) {
	file := cmp.Or(r.getenv("AMP_SETTINGS_FILE"), filepath.Join(r.configDir(), "amp", "settings.json"))
	urlInSettings := readSettings(file).Get(`amp\.url`).Str
	r.getenv = func(name string) string {
		if name == "AMP_URL" {
			return cmp.Or(r.user.Getenv(name), urlInSettings)
		}
		return r.user.Getenv(name)
	}
	service := r.serviceURL("AMP_URL", ampService)
	if r.err != nil {
		return
	}

	if hasKey := r.hideKeyVariables(service, r.backend.APIKeys...); !hasKey {
		// No variable holds a key, so the key is taken from Amp's login file. Amp stores it there under the address of
		// its service, with or without a slash at the end.
		entry := gjson.Escape("apiKey@" + strings.TrimSuffix(service.String(), "/"))
		if key := cmp.Or(r.storedLogin().Get(entry+"/").Str, r.storedLogin().Get(entry).Str); key != "" {
			placeholder := r.hideKey(key, service)
			r.setenv("AMP_API_KEY", placeholder)
		}
	}
	r.markKeysOpaque()
}
