package loop

import "slices"

// When says how often a gate runs. Empty means WhenAlways.
type When string

// These values say how often a gate runs, from the most often to the least. Each includes the occasions of the values
// after it, so a WhenClaim gate also runs at the end of the loop.
const (
	// WhenAlways makes a gate run after every turn.
	WhenAlways When = "always"
	// WhenClaim makes a gate run after a turn only if that turn's work may land. The gate still runs in the checks
	// outside a turn, such as the baseline.
	WhenClaim When = "claim"
	// WhenEnd makes a gate run only at the end of the task list, before the loop completes. In a loop with a plain
	// prompt, it means the same as WhenClaim.
	WhenEnd When = "end"
)

// IsPutOff reports whether the gate is set to run only for a claim or at the end, and not after every turn.
func (g Gate) IsPutOff() bool { return g.When == WhenClaim || g.When == WhenEnd }

// GatesAt returns the gates that must run on the occasion `now`. A loop with a plain prompt has only one task, so any
// claim may be its end, and its WhenEnd gates run for each claim too.
func (c Contract) GatesAt(now When) []Gate {
	return without(c.Gates, func(g Gate) bool {
		if g.When == WhenEnd && c.Goal.List != "" {
			return now != WhenEnd
		}
		return g.IsPutOff() && now == WhenAlways
	})
}

// HasEndGates reports whether some gates wait until the list is done.
func (c Contract) HasEndGates() bool { return len(c.GatesAt(WhenClaim)) < len(c.Gates) }

// WhenOf returns the value to pass to [Contract.GatesAt] to get the gates that run after a turn on the given task. The
// parameter `mayLand` says that the turn can end with a commit.
func (s State) WhenOf(task string, mayLand bool) When {
	switch {
	case task == RepairTask:
		return WhenEnd
	case mayLand, len(s.Contract.SCM.Tasks) > 0:
		return WhenClaim
	}
	return WhenAlways
}

// OwnChecks returns the commands that a task must pass even if they were red before the task began. These are the
// task's `verify` commands. If a red gate in the final check has caused the task to be opened again, that gate is
// included too.
func (s State) OwnChecks(task Task) []string {
	if relapse := s.RelapseOf(task.ID); relapse != nil && !slices.Contains(task.Verify, relapse.Gate.Command) {
		if _, isGate := s.Contract.Gate(relapse.Gate.Command); isGate {
			return append(slices.Clip(task.Verify), relapse.Gate.Command)
		}
	}
	return task.Verify
}

// Gate returns the gate that runs a command, and reports whether it is one of the contract's.
func (c Contract) Gate(command string) (Gate, bool) {
	if i := slices.IndexFunc(c.Gates, func(g Gate) bool { return g.Command == command }); i >= 0 {
		return c.Gates[i], true
	}
	return Gate{Command: command}, false
}

// EndGatesNotRun returns the gates that wait for the end of the list, and have not run on the loop's present work.
func (s State) EndGatesNotRun() []Gate {
	var gates []Gate
	for _, gate := range s.Contract.Gates {
		hasRun := slices.ContainsFunc(s.BaselineGates, func(r GateResult) bool { return r.Command == gate.Command })
		if s.FinalCheckDue && gate.When == WhenEnd && !hasRun {
			gates = append(gates, gate)
		}
	}
	return gates
}
