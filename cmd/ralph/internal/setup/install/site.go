package install

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"ralph/hooks"
)

// site is one scope on one machine.
type site struct {
	Options
	// command is how a client names ralph.
	command string
}

// newSite prefers the link on PATH to the file behind it, which a package manager
// moves at each upgrade. A project's files are shared, so they get the bare name.
func newSite(options Options) site {
	s := site{options, options.Binary}
	binary, err := os.Stat(options.Binary)
	for _, link := range s.onPath("ralph") {
		if info, statErr := os.Stat(link); err != nil || statErr != nil || !os.SameFile(binary, info) {
			continue
		}
		if s.command = link; s.Project != "" && link == s.onPath("ralph")[0] {
			s.command = "ralph"
		}
		break
	}
	return s
}

// onPath lists the programs of a name in the order of PATH.
func (s site) onPath(name string) []string {
	var found []string
	for _, dir := range filepath.SplitList(s.Getenv("PATH")) {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil && filepath.IsAbs(path) {
			found = append(found, path)
		}
	}
	return found
}

// folder is the one that a variable names, or else one under Home.
func (s site) folder(variable string, underHome ...string) string {
	return cmp.Or(s.Getenv(variable), filepath.Join(s.Home, filepath.Join(underHome...)))
}

func (s site) config(name string) string {
	return filepath.Join(s.folder("XDG_CONFIG_HOME", ".config"), name)
}

// application is where a desktop program keeps its settings.
func (s site) application(name string) string {
	switch runtime.GOOS {
	case "darwin":
		return filepath.Join(s.Home, "Library", "Application Support", name)
	case "windows":
		return filepath.Join(s.folder("APPDATA", "AppData", "Roaming"), name)
	}
	return s.config(name)
}

// server is an MCP server entry as most clients spell it.
type server struct {
	Type    string            `json:"type,omitempty"`
	Command string            `json:"command"`
	Args    []string          `json:"args"`
	Dir     string            `json:"cwd,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	Tools   []string          `json:"tools,omitempty"`
}

func (s site) server() server { return server{Command: s.command, Args: []string{"mcp"}} }

// hookVerb is the part of a hook's command by which ralph knows it.
func hookVerb(agent string, event hooks.Event) string { return " hook " + agent + " " + string(event) }

// hookCommand is a hook's shell command. If ralph is missing or crashes, the shell
// exits with onFailure, and not with 127 or 2, which agents take as "block".
func (s site) hookCommand(agent string, event hooks.Event, onFailure string) string {
	program, err := syntax.Quote(s.command, syntax.LangPOSIX)
	if err != nil { // a control character, which single quotes hold as it is
		program = "'" + strings.ReplaceAll(s.command, "'", `'\''`) + "'"
	}
	scope := "user"
	if s.Project != "" {
		scope = "project"
	}
	return program + hookVerb(agent, event) + " --scope " + scope + " || exit " + onFailure
}
