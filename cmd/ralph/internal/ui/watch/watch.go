// Package watch is the full-screen view of a loop. It shows the loop and passes a person's requests on to it. The
// view does not run the loop, so leaving the view does not stop the loop.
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
	// Follow calls `send` with the loop's current state, and calls it again after every change, until ctx ends.
	Follow(ctx context.Context, send func(News)) error
	Pause() error
	Resume(context.Context) error
	Cancel(context.Context) error
	Steer(note string) error
	Skip(ctx context.Context, task string) error
	// Work returns what the report says about a task, with its diff.
	Work(ctx context.Context, task string) (report.Work, error)
	Answer(ctx context.Context, task, text string) error
	// Decide accepts, drops or reopens a task, or merges the loop's work. It returns the outcome in words.
	Decide(ctx context.Context, kind loop.ErrandKind, task, why string) (string, error)
}

// News is the current state of a loop, with its tasks and its latest output.
type News struct {
	State loop.State
	Tasks []loop.Task
	// Output holds the lines that were added to activity.log since the previous News.
	Output []string
}

// Terminal is where the view is shown.
type Terminal struct {
	In   io.Reader
	Out  io.Writer
	Look ui.Look
}

// newProgram returns a Bubble Tea program that shows `view` on the terminal until ctx ends. The program does not handle
// signals, so the caller must.
func (t Terminal) newProgram(ctx context.Context, view tea.Model) *tea.Program {
	return tea.NewProgram(view,
		tea.WithContext(ctx), tea.WithInput(t.In), tea.WithOutput(t.Out), tea.WithoutSignalHandler())
}

// maxOutput is how many lines of output can be scrolled back to.
const maxOutput = 5000

// Run shows the loop until the person leaves or ctx ends.
func Run(ctx context.Context, watched Loop, terminal Terminal) error {
	following, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	view := model{ctx: following, loop: watched, look: terminal.Look, now: time.Now}
	program := terminal.newProgram(following, view)
	go func() {
		err := watched.Follow(following, func(news News) { program.Send(news) })
		stop(err)
	}()
	_, err := program.Run()
	switch {
	case ctx.Err() != nil:
		return nil
	case errors.Is(err, tea.ErrProgramKilled) && following.Err() != nil:
		return context.Cause(following)
	}
	return err
}

// model is the state of the view of one loop.
type model struct {
	// ctx is kept here because Bubble Tea passes no context to commands.
	ctx    context.Context
	loop   Loop
	look   ui.Look
	height int
	now    func() time.Time

	state  loop.State
	tasks  []loop.Task
	output []string
	// ticking says that the next redraw of the clock is already scheduled.
	ticking bool

	// chosen is the id of the task that the person has moved the cursor to. While it is empty, the cursor follows the
	// task that the loop is working on.
	chosen string
	// linesBelow is how far the output is scrolled back: the number of its lines that lie below the view.
	linesBelow int
	dialog     *dialog
	// detail is the page about one task, or nil if none is open. detailText holds that page's lines, wrapped to the
	// screen.
	detail     *detail
	detailText []string
	// feedback is the outcome of the person's last request. The next key press clears it.
	feedback feedback
}

// tick is the Bubble Tea message that has the view redrawn each second, so that the times in it stay current.
type tick struct{}

// feedbackExpired is the Bubble Tea message that clears a confirmation from the screen once it has been shown for
// feedbackTime. An error message does not expire, and stays until a key is pressed.
type feedbackExpired feedback

const feedbackTime = 4 * time.Second

func (m model) Init() tea.Cmd { return nil }

func (m model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		m.look.Width, m.height = msg.Width, msg.Height
		if m.detail != nil {
			m.detailText = m.detailLines()
		}
	case detail:
		m.detail = &msg
		m.chosen = msg.work.ID
		m.detailText = m.detailLines()
	case refreshed:
		m.applyRefreshed(report.Work(msg))
	case decided:
		m.feedback = feedback{text: string(msg)}
		m.detail = nil
	case News:
		refresh := m.refresh(msg)
		m.applyNews(msg)
		next, redraw := m.scheduleTick()
		return next, tea.Batch(refresh, redraw)
	case tick:
		m.ticking = false
		return m.scheduleTick()
	case feedback:
		m.feedback = msg
		if !msg.failed {
			return m, tea.Tick(feedbackTime, func(time.Time) tea.Msg { return feedbackExpired(msg) })
		}
	case feedbackExpired:
		if m.feedback == feedback(msg) {
			m.feedback = feedback{}
		}
	case tea.PasteMsg:
		m.dialog = m.dialog.withText(msg.Content)
	case tea.KeyPressMsg:
		return m.press(msg)
	}
	return m, nil
}

func (m *model) applyNews(news News) {
	if news.State.ID != m.state.ID {
		// The view now shows a different loop, so the output, the cursor and any open dialog or page of the previous
		// loop are cleared.
		m.output = nil
		m.chosen = ""
		m.linesBelow = 0
		m.dialog = nil
		m.detail = nil
	}
	m.state = news.State
	m.tasks = news.State.Tasks(news.Tasks)
	m.output = append(m.output, news.Output...)
	m.output = m.output[max(len(m.output)-maxOutput, 0):]
	// If the person has scrolled back, the view scrolls back by the number of new lines, so that the lines that they
	// are reading stay in place.
	if m.linesBelow > 0 {
		m.scroll(len(news.Output))
	}
}

// scheduleTick has the view redrawn at the next full second, but only while the loop is running.
func (m model) scheduleTick() (tea.Model, tea.Cmd) {
	if m.ticking || m.state.Status != loop.StatusRunning {
		return m, nil
	}
	m.ticking = true
	return m, tea.Every(time.Second, func(time.Time) tea.Msg { return tick{} })
}

// scroll moves the output back by the given number of lines, or forward if the number is negative.
func (m *model) scroll(lines int) {
	m.linesBelow = max(min(m.linesBelow+lines, len(m.output)-m.page()), 0)
}

// page returns how many lines of output the keys Page Up and Page Down scroll. That is a third of the screen's height,
// because the output gets at least about that much of the screen.
func (m model) page() int { return max(m.height/3, 1) }

// cursor returns the index of the selected task, or -1 if there are no tasks. If the person has not selected a task, it
// picks the first of these that exists: a task in progress, a task that waits for a person (once the loop has ended),
// an open task, or the last task.
func (m model) cursor() int {
	for _, match := range []func(loop.Task) bool{
		func(t loop.Task) bool { return t.ID == m.chosen },
		func(t loop.Task) bool { return m.isInProgress(t.ID) },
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

func (m model) isInProgress(task string) bool {
	hasTask := func(w loop.Worker) bool { return w.Turn != nil && w.Turn.Task == task }
	return m.state.Status.Live() && slices.ContainsFunc(m.state.Workers, hasTask)
}
