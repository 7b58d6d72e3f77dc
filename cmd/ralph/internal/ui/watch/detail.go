package watch

import (
	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"ralph/loop/report"
)

// detail is the page about one task. While it is open, it is shown in place of the task list and the loop's output.
type detail struct {
	work report.Work
	// top is the index of the page's first visible line, which changes as the person scrolls.
	top int
}

// open returns a command that loads the page about a task in the background.
func (m model) open(task string) tea.Cmd {
	return func() tea.Msg {
		work, err := m.loop.Work(m.ctx, task)
		if err != nil {
			return failure(err)
		}
		return detail{work: work}
	}
}

// refreshed is the message that carries newly loaded content for the open page about a task.
type refreshed report.Work

// refresh returns a Bubble Tea command that reloads the task page which the person has open. It returns nil if no task
// page is open, or if the loop has had no new event since the view's last update.
func (m model) refresh(news News) tea.Cmd {
	if m.detail == nil || news.State.UpdatedAt.Equal(m.state.UpdatedAt) {
		return nil
	}
	return func() tea.Msg {
		work, err := m.loop.Work(m.ctx, m.detail.work.ID)
		if err != nil {
			return failure(err)
		}
		return refreshed(work)
	}
}

// applyRefreshed replaces the content of the open page about a task with the newly loaded `work`. It does nothing if
// the person has left that task's page in the meantime.
func (m *model) applyRefreshed(work report.Work) {
	if m.detail == nil || m.detail.work.ID != work.ID {
		return
	}
	m.detail = &detail{work: work, top: m.detail.top}
	m.detailText = m.detailLines()
	m.detail.top = max(min(m.detail.top, len(m.detailText)-m.page()), 0)
}

// detailLines returns all the lines of the open page about a task. Lines that are wider than the screen, as in a diff,
// are wrapped.
func (m model) detailLines() []string {
	var lines []string
	for _, line := range m.look.Work(m.detail.work) {
		for ansi.StringWidth(line) > m.look.Width && m.look.Width > 1 {
			lines = append(lines, ansi.Truncate(line, m.look.Width, ""))
			line = ansi.TruncateLeft(line, m.look.Width, "")
		}
		lines = append(lines, line)
	}
	return lines
}

// pressInDetail scrolls or closes the open task page, and reports whether the key was one that does so.
func (m *model) pressInDetail(key string) bool {
	page := *m.detail
	last := len(m.detailText) - m.page()
	switch key {
	case "esc", "enter", "left", "h":
		m.detail = nil
		return true
	case "up", "k":
		page.top--
	case "down", "j":
		page.top++
	case "pgup", "b":
		page.top -= 2 * m.page()
	case "pgdown", "space":
		page.top += 2 * m.page()
	case "home", "g":
		page.top = 0
	case "end", "G":
		page.top = last
	default:
		return false
	}
	page.top = max(min(page.top, last), 0)
	m.detail = &page
	return true
}
