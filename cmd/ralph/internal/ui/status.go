package ui

import (
	"fmt"
	"time"

	"ralph/loop"
	"ralph/loop/report"
)

// Status prints the status of a loop. The parameter `now` is the current time.
func (s *Screen) Status(state loop.State, now time.Time) {
	look, sum := s.Look(), state.Summary(now)
	if sum.State == loop.StatusNone {
		noLoop := field{label: "State", value: string(sum.State), remark: "start a loop with `ralph run`"}
		s.print(look.fields([]field{noLoop})...)
		return
	}

	var fields []field
	add := func(label, lead, value, remark string) {
		if value != "" {
			fields = append(fields, field{label, lead, value, remark})
		}
	}
	add("State", look.symbol(StatusBadge(sum.State)), report.Join(": ", string(sum.State), sum.Reason), "")
	add("Until", "", Countdown(sum.WaitUntil, now), "")
	add("Goal", "", report.Goal(state.Contract.Goal), "")
	if state.Contract.Goal.List != "" {
		bar, words := look.Progress(sum.Tasks, min(look.Width/6, 16))
		add("Tasks", bar, words, "")
	}
	for _, gauge := range report.Gauges(state, now) {
		add(gauge.Label, "", report.Join(" ", gauge.Used, gauge.Of), "")
	}
	for i, w := range state.Workers {
		label := "Task"
		if len(state.Workers) > 1 {
			label = fmt.Sprintf("Worker %d", i+1)
		}
		if w.Turn != nil && sum.State.Live() {
			activity := fmt.Sprintf("iteration %d, %s", w.Turn.Iteration, Activity(w))
			add(label, "", report.Name(w.Turn.Task, w.Turn.Title), activity)
		}
	}
	for _, gate := range state.Gates {
		add("Gate", look.symbol(ToneBadge(report.GateTone(gate))), gate.Command, report.GateVerdict(gate))
	}
	asides, rest := firstFew(state.Aside)
	for _, aside := range asides {
		value := report.Join(": ", report.Name(aside.Task, aside.Title), loop.Headline(aside.Reason))
		add("Set aside", "", value, report.Ref(aside.Ref))
	}
	add("", "", rest, "")
	if state.Unmerged != "" && !state.Discarded {
		add("Not merged", "", state.WorkBranch(), state.Unmerged)
	}
	add("Loop", "", state.ID, DriverAndPlace(state))
	s.print(look.fields(fields)...)
}

// DriverAndPlace says who does the loop's work, on which branch, and whether in a sandbox or a worktree.
func DriverAndPlace(state loop.State) string {
	c := state.Contract
	who := string(c.Driver) + " driver"
	if c.Driver == loop.DriverRunner && len(c.Agents) > 0 {
		who = c.Agents[0].String()
		if c.Agents[0].Backend == loop.BackendCommand {
			who = "agent `" + loop.Headline(c.Agents[0].Command) + "`"
		}
	}
	var branch, place string
	if state.Branch != "" {
		branch = "branch " + state.Branch
	}
	if c.Sandboxed {
		place = "sandboxed"
	} else if c.InWorktrees() && c.Workers() == 1 {
		place = "in a worktree"
	}
	return report.Join(", ", who, branch, place)
}

// Activity says in a few words what a worker is doing during its turn.
func Activity(w loop.Worker) string {
	switch {
	case w.Working():
		return "working"
	case w.Referred:
		return "with the critic"
	}
	return "checking"
}

// Countdown says when a wait ends, as a time of day and as the time that is left. It returns "" if the parameter
// `until` is the zero time.
func Countdown(until, now time.Time) string {
	if until.IsZero() {
		return ""
	}
	return fmt.Sprintf("%s, in %s", report.Clock(until, now), report.Duration(until.Sub(now).Round(time.Second)))
}

// Progress says how many tasks of a list are done, as a bar of the given width and in words.
func (l Look) Progress(c loop.Counts, width int) (bar, words string) {
	words = fmt.Sprintf("%d of %d done", c.Done, c.Total)
	if c.Blocked > 0 {
		words += fmt.Sprintf(", %d blocked", c.Blocked)
	}
	if skipped := c.Total - c.Done - c.Open - c.Blocked; skipped > 0 {
		words += fmt.Sprintf(", %d skipped", skipped)
	}
	return l.Bar(Green, float64(c.Done)/float64(max(c.Total, 1)), width), words
}
