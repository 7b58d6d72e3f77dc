package prompt

import (
	"slices"
	"strings"
	"time"

	"ralph/loop"
)

// maxAllowed is the size limit, in bytes, of the prompt's list of the commands that an agent may run.
const maxAllowed = 3000

// Shell is what an agent is told about its shell.
type Shell struct {
	// Commands holds the prefixes of the commands that the agent may run. If it is empty, the agent may run any
	// command. Rules holds the user's own rules that allow more tools.
	Commands, Rules []string
	// Timeout is how long one command may take. It is zero if that is unknown.
	Timeout time.Duration
}

// Allowed lists the commands that the agent may run. It groups the subcommands of one program, as in `go {build,test}`.
func (v view) Allowed() string {
	if len(v.Shell.Commands) == 0 {
		return ""
	}
	var programs []string
	endings := map[string][]string{}
	for _, command := range v.Shell.Commands {
		program, last := command, ""
		if i := strings.LastIndexByte(command, ' '); i >= 0 && !strings.ContainsAny(command, "|'\"") {
			program, last = command[:i]+" ", command[i+1:]
		}
		if endings[program] == nil {
			programs = append(programs, program)
		}
		endings[program] = append(endings[program], last)
	}
	for i, program := range programs {
		programs[i] = program + endings[program][0]
		if len(endings[program]) > 1 {
			programs[i] = program + "{" + strings.Join(endings[program], ",") + "}"
		}
	}
	return loop.Excerpt("`"+strings.Join(slices.Concat(programs, v.Shell.Rules), "`, `")+"`", v.bound(maxAllowed))
}

// CommandTime returns how long one shell command of the agent's may take, as text. It returns "" if that is unknown.
func (v view) CommandTime() string {
	if v.Shell.Timeout == 0 {
		return ""
	}
	return loop.Duration(v.Shell.Timeout.Truncate(time.Second))
}

// GateTimes says how long each gate took, for the gates that took at least a second.
func (v view) GateTimes() string {
	var times []string
	for _, gate := range v.State.Gates {
		isThisTasks := !gate.Own || slices.Contains(v.Task.Verify, gate.Command)
		if isThisTasks && gate.Wall >= time.Second {
			times = append(times, "`"+gate.Command+"` took "+loop.Duration(gate.Wall.Round(time.Second)))
		}
	}
	return strings.Join(times, ", and ")
}
