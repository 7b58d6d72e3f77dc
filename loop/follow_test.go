package loop_test

import (
	"testing"
	"time"

	"ralph/loop"
)

func TestALoopThatFollowsItsList(t *testing.T) {
	start := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	done := []loop.Task{{ID: "a", Mark: loop.Done}}
	grown := []loop.Task{done[0], {ID: "b", Mark: loop.Open}}
	stuck := []loop.Task{{ID: "a", Mark: loop.Blocked}, {ID: "b", Mark: loop.Open, DependsOn: []string{"a"}}}
	wait := loop.Event{Paused: true, Why: loop.WhyFollow}
	stop, cancel := loop.Event{Requested: loop.RequestStop}, loop.Event{Requested: loop.RequestCancel}
	type events = []loop.Event
	for name, c := range map[string]struct {
		events events
		at     loop.Situation
		after  time.Duration
		want   loop.Action
		status loop.Status
	}{
		"begins to wait":       {want: loop.Follow},
		"by worker 0 alone":    {at: loop.Situation{Worker: 1}, want: loop.Idle},
		"not after one turn":   {at: loop.Situation{Last: 1}, want: loop.Finish, status: loop.StatusCompleted},
		"not when told to end": {events: events{stop}, want: loop.Finish, status: loop.StatusCompleted},
		"goes on waiting":      {events: events{wait}, at: loop.Situation{Edited: done}, want: loop.Idle},
		"takes a new task":     {events: events{wait}, at: loop.Situation{Edited: grown}, want: loop.Continue},
		"that can start":       {events: events{wait}, at: loop.Situation{Edited: stuck}, want: loop.Idle},
		"pauses":               {events: events{wait}, at: loop.Situation{PauseFile: true}, want: loop.Pause},
		"is stopped":           {events: events{wait, stop}, want: loop.Finish, status: loop.StatusCompleted},
		"is cancelled":         {events: events{wait, cancel}, want: loop.Finish, status: loop.StatusCompleted},
		"runs out of time": {events: events{wait}, after: time.Hour, want: loop.Finish,
			status: loop.StatusCompleted},
		"with a task to do": {
			events: events{wait}, at: loop.Situation{Edited: grown}, after: time.Hour,
			want: loop.Finish, status: loop.StatusLimit,
		},
		"with a task set aside": {
			events: events{{Skipped: &loop.Aside{Task: "b"}}, wait, stop}, at: loop.Situation{List: grown},
			want: loop.Finish, status: loop.StatusBlocked,
		},
	} {
		contract := loop.Contract{
			Goal: loop.Goal{List: "todo.md", Follow: true}, Limits: loop.Limits{Time: time.Hour},
			Parallel: loop.Parallel{Workers: 2},
		}
		var s loop.State
		for _, e := range append(events{{Started: &loop.Start{ID: "id", Contract: contract}}, {Checked: &loop.Check{}}},
			c.events...) {
			e.At = start
			s = s.Apply(e)
		}
		c.at.Now = start.Add(c.after)
		if c.at.List == nil {
			c.at.List = done
		}
		if got := s.Next(c.at); got.Do != c.want || got.End.Status != c.status {
			t.Errorf("%s: got action %d and %q, want %d and %q", name, got.Do, got.End.Status, c.want, c.status)
		}
	}
}
