package watch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"ralph/cmd/ralph/internal/ui"
	"ralph/loop"
	"ralph/loop/report"
	"ralph/loop/report/reporttest"
)

// fakeLoop is a Loop that records the requests that it gets.
type fakeLoop struct {
	news    News
	failure error

	mu    sync.Mutex
	asked []string
}

func (f *fakeLoop) Follow(ctx context.Context, send func(News)) error {
	send(f.news)
	if f.failure == nil {
		<-ctx.Done()
	}
	return f.failure
}

func (f *fakeLoop) ask(request string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.asked = append(f.asked, request)
	return f.failure
}

func (f *fakeLoop) Pause() error                              { return f.ask("pause") }
func (f *fakeLoop) Cancel(context.Context) error              { return f.ask("cancel") }
func (f *fakeLoop) Resume(context.Context) error              { return f.ask("resume") }
func (f *fakeLoop) Steer(note string) error                   { return f.ask("steer " + note) }
func (f *fakeLoop) Skip(_ context.Context, task string) error { return f.ask("skip " + task) }

func (f *fakeLoop) Answer(_ context.Context, task, text string) error {
	return f.ask("answer " + task + " " + text)
}

func (f *fakeLoop) Decide(_ context.Context, kind loop.ErrandKind, task, why string) (string, error) {
	return "It is decided.", f.ask(report.Join(" ", string(kind), task, why))
}

func (f *fakeLoop) Work(_ context.Context, task string) (report.Work, error) {
	diff := "@@ -1 +1,99 @@\n-old\n" + strings.Repeat("+new "+strings.Repeat("日本", 50)+"\n", 98) + "+last" +
		reporttest.Hostile
	patches := []report.Patch{{Path: "a.go", Text: diff}}
	return report.Work{ID: task, Title: "Its title", Doubts: []string{"a doubt"}, Patches: patches}, nil
}

// These constants are moments in the journal of reporttest.Night, given as the number of events so far.
const waiting, working, ended = 7, 15, 1000

// night returns the loop of reporttest.Night as it is after the given number of events.
func night(events int) News {
	journal, tasks := reporttest.Night()
	var news News
	var log strings.Builder
	live := ui.NewLive(ui.NewScreen(&log, nil), ui.LiveOptions{})
	for _, e := range journal.Events[:min(events, len(journal.Events))] {
		news.State = news.State.Apply(e)
		live.Event(news.State, e)
	}
	news.Tasks = tasks
	news.Output = strings.Split(strings.TrimSuffix(log.String(), "\n"), "\n")
	return news
}

func open(f *fakeLoop, width, height int) model {
	m := model{loop: f, look: ui.Look{Symbols: true, Width: width}, height: height}
	m.now = func() time.Time { return f.news.State.UpdatedAt.Add(90 * time.Second) }
	m.applyNews(f.news)
	return m
}

// press gives m each key, or text that is pasted, and runs the commands that follow.
func press(m model, keys ...string) model {
	named := map[string]rune{
		"enter": tea.KeyEnter, "esc": tea.KeyEscape, "backspace": tea.KeyBackspace,
		"down": tea.KeyDown, "up": tea.KeyUp, "pgup": tea.KeyPgUp, "end": tea.KeyEnd,
	}
	for _, key := range keys {
		var msg tea.Msg = tea.PasteMsg{Content: key}
		if code, ok := named[key]; ok {
			msg = tea.KeyPressMsg{Code: code}
		} else if runes := []rune(key); len(runes) == 1 {
			msg = tea.KeyPressMsg{Code: runes[0], Text: key}
		}
		next, command := m.Update(msg)
		if command != nil {
			next, _ = next.Update(command())
		}
		m = next.(model)
	}
	return m
}

func screen(m model) string {
	var text strings.Builder
	for _, line := range m.lines() {
		text.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	return text.String()
}

func TestViews(t *testing.T) {
	var got strings.Builder
	for _, view := range []struct{ events, width, height int }{
		{working, 120, 30}, {working, 80, 24}, {waiting, 40, 24}, {ended, 100, 16},
	} {
		m := open(&fakeLoop{news: night(view.events)}, view.width, view.height)
		fmt.Fprintf(&got, "#### %dx%d\n%s", view.width, view.height, screen(m))
	}
	reporttest.Golden(t, "views.txt", got.String())
}

func TestTheViewFitsAnyTerminal(t *testing.T) {
	f := &fakeLoop{news: night(working)}
	f.news.Output = append(f.news.Output, reporttest.Hostile)
	for _, width := range []int{1, 2, 9, 40, 99, 100, 250} {
		for _, height := range []int{1, 2, 7, 24, 30, 60} {
			m := open(f, width, height)
			m.look.Color = true
			views := []model{m, press(m, "s", strings.Repeat("日本", 200)), press(m, "x"), press(m, "enter", "end")}
			for _, m := range views {
				lines := m.lines()
				wide := func(line string) bool {
					return ansi.StringWidth(line) > width || strings.Contains(line, "owned")
				}
				if len(lines) != height || slices.ContainsFunc(lines, wide) {
					t.Errorf("at %dx%d the view is\n%s", width, height, screen(m))
				}
			}
		}
	}
}

func TestKeys(t *testing.T) {
	tests := map[string]struct {
		events int
		keys   []string
		want   []string
	}{
		"pause":            {working, []string{"p"}, []string{"pause"}},
		"cut a wait short": {waiting, []string{"r"}, []string{"resume"}},
		"steer": {
			working,
			[]string{"s", "q", "p", "é", "backspace", " two\r\nlines\x1b[2J", "enter"},
			[]string{"steer qp two  lines"},
		},
		"drop a note":           {working, []string{"s", "a", "esc", "s", "enter"}, nil},
		"skip the task at hand": {working, []string{"x", "y"}, []string{"skip US-3"}},
		"skip another":          {working, []string{"down", "x", "y"}, []string{"skip US-4"}},
		"redo a closed task": {
			working,
			[]string{"up", "up", "o", "too slow", "enter"},
			[]string{"redo US-1 too slow"},
		},
		"drop one from its page":    {working, []string{"up", "up", "enter", "down", "d", "y"}, []string{"drop US-1"}},
		"no drop of an open one":    {working, []string{"d", "y", "o", "a", "y"}, nil},
		"answer a stuck task":       {ended, []string{"e", "yes", "enter"}, []string{"answer US-3 yes"}},
		"accept it":                 {ended, []string{"a", "y"}, []string{"accept US-3"}},
		"cancel":                    {working, []string{"c", "y"}, []string{"cancel"}},
		"only y confirms":           {working, []string{"c", "enter", "x", "n", "c", "yes, pasted", "c"}, nil},
		"an ended loop is not told": {ended, []string{"p", "r", "c", "y"}, nil},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			f := &fakeLoop{news: night(tt.events)}
			press(open(f, 80, 24), tt.keys...)
			if !slices.Equal(f.asked, tt.want) {
				t.Errorf("the loop was asked %q, want %q", f.asked, tt.want)
			}
		})
	}
}

func TestATaskOpensToItsDetailsAndItsDiff(t *testing.T) {
	list := open(&fakeLoop{news: night(working)}, 80, 24)
	page := press(list, "enter")
	got := screen(page)
	if !strings.Contains(got, "a doubt") || !strings.Contains(got, "-old") || strings.Contains(got, "+last") {
		t.Errorf("the page is\n%s", got)
	}
	if got := screen(press(page, "end")); !strings.Contains(got, "+last") {
		t.Errorf("its end is\n%s", got)
	}
	if got := screen(press(page, "esc")); got != screen(list) {
		t.Errorf("after esc the view is\n%s", got)
	}
}

func TestAnOpenTaskFollowsTheLoop(t *testing.T) {
	f := &fakeLoop{news: night(working)}
	m := press(open(f, 80, 24), "enter", "down")
	m.detail.work.Title = "An old title"
	if m.refresh(f.news) != nil {
		t.Error("the page is loaded again, although the loop has no new event")
	}

	next, load := m.Update(night(ended))
	content := load()
	next, _ = next.Update(content)
	if page := next.(model).detail; page.work.Title != "Its title" || page.top != 1 {
		t.Errorf("the page has the title %q and begins at line %d", page.work.Title, page.top)
	}
	if next, _ = press(m, "esc").Update(content); next.(model).detail != nil {
		t.Error("late content has opened a page that the person had closed")
	}
}

func TestTheOverviewOpensTheChosenLoop(t *testing.T) {
	first, second := night(working).State, night(ended).State
	second.ID = "second"
	loops := []loop.State{first, second}
	var view tea.Model = overview{loops: loops, look: ui.Look{Width: 80}, height: 12, now: time.Now}
	for _, key := range []string{"down", "down", "enter"} {
		view, _ = view.(overview).press(key)
	}
	if o := view.(overview); !o.opened || o.loops[o.cursor()].ID != "second" || len(o.lines()) != 12 {
		t.Errorf("the view is\n%s", strings.Join(o.lines(), "\n"))
	}
}

func TestARefusalIsShown(t *testing.T) {
	f := &fakeLoop{news: night(working), failure: errors.New("the loop has ended")}
	if got := screen(press(open(f, 80, 24), "p")); !strings.Contains(got, "the loop has ended") {
		t.Errorf("the view is\n%s", got)
	}
}

func TestAConfirmationExpiresButAnErrorStays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := open(&fakeLoop{news: night(working)}, 80, 24)
		shown, expire := m.Update(feedback{text: "Noted."})
		later, _ := shown.Update(expire())
		refused, never := shown.Update(feedback{"No.", true})
		refused, _ = refused.Update(feedbackExpired{text: "Noted."})
		if !strings.Contains(screen(shown.(model)), "Noted.") || screen(later.(model)) != screen(m) ||
			never != nil || !strings.Contains(screen(refused.(model)), "No.") {
			t.Errorf("later the view is\n%s\nand after a refusal\n%s", screen(later.(model)), screen(refused.(model)))
		}
	})
}

func TestScrolledOutputStaysPut(t *testing.T) {
	f := &fakeLoop{news: night(working)}
	m := press(open(f, 80, 24), "pgup")
	before := m.outputLines(5)
	m.applyNews(News{State: m.state, Output: []string{"   the newest line"}})
	if !slices.Equal(m.outputLines(5), before) || !strings.Contains(screen(press(m, "end")), "the newest line") {
		t.Errorf("the view is\n%s", screen(m))
	}
}

func TestTheClockTicksOnlyWhileTheLoopRuns(t *testing.T) {
	running, first := model{}.Update(night(working))
	_, second := running.Update(night(working))
	stopped, _ := running.Update(night(ended))
	_, last := stopped.Update(tick{})
	if first == nil || second != nil || last != nil {
		t.Errorf("ticks: first %t, second %t, after the end %t", first != nil, second != nil, last != nil)
	}
}

func TestRunEndsWithTheErrorThatEndedFollowing(t *testing.T) {
	f := &fakeLoop{failure: errors.New("the journal is damaged")}
	if err := Run(t.Context(), f, Terminal{Out: new(strings.Builder)}); !errors.Is(err, f.failure) {
		t.Errorf("got %v", err)
	}
}
