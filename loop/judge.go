package loop

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"regexp"
	"slices"
	"strconv"
	"sync"
)

const (
	// maxStreak failures of one kind in a row set a task aside.
	maxStreak = 3
	// taskIterations is the cap of a task in a list that names none.
	taskIterations = 10
)

// verdict is an outcome with its reason. A failure has a signature.
type verdict struct {
	outcome           Outcome
	reason, signature string
}

func failure(reason, detail string) verdict { return verdict{Failed, reason, signature(detail)} }

// Judge says what the turn of a worker whose agent has ended was worth. It is
// the only place where a claim is accepted, whichever driver moves the loop.
func (s State) Judge(worker int, list []Task, ev Evidence) Judgement {
	w := s.Workers[worker]
	if ev.Onto != nil {
		w.Job = s.moved(w.Job, *ev.Onto)
	}
	v := s.weigh(w, ev)
	j := Judgement{
		Turn: *w.Turn, Evidence: ev, Outcome: v.outcome, Reason: v.reason, Signature: v.signature,
		Summary: w.Run.Message, Undone: w.Undone, Tree: s.Tree, Pins: s.Pins,
	}
	if w.Claim != nil {
		j.Summary = cmp.Or(w.Claim.Summary, j.Summary)
	}
	if j.Outcome.Lands() || j.Outcome == AskCritic {
		return j
	}
	j.Question = question(j.Summary)
	j.Repeats = w.Job.Last != nil && j.Summary != "" && signature(j.Summary) == signature(w.Job.Last.Summary)
	limit := s.taskLimit(s.Task(list, w.Turn.Task))
	switch {
	case j.Outcome == SetAside:
	case w.Turn.Task == PromptTask && w.Run.Ending.Kind == Crashed:
		// There is no other task to go on with, so the limit on retries decides.
	case w.Turn.Task != ReviewTask && w.Job.streakWith(j) >= cmp.Or(s.Contract.Limits.Failures, maxStreak):
		j.Outcome, j.Reason = SetAside, "failed "+Plural(w.Job.streakWith(j), "time")+" in a row: "+j.Reason
	case limit > 0 && w.Job.Iterations >= limit:
		j.Outcome = SetAside
		j.Reason = fmt.Sprintf("not finished in %s: %s", Plural(limit, "iteration"), cmp.Or(j.Reason, "the agent made no claim"))
	}
	return j
}

func (s State) weigh(w Worker, ev Evidence) verdict {
	task, ending := w.Turn.Task, w.Run.Ending
	broken := w.Job.Broken(ev.Gates)
	isBroken := len(broken) > 0
	// A review claims nothing, and green gates are all that a repair is for.
	claimed := ev.Claimed || task == ReviewTask || task == RepairTask && !isBroken
	switch {
	case ev.GaveUp != "":
		return verdict{outcome: SetAside, reason: ev.GaveUp}
	case ending.Kind != Finished && ending.Kind != Capped:
		return failure("the agent "+ending.Kind.verb()+": "+ending.String(), string(ending.Kind)+ending.Detail)
	case !claimed && !ev.Changed:
		return failure("the iteration changed nothing", "idle")
	case !claimed:
		return verdict{outcome: Progressed}
	case isBroken:
		return failure(broken[0].String(), broken[0].Command+broken[0].Output)
	case task != ReviewTask && s.Iteration < s.Contract.Limits.MinIterations:
		return verdict{outcome: Progressed, reason: fmt.Sprintf("no claim is accepted before iteration %d", s.Contract.Limits.MinIterations)}
	}
	doubt := s.doubt(task, ev)
	switch {
	case s.idleClaim(task, ev) && s.Contract.Critic == CriticNever:
		return failure(doubt, "idle")
	case ev.Critique != nil && !ev.Critique.Approved:
		return failure("the critic did not approve: "+Headline(ev.Critique.Reasons), ev.Critique.Reasons)
	case ev.Critique == nil && doubt != "" && s.Contract.Critic != CriticNever:
		return verdict{outcome: AskCritic, reason: doubt}
	case AllGreen(ev.Gates):
		return verdict{outcome: Accepted}
	}
	return verdict{outcome: AcceptedProvisionally}
}

// Broken returns the red gates that hold the job's task up. One that was red before does not hold up a task of a list.
func (job Job) Broken(gates []GateResult) []GateResult {
	lenient := job.Task != PromptTask && job.Task != RepairTask
	return slices.DeleteFunc(slices.Clone(gates), func(gate GateResult) bool {
		before, known := resultOf(job.BaselineGates, gate.Command)
		excused := lenient && known && !before.Passed && !gate.Own
		return gate.Passed || excused
	})
}

// doubt says why a claim whose gates are in order needs the critic, if it does.
func (s State) doubt(task string, ev Evidence) string {
	switch {
	case s.idleClaim(task, ev):
		return "the task was claimed, but nothing was changed"
	case len(ev.Concerns) > 0:
		return "a gate may have been weakened: " + ev.Concerns[0]
	case task == ReviewTask:
		return ""
	case len(ev.Gates) == 0:
		return "there is no gate to prove the claim"
	case s.Contract.Critic == CriticAlways:
		return "every claim goes to the critic"
	}
	return ""
}

// idleClaim reports whether a task of a list was claimed with no change at all.
func (s State) idleClaim(task string, ev Evidence) bool { return !ev.Touched && !IsSynthetic(task) }

// GateConcerns returns what the gates' own output says about a gate that was weakened.
func (job Job) GateConcerns(gates []GateResult) []string {
	var concerns []string
	for _, gate := range gates {
		before, _ := resultOf(job.BaselineGates, gate.Command)
		switch {
		case gate.Unproven():
			concerns = append(concerns, fmt.Sprintf("`%s` passed, but ran no tests", gate.Command))
		case gate.Passed && gate.Tests != nil && before.Tests != nil && *gate.Tests < *before.Tests:
			concerns = append(concerns, fmt.Sprintf("`%s` ran %d tests, down from %d", gate.Command, *gate.Tests, *before.Tests))
		}
	}
	return concerns
}

// taskLimit is how many iterations a task may take; zero is unlimited.
func (s State) taskLimit(task Task) int {
	switch task.ID {
	case PromptTask:
		return 0
	case ReviewTask:
		return s.Contract.Reviews.RetryLimit + 1
	}
	return max(cmp.Or(task.MaxIterations, taskIterations), s.Contract.Limits.MinIterations)
}

// streakWith is how many attempts in a row have failed alike once j is counted.
// An attempt that changed nothing has not got past the failure before it.
func (job Job) streakWith(j Judgement) int {
	switch {
	case j.Signature == "":
		return 0
	case job.Last != nil && (j.Signature == job.Last.Signature || !j.Changed):
		return job.Streak + 1
	}
	return 1
}

// volatile matches what differs between two runs that fail alike: times, addresses, temporary names.
var volatile = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\d[\d.]* ?[nµum]?s\b|\d+:\d\d:\d\d[\d.]*|0x[0-9a-f]+|\d{5,}|\d+\.\d+|/tmp/\S+|/var/folders/\S+`)
})

func signature(detail string) string {
	sum := fnv.New64a()
	_, _ = sum.Write(volatile().ReplaceAll([]byte(detail), nil))
	return strconv.FormatUint(sum.Sum64(), 36)
}

// AllGreen reports whether every gate passed.
func AllGreen(gates []GateResult) bool {
	return !slices.ContainsFunc(gates, func(g GateResult) bool { return !g.Passed })
}

func resultOf(gates []GateResult, command string) (GateResult, bool) {
	for _, gate := range gates {
		if gate.Command == command {
			return gate, true
		}
	}
	return GateResult{}, false
}

// Ticks returns the tasks that j closes: its own and the provisional ones, and
// only if every gate is green on a tree that holds no unfinished work.
func (s State) Ticks(j Judgement) []string {
	if j.Outcome != Accepted || s.Workers[j.Turn.Worker].Parked.Task != "" {
		return nil
	}
	ticks := slices.Clone(s.Provisional)
	if !IsSynthetic(j.Turn.Task) {
		ticks = append(ticks, j.Turn.Task)
	}
	return ticks
}
