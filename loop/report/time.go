package report

import (
	"fmt"
	"time"

	"ralph/loop"
)

// Time says where a loop's time went, in seconds. With several workers each figure is a sum over the workers, so it may
// be more than the time that has passed.
type Time struct {
	Agent  float64 `json:"agent_seconds"`
	Gates  float64 `json:"gates_seconds"`
	Proof  float64 `json:"proof_seconds"`
	Critic float64 `json:"critic_seconds"`
	// Waiting is the time spent waiting for the merge queue, or for a model service that is limited or down.
	Waiting float64 `json:"waiting_seconds"`
	// Ralph is the time that the other fields do not cover. ralph spends it on copying and setting up the project, and
	// on git and its hooks.
	Ralph     float64 `json:"ralph_seconds"`
	GateRuns  int     `json:"gate_runs"`
	ProofRuns int     `json:"proof_runs"`
}

// stopwatch reads a loop's events in order, and adds up where the time went as a [Time]. The zero value is ready to
// use.
type stopwatch struct {
	// began is when each worker's turn began.
	began [2 * loop.MaxWorkers]time.Time
	// turns is the total time of all turns, each measured from its start until its agent ended. agent is the total time
	// for which the working agents ran, and critic is the same for the critic.
	turns, agent, critic time.Duration
	effort               loop.Effort
	// held is the total time in which no agent could be called, as during a rate limit. heldUntil is when the latest
	// such wait ends.
	held      time.Duration
	heldUntil time.Time
}

func (w *stopwatch) add(e loop.Event) {
	switch {
	case e.Began != nil:
		w.began[e.Began.Worker] = e.At
		w.endHold(e.At)
	case e.Ran != nil:
		w.ran(*e.Ran, e.At)
	case e.Noted != nil:
		w.effort = w.effort.Plus(e.Noted.Effort)
	case e.Referred != nil && !e.Referred.Held, e.Ended != nil:
		w.endHold(e.At)
	}
}

func (w *stopwatch) ran(run loop.Run, at time.Time) {
	if run.HoldUntil.After(at) {
		w.endHold(at)
		w.held, w.heldUntil = w.held+run.HoldUntil.Sub(at), run.HoldUntil
	}
	if run.Role == loop.RoleCritic {
		w.critic += run.Wall
		return
	}
	turn := run.Wall
	if began := w.began[run.Worker]; !began.IsZero() {
		turn = max(at.Sub(began), turn)
	}
	// ralph does not time an agent that drives the loop itself, so the whole turn is taken as the agent's time.
	if run.Wall == 0 {
		run.Wall = turn
	}
	w.turns += turn
	w.agent += run.Wall
}

// endHold records that the loop stopped waiting for a model service at the time `at`. w.held already includes the whole
// planned wait, so any part of the wait that did not take place is subtracted.
func (w *stopwatch) endHold(at time.Time) {
	if w.heldUntil.After(at) {
		w.held -= w.heldUntil.Sub(at)
	}
	w.heldUntil = time.Time{}
}

// read returns where the loop's time went until `now`. It returns a zero Time if the journal has no record of how long
// ralph's own steps took.
func (w *stopwatch) read(now time.Time) Time {
	w.endHold(now)
	e := w.effort
	if e == (loop.Effort{}) {
		return Time{}
	}
	own := w.turns - w.agent + max(e.Steps-e.Gates.Wall-e.Proof.Wall-e.Queue-w.critic, 0)
	seconds := func(d time.Duration) float64 { return d.Round(time.Millisecond).Seconds() }
	return Time{
		Agent: seconds(w.agent), Gates: seconds(e.Gates.Wall), Proof: seconds(e.Proof.Wall), Critic: seconds(w.critic),
		Waiting: seconds(e.Queue + w.held), Ralph: seconds(own), GateRuns: e.Gates.Count, ProofRuns: e.Proof.Count,
	}
}

// WhereTimeWent returns one line that says how much of the loop's time went to the agent, the gates, the critic and so
// on. It returns "" if those times are not known.
func (r Report) WhereTimeWent() string {
	part := func(name string, seconds float64, runs int) string {
		text := name + " " + Duration(time.Duration(seconds*float64(time.Second)))
		switch {
		case runs > 0:
			return fmt.Sprintf("%s in %s", text, loop.Plural(runs, "run"))
		case seconds > 0:
			return text
		}
		return ""
	}
	t := r.Time
	parts := Join(", ",
		part("agent", t.Agent, 0), part("gates", t.Gates, t.GateRuns), part("proof", t.Proof, t.ProofRuns),
		part("critic", t.Critic, 0), part("waiting", t.Waiting, 0), part("ralph itself", t.Ralph, 0))
	if parts != "" && len(r.state.Workers) > 1 {
		return parts + " (all workers together)"
	}
	return parts
}
