package ui

import (
	"fmt"
	"path/filepath"
	"strconv"
	"time"

	"ralph/loop"
	"ralph/loop/report"
)

// Projects prints a table of loops from any number of projects, with one line for each loop.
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
		{title: "Project", canCut: true},
		{title: "State"},
		{title: "Tasks", alignRight: true},
		{title: "Iterations", alignRight: true, dropRank: 4},
		{title: "Cost", alignRight: true, dropRank: 1},
		{title: "Updated", dropRank: 2},
		{title: "Path", canCut: true, dropRank: 3},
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
		{title: "Loop"},
		{title: "State"},
		{title: "Tasks", alignRight: true},
		{title: "Cost", alignRight: true, dropRank: 1},
		{title: "Branch", canCut: true, dropRank: 2},
		{title: "Goal", canCut: true},
	}, rows)...)
}
