package watch

import (
	"slices"

	tea "charm.land/bubbletea/v2"

	"ralph/loop"
	"ralph/loop/report"
)

// action is something that the user can do to the loop by pressing a key. The key opens the action's dialog if it has
// one, and otherwise runs the action's command.
type action struct {
	key, label string
	dialog     *dialog
	command    tea.Cmd
}

// actions returns the actions that apply to the loop and to the task at the cursor now.
func (m model) actions() []action {
	return slices.Concat(m.loopActions(), m.taskActions(), m.mergeActions())
}

// loopActions returns the actions that control a live loop, such as pause and cancel. It returns none if the loop has
// ended, or if the page about a task is open.
func (m model) loopActions() []action {
	if !m.state.Status.Live() || m.detail != nil {
		return nil
	}
	paused := m.state.Status == loop.StatusPaused && !m.state.WaitsForTasks()
	pausing := paused || m.state.Request == loop.RequestPause
	_, waiting := m.state.Waiting(m.now())

	var actions []action
	if pausing || waiting {
		resume := request("", func() error { return m.loop.Resume(m.ctx) })
		actions = append(actions, action{key: "r", label: "resume", command: resume})
	}
	if !pausing {
		actions = append(actions, action{key: "p", label: "pause", command: request("", m.loop.Pause)})
	}
	actions = append(actions, m.steerAction())
	if i := m.cursor(); i >= 0 && m.tasks[i].Mark == loop.Open && !loop.IsSynthetic(m.tasks[i].ID) {
		actions = append(actions, m.skipAction(m.tasks[i]))
	}
	return append(actions, m.cancelAction())
}

func (m model) steerAction() action {
	ask := dialog{question: "Note for the next prompt:", wantsText: true}
	ask.submit = func(note string) tea.Cmd {
		return request("The note goes into the next prompt.", func() error { return m.loop.Steer(note) })
	}
	return action{key: "s", label: "steer", dialog: &ask}
}

func (m model) skipAction(task loop.Task) action {
	ask := dialog{question: "Set aside " + report.Name(task.ID, task.Title) + "?"}
	ask.submit = func(string) tea.Cmd {
		const confirmation = "The task is set aside; `ralph tasks retry` reopens it."
		return request(confirmation, func() error { return m.loop.Skip(m.ctx, task.ID) })
	}
	return action{key: "x", label: "skip", dialog: &ask}
}

func (m model) cancelAction() action {
	ask := dialog{question: "Cancel the loop at once?"}
	ask.submit = func(string) tea.Cmd {
		return request("", func() error { return m.loop.Cancel(m.ctx) })
	}
	return action{key: "c", label: "cancel", dialog: &ask}
}

// taskActions returns the decisions that the person can make about the task at the cursor.
func (m model) taskActions() []action {
	i := m.cursor()
	if i < 0 || m.state.Discarded || m.state.Contract.Goal.Preset.WritesDocument() {
		return nil
	}
	task := m.tasks[i]
	name := report.Name(task.ID, task.Title)

	var actions []action
	if task.Mark == loop.Blocked {
		actions = append(actions, m.answerAction(task))
	}
	if task.Mark == loop.Blocked || task.Mark == loop.Awaiting {
		accept := m.decisionDialog(loop.AcceptTask, task.ID, "Close "+name+" on your word?")
		actions = append(actions, action{key: "a", label: "accept", dialog: accept})
	}
	if task.Mark.HasLanded() {
		redo := m.decisionDialog(loop.RedoTask, task.ID, "Why is "+name+" to be done again?")
		redo.wantsText = true
		drop := m.decisionDialog(loop.DropTask, task.ID, "Take back and skip "+name+"?")
		actions = append(actions,
			action{key: "o", label: "redo", dialog: redo},
			action{key: "d", label: "drop", dialog: drop})
	}
	return actions
}

func (m model) answerAction(task loop.Task) action {
	ask := dialog{question: "Your advice for " + report.Name(task.ID, task.Title) + ":", wantsText: true}
	questions := m.state.Questions()
	if i := slices.IndexFunc(questions, func(a loop.Aside) bool { return a.Task == task.ID }); i >= 0 {
		ask.question = report.OneLine(questions[i].Question)
	}
	ask.submit = func(text string) tea.Cmd {
		return request("The task is open again.", func() error { return m.loop.Answer(m.ctx, task.ID, text) })
	}
	return action{key: "e", label: "answer", dialog: &ask}
}

// mergeActions returns the action that merges the loop's branch. It returns nothing if there is nothing to merge, or if
// the page about a task is open.
func (m model) mergeActions() []action {
	if m.state.Unmerged == "" || m.state.Discarded || m.detail != nil {
		return nil
	}
	question := "Merge " + report.OneLine(m.state.WorkBranch()) + " into your branch?"
	return []action{{key: "m", label: "merge", dialog: m.decisionDialog(loop.MergeWork, "", question)}}
}

// decisionDialog returns a dialog that asks `question`. When the person submits the dialog, the loop carries out the
// errand of the given kind in the background.
func (m model) decisionDialog(kind loop.ErrandKind, task, question string) *dialog {
	submit := func(reason string) tea.Cmd {
		return func() tea.Msg {
			outcome, err := m.loop.Decide(m.ctx, kind, task, reason)
			if err != nil {
				return failure(err)
			}
			return decided(report.OneLine(outcome))
		}
	}
	return &dialog{question: question, runsGates: true, submit: submit}
}

// decided is the Bubble Tea message with the outcome of a person's decision, such as accepting a task. The view shows
// the outcome until a key is pressed.
type decided string

// feedback is a message at the foot of the view that tells the person whether their last action worked.
type feedback struct {
	text   string
	failed bool
}

func failure(err error) feedback { return feedback{text: report.OneLine(err.Error()), failed: true} }

// request returns a command that calls `send` in the background. The view then shows the error if there is one, and
// otherwise the text `confirmation`.
func request(confirmation string, send func() error) tea.Cmd {
	return func() tea.Msg {
		if err := send(); err != nil {
			return failure(err)
		}
		return feedback{text: confirmation}
	}
}
