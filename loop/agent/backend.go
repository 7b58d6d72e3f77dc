// Package agent runs coding-agent CLIs. A backend turns a [Request] into the
// CLI's arguments, and the CLI's output into common events, a final message,
// usage and an ending. An ending comes from the CLI's own error events only,
// never from text that the model or a tool wrote.
//
// To add a backend, write one file like pi.go and add a line to [Backends].
package agent

import (
	"cmp"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"ralph/loop"
)

// Backend describes one agent CLI.
type Backend struct {
	// Name is the value of --backend, and Title what its maker calls it.
	Name, Title string
	Program     string
	// Package is the npm package that installs Program, if there is one.
	Package string
	// APIKeys are the variables whose key is billed by use, and Tokens those that hold a subscription's token.
	APIKeys, Tokens []string
	// Settings are further variables that say how to reach the model.
	Settings []string
	Login    Login
	// Hosts are the model service and its login service.
	Hosts        []string
	CustomAgents CustomAgents
	// Stall is the longest silence that is normal for the CLI.
	Stall time.Duration

	can abilities
	// usualKey is the variable that most users log in with, if that is not the first of the credentials.
	usualKey string
	// accessFlags are the CLI's flags that set its access level, which is ralph's to do; see [withoutFlags].
	accessFlags []string
	// shellTool is the CLI's name for its shell, and shellRule the format of a rule that allows the commands which
	// begin with some words. Both are empty unless workspace access holds the shell to a list.
	shellTool, shellRule string
	launch               func(*launch)
	// parse returns what reads each line of the CLI's output into the transcript.
	parse func(*transcript) func(value)
	// parseLog reads a line of output that is not an event, for a CLI that reports some trouble only so.
	parseLog func(*transcript, string)
	// endpoint is the URL of the model service, or "" if ralph cannot tell.
	endpoint func(loop.Agent) string
}

// Login is where a CLI keeps a stored login.
type Login struct {
	// Command logs in, at a terminal.
	Command []string
	// Dir is the CLI's folder, relative to the home folder, and File the login inside it.
	Dir, File string
	// DirVariable, if set in the environment, replaces Dir.
	DirVariable string
	// TokenFields are the JSON keys in File, at any depth, whose values a refresh changes.
	TokenFields []string
	// Marks, if File holds more than the login, are its top-level keys of which one shows that there is a login.
	Marks []string
}

// abilities is a set of things that a CLI can do.
type abilities uint

const (
	confines abilities = 1 << iota // It enforces workspace access.
	allowsTools
	deniesTools
	allowsURLs
	setsModel
	setsEffort
	capsTurns
	namesAgent
	reportsCost
	reportsTokens
	hooksTools
	attachesMCP
)

// Backends returns every backend but the one of --agent-command, in order of preference.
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

// Lookup returns the backend of that name, which may be [loop.BackendCommand].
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

// Installed reports whether the program is on PATH.
func (b Backend) Installed() bool {
	_, err := exec.LookPath(b.Program)
	return err == nil
}

// InstallHint says how to get the program.
func (b Backend) InstallHint() string {
	if b.Package == "" {
		return "install " + b.Title + " and put it on PATH"
	}
	return "install it with `npm install -g " + b.Package + "`"
}

// Credentials are all the variables that can hold a secret for the CLI.
func (b Backend) Credentials() []string { return slices.Concat(b.APIKeys, b.Tokens) }

// KeyVariable names the variable that a user who cannot log in should look at.
func (b Backend) KeyVariable() string {
	variables := b.Credentials()
	if i := slices.IndexFunc(variables, func(name string) bool { return os.Getenv(name) != "" }); i >= 0 {
		return variables[i]
	}
	if b.usualKey != "" || len(variables) == 0 {
		return b.usualKey
	}
	return variables[0]
}

// BilledKey returns the first of APIKeys that is set, or "".
func (b Backend) BilledKey(getenv func(string) string) string {
	for _, name := range b.APIKeys {
		if getenv(name) != "" {
			return name
		}
	}
	return ""
}

// RunsPreTool reports whether [Request.PreTool] has an effect.
func (b Backend) RunsPreTool() bool { return b.can&hooksTools != 0 }

// AttachesMCP reports whether [Request.MCPServers] has an effect.
func (b Backend) AttachesMCP() bool { return b.can&attachesMCP != 0 }

// LimitsTools reports whether [MCPServer.Tools] holds at a level of access. Claude Code has only its rules for that.
func (b Backend) LimitsTools(access loop.Access) bool {
	if b.Name == "claude" {
		return access != loop.AccessFull
	}
	return slices.Contains([]string{"codex", "copilot", "gemini"}, b.Name)
}

// Check reports why a cannot run here as asked: see [Supports]; or it is not installed.
func Check(a loop.Agent, p loop.Permissions, limits loop.Limits) error {
	if err := Supports(a, p, limits); err != nil || a.Backend == loop.BackendCommand {
		return err
	}
	b, _ := Lookup(a.Backend)
	if b.Program = cmp.Or(a.Command, b.Program); !b.Installed() {
		return loop.Problemf("%s is not installed", b.Program).
			Fix("%s, or choose another %s", b.InstallHint(), loop.TermBackend)
	}
	return nil
}

// Supports reports a level, rule, option or limit that a's backend cannot honour, wherever it runs.
func Supports(a loop.Agent, p loop.Permissions, limits loop.Limits) error {
	b, err := Lookup(a.Backend)
	if err != nil {
		return err
	}
	widen := loop.Errorf("use %s, or --allow-all to give it full access", loop.TermSandbox)
	workspace := level(p) == loop.AccessWorkspace
	if _, flag := withoutFlags(a.Args, b.accessFlags...); workspace && flag != "" {
		return loop.Problemf("%s would take its access from the argument %s, not from ralph", b.Title, flag).
			Fix("remove it from --agent-arg, agent.args or agent.flags, or %v", widen)
	}
	lacks := func(asked bool, ability abilities) bool { return asked && b.can&ability == 0 }
	switch {
	case lacks(workspace, confines):
		return loop.Problemf("%s cannot be confined to the workspace", b.Title).Fix("%v", widen)
	case lacks(workspace && len(p.AllowTools) > 0, allowsTools):
		return loop.Problemf("%s cannot enforce --allow-tool", b.Title).Fix("leave it out, or %v", widen)
	case lacks(workspace && len(p.AllowURLs) > 0, allowsURLs):
		return loop.Problemf("%s cannot enforce --allow-url", b.Title).Fix("leave it out, or %v", widen)
	case lacks(len(p.DenyTools) > 0, deniesTools):
		return loop.Problemf("%s cannot enforce --deny-tool", b.Title).
			Fix("leave it out and use %s, or choose another %s", loop.TermSandbox, loop.TermBackend)
	case lacks(a.Model != "", setsModel):
		return loop.Problemf("%s has no choice of model", b.Title).Fix("leave out %s", loop.TermModel)
	case lacks(a.Effort != "", setsEffort):
		return loop.Problemf("%s has no effort setting", b.Title).Fix("leave out --effort")
	case lacks(a.MaxTurns > 0, capsTurns):
		return loop.Problemf("%s cannot cap its turns", b.Title).Fix("use --iteration-timeout in place of --max-turns")
	case lacks(a.Name != "", namesAgent):
		return loop.Problemf("%s has no custom agents", b.Title).Fix("leave out --agent")
	case lacks(limits.CostUSD > 0 && b.can&reportsTokens != 0, reportsCost):
		return loop.Problemf("%s reports no cost, so %s cannot hold", b.Title, loop.TermMaxCost).Fix("use --max-tokens")
	case lacks(limits.CostUSD > 0, reportsCost):
		return loop.Problemf("%s reports no cost and no tokens, so neither %s nor --max-tokens can hold",
			b.Title, loop.TermMaxCost).Fix("use %s or --max-time", loop.TermIterations)
	case lacks(limits.Tokens > 0, reportsTokens):
		return loop.Problemf("%s reports no tokens, so --max-tokens cannot hold", b.Title).
			Fix("use %s or --max-time", loop.TermIterations)
	}
	return nil
}
