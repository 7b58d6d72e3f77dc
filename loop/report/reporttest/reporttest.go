// Package reporttest makes sample journals for the tests of code that displays a loop.
package reporttest

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"ralph/loop"
)

// Journal builds the journal of a loop, one event at a time. It accepts only events that a real loop could have.
type Journal struct {
	State  loop.State
	Events []loop.Event
	Now    time.Time
}

// New returns a journal that holds only the start of a loop. The loop starts on a fixed date at 22:00 local time.
func New(contract loop.Contract, pins loop.Pins) *Journal {
	j := &Journal{Now: time.Date(2026, time.January, 14, 22, 0, 0, 0, time.Local)}
	j.Add(0, loop.Event{Started: &loop.Start{ID: "0114-a1b2", Project: "/home/me/shop", Branch: "main",
		Contract: contract, Pins: pins}})
	return j
}

// Add moves the journal's clock forward by the duration `after`, and then appends e. It panics if a real loop could not
// have e as its next event.
func (j *Journal) Add(after time.Duration, e loop.Event) {
	j.Now = j.Now.Add(after)
	e.At = j.Now
	if err := j.State.Admits(e); err != nil {
		panic(err)
	}
	j.State, j.Events = j.State.Apply(e), append(j.Events, e)
}

// All yields the events, as a journal's reader does.
func (j *Journal) All(yield func(loop.Event, error) bool) {
	for _, e := range j.Events {
		if !yield(e, nil) {
			return
		}
	}
}

// Begin adds the event in which the first worker begins a turn on the task, and returns that turn.
func (j *Journal) Begin(task loop.Task) loop.Turn {
	turn := loop.Turn{Seq: j.State.Turns + 1, Iteration: j.State.Iteration + 1, Task: task.ID, Title: task.Title}
	j.Add(0, loop.Event{Began: &turn})
	return turn
}

// Iterate adds a whole iteration, in which the agent costs five cents a minute and judging takes ten seconds.
func (j *Journal) Iterate(task loop.Task, minutes int, judgement loop.Judgement) {
	judgement.Turn = j.Begin(task)
	wall, n := time.Duration(minutes)*time.Minute, int64(minutes)
	j.Add(wall, loop.Event{Ran: &loop.Run{
		Role: loop.RoleWorker, Ending: loop.Ending{Kind: loop.Finished}, Wall: wall,
		Usage: loop.Usage{CostUSD: new(float64(n) / 20), Input: 1000 * n, CacheRead: 9000 * n, Output: 400 * n,
			Turns: 2 * minutes, API: wall / 2},
		Tools: []loop.ToolCount{{Name: "Bash", Calls: minutes, Errors: 1}, {Name: "Edit", Calls: 2}},
	}})
	if judgement.Outcome.Lands() {
		judgement.Landed = judgement.Stat
	}
	judgement.Tree, judgement.Pins = loop.Checkpoint{Tree: "tree"}, j.State.Pins
	judgement.Pins.Counts.Done += len(judgement.Ticked)
	judgement.Pins.Counts.Open -= len(judgement.Ticked)
	j.Add(10*time.Second, loop.Event{Judged: &judgement})
}

// Hostile is a task title that holds HTML, Markdown and terminal escape sequences. Tests use it to check that such text
// is shown harmlessly.
const Hostile = "Escape <script>alert(1)</script> & *more* | [x](y)\x1b]0;owned\a\x1b[2J"

// Night returns the journal of a sample loop with many kinds of event, such as a rate limit, an undone edit and a stuck
// task. It also returns the task list as the loop left it.
func Night() (*Journal, []loop.Task) {
	tasks := []loop.Task{
		{ID: "US-1", Title: "Add the cart", Mark: loop.Done},
		{ID: "US-2", Title: Hostile, Mark: loop.Done},
		{ID: "US-3", Title: "Take card payments", Mark: loop.Open},
		{ID: "US-4", Title: "Send a receipt", Mark: loop.Open, DependsOn: []string{"US-1", "US-3"}},
		{ID: "US-5", Title: "Add gift wrapping", Mark: loop.Skipped},
	}
	j := New(loop.Contract{
		Goal: loop.Goal{List: "prd.json"}, Driver: loop.DriverRunner,
		Agents: []loop.Agent{{Backend: "claude", Model: "sonnet"}},
		Limits: loop.Limits{Iterations: 50, Time: 12 * time.Hour, CostUSD: 25, Retries: 3},
	}, loop.Pins{Counts: loop.Counts{Total: 5, Open: 4}})
	lint := loop.GateResult{Command: "make lint", Passed: true, Wall: time.Second}
	green := []loop.GateResult{lint, {Command: "make test", Passed: true, Tests: new(12), Wall: 4 * time.Second}}
	red := []loop.GateResult{lint,
		{Command: "make test", ExitCode: 2, Wall: 3 * time.Second, Log: ".ralph/runs/0114-a1b2/gate.log",
			Output: "--- FAIL: TestCharge\n\x1b[31m    pay_test.go:18: no <key>\x1b[0m\nFAIL\n"}}
	stat := loop.Stat{Commits: 1, Files: 3, Insertions: 120, Deletions: 4}

	j.Add(5*time.Second,
		loop.Event{Checked: &loop.Check{Gates: green, Tree: loop.Checkpoint{Head: "0a1b2c3d4e"}, Pins: j.State.Pins}})
	j.Iterate(tasks[0], 12, loop.Judgement{Evidence: loop.Evidence{Changed: true, Gates: green},
		Outcome: loop.Accepted, Summary: "Added the cart.", Commit: "1b2c3d4e5f", Ticked: []string{"US-1"}, Stat: stat})
	j.Begin(tasks[1])
	j.Add(time.Minute, loop.Event{Ran: &loop.Run{Role: loop.RoleWorker, Usage: loop.Usage{CostUSD: new(0.02)},
		Ending:    loop.Ending{Kind: loop.Limited, Detail: "Usage limit reached"},
		HoldUntil: j.Now.Add(41 * time.Minute)}})
	j.Now = j.Now.Add(40 * time.Minute)
	j.Iterate(tasks[1], 20, loop.Judgement{Evidence: loop.Evidence{Changed: true, Gates: green,
		Doubts:   []string{"cart_test.go has a new skip marker"},
		Critique: &loop.Critique{Approved: true, Reasons: "The skipped test needs a browser."}},
		Outcome: loop.Accepted, Summary: Hostile, Commit: "2c3d4e5f6a", Ticked: []string{"US-2"}, Stat: stat})
	j.Add(0, loop.Event{Undid: &loop.Undo{Path: "ralph.toml", Why: "it is protected",
		Saved: ".ralph/runs/0114-a1b2/undone/ralph.toml"}})
	failure := loop.Judgement{Evidence: loop.Evidence{Changed: true, Gates: red}, Outcome: loop.Failed,
		Reason: red[1].String(), Question: "Which payment key should I use?", Stat: loop.Stat{Files: 1, Insertions: 9}}
	j.Iterate(tasks[2], 15, failure)
	j.Iterate(tasks[2], 8, failure)
	failure.Outcome, failure.Reason, failure.Changed, failure.Stat = loop.SetAside,
		"failed 3 times in a row: "+failure.Reason, false, loop.Stat{}
	j.Iterate(tasks[2], 3, failure)
	j.Add(0, loop.Event{Learned: &loop.Guardrail{Title: "Payments need a key",
		Instruction: "Use the fake gateway in tests."}})
	j.Add(0, loop.Event{Shelved: &loop.Shelf{Task: "US-3", Ref: "refs/ralph/0114-a1b2/US-3"}})
	j.Add(0, loop.Event{Ended: &loop.End{Status: loop.StatusBlocked, Reason: `"Take card payments" was set aside`}})
	return j, tasks
}

// Long returns the journal of a sample loop with n iterations, each of which closed a task.
func Long(n int) *Journal {
	j := New(loop.Contract{Goal: loop.Goal{List: "prd.json"}}, loop.Pins{Counts: loop.Counts{Total: n, Open: n}})
	for i := range n {
		task := loop.Task{ID: "T-" + strconv.Itoa(i), Title: "Do one more thing"}
		j.Iterate(task, 1+i%7, loop.Judgement{
			Evidence: loop.Evidence{Changed: true, Gates: []loop.GateResult{{Command: "make test", Passed: true}}},
			Outcome:  loop.Accepted, Summary: "Done, and tested.", Commit: "1b2c3d4e5f", Ticked: []string{task.ID},
			Stat: loop.Stat{Commits: 1, Files: 2, Insertions: 30},
		})
	}
	return j
}

// Golden fails the test unless `got` equals the content of the file `name` in testdata. If the environment variable
// UPDATE is set, it first writes `got` to that file.
func Golden(t *testing.T, name, got string) {
	t.Helper()
	path := filepath.Join("testdata", name)
	if os.Getenv("UPDATE") != "" {
		if err := os.WriteFile(path, []byte(got), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if got != string(want) {
		t.Errorf("output differs from %s (UPDATE=1 rewrites it)\ngot:\n%s\nwant:\n%s", path, got, want)
	}
}
