package watch

import (
	"slices"

	tea "charm.land/bubbletea/v2"
)

// press handles a key press. If a dialog is open, the dialog gets the key. If the page about a task is open, that page
// gets the keys that scroll or close it. Any other key moves the cursor, scrolls the output, opens a task, quits or
// starts an action.
func (m model) press(key tea.KeyPressMsg) (tea.Model, tea.Cmd) {
	m.feedback = feedback{}
	if m.dialog != nil {
		return m.pressInDialog(key)
	}
	if m.detail != nil {
		handled := m.pressInDetail(key.String())
		if handled {
			return m, nil
		}
	}
	switch key.String() {
	case "q", "ctrl+c":
		return m, tea.Quit
	case "enter", "right", "l":
		if i := m.cursor(); i >= 0 {
			return m, m.open(m.tasks[i].ID)
		}
	case "up", "k":
		m.moveCursor(-1)
	case "down", "j":
		m.moveCursor(1)
	case "pgup", "b":
		m.scroll(m.page())
	case "pgdown", "space":
		m.scroll(-m.page())
	case "home", "g":
		m.scroll(len(m.output))
	case "end", "G", "esc":
		m.linesBelow = 0
		m.chosen = ""
	}

	actions := m.actions()
	if i := slices.IndexFunc(actions, func(a action) bool { return a.key == key.String() }); i >= 0 {
		m.dialog = actions[i].dialog
		return m, actions[i].command
	}
	return m, nil
}

func (m *model) moveCursor(by int) {
	if len(m.tasks) > 0 {
		m.chosen = m.tasks[min(max(m.cursor()+by, 0), len(m.tasks)-1)].ID
	}
}
