package report_test

import (
	"testing"
	"time"

	"ralph/loop"
	"ralph/loop/report"
	"ralph/loop/report/reporttest"
)

func TestThePartsOfTheTimeAddUpToThatOfASerialLoop(t *testing.T) {
	j := reporttest.New(loop.Contract{Goal: loop.Goal{Prompt: "Greet"}}, loop.Pins{})
	task, finished := loop.Task{ID: loop.PromptTask}, loop.Ending{Kind: loop.Finished}
	j.Begin(task)
	// The wait is cut short after five of its sixty minutes.
	limited := loop.Run{Ending: loop.Ending{Kind: loop.Limited}, Wall: time.Minute}
	limited.HoldUntil = j.Now.Add(61 * time.Minute)
	j.Add(time.Minute, loop.Event{Ran: &limited})
	j.Add(5*time.Minute, loop.Event{Resumed: &loop.Resume{}})
	turn := j.Begin(task)
	j.Add(9*time.Minute+2*time.Second, loop.Event{Ran: &loop.Run{Ending: finished, Wall: 9 * time.Minute}})
	j.Add(7*time.Minute, loop.Event{Ran: &loop.Run{Role: loop.RoleCritic, Ending: finished, Wall: 2 * time.Minute}})
	j.Add(time.Second, loop.Event{Judged: &loop.Judgement{Turn: turn, Outcome: loop.Accepted}})
	j.Add(0, loop.Event{Noted: &loop.Note{Effort: loop.Effort{
		Steps: 7*time.Minute + time.Second,
		Gates: loop.Runs{Count: 1, Wall: 4 * time.Minute}, Proof: loop.Runs{Count: 2, Wall: time.Minute},
	}}})
	r, err := report.Build(j.State, j.All, nil, nil)
	const want = "agent 10m, gates 4m in 1 run, proof 1m in 2 runs, critic 2m, waiting 5m, ralph itself 3s"
	if got := r.WhereTimeWent(); err != nil || got != want {
		t.Errorf("got %q (%v), want %q", got, err, want)
	}
	if p := r.Time; p.Agent+p.Gates+p.Proof+p.Critic+p.Waiting+p.Ralph != j.State.Elapsed.Seconds() {
		t.Errorf("%+v does not add up to %s", p, j.State.Elapsed)
	}
}
