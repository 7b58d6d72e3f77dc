package loop

import "slices"

// When says how often a gate runs. Empty means WhenAlways.
type When string

// These are the times at which a gate may run, from the most frequent to the rarest. A gate with one of these values
// also runs at the rarer times, so a WhenClaim gate runs at the end too.
const (
	// WhenAlways makes a gate run after every turn.
	WhenAlways When = "always"
	// WhenClaim makes a gate run only after a turn whose work may land, and on a tree that no agent has changed, as at
	// the baseline.
	WhenClaim When = "claim"
	// WhenEnd makes a gate run only at the end of the task list, before the loop completes. In a loop with a plain
	// prompt, it means the same as WhenClaim.
	WhenEnd When = "end"
)

// IsPutOff reports whether the gate is set to run only for a claim or at the end, and not after every turn.
func (g Gate) IsPutOff() bool { return g.When == WhenClaim || g.When == WhenEnd }

// GatesAt returns the gates that must run at the given point in a loop. A loop with a plain prompt has only one task,
// so its gates for the end also run for each claim.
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

// WhenOf returns the [When] that selects the gates to run after a turn on a task. The parameter mayLand says that the
// turn can end with a commit.
func (s State) WhenOf(task string, mayLand bool) When {
	switch {
	case task == RepairTask:
		return WhenEnd
	case mayLand, len(s.Contract.SCM.Tasks) > 0:
		return WhenClaim
	}
	return WhenAlways
}

// OwnChecks returns the commands that a task must pass even if they were red before it. They are the checks that the
// task names. If the final check has opened the task again because of a red gate, that gate is one of them too.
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
