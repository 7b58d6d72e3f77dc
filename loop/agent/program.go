package agent

import (
	"os/exec"

	"ralph/loop"
)

// cursorAlias is the name that newer releases give Cursor's program. It is too common a word to tell that Cursor is
// installed, so it is tried only for an agent that was asked for by name.
const cursorAlias = "agent"

// Locate returns a with the program to run, if its backend is installed under another name than the usual one.
func Locate(a loop.Agent) loop.Agent {
	if a.Backend != "cursor" || a.Command != "" || cursor().Installed() {
		return a
	}
	if _, err := exec.LookPath(cursorAlias); err == nil {
		a.Command = cursorAlias
	}
	return a
}
