package agent

import (
	"strings"
	"time"

	"ralph/loop"
	"ralph/loop/proc"
)

// command is any program that reads a prompt and prints its final message. The
// user chose it and its permissions, so it is told the access level, not held to it.
func command() Backend {
	return Backend{
		Name: loop.BackendCommand, Title: "--agent-command", Program: "/bin/sh",
		Stall: 30 * time.Minute, // Many print nothing until they are done.
		can:   confines | setsModel | setsEffort,
		launch: func(l *launch) {
			script := l.Agent.Command
			if len(l.Agent.Args) > 0 {
				script = strings.TrimSpace(script) + ` "$@"`
			}
			if l.argv = proc.Shell(script); len(l.Agent.Args) > 0 {
				l.add("sh")
			}
			l.setenv("RALPH_ACCESS", string(l.access))
			if l.Agent.Model != "" {
				l.setenv("RALPH_MODEL", l.Agent.Model)
			}
			if l.Agent.Effort != "" {
				l.setenv("RALPH_EFFORT", l.Agent.Effort)
			}
		},
	}
}
