package watch

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"ralph/cmd/ralph/internal/ui"
	"ralph/loop"
	"ralph/loop/report"
)

// Choose shows the loops that the function `list` returns, and keeps them up to date. It returns the loop that the
// person opens, or false if the person leaves or ctx ends. The cursor begins on the loop whose id equals the parameter
// `last`.
func Choose(ctx context.Context, list func() []loop.State, last string, terminal Terminal) (loop.State, bool, error) {
	start := overview{list: list, loops: list(), chosen: last, look: terminal.Look, now: time.Now}
	final, err := terminal.newProgram(ctx, start).Run()
	if end, ok := final.(overview); ok && end.opened && err == nil {
		return end.loops[end.cursor()], true, nil
	}
	if ctx.Err() != nil {
		err = nil
	}
	return loop.State{}, false, err
}

// overview is the view of several loops.
type overview struct {
	list   func() []loop.State
	loops  []loop.State
	look   ui.Look
	height int
	now    func() time.Time
	// chosen is the id of the loop at the cursor. opened says that the person has pressed Enter on that loop.
	chosen string
	opened bool
}

func (o overview) Init() tea.Cmd {
	return tea.Tick(time.Second, func(time.Time) tea.Msg { return o.list() })
}

func (o overview) cursor() int {
	return max(slices.IndexFunc(o.loops, func(s loop.State) bool { return s.ID == o.chosen }), 0)
}

func (o overview) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		o.look.Width, o.height = msg.Width, msg.Height
	case []loop.State:
		o.loops = msg
		return o, o.Init()
	case tea.KeyPressMsg:
		return o.press(msg.String())
	}
	return o, nil
}

func (o overview) press(key string) (tea.Model, tea.Cmd) {
	switch {
	case key == "q", key == "ctrl+c", key == "esc":
		return o, tea.Quit
	case len(o.loops) == 0:
	case key == "enter":
		o.opened = true
		return o, tea.Quit
	case key == "up", key == "k":
		o.chosen = o.loops[max(o.cursor()-1, 0)].ID
	case key == "down", key == "j":
		o.chosen = o.loops[min(o.cursor()+1, len(o.loops)-1)].ID
	}
	return o, nil
}

func (o overview) View() tea.View { return fullScreen(o.lines()) }

// linesPerLoop is the height of one loop's entry in the overview, including the blank line after it.
const linesPerLoop = 3

func (o overview) lines() []string {
	look := o.look
	room := o.height - 4 // The title, the keys and two rules take four lines.
	if room < 1 || look.Width < 1 {
		return nil
	}
	var body []string
	first := max(o.cursor()+1-max(room/linesPerLoop, 1), 0)
	for i := first; i < len(o.loops) && len(body) < room; i++ {
		body = append(body, o.entry(o.loops[i], i == o.cursor())...)
	}
	if len(o.loops) == 0 {
		body = []string{look.Paint(ui.Faint, "No loop is live.")}
	}

	rule := look.Paint(ui.Faint, strings.Repeat("─", look.Width))
	title := look.Paint(ui.Bold, loop.Plural(len(o.loops), "loop"))
	keys := keyHint(look, "↑↓", "loop") + "  " + keyHint(look, "enter", "open") + "  " + keyHint(look, "q", "leave")
	lines := slices.Concat([]string{title, rule}, fill(body, room), []string{rule, keys})
	for i := range lines {
		lines[i] = look.Cut(lines[i])
	}
	return lines
}

func (o overview) entry(s loop.State, isChosen bool) []string {
	look := o.look
	sum := s.Summary(o.now())
	pointer := "  "
	if isChosen {
		pointer = "› "
	}
	badge := ui.StatusBadge(sum.State)
	state, doing := report.Heading(sum)
	if len(sum.Workers) > 0 {
		doing = report.Name(sum.Workers[0].Task, sum.Workers[0].Title)
	}
	questions := ""
	if n := len(s.Questions()); n > 0 {
		questions = look.Paint(ui.Yellow, loop.Plural(n, "question"))
	}

	title := report.Join("  ",
		look.Paint(badge.Ink, badge.Symbol+" "+state),
		look.Paint(ui.Bold, report.OneLine(filepath.Base(s.Project))),
		report.OneLine(report.Goal(s.Contract.Goal)),
		questions)
	progress := fmt.Sprintf("%d of %d done", sum.Tasks.Done, sum.Tasks.Total)
	facts := report.Join("  ", progress, report.Cost(sum.CostUSD), doing)
	return []string{pointer + title, "    " + look.Paint(ui.Faint, facts), ""}
}

func keyHint(look ui.Look, key, label string) string {
	return look.Paint(ui.Bold, key) + " " + look.Paint(ui.Faint, label)
}
