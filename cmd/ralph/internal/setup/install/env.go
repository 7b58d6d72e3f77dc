package install

import (
	"slices"
	"strings"

	"ralph/loop"
	"ralph/loop/agent"
)

// locations names the variables that say where ralph's state and settings, the Docker engine and the agents' own
// folders are.
func locations() []string {
	return []string{
		"RALPH_STATE_DIR", "RALPH_CONFIG_DIR", "XDG_STATE_HOME", "XDG_CONFIG_HOME", "XDG_RUNTIME_DIR",
		"DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG", "DOCKER_CERT_PATH", "DOCKER_TLS_VERIFY",
		"CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "COPILOT_HOME",
	}
}

// credentials returns the names of the environment variables that can hold an agent's credentials, for all backends.
// The agent of a background loop needs them to log in.
func credentials() []string {
	return ofBackends(agent.Backend.Credentials)
}

// ofBackends collects the names of environment variables that the function `variables` returns for each backend. The
// result is sorted and has no duplicates.
func ofBackends(variables func(agent.Backend) []string) []string {
	var names []string
	for _, backend := range agent.Backends() {
		names = append(names, variables(backend)...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// forwarded returns the names of all the environment variables that a loop needs. Some clients pass a variable to an
// MCP server only if their settings list it by name. The result includes the variables that ralph sets for its own
// agents, so that the server can recognise such an agent.
func forwarded() []string {
	settings := ofBackends(func(b agent.Backend) []string { return b.Settings })
	names := slices.Concat(locations(), credentials(), settings, []string{
		"SSH_AUTH_SOCK", "DBUS_SESSION_BUS_ADDRESS", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY",
		"http_proxy", "https_proxy", "no_proxy", "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS",
	})
	for _, variable := range (loop.State{}).Env(loop.Turn{}, loop.RoleWorker) {
		name, _, _ := strings.Cut(variable, "=")
		names = append(names, name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
