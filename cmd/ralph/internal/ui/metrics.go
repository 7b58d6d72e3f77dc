package ui

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"ralph/loop"
	"ralph/loop/report"
)

// Metrics prints a row for each iteration, and their totals.
func (s *Screen) Metrics(metrics []report.Metric, total report.Figures) {
	if len(metrics) == 0 {
		s.print("No iteration has been judged yet.")
		return
	}
	look := s.Look()
	noOps := 0
	rows := make([][]string, 0, len(metrics)+1)
	for i := range metrics {
		m := &metrics[i]
		result := report.OneLine(report.Outcome(m.Outcome))
		if tone := report.OutcomeTone(m.Outcome); tone != report.Neutral {
			result = look.Paint(ToneBadge(tone).Ink, result)
		}
		change := report.Diffstat(m.Stat())
		if m.NoOp {
			change = "no-op"
			noOps++
		}
		task := report.Name(m.Task, m.Title)
		rows = append(rows, figureCells(strconv.Itoa(m.Iteration), task, result, change, m.Figures))
	}

	closed := fmt.Sprintf("%d closed", total.TasksClosed)
	totals := figureCells("", "Total", closed, report.Diffstat(total.Stat()), total)
	for i := range totals {
		totals[i] = look.Paint(Bold, totals[i])
	}
	lines := look.table([]column{
		{title: "#", alignRight: true},
		{title: "Task", canCut: true},
		{title: "Result", dropRank: 1},
		{title: "Time", alignRight: true},
		{title: "API", alignRight: true, dropRank: 9},
		{title: "Turns", alignRight: true, dropRank: 8},
		{title: "Cost", alignRight: true},
		{title: "In", alignRight: true, dropRank: 3},
		{title: "Cached", alignRight: true, dropRank: 5},
		{title: "Out", alignRight: true, dropRank: 4},
		{title: "Tools", alignRight: true, dropRank: 6},
		{title: "Commits", alignRight: true, dropRank: 7},
		{title: "Change", dropRank: 2},
	}, append(rows, totals))
	s.print(slices.Concat(lines, []string{""}, look.fields(averages(len(metrics), noOps, total)))...)
}

func figureCells(number, task, result, change string, f report.Figures) []string {
	api := formatIfKnown(f.APISeconds, func(s float64) string {
		return report.Duration(time.Duration(s * float64(time.Second)))
	})
	tools := ""
	if f.Tools != nil {
		tools = strconv.Itoa(f.ToolCalls())
	}
	return []string{
		number, task, result,
		report.Duration(f.Wall()),
		api,
		formatIfKnown(f.Turns, strconv.Itoa),
		report.Cost(f.CostUSD),
		formatIfKnown(f.TokensIn, report.Amount),
		formatIfKnown(f.TokensCached, report.Amount),
		formatIfKnown(f.TokensOut, report.Amount),
		tools,
		formatIfKnown(f.Commits, strconv.Itoa),
		change,
	}
}

func formatIfKnown[T any](value *T, format func(T) string) string {
	if value == nil {
		return ""
	}
	return format(*value)
}

// averages returns the fields below the table: the average time and cost of an iteration and of a closed task, and
// how often each tool was called.
func averages(iterations, noOps int, total report.Figures) []field {
	averageOver := func(n int) string {
		return report.Join(", ", report.Duration(total.Wall()/time.Duration(n)),
			formatIfKnown(total.CostUSD, func(usd float64) string { return report.Cost(new(usd / float64(n))) }))
	}
	noOpShare := fmt.Sprintf("%d of %d changed nothing", noOps, iterations)
	fields := []field{{label: "An iteration", value: averageOver(iterations), remark: noOpShare}}
	if total.TasksClosed > 0 {
		fields = append(fields, field{label: "A closed task", value: averageOver(total.TasksClosed)})
	}
	if total.ToolErrors != nil {
		tools := slices.SortedFunc(maps.Keys(total.Tools), func(a, b string) int {
			return cmp.Or(total.Tools[b]-total.Tools[a], strings.Compare(a, b))
		})
		for i, name := range tools {
			tools[i] = fmt.Sprintf("%s %d", name, total.Tools[name])
		}
		failures := loop.Plural(*total.ToolErrors, "error")
		fields = append(fields, field{label: "Tools", value: strings.Join(tools, ", "), remark: failures})
	}
	return fields
}
