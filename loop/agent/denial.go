package agent

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"ralph/loop"
	"ralph/loop/proc"
)

// maxDenials is how many different denials a result keeps.
const maxDenials = 20

// Denial is a tool call that the CLI did not let the agent make.
type Denial struct {
	// Tool is the CLI's name for the tool, and Text the call's main argument, such as the command.
	Tool, Text string
	// Flags are ralph's flags that would allow the call. They are empty if ralph knows of none.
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

// denied reports a call that the CLI's permissions refused.
func (t *transcript) denied(c call) {
	denial := Denial{Tool: c.tool, Text: c.subject}
	if c.tool == "" || slices.Contains(t.denials, denial) || len(t.denials) == maxDenials {
		return
	}
	t.denials = append(t.denials, denial)
	t.notice("not allowed: " + denial.String())
}

// flagsFor returns the flags that add to workspace access what it lacks for the call.
func (l *launch) flagsFor(b Backend, d Denial) string {
	if l.access != loop.AccessWorkspace {
		return ""
	}
	if d.Tool != b.shellTool {
		if address, err := url.Parse(d.Text); err == nil && address.Host != "" && b.can&allowsURLs != 0 {
			return "--allow-url " + proc.Quote(address.Scheme+"://"+address.Host)
		}
		return ""
	}
	var flags []string
	for _, command := range simpleCommands(d.Text) {
		covers := func(allowed string) bool { return strings.HasPrefix(command+" ", allowed+" ") }
		if name := commandName().FindString(command); name != "" && !slices.ContainsFunc(l.commands, covers) {
			flags = append(flags, "--allow-tool "+proc.Quote(fmt.Sprintf(b.shellRule, strings.TrimSpace(name))))
		}
	}
	return strings.Join(unique(flags), " ")
}

// commandName matches a command's program with its subcommand, if it has one, or with the script that it runs.
var commandName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[\w./+-]+(?: run)?(?: [a-z][a-z:-]*)?(?: |$)`)
})
