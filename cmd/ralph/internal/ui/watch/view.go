package watch

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"ralph/cmd/ralph/internal/ui"
	"ralph/loop"
	"ralph/loop/report"
)

// sideBySide is the least screen width at which the task list is shown beside the loop's output. On a narrower screen
// it is shown above the output.
const sideBySide = 100

func (m model) View() tea.View { return fullScreen(m.lines()) }

func fullScreen(lines []string) tea.View {
	view := tea.NewView(strings.Join(lines, "\n"))
	view.AltScreen = true
	return view
}

// lines returns the whole screen.
func (m model) lines() []string {
	if m.height < 1 || m.look.Width < 1 || m.state.ID == "" {
		return nil
	}
	rule := m.look.Paint(ui.Faint, strings.Repeat("─", m.look.Width))
	head := append(m.header(), rule)
	foot := append([]string{rule}, m.footer()...)
	room := max(m.height-len(head)-len(foot), 0)

	var body []string
	switch {
	case m.detail != nil:
		visible := m.detailText[min(m.detail.top, len(m.detailText)):min(m.detail.top+room, len(m.detailText))]
		body = fill(slices.Clone(visible), room)
	case m.look.Width >= sideBySide:
		left, right := m, m
		left.look.Width = min(m.look.Width/3, 50)
		right.look.Width = m.look.Width - left.look.Width - 3
		body = fill(left.panel(room), room)
		for i, line := range fill(right.outputLines(room), room) {
			body[i] = ui.Pad(left.look.Cut(body[i]), left.look.Width) + m.look.Paint(ui.Faint, " │ ") + line
		}
	default:
		body = append(m.panel(room/2), rule)
		body = fill(append(body, m.outputLines(room-len(body))...), room)
	}

	lines := slices.Concat(head, body, foot)
	for i := range lines {
		lines[i] = m.look.Cut(lines[i])
	}
	return lines[max(len(lines)-m.height, 0):]
}

// fill returns `lines` cut short, or padded with empty lines, so that there are exactly `height` of them.
func fill(lines []string, height int) []string {
	return append(lines, make([]string, height)...)[:height]
}

func (m model) header() []string {
	look, now := m.look, m.now()
	sum := m.state.Summary(now)
	badge := ui.StatusBadge(sum.State)
	state, why := report.Heading(sum)
	title := look.Paint(badge.Ink, badge.Symbol+" "+state) + "  " +
		look.Paint(ui.Bold, report.OneLine(filepath.Base(sum.Project))) + "  " +
		report.OneLine(report.Goal(m.state.Contract.Goal))
	place := report.OneLine(ui.DriverAndPlace(m.state))
	if ansi.StringWidth(title+place)+2 <= look.Width {
		title = ui.Pad(title, look.Width-ansi.StringWidth(place)) + look.Paint(ui.Faint, place)
	}

	lines := []string{title}
	if sum.State == loop.StatusWaiting && !m.state.WaitsForTasks() {
		lines = append(lines, look.Paint(badge.Ink, "  Next try at "+ui.Countdown(sum.WaitUntil, now)))
	}
	if why != "" {
		reason := look.Hang("  ", badge.Ink, why)
		lines = append(lines, reason[:min(len(reason), 2)]...)
	}
	return append(lines, m.flow("  ", "   ", m.gauges(now))...)
}

// gauges shows what the loop has used of each of its limits.
func (m model) gauges(now time.Time) []string {
	look := m.look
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
	return gauges
}

// flow puts items side by side, with the string `gap` between them. It starts a new line whenever the next item would
// not fit on the screen. Each line begins with `indent`.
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

// panel returns the lines that show the tasks, the workers and the gates. It returns at most `height` lines.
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

// section returns the lines that show `items` under `title`, with one item on each line. If the screen is less than 30
// lines high, the items go beside the title instead.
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

// taskLines returns one line for each task near the cursor, up to `height` lines in all.
func (m model) taskLines(height int) []string {
	cursor := m.cursor()
	first := max(min(cursor-height/2, len(m.tasks)-height), 0)
	var lines []string
	for i := first; i < min(first+height, len(m.tasks)); i++ {
		task := m.tasks[i]
		badge := ui.MarkBadge(task.Mark)
		ink := ui.Normal
		if m.isInProgress(task.ID) {
			badge.Symbol, badge.Ink = "●", ui.Cyan
			ink = ui.Bold
		} else if task.Mark == loop.Done || task.Mark == loop.Skipped {
			ink = ui.Faint
		}
		pointer := "  "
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
			number := m.look.Paint(ui.Faint, fmt.Sprint(i+1))
			activity := m.look.Paint(ui.Cyan, ui.Activity(w))
			items = append(items, number+" "+activity+" "+report.Name(w.Turn.Task, w.Turn.Title))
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

// outputLines returns the part of the loop's output that is in view. The rest of the output is not formatted at all.
func (m model) outputLines(height int) []string {
	if len(m.output) == 0 && height > 0 {
		return []string{m.look.Paint(ui.Faint, "No output. `ralph log` has the history.")}
	}
	var lines []string
	for i := len(m.output) - 1 - m.linesBelow; i >= 0 && len(lines) < height; i-- {
		lines = append(m.look.Redraw(m.output[i]), lines...)
	}
	return lines[min(max(len(lines)-height, 0), len(lines)):]
}

// footer returns the lines at the bottom of the screen. If a dialog is open, they show the dialog. Otherwise they show
// the outcome of the person's last request, and the keys that can be pressed.
func (m model) footer() []string {
	if m.dialog != nil {
		return m.dialog.lines(m.look)
	}
	keys := m.flow("", "  ", m.keyHints())
	switch {
	case m.feedback.failed:
		return append(m.look.Hang("", ui.Red, m.feedback.text), keys...)
	case m.feedback.text != "":
		return append(m.look.Hang("", ui.Green, m.feedback.text), keys...)
	}
	return keys
}

func (m model) keyHints() []string {
	var hints []string
	add := func(key, label string) { hints = append(hints, keyHint(m.look, key, label)) }
	for _, a := range m.actions() {
		add(a.key, a.label)
	}

	if m.detail != nil {
		add("↑↓", "scroll")
		add("esc", "back")
	} else {
		if len(m.tasks) > 1 {
			add("↑↓", "task")
		}
		add("enter", "open")
		if m.linesBelow > 0 {
			add("end", fmt.Sprintf("follow (%d below)", m.linesBelow))
		} else {
			add("pgup", "scroll")
		}
	}
	add("q", "leave")
	return hints
}
