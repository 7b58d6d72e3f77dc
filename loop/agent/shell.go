package agent

import (
	"cmp"
	"path/filepath"
	"strconv"
	"time"

	"ralph/loop"
)

// Shell holds what an agent should be told about its shell.
type Shell struct {
	// Commands holds the first words of each command that the agent may run. It is nil if ralph sets no such list.
	Commands []string
	// Timeout is how long one command may take.
	Timeout time.Duration
}

// ShellFor describes the shell that [Run] gives the agent for a request.
func ShellFor(req Request) Shell {
	b, _ := Lookup(req.Agent.Backend)
	shell := Shell{Timeout: commandTimeout(b.stallFor(req))}
	if b.shellRule != "" && accessLevel(req.Permissions) == loop.AccessWorkspace {
		dir, _ := filepath.Abs(req.Dir)
		shell.Commands = workspaceCommands(dir, req.Gates)
	}
	return shell
}

// stallFor returns how long a run may go without progress before ralph stops it. Unless the user has set that limit, it
// is at least three times the duration of the slowest gate, so that the agent has time to run the gates.
func (b Backend) stallFor(req Request) time.Duration {
	return cmp.Or(req.Stall, max(b.Stall, 3*req.GateTime))
}

// commandTimeout returns how long one shell command may take. The parameter `stall` is how long a run may go without
// progress. The result is shorter, so that a command which hangs is stopped before ralph stops the whole run.
func commandTimeout(stall time.Duration) time.Duration { return stall * 2 / 3 }

// commandTimeoutIn returns the time-out of one shell command as a whole multiple of `unit`, in decimal, for a CLI's
// settings.
func (l *launch) commandTimeoutIn(unit time.Duration) string {
	return strconv.FormatInt(int64(max(commandTimeout(l.Stall)/unit, 1)), 10)
}
