package agent

import (
	"strings"
	"time"

	"ralph/loop"
	"ralph/loop/proc"
)

// command returns the backend of --agent-command: any program that reads a prompt and prints its final message. The
// user has chosen the program and its permissions, so ralph tells it the access level but does not enforce the level.
func command() Backend {
	return Backend{
		Name:      loop.BackendCommand,
		Title:     "--agent-command",
		Program:   "/bin/sh",
		Stall:     30 * time.Minute, // Many agent programs print nothing until they are done.
		abilities: enforcesWorkspace | setsModel | setsEffort,
		launch:    launchCommand,
	}
}

func launchCommand(l *launch) {
	if len(l.Agent.Args) == 0 {
		l.argv = proc.Shell(l.Agent.Command)
	} else {
		l.argv = proc.Shell(strings.TrimSpace(l.Agent.Command) + ` "$@"`)
		l.add("sh") // The shell takes this word as $0, and the user's arguments after it as "$@".
	}
	l.setenv("RALPH_ACCESS", string(l.access))
	if l.Agent.Model != "" {
		l.setenv("RALPH_MODEL", l.Agent.Model)
	}
	if l.Agent.Effort != "" {
		l.setenv("RALPH_EFFORT", l.Agent.Effort)
	}
}
