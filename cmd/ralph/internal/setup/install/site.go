package install

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	"mvdan.cc/sh/v3/syntax"

	"ralph/hooks"
	"ralph/loop/proc"
)

// site says where ralph is being installed on this machine: in the user's own settings, or in one project.
type site struct {
	Options
	// command is the name or path by which a client runs ralph.
	command string
}

func newSite(options Options) site {
	s := site{Options: options}
	s.command = s.ralphCommand()
	return s
}

// ralphCommand returns the name or path by which clients should run ralph. If PATH has a symbolic link to this binary,
// it returns the link, which stays valid when a package manager upgrades ralph. For a project's settings, which are
// shared between machines, it returns just "ralph" if that name runs this binary.
func (s site) ralphCommand() string {
	binary, err := os.Stat(s.Binary)
	if err != nil {
		return s.Binary
	}
	for i, link := range s.onPath("ralph") {
		if info, err := os.Stat(link); err != nil || !os.SameFile(binary, info) {
			continue
		}
		if s.Project != "" && i == 0 {
			return "ralph"
		}
		return link
	}
	return s.Binary
}

// onPath returns the path of every program with the given name, in the order of PATH.
func (s site) onPath(name string) []string {
	var found []string
	for _, dir := range filepath.SplitList(s.Getenv("PATH")) {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil && filepath.IsAbs(path) {
			found = append(found, path)
		}
	}
	return found
}

// folder returns the value of the environment variable named `variable`. If that is not set, it returns the path
// `underHome` inside the home folder.
func (s site) folder(variable string, underHome ...string) string {
	return cmp.Or(s.Getenv(variable), filepath.Join(s.Home, filepath.Join(underHome...)))
}

func (s site) config(name string) string {
	return filepath.Join(s.folder("XDG_CONFIG_HOME", ".config"), name)
}

// application returns the folder in which the named desktop program keeps its settings on this system.
func (s site) application(name string) string {
	switch runtime.GOOS {
	case "darwin":
		return filepath.Join(s.Home, "Library", "Application Support", name)
	case "windows":
		return filepath.Join(s.folder("APPDATA", "AppData", "Roaming"), name)
	}
	return s.config(name)
}

// server is an MCP server entry in the form that most clients use.
type server struct {
	Type    string            `json:"type,omitempty"`
	Command string            `json:"command"`
	Args    []string          `json:"args"`
	Dir     string            `json:"cwd,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	Tools   []string          `json:"tools,omitempty"`
}

func (s site) server() server { return server{Command: s.command, Args: []string{"mcp"}} }

// hookVerb returns the part of a hook's command by which ralph recognises its own hook in a settings file.
func hookVerb(agent string, event hooks.Event) string { return " hook " + agent + " " + string(event) }

// hookCommand returns the shell command that runs ralph's hook for an agent and an event. If ralph is missing or fails,
// the command exits with the status `onFailure`. It could otherwise exit with 127 or 2, and agents take those as the
// hook's order to block their action.
func (s site) hookCommand(agent string, event hooks.Event, onFailure string) string {
	program, err := syntax.Quote(s.command, syntax.LangPOSIX)
	if err != nil {
		program = proc.Quote(s.command) // The path has a control character, which single quotes can hold as it is.
	}
	scope := "user"
	if s.Project != "" {
		scope = "project"
	}
	return program + hookVerb(agent, event) + " --scope " + scope + " || exit " + onFailure
}
