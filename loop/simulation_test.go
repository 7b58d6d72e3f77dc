package loop_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"ralph/loop"
)

func TestMain(m *testing.M) {
	// The seed can be overridden with -rapid.seed, and the depth with -rapid.checks.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "300", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// world plays everything around the step function, as badly as it may: agents,
// gates, critics, people and the clock.
type world struct {
	*rapid.T
	state  loop.State
	events []loop.Event
	list   []loop.Task
	now    time.Time
	landed map[string]bool
	// green says whether every gate passed on the project's tree when it was last seen.
	green bool
	// ranAll says that those included the gates that wait for the end.
	ranAll bool
	// reply is what each reply of a model costs.
	reply float64
	// isDown says that the machine fails every gate, on any tree.
	isDown bool
}

func newWorld(t *rapid.T) *world {
	w := &world{T: t, now: time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC), landed: map[string]bool{}}
	contract := loop.Contract{
		Driver: loop.DriverRunner, Goal: loop.Goal{Prompt: "task"},
		Gates:  []loop.Gate{{Command: "a"}, {Command: "b"}}[:w.upTo(2)],
		Agents: make([]loop.Agent, 1+w.upTo(1)),
		Critic: rapid.SampledFrom([]loop.CriticMode{loop.CriticAuto, loop.CriticAlways, loop.CriticNever}).Draw(t,
			"critic"),
		Limits: loop.Limits{
			Iterations: w.upTo(3) * 6, MinIterations: w.upTo(2), Retries: w.upTo(5),
			CostUSD: []float64{0, 10, 90}[w.upTo(2)], Time: time.Duration(w.upTo(1)) * 3 * time.Hour,
		},
	}
	if w.chance(20) {
		contract.Reviews = loop.Reviews{After: 1 + w.upTo(1), RetryLimit: w.upTo(1),
			Prompts: make([]loop.ReviewPrompt, 2)}
	}
	for i := range w.upTo(4) {
		task := loop.Task{ID: fmt.Sprint("t", i), Mark: loop.Open}
		if i > 0 && w.chance(30) {
			task.DependsOn = []string{w.list[w.upTo(i-1)].ID}
		}
		w.list = append(w.list, task)
		contract.Goal.List, contract.Parallel.Workers = "list", 1+w.upTo(2)
	}
	w.reply = float64(1+w.upTo(3)) / 2
	if len(w.list) > 0 && w.chance(3) {
		contract.Parallel.Workers = loop.MaxWorkers
	}
	contract.Parallel.Window = w.upTo(2)
	if len(contract.Gates) > 1 && w.chance(50) {
		contract.Gates[1].When = loop.WhenEnd
	}
	if contract.Workers() > 1 || w.chance(30) {
		contract.Workspace = loop.Worktree
	}
	w.record(loop.Event{Started: &loop.Start{ID: "id", Contract: contract}})
	return w
}

func (w *world) upTo(most int) int { return rapid.IntRange(0, most).Draw(w.T, "n") }

// chance is true about percent times in a hundred; rapid's own ranges favour their ends.
func (w *world) chance(percent int) bool {
	return (rapid.Uint64().Draw(w.T, "chance")*0x9e3779b97f4a7c15>>32+uint64(len(w.events))*37)%100 < uint64(percent)
}

func (w *world) record(e loop.Event) {
	e.At = w.now
	if err := w.state.Admits(e); err != nil {
		w.Fatalf("%s: %v", asJSON(e), err)
	}
	before := asJSON(w.state)
	next := w.state.Apply(e)
	if asJSON(w.state) != before {
		w.Fatalf("applying %s changed the state that it was applied to", asJSON(e))
	}
	w.state, w.events = next, append(w.events, e)
}

func asJSON[T any](value T) string {
	data, _ := json.Marshal(value)
	return string(data)
}

func (w *world) gates(when loop.When) []loop.GateResult {
	var results []loop.GateResult
	for _, gate := range w.state.Contract.GatesAt(when) {
		results = append(results, loop.GateResult{Command: gate.Command, Passed: !w.isDown && w.chance(75)})
	}
	return results
}

func (w *world) tick(ids []string, gates []loop.GateResult) {
	w.list = slices.Clone(w.list)
	for i := range w.list {
		if slices.Contains(ids, w.list[i].ID) {
			if !loop.AllGreen(gates) {
				w.Fatalf("%s is ticked with a red gate", w.list[i].ID)
			}
			w.list[i].Mark = loop.Done
		}
	}
}

// run ends an agent in any way. It stops with the reply that reaches its budget.
func (w *world) run(worker int, role loop.Role, budget loop.Budget) loop.EndingKind {
	run := loop.Run{Worker: worker, Role: role, Ending: loop.Ending{Kind: loop.Finished}, Claimed: w.chance(60)}
	if w.chance(25) {
		run.Ending.Kind = rapid.SampledFrom([]loop.EndingKind{
			loop.Capped, loop.Limited, loop.Outage, loop.Denied, loop.Overflow, loop.Stalled, loop.Crashed,
		}).Draw(w.T, "ending")
	}
	run.Agent = w.state.Workers[worker].Turn.Agent
	if w.state.Contract.Limits.CostUSD > 0 && budget.CostUSD <= 0 {
		w.Fatal("an agent was called with no budget under a cost cap")
	}
	var cost float64
	for range w.upTo(8) {
		if budget.CostUSD > 0 && cost >= budget.CostUSD {
			run.Ending.Kind = loop.Capped
			break
		}
		cost += w.reply
	}
	run.Usage.CostUSD, run.Costliest.CostUSD, run.Worked = &cost, min(cost, w.reply), cost > 0
	run.HoldUntil = w.state.Roster().HoldUntil(run, w.now)
	w.record(loop.Event{Ran: &run})
	return run.Ending.Kind
}

func (w *world) weigh(worker int) {
	ev := loop.Evidence{Claimed: w.chance(75), Changed: w.chance(80), Touched: w.chance(90)}
	ev.Gates = w.gates(w.state.WhenOf(w.state.Workers[worker].Turn.Task, true))
	j := w.state.Judge(worker, w.list, ev)
	if j.Outcome == loop.AskCritic {
		budget, funded := w.state.Caps().Share(worker)
		if _, free := w.state.Roster().FreeAgent(loop.RoleCritic, w.now); !free || !funded {
			w.record(loop.Event{Referred: &loop.Referral{Worker: worker, Held: true}})
			return
		}
		w.record(loop.Event{Referred: &loop.Referral{Worker: worker, Budget: budget}})
		if w.run(worker, loop.RoleCritic, budget) != loop.Finished {
			return
		}
		ev.Critique = &loop.Critique{Approved: w.chance(70)}
		j = w.state.Judge(worker, w.list, ev)
	}
	if suspect, ok := w.state.Suspect(j); ok {
		ev.Control = &loop.GateResult{Command: suspect.Command, Passed: !w.isDown}
		j = w.state.Judge(worker, w.list, ev)
	}
	isGreen := func(g loop.GateResult) bool { return g.Passed }
	wasGreen := slices.ContainsFunc(w.state.Workers[worker].Job.BaselineGates, isGreen)
	switch {
	case j.Outcome == loop.MachineFault && !w.isDown:
		w.Fatal("the machine was blamed while it worked")
	case j.Outcome == loop.MachineFault:
		w.record(loop.Event{Ended: &loop.End{Status: loop.StatusBlocked}})
		return
	case j.Outcome == loop.SetAside && w.isDown && wasGreen:
		w.Fatal("a task was set aside for the machine")
	}
	task := j.Turn.Task
	if j.Outcome.Lands() {
		switch {
		case w.state.Workers[worker].Unread:
			w.Fatal("a claim landed although no model had read the user's note")
		case ev.Critique != nil && !ev.Critique.Approved:
			w.Fatal("a claim landed that the critic rejected")
		case !ev.Claimed && task != loop.ReviewTask && task != loop.RepairTask:
			w.Fatal("work landed that was not claimed")
		case w.landed[task] && !loop.IsSynthetic(task):
			w.Fatalf("%s landed twice", task)
		}
		w.landed[task], w.green = true, loop.AllGreen(ev.Gates)
		w.ranAll = len(ev.Gates) == len(w.state.Contract.Gates)
		j.Ticked, j.Unchecked = w.state.Ticks(j), w.chance(20)
		w.tick(j.Ticked, ev.Gates)
	}
	w.record(loop.Event{Judged: &j})
}

func (w *world) begin(turn loop.Turn) {
	if _, over := w.state.Caps().Exhausted(w.now); over || w.state.Request != "" {
		w.Fatal("a turn began past a limit or against a request")
	}
	if w.state.Holds[turn.Agent].Until.After(w.now) {
		w.Fatal("a turn began on an agent that is held")
	}
	for _, needed := range w.state.Task(w.list, turn.Task).DependsOn {
		if !w.landed[needed] {
			w.Fatalf("%s began before %s had landed", turn.Task, needed)
		}
	}
	for i, other := range w.state.Workers {
		if i != turn.Worker && other.Job.Task == turn.Task {
			w.Fatalf("two workers have %s", turn.Task)
		}
	}
	w.record(loop.Event{Began: &turn})
	working := slices.DeleteFunc(slices.Clone(w.state.Workers), func(o loop.Worker) bool { return !o.Working() })
	if len(working) > w.state.Contract.Workers() {
		w.Fatalf("%d agents work at once", len(working))
	}
}

// step does what the step function asks of one worker.
func (w *world) step(worker int) loop.Step {
	step := w.state.Next(loop.Situation{Worker: worker, List: w.list, Now: w.now})
	switch step.Do {
	case loop.Idle:
	case loop.Finish:
		if w.state.Status.Live() {
			w.record(loop.Event{Ended: &step.End})
		}
	case loop.Pause:
		w.record(loop.Event{Paused: true})
	case loop.Continue:
		w.record(loop.Event{Continued: &loop.Handover{}})
	case loop.RunGates:
		check := loop.Check{Gates: w.gates(loop.WhenClaim)}
		w.ranAll = !w.state.Contract.HasEndGates()
		if w.green = loop.AllGreen(check.Gates); w.green {
			check.Ticked = w.state.Provisional()
			w.tick(check.Ticked, check.Gates)
		}
		w.record(loop.Event{Checked: &check})
	case loop.FinalCheck:
		w.checkAtEnd()
	case loop.Begin:
		w.begin(step.Turn)
	case loop.Work:
		w.run(worker, step.Turn.Role(), step.Turn.Budget)
	case loop.Judge:
		w.weigh(worker)
	case loop.Shelve:
		w.record(loop.Event{Shelved: &loop.Shelf{Worker: worker, Task: w.state.Workers[worker].Job.Task}})
	}
	return step
}

// checkAtEnd runs the gates that have been put off. It may find the task that has broken one.
func (w *world) checkAtEnd() {
	check := loop.Check{Gates: w.gates(loop.WhenEnd), Final: true}
	w.green, w.ranAll = loop.AllGreen(check.Gates), true
	culprit := w.upTo(len(w.list) - 1)
	if !w.green && w.chance(50) {
		w.list = slices.Clone(w.list)
		task := &w.list[culprit]
		task.Mark, w.landed[task.ID] = loop.Open, false
		check.Gates, check.Relapses = w.state.BaselineGates, []loop.Relapse{{Task: task.ID, Gate: check.Gates[1]}}
	}
	w.record(loop.Event{Checked: &check})
}

// meddle is what people and accidents do to a loop.
func (w *world) meddle() {
	switch live := w.state.Status.Live(); w.upTo(8) {
	case 0:
		if live {
			w.record(loop.Event{Requested: rapid.SampledFrom([]loop.Request{loop.RequestPause, loop.RequestStop,
				loop.RequestCancel}).Draw(w.T, "request")})
		}
	case 1:
		if live {
			w.record(loop.Event{Ended: &loop.End{Status: loop.StatusInterrupted}})
		}
	case 2:
		w.record(loop.Event{Steered: "note"})
	case 3:
		w.record(loop.Event{Reopened: &loop.Reopen{}})
	case 4:
		if task, ok := loop.Find(w.state.Tasks(w.list), fmt.Sprint("t", w.upTo(3))); ok && task.Mark == loop.Open &&
			live {
			w.record(loop.Event{Skipped: &loop.Aside{Task: task.ID}})
		}
	case 5:
		w.now = w.now.Add(time.Duration(w.upTo(60)-10) * time.Minute)
	case 6:
		w.isDown = !w.isDown
	default:
		w.record(loop.Event{Resumed: &loop.Resume{Restarted: !live}})
		if !live {
			w.record(loop.Event{Continued: &loop.Handover{}})
		}
	}
}

// check holds at every moment.
func (w *world) check() {
	s, limits := w.state, w.state.Contract.Limits
	switch {
	case limits.Iterations > 0 && s.Iteration > limits.Iterations:
		w.Fatalf("iteration %d of %d", s.Iteration, limits.Iterations)
	case limits.CostUSD > 0 && s.Usage.Cost() > limits.CostUSD+w.reply:
		w.Fatalf("spent %g of %g", s.Usage.Cost(), limits.CostUSD)
	case s.Status != loop.StatusCompleted:
	case !w.green || !w.ranAll || !loop.AllGreen(s.BaselineGates):
		w.Fatal("completed with a gate that is red or has not run")
	case slices.ContainsFunc(s.Tasks(w.list), func(t loop.Task) bool { return t.Mark != loop.Done }):
		w.Fatalf("completed with tasks left: %v", s.Tasks(w.list))
	case s.Iteration < limits.MinIterations:
		w.Fatalf("completed in %d iterations, of at least %d", s.Iteration, limits.MinIterations)
	}
}

// finish lets the loop run on alone. It must come to an end, and never stand still for no reason.
func (w *world) finish() {
	for rounds := 0; w.state.Status == loop.StatusRunning; rounds++ {
		idle, until := true, time.Time{}
		for worker := range w.state.Workers {
			step := w.step(worker)
			w.check()
			idle = idle && step.Do == loop.Idle
			if step.Until.After(until) {
				until = step.Until
			}
		}
		switch {
		case rounds > 2000, idle && until.IsZero():
			w.Fatalf("the loop does not end: %s", asJSON(w.state))
		case idle:
			w.now = until
		}
	}
}

func TestNoSequenceOfEventsBreaksThePromise(t *testing.T) {
	endings := map[loop.Status]int{}
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t)
		for range w.upTo(60) {
			if w.chance(15) {
				w.meddle()
			} else {
				w.step(w.upTo(len(w.state.Workers) - 1))
			}
			w.check()
		}
		w.finish()
		endings[w.state.Status]++

		// A replay from the journal's form, by way of a snapshot at any point, folds to the same state.
		var replayed loop.State
		snapshotAt := w.upTo(len(w.events) - 1)
		for i, event := range w.events {
			replayed = replayed.Apply(roundTrip(t, event))
			if i == snapshotAt {
				replayed = roundTrip(t, replayed)
			}
		}
		if got, want := asJSON(replayed), asJSON(w.state); got != want {
			t.Fatalf("the replay folds to\n%s\nnot\n%s", got, want)
		}
	})
	for _, status := range []loop.Status{loop.StatusCompleted, loop.StatusLimit, loop.StatusBlocked,
		loop.StatusStopped} {
		if endings[status] == 0 {
			t.Errorf("no simulation ended as %s: %v", status, endings)
		}
	}
}

func roundTrip[T any](t *rapid.T, value T) (back T) {
	if err := json.Unmarshal([]byte(asJSON(value)), &back); err != nil {
		t.Fatal(err)
	}
	return back
}
