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
	look, idle := s.Look(), 0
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
			idle++
		}
		rows = append(rows, figureCells(strconv.Itoa(m.Iteration), report.Name(m.Task, m.Title), result, change, m.Figures))
	}
	totals := figureCells("", "Total", fmt.Sprintf("%d closed", total.TasksClosed), report.Diffstat(total.Stat()), total)
	for i := range totals {
		totals[i] = look.Paint(Bold, totals[i])
	}
	lines := look.table([]column{
		{title: "#", right: true}, {title: "Task", elastic: true}, {title: "Result", spare: 1},
		{title: "Time", right: true}, {title: "API", right: true, spare: 9}, {title: "Turns", right: true, spare: 8},
		{title: "Cost", right: true}, {title: "In", right: true, spare: 3}, {title: "Cached", right: true, spare: 5},
		{title: "Out", right: true, spare: 4}, {title: "Tools", right: true, spare: 6},
		{title: "Commits", right: true, spare: 7}, {title: "Change", spare: 2},
	}, append(rows, totals))
	s.print(slices.Concat(lines, []string{""}, look.fields(averages(len(metrics), idle, total)))...)
}

func figureCells(number, task, result, change string, f report.Figures) []string {
	api := known(f.APISeconds, func(s float64) string { return report.Duration(time.Duration(s * float64(time.Second))) })
	tools := ""
	if f.Tools != nil {
		tools = strconv.Itoa(f.ToolCalls())
	}
	return []string{
		number, task, result, report.Duration(f.Wall()), api, known(f.Turns, strconv.Itoa), report.Cost(f.CostUSD),
		known(f.TokensIn, report.Amount), known(f.TokensCached, report.Amount), known(f.TokensOut, report.Amount),
		tools, known(f.Commits, strconv.Itoa), change,
	}
}

func known[T any](value *T, format func(T) string) string {
	if value == nil {
		return ""
	}
	return format(*value)
}

func averages(iterations, idle int, total report.Figures) []field {
	each := func(n int) string {
		return report.Join(", ", report.Duration(total.Wall()/time.Duration(n)),
			known(total.CostUSD, func(usd float64) string { return report.Cost(new(usd / float64(n))) }))
	}
	fields := []field{{label: "An iteration", value: each(iterations), aside: fmt.Sprintf("%d of %d changed nothing", idle, iterations)}}
	if total.TasksClosed > 0 {
		fields = append(fields, field{label: "A closed task", value: each(total.TasksClosed)})
	}
	if total.ToolErrors != nil {
		tools := slices.SortedFunc(maps.Keys(total.Tools), func(a, b string) int {
			return cmp.Or(total.Tools[b]-total.Tools[a], strings.Compare(a, b))
		})
		for i, name := range tools {
			tools[i] = fmt.Sprintf("%s %d", name, total.Tools[name])
		}
		fields = append(fields, field{label: "Tools", value: strings.Join(tools, ", "), aside: loop.Plural(*total.ToolErrors, "error")})
	}
	return fields
}
