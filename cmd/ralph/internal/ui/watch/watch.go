// Package watch is the full-screen view of a loop. It only looks on and passes
// on what a person asks for: leaving it does not stop the loop.
package watch

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"ralph/cmd/ralph/internal/ui"
	"ralph/loop"
	"ralph/loop/report"
)

// Loop is the loop being watched.
type Loop interface {
	// Follow sends the present, and then every change, until ctx ends.
	Follow(ctx context.Context, send func(News)) error
	Pause() error
	Resume(context.Context) error
	Cancel(context.Context) error
	Steer(note string) error
	Skip(ctx context.Context, task string) error
	// Work returns what the report says about a task, with its diff.
	Work(ctx context.Context, task string) (report.Work, error)
	Answer(ctx context.Context, task, text string) error
	// Decide carries out an errand, and says what has come of it.
	Decide(ctx context.Context, kind loop.ErrandKind, task, why string) (string, error)
}

// News is a loop as it is now.
type News struct {
	State loop.State
	Tasks []loop.Task
	// Output holds the lines that activity.log has gained.
	Output []string
}

// Terminal is where the view is shown.
type Terminal struct {
	In   io.Reader
	Out  io.Writer
	Look ui.Look
}

// maxOutput is how many lines can be scrolled back to.
const maxOutput = 5000

// Run shows the loop until the person leaves or ctx ends.
func Run(ctx context.Context, watched Loop, terminal Terminal) error {
	following, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	program := tea.NewProgram(model{ctx: following, loop: watched, look: terminal.Look, now: time.Now},
		tea.WithContext(following), tea.WithInput(terminal.In), tea.WithOutput(terminal.Out), tea.WithoutSignalHandler())
	go func() { stop(watched.Follow(following, func(news News) { program.Send(news) })) }()
	_, err := program.Run()
	switch {
	case ctx.Err() != nil:
		return nil
	case errors.Is(err, tea.ErrProgramKilled) && following.Err() != nil:
		return context.Cause(following)
	}
	return err
}

type model struct {
	ctx    context.Context // Bubble Tea passes none to commands
	loop   Loop
	look   ui.Look
	height int
	now    func() time.Time

	state  loop.State
	tasks  []loop.Task
	output []string
	// ticking says that a tick is on its way.
	ticking bool

	// chosen is the task that the arrow keys have moved to; empty follows the work.
	chosen string
	// back is how many lines of output lie below the view.
	back   int
	dialog *dialog
	// detail is the open page about one task, and drawn holds its lines.
	detail *detail
	drawn  []string
	// answer is what came of the last request. The next key clears it, and so does time unless it is a refusal.
	answer answer
}

type tick struct{}

// stale is an answer that has been shown for answerTime.
type stale answer

const answerTime = 4 * time.Second

func (m model) Init() tea.Cmd { return nil }

func (m model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		m.look.Width, m.height = msg.Width, msg.Height
		if m.detail != nil {
			m.drawn = m.detailLines()
		}
	case detail:
		m.detail, m.chosen = &msg, msg.work.ID
		m.drawn = m.detailLines()
	case decided:
		m.answer, m.detail = answer{text: string(msg)}, nil
	case News:
		m.hear(msg)
		return m.keepTime()
	case tick:
		m.ticking = false
		return m.keepTime()
	case answer:
		if m.answer = msg; !msg.failed {
			return m, tea.Tick(answerTime, func(time.Time) tea.Msg { return stale(msg) })
		}
	case stale:
		if m.answer == answer(msg) {
			m.answer = answer{}
		}
	case tea.PasteMsg:
		m.dialog = m.dialog.typed(msg.Content)
	case tea.KeyPressMsg:
		return m.press(msg)
	}
	return m, nil
}

func (m *model) hear(news News) {
	if news.State.ID != m.state.ID {
		m.output, m.chosen, m.back, m.dialog, m.detail = nil, "", 0, nil, nil
	}
	m.state, m.tasks = news.State, news.State.Tasks(news.Tasks)
	m.output = append(m.output, news.Output...)
	m.output = m.output[max(len(m.output)-maxOutput, 0):]
	if m.back > 0 { // what is being read stays where it is
		m.scroll(len(news.Output))
	}
}

// keepTime redraws each second, but only while the loop's clock runs.
func (m model) keepTime() (tea.Model, tea.Cmd) {
	if m.ticking || m.state.Status != loop.StatusRunning {
		return m, nil
	}
	m.ticking = true
	return m, tea.Every(time.Second, func(time.Time) tea.Msg { return tick{} })
}

func (m *model) scroll(lines int) { m.back = max(min(m.back+lines, len(m.output)-m.page()), 0) }

// page is how far a page key scrolls: no more than the least room that output gets.
func (m model) page() int { return max(m.height/3, 1) }

// cursor indexes the task that the keys are about: the chosen one, else the one at hand.
func (m model) cursor() int {
	for _, match := range []func(loop.Task) bool{
		func(t loop.Task) bool { return t.ID == m.chosen },
		func(t loop.Task) bool { return m.atWork(t.ID) },
		func(t loop.Task) bool {
			return !m.state.Status.Live() && (t.Mark == loop.Blocked || t.Mark == loop.Awaiting)
		},
		func(t loop.Task) bool { return t.Mark == loop.Open },
	} {
		if i := slices.IndexFunc(m.tasks, match); i >= 0 {
			return i
		}
	}
	return len(m.tasks) - 1
}

func (m model) atWork(task string) bool {
	return m.state.Status.Live() && slices.ContainsFunc(m.state.Workers, func(w loop.Worker) bool { return w.Turn != nil && w.Turn.Task == task })
}
