package loop

import (
	"fmt"
	"slices"
)

// Grade says on what evidence a task was closed.
type Grade string

// The grades, from the strongest to the weakest.
const (
	// Proven means that a check fails without the change and passes with it, and that nobody has edited this check
	// since the loop began.
	Proven Grade = "proven"
	// Tested means that only tests which the agent wrote fail without the change and pass with it.
	Tested Grade = "tested"
	// Reviewed means that the critic approved work for which there is no proof, or about which there is a doubt.
	Reviewed Grade = "reviewed"
	// AcceptedByPerson means that a person accepted the task.
	AcceptedByPerson Grade = "accepted"
	// Unchecked means that there is no proof, and that no critic has seen the work.
	Unchecked Grade = "unchecked"
)

// Proof is what ralph has learned about a claim by running the checks with and without the change.
type Proof struct {
	// Grade is Proven or Tested. It is empty if every check gives the same result with and without the change.
	Grade Grade `json:"grade,omitempty"`
	// Fixed names the first few tests that fail without the change and pass with it. If the tests have no names, it
	// names the gates.
	Fixed []string `json:"fixed,omitempty"`
	// Unbuilt says that the new tests fail without the change only because they do not build.
	Unbuilt bool `json:"unbuilt,omitempty"`
	// Unmentioned says that the checks which the change has turned green may have nothing to do with the task. ralph
	// guesses this by comparing the words in the task with the words in those checks.
	Unmentioned bool `json:"unmentioned,omitempty"`
}

// Inspected is the result of running an [Inspection] of a task. Unlike a gate's result, it holds the output even if the
// command passed.
type Inspected struct {
	GateResult
	Expect string `json:"expect,omitempty"`
}

// strength returns the grade of the claim's proof, which is [Proven] or [Tested]. It returns "" if there is no proof,
// or if there is a doubt about the claim.
func (ev Evidence) strength() Grade {
	if len(ev.Doubts) > 0 {
		return ""
	}
	return ev.Proof.Grade
}

// grade returns the grade that a task gets if its work lands with this evidence.
func (ev Evidence) grade() Grade {
	switch {
	case ev.strength() != "":
		return ev.strength()
	case ev.Critique != nil && ev.Critique.Approved:
		return Reviewed
	}
	return Unchecked
}

// HasCritic reports whether there is an agent that can act as the critic.
func (c Contract) HasCritic() bool { return len(c.Agents) > 0 }

// NamesCritic reports whether the user chose an agent for the critic.
func (c Contract) NamesCritic() bool {
	return slices.ContainsFunc(c.Agents, func(a Agent) bool { return a.IsCritic })
}

// ClosesWithoutCritic lists the grades that are enough to close a task without asking the critic. By default, no grade
// is enough when ralph's runner drives the loop, because a passing test does not show that all of a task's criteria are
// met. With --agent-command, [Proven] is enough.
func (c Contract) ClosesWithoutCritic() []Grade {
	switch {
	case c.Critic == CriticNever:
		return []Grade{Proven, Tested, Unchecked}
	case c.Critic == CriticAlways, c.NamesCritic():
		return nil
	case c.Driver != DriverRunner:
		return []Grade{Proven, Tested}
	case c.HasCritic() && c.Agents[0].Backend == BackendCommand:
		return []Grade{Proven}
	}
	return nil
}

const idleClaim = "the task was claimed, but nothing was changed"

// String says in a sentence what the runs have shown.
func (p Proof) String() string {
	switch {
	case p.Grade == "":
		return "no check fails without the change"
	case p.Unbuilt:
		return "the agent's new tests pass, and without the change they do not even load: " + Abbreviate(p.Fixed)
	case p.Grade == Tested:
		return "the agent's tests fail without the change, and pass with it: " + Abbreviate(p.Fixed)
	case p.Unmentioned:
		return Abbreviate(p.Fixed) + " went from red to green, but that may be about something other than the task"
	}
	return fmt.Sprintf("%s went from red to green, unchanged", Abbreviate(p.Fixed))
}
