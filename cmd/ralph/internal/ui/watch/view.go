package watch

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"ralph/cmd/ralph/internal/ui"
	"ralph/loop"
	"ralph/loop/report"
)

// sideBySide is the least width at which the tasks stand beside the output, not above it.
const sideBySide = 100

func (m model) View() tea.View {
	view := tea.NewView(strings.Join(m.lines(), "\n"))
	view.AltScreen = true
	return view
}

// lines returns the whole screen.
func (m model) lines() []string {
	if m.height < 1 || m.look.Width < 1 || m.state.ID == "" {
		return nil
	}
	rule := m.look.Paint(ui.Faint, strings.Repeat("─", m.look.Width))
	head, foot := append(m.header(), rule), append([]string{rule}, m.footer()...)
	room := max(m.height-len(head)-len(foot), 0)
	var body []string
	switch {
	case m.detail != nil:
		body = fill(slices.Clone(m.drawn[min(m.detail.top, len(m.drawn)):min(m.detail.top+room, len(m.drawn))]), room)
	case m.look.Width >= sideBySide:
		left, right := m, m
		left.look.Width = min(m.look.Width/3, 50)
		right.look.Width = m.look.Width - left.look.Width - 3
		body = fill(left.panel(room), room)
		for i, line := range fill(right.tail(room), room) {
			body[i] = ui.Pad(left.look.Cut(body[i]), left.look.Width) + m.look.Paint(ui.Faint, " │ ") + line
		}
	default:
		body = append(m.panel(room/2), rule)
		body = fill(append(body, m.tail(room-len(body))...), room)
	}
	lines := slices.Concat(head, body, foot)
	for i := range lines {
		lines[i] = m.look.Cut(lines[i])
	}
	return lines[max(len(lines)-m.height, 0):]
}

// fill returns exactly height lines.
func fill(lines []string, height int) []string {
	return append(lines, make([]string, height)...)[:height]
}

func (m model) header() []string {
	look, now := m.look, m.now()
	sum := m.state.Summary(now)
	badge := ui.StatusBadge(sum.State)
	state, why := report.Heading(sum)
	title := look.Paint(badge.Ink, badge.Symbol+" "+state) + "  " +
		look.Paint(ui.Bold, report.OneLine(filepath.Base(sum.Project))) + "  " + report.OneLine(report.Goal(m.state.Contract.Goal))
	if setting := report.OneLine(ui.Setting(m.state)); ansi.StringWidth(title+setting)+2 <= look.Width {
		title = ui.Pad(title, look.Width-ansi.StringWidth(setting)) + look.Paint(ui.Faint, setting)
	}
	lines := []string{title}
	if sum.State == loop.StatusWaiting && !m.state.WaitsForTasks() {
		lines = append(lines, look.Paint(badge.Ink, "  Next try at "+ui.Countdown(sum.WaitUntil, now)))
	}
	if why != "" {
		reason := look.Hang("  ", badge.Ink, why)
		lines = append(lines, reason[:min(len(reason), 2)]...)
	}
	var gauges []string
	for _, g := range report.Gauges(m.state, now) {
		ink, bar := ui.Cyan, ""
		if g.Share >= 0.8 {
			ink = ui.Yellow
		}
		if g.Of != "" {
			bar = look.Bar(ink, g.Share, min((look.Width-75)/4, 12))
		}
		gauges = append(gauges, report.Join(" ", look.Paint(ui.Faint, g.Label), g.Used, g.Of, bar))
	}
	return append(lines, m.flow("  ", "   ", gauges)...)
}

// flow sets items side by side, on as many lines as they need.
func (m model) flow(indent, gap string, items []string) []string {
	var lines []string
	for _, item := range items {
		if last := len(lines) - 1; last >= 0 && ansi.StringWidth(lines[last]+gap+item) <= m.look.Width {
			lines[last] += gap + item
		} else {
			lines = append(lines, indent+item)
		}
	}
	return lines
}

// panel returns at most height lines about the tasks, the workers and the gates.
func (m model) panel(height int) []string {
	look, counts := m.look, m.state.Counts()
	_, progress := look.Progress(counts, 0)
	bar, _ := look.Progress(counts, min(look.Width-len(progress)-8, 24))
	below := slices.Concat(m.section("Workers", m.workers()), m.section("Gates", m.gates()))
	lines := slices.Concat(
		[]string{report.Join(" ", look.Paint(ui.Bold, "Tasks"), bar, look.Paint(ui.Faint, progress))},
		m.taskLines(max(height-1-len(below), (height-1)/2, 1)), below)
	return lines[:min(len(lines), height)]
}

// section puts items under a title or, where height is scarce, beside it.
func (m model) section(title string, items []string) []string {
	switch {
	case len(items) == 0:
		return nil
	case m.height >= 30:
		return append([]string{"", m.look.Paint(ui.Bold, title)}, m.flow("  ", ui.Pad("", m.look.Width), items)...)
	}
	lines := m.flow(ui.Pad("", 8), "   ", items)
	lines[0] = ui.Pad(m.look.Paint(ui.Bold, title), 8) + lines[0][8:]
	return lines
}

// taskLines returns the tasks around the cursor.
func (m model) taskLines(height int) []string {
	cursor := m.cursor()
	first := max(min(cursor-height/2, len(m.tasks)-height), 0)
	var lines []string
	for i := first; i < min(first+height, len(m.tasks)); i++ {
		task := m.tasks[i]
		badge, ink, pointer := ui.MarkBadge(task.Mark), ui.Normal, "  "
		if m.atWork(task.ID) {
			badge.Symbol, badge.Ink, ink = "●", ui.Cyan, ui.Bold
		} else if task.Mark == loop.Done || task.Mark == loop.Skipped {
			ink = ui.Faint
		}
		if i == cursor && len(m.tasks) > 1 {
			pointer = "› "
		}
		lines = append(lines, pointer+m.look.Badge(badge)+" "+m.look.Paint(ink, report.Name(task.ID, task.Title)))
	}
	return lines
}

func (m model) workers() []string {
	var items []string
	for i, w := range m.state.Workers {
		if w.Turn != nil && m.state.Status.Live() {
			items = append(items, fmt.Sprintf("%s %s %s", m.look.Paint(ui.Faint, fmt.Sprint(i+1)), m.look.Paint(ui.Cyan, ui.Activity(w)), report.Name(w.Turn.Task, w.Turn.Title)))
		}
	}
	return items
}

func (m model) gates() []string {
	var items []string
	for _, gate := range m.state.Gates {
		items = append(items, m.look.Badge(ui.ToneBadge(report.GateTone(gate)))+" "+report.OneLine(gate.Command))
	}
	if len(items) == 0 {
		for _, gate := range m.state.Contract.Gates {
			items = append(items, m.look.Paint(ui.Faint, "○ "+report.OneLine(gate.Command)))
		}
	}
	return items
}

// tail draws only the output that is in view.
func (m model) tail(height int) []string {
	if len(m.output) == 0 && height > 0 {
		return []string{m.look.Paint(ui.Faint, "No output. `ralph log` has the history.")}
	}
	var lines []string
	for i := len(m.output) - 1 - m.back; i >= 0 && len(lines) < height; i-- {
		lines = append(m.look.Redraw(m.output[i]), lines...)
	}
	return lines[min(max(len(lines)-height, 0), len(lines)):]
}

func (m model) footer() []string {
	look := m.look
	switch d := m.dialog; {
	case d != nil && d.wantsText:
		text := ansi.TruncateLeft(d.text, ansi.StringWidth(d.text)-look.Width+5, "…")
		lines := look.Hang("", ui.Bold, d.question)
		lines[len(lines)-1] += look.Paint(ui.Faint, "  enter sends, esc drops")
		return append(lines, "› "+text+"█")
	case d != nil:
		return look.Hang("", ui.Bold, d.question+" y/n")
	}
	var keys []string
	hint := func(key, label string) { keys = append(keys, keyHint(look, key, label)) }
	for _, a := range m.actions() {
		hint(a.key, a.label)
	}
	switch {
	case m.detail != nil:
		hint("↑↓", "scroll")
		hint("esc", "back")
	case len(m.tasks) > 1:
		hint("↑↓", "task")
		hint("enter", "open")
	default:
		hint("enter", "open")
	}
	switch {
	case m.detail != nil:
	case m.back > 0:
		hint("end", fmt.Sprintf("follow (%d below)", m.back))
	default:
		hint("pgup", "scroll")
	}
	hint("q", "leave")
	lines := m.flow("", "  ", keys)
	switch {
	case m.answer.failed:
		return append(look.Hang("", ui.Red, m.answer.text), lines...)
	case m.answer.text != "":
		return append(look.Hang("", ui.Green, m.answer.text), lines...)
	}
	return lines
}
