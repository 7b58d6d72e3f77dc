package watch

import (
	"slices"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"ralph/loop"
	"ralph/loop/report"
)

// detail is the page about one task, which takes the place of the list and the output.
type detail struct {
	work report.Work
	// top is the first line that is in view.
	top int
}

// open fetches the page about a task without holding up the view.
func (m model) open(task string) tea.Cmd {
	return func() tea.Msg {
		work, err := m.loop.Work(m.ctx, task)
		if err != nil {
			return answer{report.OneLine(err.Error()), true}
		}
		return detail{work: work}
	}
}

// detailLines returns the whole page, with long lines of the diff wrapped.
func (m model) detailLines() []string {
	var lines []string
	for _, line := range m.look.Work(m.detail.work) {
		for ansi.StringWidth(line) > m.look.Width && m.look.Width > 1 {
			lines, line = append(lines, ansi.Truncate(line, m.look.Width, "")), ansi.TruncateLeft(line, m.look.Width, "")
		}
		lines = append(lines, line)
	}
	return lines
}

// browse gives a key to the open page, and reports whether it was one of the page's own.
func (m *model) browse(key string) bool {
	page, last := *m.detail, len(m.drawn)-m.page()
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

// decisions returns the keys that decide on the task at the cursor.
func (m model) decisions() []action {
	i := m.cursor()
	if i < 0 || m.state.Discarded || m.state.Contract.Goal.Preset.WritesDocument() {
		return nil
	}
	task := m.tasks[i]
	name := report.Name(task.ID, task.Title)
	decide := func(key, label string, kind loop.ErrandKind, ask dialog) action {
		ask.runsGates = true
		ask.submit = func(text string) tea.Cmd {
			return inform(func() (string, error) { return m.loop.Decide(m.ctx, kind, task.ID, text) })
		}
		return action{key: key, label: label, dialog: &ask}
	}
	var actions []action
	if task.Mark == loop.Blocked {
		actions = append(actions, m.answerAction(task))
	}
	if task.Mark == loop.Blocked || task.Mark == loop.Awaiting {
		actions = append(actions, decide("a", "accept", loop.AcceptTask, dialog{question: "Close " + name + " on your word?"}))
	}
	if task.Mark.HasLanded() {
		actions = append(actions,
			decide("o", "redo", loop.RedoTask, dialog{question: "Why is " + name + " to be done again?", wantsText: true}),
			decide("d", "drop", loop.DropTask, dialog{question: "Take back and skip " + name + "?"}))
	}
	return actions
}

func (m model) answerAction(task loop.Task) action {
	question := "Your advice for " + report.Name(task.ID, task.Title) + ":"
	questions := m.state.Questions()
	if i := slices.IndexFunc(questions, func(a loop.Aside) bool { return a.Task == task.ID }); i >= 0 {
		question = report.OneLine(questions[i].Question)
	}
	return action{key: "e", label: "answer", dialog: &dialog{question: question, wantsText: true, submit: func(text string) tea.Cmd {
		return attempt("The task is open again.", func() error { return m.loop.Answer(m.ctx, task.ID, text) })
	}}}
}

// mergeAction returns the key that merges, if there is anything to merge.
func (m model) mergeAction() []action {
	if m.state.Unmerged == "" || m.state.Discarded || m.detail != nil {
		return nil
	}
	ask := dialog{question: "Merge " + report.OneLine(m.state.WorkBranch()) + " into your branch?", runsGates: true}
	ask.submit = func(string) tea.Cmd {
		return inform(func() (string, error) { return m.loop.Decide(m.ctx, loop.MergeWork, "", "") })
	}
	return []action{{key: "m", label: "merge", dialog: &ask}}
}

// inform makes a request without holding up the view, and shows what it returns.
func inform(request func() (string, error)) tea.Cmd {
	return func() tea.Msg {
		outcome, err := request()
		if err != nil {
			return answer{report.OneLine(err.Error()), true}
		}
		return decided(report.OneLine(outcome))
	}
}

// decided is what has come of a decision. It stays until the next key.
type decided string
