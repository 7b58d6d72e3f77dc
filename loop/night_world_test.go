package loop_test

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"ralph/loop"
)

// breakdown is a way in which the machine fails every task.
type breakdown string

const (
	lockedSigner breakdown = "a locked signer"
	brokenHook   breakdown = "a hook that refuses everything"
	deadDatabase breakdown = "a gate's database that is down"
	failingSetup breakdown = "a set-up that fails"
	crashingCLI  breakdown = "an agent that crashes at once"
	hangingCLI   breakdown = "an agent that never answers"
	missingCLI   breakdown = "an agent that cannot start"
)

// tariff is what the agents of a night cost.
type tariff struct {
	reply float64
	// work is how many replies each task needs, and critic how many each verdict does.
	work   []int
	critic int
	// isLate says that the backend neither obeys a budget nor reports its replies.
	isLate bool
}

// night plays a loop whose agents do every task in the end. They take time and run at once, one reply a minute.
type night struct {
	*testing.T
	tariff
	state loop.State
	list  []loop.Task
	now   time.Time
	// left is how many replies each task still needs.
	left    map[string]int
	running map[int]call
	broken  breakdown
	// breaksAt is the number of closed tasks at which the machine breaks down in the way of next.
	breaksAt int
	next     breakdown

	busiest, calls int
}

// call is an agent at work.
type call struct {
	run  loop.Run
	ends time.Time
}

func newNight(t *testing.T, workers int, limits loop.Limits, prices tariff) *night {
	n := &night{T: t, tariff: prices, now: time.Unix(0, 0), left: map[string]int{}, running: map[int]call{}}
	for i, replies := range prices.work {
		id := fmt.Sprint("t", i)
		n.list, n.left[id] = append(n.list, loop.Task{ID: id, Mark: loop.Open}), replies
	}
	limits.Retries = 5
	n.record(loop.Event{Started: &loop.Start{ID: "id", Contract: loop.Contract{
		Driver: loop.DriverRunner, Goal: loop.Goal{List: "list"}, Gates: []loop.Gate{{Command: "test"}},
		Agents: make([]loop.Agent, 1), Critic: loop.CriticAuto, Limits: limits,
		Parallel: loop.Parallel{Workers: workers, Setup: "setup"}, Workspace: loop.Worktree,
	}}})
	return n
}

func (n *night) record(e loop.Event) {
	if err := n.state.Admits(e); err != nil {
		n.Fatal(err)
	}
	e.At = n.now
	n.state = n.state.Apply(e)
}

func (n *night) closed() int { return loop.Count(n.list).Done }

// start begins a run that needs some replies, and returns how many it gets to make.
func (n *night) start(worker int, role loop.Role, budget loop.Budget, needs int) int {
	run := loop.Run{Worker: worker, Role: role, Ending: loop.Ending{Kind: loop.Finished}, Claimed: true, Worked: true}
	made := needs
	if allowed := int(math.Ceil(budget.CostUSD / n.reply)); budget.CostUSD > 0 && !n.isLate && allowed < needs {
		made, run.Ending.Kind, run.Claimed = allowed, loop.Capped, false
	}
	endings := map[breakdown]loop.EndingKind{
		crashingCLI: loop.Crashed, hangingCLI: loop.Stalled, missingCLI: loop.Denied,
	}
	if kind, ok := endings[n.broken]; ok {
		made, run.Ending.Kind, run.Claimed, run.Worked = 0, kind, false, false
	}
	run.Usage.CostUSD = new(float64(made) * n.reply)
	if !n.isLate && made > 0 {
		run.Costliest.CostUSD = n.reply
	}
	n.running[worker] = call{run, n.now.Add(time.Duration(made+1) * time.Minute)}
	n.busiest = max(n.busiest, len(n.running))
	return made
}

func (n *night) begin(turn loop.Turn) {
	n.record(loop.Event{Began: &turn})
	n.calls++
	// An agent that starts afresh spends two replies on finding out what is done already.
	const finding = 2
	needs := n.left[turn.Task]
	made := n.start(turn.Worker, loop.RoleWorker, turn.Budget, needs)
	n.left[turn.Task] = min(needs-made+finding, needs)
}

// step is the result of a step of the pipeline, on the work and on the last good commit alike.
func (n *night) step(command string, failsUnder ...breakdown) loop.GateResult {
	if slices.Contains(failsUnder, n.broken) {
		return loop.GateResult{Command: command, ExitCode: 1, Output: string(n.broken), Own: command != "test"}
	}
	return loop.GateResult{Command: command, Passed: true}
}

func (n *night) judge(worker int, critique *loop.Critique) {
	run := n.state.Workers[worker].Run
	ev := loop.Evidence{Claimed: run.Claimed, Changed: run.Worked, Touched: true, Critique: critique}
	ev.Gates = []loop.GateResult{n.step("test", deadDatabase)}
	if setup := n.step("setup", failingSetup); !setup.Passed {
		ev.Gates = []loop.GateResult{setup}
	}
	j := n.state.Judge(worker, n.list, ev)
	if commit := n.step("git commit", lockedSigner, brokenHook); j.Outcome.Lands() && !commit.Passed {
		ev.Gates, ev.Refusal = append(ev.Gates, commit), &loop.Refusal{Signing: n.broken == lockedSigner}
		j = n.state.Judge(worker, n.list, ev)
	}
	if suspect, ok := n.state.Suspect(j); ok {
		ev.Control = new(n.step(suspect.Command, n.broken))
		j = n.state.Judge(worker, n.list, ev)
	}
	switch j.Outcome {
	case loop.MachineFault:
		n.record(loop.Event{Ended: &loop.End{Status: loop.StatusBlocked, Reason: j.Reason}})
	case loop.AskCritic:
		n.refer(worker)
	default:
		n.settle(j)
	}
}

func (n *night) refer(worker int) {
	budget, funded := n.state.Caps().Share(worker)
	if !funded || n.state.Blocker != "" {
		n.record(loop.Event{Referred: &loop.Referral{Worker: worker, Held: true}})
		return
	}
	n.record(loop.Event{Referred: &loop.Referral{Worker: worker, Budget: budget}})
	n.start(worker, loop.RoleCritic, budget, n.critic)
}

func (n *night) settle(j loop.Judgement) {
	if lesson, ok := n.state.Workers[j.Turn.Worker].Job.LessonFrom(j); ok {
		n.Errorf("a guardrail blames a task: %s", lesson.Instruction)
	}
	for i := range n.list {
		if j.Outcome.Lands() && n.list[i].ID == j.Turn.Task {
			n.list[i].Mark = loop.Done
		}
	}
	j.Pins.Counts = loop.Count(n.list)
	n.record(loop.Event{Judged: &j})
}

// advance does one step for a worker whose agent is not running, and reports whether there was any.
func (n *night) advance(worker int) bool {
	if n.next != "" && n.closed() >= n.breaksAt {
		n.broken, n.next = n.next, ""
	}
	switch step := n.state.Next(loop.Situation{Worker: worker, List: n.list, Now: n.now}); step.Do {
	case loop.Begin:
		n.begin(step.Turn)
	case loop.Judge:
		n.judge(worker, nil)
	case loop.RunGates:
		pins := loop.Pins{Counts: loop.Count(n.list)}
		n.record(loop.Event{Checked: &loop.Check{Gates: []loop.GateResult{n.step("test")}, Pins: pins}})
	case loop.Shelve:
		n.record(loop.Event{Shelved: &loop.Shelf{Worker: worker, Task: n.state.Workers[worker].Job.Task}})
	case loop.Finish:
		n.record(loop.Event{Ended: &step.End})
	default:
		return false
	}
	return true
}

// finishFirst lets the time pass until an agent ends.
func (n *night) finishFirst() {
	first := -1
	for worker := range n.state.Workers {
		if c, ok := n.running[worker]; ok && (first < 0 || c.ends.Before(n.running[first].ends)) {
			first = worker
		}
	}
	if first < 0 {
		n.Fatalf("the loop stands still: %s", asJSON(n.state))
	}
	c := n.running[first]
	delete(n.running, first)
	n.now = c.ends
	n.record(loop.Event{Ran: &c.run})
	if c.run.Role == loop.RoleCritic && c.run.Ending.Kind == loop.Finished {
		n.judge(first, &loop.Critique{Approved: true})
	}
}

// play runs the loop to its end.
func (n *night) play() *night {
	for n.state.Status.Live() {
		// The workers that have no task are all alike, so one is asked for all.
		moved, hasRefused := false, false
		for worker := range n.state.Workers {
			_, isBusy := n.running[worker]
			isSpare := worker > 0 && n.state.Workers[worker].Job.Task == ""
			if isBusy || isSpare && hasRefused || !n.state.Status.Live() {
				continue
			}
			stepped := n.advance(worker)
			moved, hasRefused = moved || stepped, hasRefused || isSpare && !stepped
		}
		if !moved {
			n.finishFirst()
		}
	}
	clear(n.running)
	return n
}
