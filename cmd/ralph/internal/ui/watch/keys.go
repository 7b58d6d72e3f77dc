package watch

import (
	"slices"
	"strings"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"

	"ralph/loop"
	"ralph/loop/report"
)

// dialog is a question at the foot of the view.
type dialog struct {
	question string
	// wantsText asks for a line of text; otherwise the answer is yes or no.
	wantsText bool
	// runsGates says that the answer may take long.
	runsGates bool
	text      string
	submit    func(text string) tea.Cmd
}

// typed returns the dialog with text added, if it takes any.
func (d *dialog) typed(text string) *dialog {
	if d == nil || !d.wantsText || len(d.text)+len(text) > loop.MaxMessage {
		return d
	}
	next := *d
	next.text += strings.NewReplacer("\n", " ", "\t", " ").Replace(report.Clean(strings.ReplaceAll(text, "\r", " ")))
	return &next
}

// answer is what came of a request.
type answer struct {
	text   string
	failed bool
}

// attempt makes a request without holding up the view.
func attempt(done string, request func() error) tea.Cmd {
	return func() tea.Msg {
		if err := request(); err != nil {
			return answer{report.OneLine(err.Error()), true}
		}
		return answer{text: done}
	}
}

// action is a key that acts on the loop.
type action struct {
	key, label string
	// Either the key opens dialog, or it runs command.
	dialog  *dialog
	command tea.Cmd
}

// actions returns the keys that make sense now.
func (m model) actions() []action { return slices.Concat(m.controls(), m.decisions(), m.mergeAction()) }

// controls returns the keys that steer a live loop.
func (m model) controls() []action {
	if !m.state.Status.Live() || m.detail != nil {
		return nil
	}
	var actions []action
	pausing := m.state.Status == loop.StatusPaused && !m.state.WaitsForTasks() || m.state.Request == loop.RequestPause
	if _, waiting := m.state.Waiting(m.now()); pausing || waiting {
		actions = append(actions, action{key: "r", label: "resume", command: attempt("", func() error { return m.loop.Resume(m.ctx) })})
	}
	if !pausing {
		actions = append(actions, action{key: "p", label: "pause", command: attempt("", m.loop.Pause)})
	}
	actions = append(actions, action{key: "s", label: "steer", dialog: &dialog{question: "Note for the next prompt:", wantsText: true, submit: func(note string) tea.Cmd {
		return attempt("The note goes into the next prompt.", func() error { return m.loop.Steer(note) })
	}}})
	if i := m.cursor(); i >= 0 && m.tasks[i].Mark == loop.Open && !loop.IsSynthetic(m.tasks[i].ID) {
		task := m.tasks[i]
		actions = append(actions, action{key: "x", label: "skip", dialog: &dialog{question: "Set aside " + report.Name(task.ID, task.Title) + "?", submit: func(string) tea.Cmd {
			return attempt("The task is set aside; `ralph tasks retry` reopens it.", func() error { return m.loop.Skip(m.ctx, task.ID) })
		}}})
	}
	return append(actions, action{key: "c", label: "cancel", dialog: &dialog{question: "Cancel the loop at once?", submit: func(string) tea.Cmd {
		return attempt("", func() error { return m.loop.Cancel(m.ctx) })
	}}})
}

func (m model) press(key tea.KeyPressMsg) (tea.Model, tea.Cmd) {
	m.answer = answer{}
	if m.dialog != nil {
		return m.reply(key)
	}
	if m.detail != nil && m.browse(key.String()) {
		return m, nil
	}
	switch key.String() {
	case "q", "ctrl+c":
		return m, tea.Quit
	case "enter", "right", "l":
		if i := m.cursor(); i >= 0 {
			return m, m.open(m.tasks[i].ID)
		}
	case "up", "k":
		m.move(-1)
	case "down", "j":
		m.move(1)
	case "pgup", "b":
		m.scroll(m.page())
	case "pgdown", "space":
		m.scroll(-m.page())
	case "home", "g":
		m.scroll(len(m.output))
	case "end", "G", "esc":
		m.back, m.chosen = 0, ""
	}
	actions := m.actions()
	if i := slices.IndexFunc(actions, func(a action) bool { return a.key == key.String() }); i >= 0 {
		m.dialog = actions[i].dialog
		return m, actions[i].command
	}
	return m, nil
}

func (m *model) move(by int) {
	if len(m.tasks) > 0 {
		m.chosen = m.tasks[min(max(m.cursor()+by, 0), len(m.tasks)-1)].ID
	}
}

// reply gives a key to the open dialog.
func (m model) reply(key tea.KeyPressMsg) (tea.Model, tea.Cmd) {
	d, name := *m.dialog, key.String()
	m.dialog = nil
	switch {
	case !d.wantsText && strings.EqualFold(name, "y"), d.wantsText && name == "enter" && strings.TrimSpace(d.text) != "":
		if d.runsGates {
			m.answer = answer{text: "Checking the result with the gates…"}
		}
		return m, d.submit(strings.TrimSpace(d.text))
	case !d.wantsText, name == "enter", name == "esc", name == "ctrl+c":
		return m, nil
	case name == "backspace", name == "ctrl+h":
		_, size := utf8.DecodeLastRuneInString(d.text)
		d.text = d.text[:len(d.text)-size]
	case name == "ctrl+w":
		d.text = d.text[:strings.LastIndexByte(strings.TrimRight(d.text, " "), ' ')+1]
	case name == "ctrl+u":
		d.text = ""
	}
	m.dialog = d.typed(key.Text)
	return m, nil
}
