package agent

import (
	"cmp"
	"path/filepath"
	"strconv"
	"time"

	"ralph/loop"
)

// Shell is what an agent should be told about its shell.
type Shell struct {
	// Commands begin the commands that it may run. They are nil if ralph holds it to no list.
	Commands []string
	// Timeout is how long one command may take.
	Timeout time.Duration
}

// ShellFor describes the shell that [Run] gives the agent of that request.
func ShellFor(req Request) Shell {
	b, _ := Lookup(req.Agent.Backend)
	l := launch{Request: req}
	l.Dir, _ = filepath.Abs(req.Dir)
	l.Stall = b.stallFor(req)
	shell := Shell{Timeout: l.commandTimeout()}
	if b.shellRule != "" && level(req.Permissions) == loop.AccessWorkspace {
		shell.Commands = l.workspaceCommands()
	}
	return shell
}

// stallFor is the longest time without progress. Unless the user chose it, a command may take twice as long as a gate.
func (b Backend) stallFor(req Request) time.Duration {
	return cmp.Or(req.Stall, max(b.Stall, 3*req.GateTime))
}

// commandTimeout is shorter than a stall, so that a command that hangs costs the agent that command and not its run.
func (l *launch) commandTimeout() time.Duration { return l.Stall * 2 / 3 }

// commandTimeoutIn writes commandTimeout as a whole number of units.
func (l *launch) commandTimeoutIn(unit time.Duration) string {
	return strconv.FormatInt(int64(max(l.commandTimeout()/unit, 1)), 10)
}
