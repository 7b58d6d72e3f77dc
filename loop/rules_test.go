package loop_test

import (
	"testing"
	"time"

	"ralph/loop"
)

func TestPick(t *testing.T) {
	open := func(id string, change func(*loop.Task)) loop.Task {
		task := loop.Task{ID: id, Mark: loop.Open}
		if change != nil {
			change(&task)
		}
		return task
	}
	files := func(names ...string) func(*loop.Task) { return func(t *loop.Task) { t.Files = names } }
	stage := func(n int) func(*loop.Task) { return func(t *loop.Task) { t.Stage = n } }
	after := func(t *loop.Task) { t.DependsOn = []string{"a"} }
	for name, c := range map[string]struct {
		tasks   []loop.Task
		running int
		want    string
	}{
		"file order": {[]loop.Task{open("a", nil), open("b", nil)}, 0, "a"},
		"priority": {[]loop.Task{open("a", nil), open("b", func(t *loop.Task) {
			t.Priority = -1
		})}, 0, "b"},
		"running dependency": {[]loop.Task{open("a", nil), open("b", after), open("c", nil)}, 1, "c"},
		"blocked dependency": {[]loop.Task{{ID: "a", Mark: loop.Blocked}, open("b", after)}, 0, ""},
		"provisional":        {[]loop.Task{{ID: "a", Mark: loop.Provisional}, open("b", after)}, 0, "b"},
		"same file": {[]loop.Task{open("a", files("x/a.go")), open("b", files("./x/a.go")),
			open("c", files("x/a.gone"))}, 1, "c"},
		"folder and glob": {[]loop.Task{open("a", files("x/a.go")), open("b", files("x/")),
			open("c", files("x/*.go"))}, 1, ""},
		"next stage must wait": {[]loop.Task{open("a", stage(1)), open("b", stage(2)), open("c", stage(1))}, 1, ""},
	} {
		if got, _ := loop.Pick(c.tasks, c.tasks[:c.running]); got.ID != c.want {
			t.Errorf("%s: picked %q, want %q", name, got.ID, c.want)
		}
	}
}

func TestWaitsGrow(t *testing.T) {
	waits := func(ending loop.Ending) (all []time.Duration) {
		now := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
		s := loop.State{}.Apply(loop.Event{At: now, Started: &loop.Start{ID: "id"}}).Apply(loop.Event{At: now,
			Checked: &loop.Check{}})
		for range 9 {
			turn := s.Next(loop.Situation{Now: now}).Turn
			s = s.Apply(loop.Event{At: now, Began: &turn})
			run := loop.Run{Ending: ending}
			run.HoldUntil = s.Roster().HoldUntil(run, now)
			s = s.Apply(loop.Event{At: now, Ran: &run})
			if step := s.Next(loop.Situation{Now: now}); step.Do != loop.Idle || !step.Until.Equal(run.HoldUntil) ||
				s.Iteration != 0 {
				t.Fatalf("after %s: step %+v at iteration %d", ending.Kind, step, s.Iteration)
			}
			all, now = append(all, run.HoldUntil.Sub(now)), run.HoldUntil
		}
		return all
	}
	for i, wait := range waits(loop.Ending{Kind: loop.Limited}) {
		if want := min(2*time.Minute<<i, 30*time.Minute); wait != want {
			t.Errorf("limit %d: waits %s, want %s", i, wait, want)
		}
	}
	for i, wait := range waits(loop.Ending{Kind: loop.Outage}) {
		if least := min(5*time.Second<<i, 5*time.Minute); wait < least || wait > min(least*6/5, 5*time.Minute) {
			t.Errorf("outage %d: waits %s, want %s and some jitter", i, wait, least)
		}
	}
	stated := waits(loop.Ending{Kind: loop.Limited, ResetsAt: time.Date(2027, 1, 1, 3, 0, 0, 0, time.UTC)})
	if stated[0] != 3*time.Hour || stated[1] != 10*time.Second {
		t.Errorf("a stated reset, and then a stale one: waits %s", stated[:2])
	}
}

func TestFallbackReturnsToTheFirstAgent(t *testing.T) {
	now := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	s := loop.State{Holds: []loop.Hold{{Until: now.Add(time.Hour)}, {}}}
	during, _ := s.Roster().FreeAgent(loop.RoleWorker, now)
	after, _ := s.Roster().FreeAgent(loop.RoleWorker, now.Add(time.Hour))
	if during != 1 || after != 0 {
		t.Errorf("agent %d during the limit and %d after it", during, after)
	}
}

func TestAClockThatJumpsBackGivesNoTime(t *testing.T) {
	start := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	s := loop.State{}.Apply(loop.Event{At: start, Started: &loop.Start{ID: "id"}})
	for _, hours := range []time.Duration{2, -5, -4} {
		s = s.Apply(loop.Event{At: start.Add(hours * time.Hour), Noted: &loop.Note{}})
	}
	if s.Elapsed != 3*time.Hour {
		t.Errorf("elapsed %s, want 3h", s.Elapsed)
	}
}

func TestCommitMessages(t *testing.T) {
	for _, c := range []struct{ task, title, summary, want string }{
		{loop.PromptTask, "Add a parser.", "", "feat: add a parser"},
		{loop.PromptTask, "Fix the API", "It was a typo.", "fix: fix the API\n\nIt was a typo."},
		{loop.PromptTask, "API keys", "", "feat: API keys"},
		{loop.PromptTask, "x", "Done!\n**fix(io): close files**\nThey \x1b[1mleaked.",
			"fix(io): close files\n\nDone!\nThey [1mleaked."},
		{"US-1", "docs: explain it", "", "docs: explain it\n\nRalph-Task: US-1"},
	} {
		if got := (loop.Judgement{Turn: loop.Turn{Task: c.task, Title: c.title},
			Summary: c.summary}).CommitMessage(); got != c.want {
			t.Errorf("%q, %q: got %q, want %q", c.title, c.summary, got, c.want)
		}
	}
}

func TestDuration(t *testing.T) {
	for d, want := range map[time.Duration]string{12 * time.Hour: "12h", 90 * time.Minute: "1h30m",
		10 * time.Minute: "10m", 90 * time.Second: "1m30s", 10 * time.Second: "10s"} {
		if got := loop.Duration(d); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
