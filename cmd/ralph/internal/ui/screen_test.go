package ui

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"

	"ralph/loop"
	"ralph/loop/report"
	"ralph/loop/report/reporttest"
)

// capture returns what show prints to a screen with the given look.
func capture(look Look, show func(*Screen)) string {
	var out strings.Builder
	show(&Screen{out: &out, look: look})
	return out.String()
}

// replay calls each with every event of j and the state after it.
func replay(j *reporttest.Journal, each func(loop.State, loop.Event)) {
	var state loop.State
	for _, e := range j.Events {
		state = state.Apply(e)
		each(state, e)
	}
}

// tour returns a function that prints an example of everything that a Screen can print.
func tour(t *testing.T) func(*Screen) {
	t.Helper()
	night, tasks := reporttest.Night()
	r, err := report.Build(night.State, night.All, tasks, []string{"Try it on a phone"})
	if err != nil {
		t.Fatal(err)
	}
	var states []loop.State
	replay(night, func(state loop.State, _ loop.Event) { states = append(states, state) })
	working, waiting := states[5], states[6]
	return func(s *Screen) {
		title := func(name string) { s.Text("\n#### " + name) }
		title("preflight")
		s.Preflight(Preflight{
			Rows: []Row{
				{"Agent", "claude:sonnet", "ralph.toml"},
				{"Gates", "make lint", "detected"},
				{"", reporttest.Hostile, "--gate"},
			},
			Warnings: []string{"2 files have changes that are not committed: 日本語.txt, notes.md"},
		})
		title("run")
		live := NewLive(s, LiveOptions{})
		live.Join(states[0])
		replay(night, live.Event)
		s.Closing(r)
		title("status")
		s.Status(working, working.UpdatedAt.Add(time.Minute))
		s.Status(waiting, waiting.UpdatedAt.Add(time.Minute))
		s.Status(night.State, night.Now)
		s.Status(loop.State{}, night.Now)
		title("status --all")
		s.Projects([]loop.State{working, night.State}, night.Now)
		title("tasks")
		s.Tasks(night.State.Tasks(tasks), night.State.Aside)
		title("log")
		for _, e := range night.Events[:8] {
			s.LogLine(e)
		}
		title("metrics")
		s.Metrics(r.Iterations, report.Total(r.Iterations))
		title("guardrails")
		s.Guardrails([]loop.Guardrail{
			{Title: reporttest.Hostile, Trigger: "a test pays", Instruction: "Use the fake gateway."},
		})
		s.Error(errors.New("no \x1b[2Jgood"))
	}
}

func TestScreens(t *testing.T) {
	reporttest.Golden(t, "pipe.txt", capture(Look{}, tour(t)))
	for _, width := range []int{40, 80} {
		reporttest.Golden(t, fmt.Sprintf("terminal-%d.txt", width), capture(Look{Symbols: true, Width: width}, tour(t)))
	}
}

func TestColourChangesNothingElse(t *testing.T) {
	for _, width := range []int{1, 40, 140} {
		coloured := capture(Look{Symbols: true, Color: true, Width: width}, tour(t))
		plain := capture(Look{Symbols: true, Width: width}, tour(t))
		hasColour := strings.Contains(coloured, string(Green))
		if !hasColour || strings.Contains(plain, "\x1b") || strings.Contains(coloured, "owned") {
			t.Errorf("at width %d, the wrong escape sequences got through", width)
		}
		if !slices.Equal(strings.Fields(ansi.Strip(coloured)), strings.Fields(plain)) {
			t.Errorf("at width %d, got\n%s\nwant\n%s", width, ansi.Strip(coloured), plain)
		}
	}
}

func TestNoLineIsWiderThanTheTerminal(t *testing.T) {
	for width := 36; width <= 140; width += 13 {
		for line := range strings.Lines(capture(Look{Symbols: true, Color: true, Width: width}, tour(t))) {
			toCopy := strings.HasPrefix(line, "Next: ") || strings.HasPrefix(ansi.Strip(line), "    see ")
			if ansi.StringWidth(line) > width && !toCopy {
				t.Errorf("wider than %d: %q", width, line)
			}
		}
	}
}

func TestLongListsAreCutShort(t *testing.T) {
	j := reporttest.New(loop.Contract{Goal: loop.Goal{List: "x"}}, loop.Pins{})
	var tasks []loop.Task
	var concerns []string
	for i := range 32 {
		tasks = append(tasks, loop.Task{ID: fmt.Sprint("T", i), Mark: loop.Open})
		concerns = append(concerns, fmt.Sprint(i, "_test.go was deleted"))
	}
	j.Iterate(tasks[0], 1, loop.Judgement{Outcome: loop.Failed, Evidence: loop.Evidence{Doubts: concerns}})
	r, err := report.Build(j.State, j.All, tasks, nil)
	got := capture(Look{}, func(s *Screen) {
		replay(j, NewLive(s, LiveOptions{}).Event)
		s.Closing(r)
	})
	if err != nil || strings.Count(got, "was deleted") != 8 || strings.Count(got, "and 28 more") != 2 ||
		!strings.Contains(got, "T4\n  and 27 more in `ralph report`") {
		t.Errorf("got %v and\n%s", err, got)
	}
}

func TestALessonIsNotItsOwnInstruction(t *testing.T) {
	lesson := loop.Guardrail{Title: "lesson", Instruction: "lesson"}
	if got := capture(Look{}, func(s *Screen) { s.Guardrails([]loop.Guardrail{lesson}) }); got != "lesson\n" {
		t.Errorf("got %q", got)
	}
}

func TestAPassThatWritesThePlanSaysSo(t *testing.T) {
	j := reporttest.New(loop.Contract{Goal: loop.Goal{Preset: loop.PresetPlan}}, loop.Pins{})
	evidence := loop.Evidence{Changed: true, Plan: "sum"}
	j.Iterate(loop.Task{ID: loop.PromptTask}, 1, loop.Judgement{Outcome: loop.Progressed, Evidence: evidence})
	got := capture(Look{}, func(s *Screen) { replay(j, NewLive(s, LiveOptions{}).Event) })
	if !strings.Contains(got, "the plan changed)") {
		t.Errorf("got\n%s", got)
	}
}

func TestTextKeepsAPromptAsItIs(t *testing.T) {
	got := capture(Look{Symbols: true, Width: 10}, func(s *Screen) { s.Text("a long line  \r\n\tindented\x1b[2J\n") })
	if want := "a long line  \n\tindented\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzWrapLosesNoWord(f *testing.F) {
	f.Add("ralph resume --max-time 2h 日本語のテキスト 👩‍👩‍👧", uint8(7))
	f.Add("日本", uint8(0))
	f.Fuzz(func(t *testing.T, text string, width uint8) {
		text = report.OneLine(text)
		squeeze := func(s string) string { return strings.NewReplacer(" ", "", "·", "").Replace(s) }
		if lines := wrap(text, int(width)+1); squeeze(strings.Join(lines, "")) != squeeze(text) {
			t.Errorf("wrap(%q, %d) = %q", text, int(width)+1, lines)
		}
	})
}
