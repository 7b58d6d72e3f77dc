package ui

import (
	"fmt"
	"path/filepath"
	"strconv"
	"time"

	"ralph/loop"
	"ralph/loop/report"
)

// Preflight is what a loop is about to do.
type Preflight struct {
	Rows     []Row
	Warnings []string
}

// Row is one setting, and where it came from. A row with no Label continues the one before.
type Row struct{ Label, Value, Origin string }

// Preflight prints p, and a blank line.
func (s *Screen) Preflight(p Preflight) {
	look := s.Look()
	fields := make([]field, len(p.Rows))
	for i, row := range p.Rows {
		fields[i] = field{label: row.Label, value: row.Value, aside: row.Origin}
	}
	lines := look.fields(fields)
	for _, warning := range p.Warnings {
		lines = append(lines, look.warning(warning)...)
	}
	s.print(append(lines, "")...)
}

// Status prints where a loop stands at now.
func (s *Screen) Status(state loop.State, now time.Time) {
	look, sum := s.Look(), state.Summary(now)
	if sum.State == loop.StatusNone {
		s.print(look.fields([]field{{label: "State", value: string(sum.State), aside: "start a loop with `ralph run`"}})...)
		return
	}
	var fields []field
	add := func(label, lead, value, aside string) {
		if value != "" {
			fields = append(fields, field{label, lead, value, aside})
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
			add(label, "", report.Name(w.Turn.Task, w.Turn.Title), fmt.Sprintf("iteration %d, %s", w.Turn.Iteration, Activity(w)))
		}
	}
	for _, gate := range state.Gates {
		add("Gate", look.symbol(ToneBadge(report.GateTone(gate))), gate.Command, report.GateVerdict(gate))
	}
	asides, rest := few(state.Aside)
	for _, aside := range asides {
		add("Set aside", "", report.Join(": ", report.Name(aside.Task, aside.Title), loop.Headline(aside.Reason)), report.Ref(aside.Ref))
	}
	add("", "", rest, "")
	if state.Unmerged != "" {
		add("Not merged", "", state.WorkBranch(), state.Unmerged)
	}
	add("Loop", "", state.ID, Setting(state))
	s.print(look.fields(fields)...)
}

// symbol is for a badge that stands beside words that say the same.
func (l Look) symbol(b Badge) string { return l.Badge(Badge{Symbol: b.Symbol, Ink: b.Ink}) }

// Setting says who drives the loop, and where.
func Setting(state loop.State) string {
	c := state.Contract
	who, branch, place := string(c.Driver)+" driver", "", ""
	if c.Driver == loop.DriverRunner && len(c.Agents) > 0 {
		if who = c.Agents[0].String(); c.Agents[0].Backend == loop.BackendCommand {
			who = "agent `" + loop.Headline(c.Agents[0].Command) + "`"
		}
	}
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

// StatusBadge is the badge of a loop's status.
func StatusBadge(status loop.Status) Badge {
	badge := ToneBadge(report.StatusTone(status))
	if status.Live() {
		badge.Symbol = "●"
	}
	return badge
}

// Activity says what a worker with a turn in flight is doing.
func Activity(w loop.Worker) string {
	switch {
	case w.Working():
		return "working"
	case w.Referred:
		return "with the critic"
	}
	return "checking"
}

// Countdown says when a wait ends, or is "" if until is zero.
func Countdown(until, now time.Time) string {
	if until.IsZero() {
		return ""
	}
	return fmt.Sprintf("%s, in %s", report.Clock(until, now), report.Duration(until.Sub(now).Round(time.Second)))
}

// Progress sums a list up, as a bar of the given width and in words.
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

// Projects prints one line for the loop of each project.
func (s *Screen) Projects(states []loop.State, now time.Time) {
	if len(states) == 0 {
		s.print("No project has a loop.")
		return
	}
	look := s.Look()
	rows := make([][]string, len(states))
	for i, state := range states {
		sum := state.Summary(now)
		rows[i] = []string{
			report.OneLine(filepath.Base(sum.Project)),
			look.Paint(StatusBadge(sum.State).Ink, report.OneLine(string(sum.State))),
			fmt.Sprintf("%d/%d", sum.Tasks.Done, sum.Tasks.Total),
			strconv.Itoa(sum.Iteration),
			report.Cost(sum.CostUSD),
			report.Clock(state.UpdatedAt, now),
			report.OneLine(sum.Project),
		}
	}
	s.print(look.table([]column{
		{title: "Project", elastic: true}, {title: "State"}, {title: "Tasks", right: true},
		{title: "Iterations", right: true, spare: 4}, {title: "Cost", right: true, spare: 1},
		{title: "Updated", spare: 2}, {title: "Path", elastic: true, spare: 3},
	}, rows)...)
}

// Loops prints one line for each loop of a project.
func (s *Screen) Loops(states []loop.State, now time.Time) {
	if len(states) == 0 {
		s.print("This project has no loop. Start one with `ralph run`.")
		return
	}
	look := s.Look()
	rows := make([][]string, len(states))
	for i, state := range states {
		sum, branch := state.Summary(now), state.WorkBranch()
		if state.Unmerged != "" {
			branch = "not merged"
		}
		rows[i] = []string{
			report.OneLine(sum.ID),
			look.Paint(StatusBadge(sum.State).Ink, report.OneLine(string(sum.State))),
			fmt.Sprintf("%d/%d", sum.Tasks.Done, sum.Tasks.Total),
			report.Cost(sum.CostUSD),
			report.OneLine(branch),
			report.OneLine(report.Goal(state.Contract.Goal)),
		}
	}
	s.print(look.table([]column{
		{title: "Loop"}, {title: "State"}, {title: "Tasks", right: true}, {title: "Cost", right: true, spare: 1},
		{title: "Branch", elastic: true, spare: 2}, {title: "Goal", elastic: true},
	}, rows)...)
}
