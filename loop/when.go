package loop

import "slices"

// When says how often a gate runs. Empty means WhenAlways.
type When string

// These are the times at which a gate may run. A gate that runs at one of them also runs at those below it.
const (
	// WhenAlways makes a gate run after every turn.
	WhenAlways When = "always"
	// WhenClaim is before work lands, and on a tree that no agent has changed.
	WhenClaim When = "claim"
	// WhenEnd is before the loop completes.
	WhenEnd When = "end"
)

// IsPutOff reports whether the gate is too slow to run after every turn.
func (g Gate) IsPutOff() bool { return g.When == WhenClaim || g.When == WhenEnd }

// GatesAt returns the gates that are due at a time. For a plain prompt, the claim is also the end.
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

// WhenOf says which gates are due for a task's work.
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
// task names, and the gate for which it was opened again.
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
