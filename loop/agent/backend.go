// Package agent runs coding-agent CLIs. A [Backend] turns a [Request] into the CLI's command line, and turns the CLI's
// output into common events, a final message, token counts and an ending. The ending is taken only from the CLI's own
// error events, never from text that the model or a tool wrote.
//
// To add a backend, write one file in this package and add one line to the table in [Backends]. The file returns a
// [Backend] and holds the functions that it names; pi.go is a short example. The contract tests then run the new
// backend, and need a sample of its output in testdata/NAME/tools.jsonl, with a row in testdata/streams.tsv.
package agent

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"ralph/loop"
)

// Backends returns the backend of every supported CLI, in order of preference. The backend of --agent-command is not
// among them.
func Backends() []Backend {
	return []Backend{
		claude(),
		codex(),
		copilot(),
		gemini(),
		pi(),
		opencode(),
		amp(),
		cursor(),
	}
}

// Backend describes one agent CLI.
type Backend struct {
	// Name is the value of --backend.
	Name string
	// Title is the name that the CLI's maker gives it.
	Title   string
	Program string
	// Package is the npm package that installs Program, or "" if the CLI is not on npm.
	Package string
	// APIKeys names the variables that can hold a key which is billed by use.
	APIKeys []string
	// Tokens names the variables that can hold the token of a subscription.
	Tokens []string
	// Settings names the variables, other than credentials, that tell the CLI how to reach its model.
	Settings []string
	Login    Login
	// Hosts are the hosts of the CLI's model service and login service.
	Hosts        []string
	CustomAgents CustomAgents
	// ProjectSettings lists the project's files and folders that configure the CLI and can make it run a program, such
	// as a hook. If a sandboxed loop works in place, ralph undoes the sandbox's changes to these paths.
	ProjectSettings []string
	// Stall is the longest time that a healthy run of the CLI may go without showing progress.
	Stall time.Duration

	abilities abilities
	// programAlias is another name under which Program may be installed. Only [Locate] looks for that name.
	programAlias string
	// usualKey names the environment variable that most users log in with. If it is empty, ralph assumes the first
	// variable that [Backend.Credentials] returns.
	usualKey string
	// accessFlags are the CLI's flags that set its access level. Only ralph may pass these flags, so they are taken out
	// of the user's arguments. A flag that ends in "=" takes a value.
	accessFlags []string
	// shellTool is the CLI's name for its shell tool. shellRule is a format string, such as "Bash(%s *)", that turns a
	// command prefix into a permission rule. Both are empty if ralph does not give this CLI a list of allowed commands.
	shellTool, shellRule string

	// launch adds the arguments, variables and temporary files that this CLI needs for one run.
	launch func(*launch)
	// newParser returns a function that reads one JSON event of the CLI's output and reports it to the transcript. It
	// is nil for a CLI that prints plain text.
	newParser func(*transcript) func(jsonValue)
	// pieces picks out the events that hold only a piece of a text, so that they are not logged one by one.
	pieces pieces
	// parseLog, if set, reads a line of output that is not an event. Some CLIs report certain failures only there.
	parseLog func(*transcript, string)
	// endpoint, if set, returns the URL of the model service that an agent uses, or "" if ralph cannot tell which
	// service that is.
	endpoint func(loop.Agent) string
	// route works out how the CLI reaches its model from inside a sandbox.
	route func(*router)
}

// abilities is a set of things that a CLI can do.
type abilities uint

const (
	enforcesWorkspace abilities = 1 << iota
	allowsTools
	deniesTools
	allowsURLs
	setsModel
	setsEffort
	capsTurns
	selectsAgent
	reportsCost
	reportsTokens
	runsPreTool
	attachesMCP
	// limitsMCPTools means that the CLI offers the model only the tools in [MCPServer.Tools], at every access level.
	limitsMCPTools
	// limitsMCPToolsByRule means that the CLI enforces [MCPServer.Tools] only through its permission rules. At full
	// access it does not enforce the list.
	limitsMCPToolsByRule
	// logsInToCopilot means that the CLI's login command can log in to a GitHub Copilot subscription.
	logsInToCopilot
)

func (b Backend) can(ability abilities) bool { return b.abilities&ability != 0 }

// Lookup returns the backend with the given name. The name may also be [loop.BackendCommand].
func Lookup(name string) (Backend, error) {
	if name == loop.BackendCommand {
		return command(), nil
	}
	var names []string
	for _, b := range Backends() {
		if b.Name == name {
			return b, nil
		}
		names = append(names, b.Name)
	}
	return Backend{}, loop.Problemf("unknown backend %q", name).
		Fix("choose one of %s, or use --agent-command", strings.Join(names, ", "))
}

// FirstInstalled returns the first backend whose program is on PATH.
func FirstInstalled() (Backend, bool) {
	for _, b := range Backends() {
		if b.Installed() {
			return b, true
		}
	}
	return Backend{}, false
}

// Installed reports whether the backend's program is on PATH.
func (b Backend) Installed() bool { return isOnPath(b.Program) }

func isOnPath(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}

// Locate returns the agent with Command set to the program's other name, if the CLI is installed only under that name.
// Otherwise, or if Command is already set, it returns the agent unchanged.
func Locate(a loop.Agent) loop.Agent {
	b, _ := Lookup(a.Backend)
	if b.programAlias != "" && a.Command == "" && !b.Installed() && isOnPath(b.programAlias) {
		a.Command = b.programAlias
	}
	return a
}

// InstallHint tells a user how to install the CLI.
func (b Backend) InstallHint() string {
	if b.Package == "" {
		return "install " + b.Title + " and put it on PATH"
	}
	return "install it with `npm install -g " + b.Package + "`"
}

// Credentials names all the variables that can hold a secret for the CLI.
func (b Backend) Credentials() []string { return slices.Concat(b.APIKeys, b.Tokens) }

// KeyVariable names the environment variable that a user should check when the CLI cannot log in. It prefers a
// credential variable that is set. It returns "" if the backend has no such variables.
func (b Backend) KeyVariable() string {
	variables := b.Credentials()
	if name := firstSet(variables, os.Getenv); name != "" {
		return name
	}
	if b.usualKey != "" || len(variables) == 0 {
		return b.usualKey
	}
	return variables[0]
}

// BilledKey returns the name of the first variable in APIKeys that is set, or "".
func (b Backend) BilledKey(getenv func(string) string) string { return firstSet(b.APIKeys, getenv) }

// firstSet returns the name of the first variable that has a value, or "".
func firstSet(names []string, getenv func(string) string) string {
	for _, name := range names {
		if getenv(name) != "" {
			return name
		}
	}
	return ""
}

// RunsPreTool reports whether the CLI runs the hook in [Request.PreTool].
func (b Backend) RunsPreTool() bool { return b.can(runsPreTool) }

// AttachesMCP reports whether the CLI connects to the servers in [Request.MCPServers].
func (b Backend) AttachesMCP() bool { return b.can(attachesMCP) }

// LimitsTools reports whether the CLI keeps the agent to the tools in [MCPServer.Tools], at the given access level.
func (b Backend) LimitsTools(access loop.Access) bool {
	return b.can(limitsMCPTools) || b.can(limitsMCPToolsByRule) && access != loop.AccessFull
}
