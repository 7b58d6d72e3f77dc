package agent

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"ralph/loop"
	"ralph/loop/lazy"
	"ralph/loop/proc"
)

// Denial is a tool call that the CLI did not let the agent make.
type Denial struct {
	// Tool is the CLI's name for the tool.
	Tool string
	// Text is the main argument of the call, such as the command.
	Text string
	// Flags holds the flags of ralph that would allow the call, or "" if ralph knows of no such flags.
	Flags string
}

// String names the call, and the flags that would allow it.
func (d Denial) String() string {
	call := strings.TrimSpace(d.Tool + " " + loop.Headline(d.Text))
	if d.Flags == "" {
		return call
	}
	return call + " (allow it with " + d.Flags + ")"
}

// flagsToAllow returns the flags of ralph that would allow a denied tool call. It returns "" if the run does not have
// workspace access, or if ralph knows of no such flags.
func (l *launch) flagsToAllow(b Backend, d Denial) string {
	if l.access != loop.AccessWorkspace {
		return ""
	}
	if d.Tool != b.shellTool {
		if address, err := url.Parse(d.Text); err == nil && address.Host != "" && b.can(allowsURLs) {
			return "--allow-url " + proc.Quote(address.Scheme+"://"+address.Host)
		}
		return ""
	}
	var flags []string
	for _, command := range simpleCommands(d.Text) {
		covers := func(allowed string) bool { return strings.HasPrefix(command+" ", allowed+" ") }
		if name := commandName().FindString(command); name != "" && !slices.ContainsFunc(l.allowedCommands, covers) {
			flags = append(flags, "--allow-tool "+proc.Quote(fmt.Sprintf(b.shellRule, strings.TrimSpace(name))))
		}
	}
	return strings.Join(unique(flags), " ")
}

// commandName matches the start of a shell command: the program with any subcommand, as in "docker compose", or with
// the script that it runs, as in "npm run deploy".
var commandName = lazy.Regexp(`^[\w./+-]+(?: run)?(?: [a-z][a-z:-]*)?(?: |$)`)
