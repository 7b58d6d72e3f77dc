package loop

import "strconv"

// Env returns the variables that tell agents, gates and lifecycle scripts about the turn.
func (s State) Env(turn Turn, role Role) []string {
	mode := "single"
	if s.Contract.Goal.List != "" {
		mode = "batch"
	}
	return []string{
		"RALPH_LOOP_ID=" + s.ID,
		"RALPH_ITERATION=" + strconv.Itoa(turn.Iteration),
		"RALPH_MAX_ITERATIONS=" + strconv.Itoa(s.Contract.Limits.Iterations),
		"RALPH_TASK_ID=" + turn.Task,
		"RALPH_MODE=" + mode,
		"RALPH_ROLE=" + string(role),
		"RALPH_WORKER=" + strconv.Itoa(turn.Worker+1),
	}
}
