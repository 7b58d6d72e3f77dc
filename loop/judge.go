package loop

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"slices"
	"strconv"
	"strings"

	"ralph/loop/lazy"
)

const (
	// maxStreak is the default number of similar failures in a row after which a task is set aside.
	maxStreak = 3
	// taskIterations is how many iterations a task may take if its list gives no limit.
	taskIterations = 10
)

// verdict is an outcome with its reason. A failure also has a signature, which is a checksum that is equal for similar
// failures.
type verdict struct {
	outcome           Outcome
	reason, signature string
	// excused says that the iteration does not count as an attempt at its task. See [Judgement.Excused].
	excused bool
}

func failure(reason, detail string) verdict {
	return verdict{outcome: Failed, reason: reason, signature: signature(detail)}
}

func excuse(reason string) verdict {
	return verdict{outcome: Progressed, reason: reason, excused: true}
}

// Judge says what a worker's turn has achieved, once its agent has ended. It is the only place where a claim is
// accepted, whichever driver moves the loop.
func (s State) Judge(worker int, list []Task, ev Evidence) Judgement {
	return referee{&s}.judge(worker, list, ev)
}

// referee holds the rules behind [State.Judge]. It only reads the state.
type referee struct{ *State }

func (r referee) judge(worker int, list []Task, ev Evidence) Judgement {
	w := r.Workers[worker]
	w.Job = r.JobOn(worker, ev.Onto)
	v := r.weigh(w, ev)
	j := Judgement{
		Turn: *w.Turn, Evidence: ev, Outcome: v.outcome, Reason: v.reason, Signature: v.signature,
		Summary: w.Run.Message, Undone: w.Undone, Tree: r.Tree, Pins: r.Pins,
	}
	if w.Claim != nil {
		j.Summary = cmp.Or(w.Claim.Summary, j.Summary)
	}
	task := r.Task(list, w.Turn.Task)
	j.TaskSum = task.Sum()
	isGraded := task.ID != ReviewTask && !r.Contract.Goal.Preset.WritesDocument()
	if isGraded && j.Outcome.Lands() && j.Outcome != AwaitsPerson {
		j.Grade = ev.grade()
	}
	if j.Outcome.Lands() || j.Outcome == AskCritic {
		return j
	}
	j.Blocked, j.Question = w.Run.Blocked != "", cmp.Or(w.Run.Blocked, question(j.Summary))
	j.Repeats = w.Job.Last != nil && j.Summary != "" && signature(j.Summary) == signature(w.Job.Last.Summary)
	j.Excused, j.AgentBroke = v.excused, w.Run.broke()
	if reason := r.reasonToGiveUp(w.Job, list, j); reason != "" {
		j.Outcome, j.Reason = SetAside, reason
	}
	if fault := machineFault(j); fault != "" {
		j.Outcome, j.Reason = MachineFault, fault
	} else if j.Outcome == SetAside || j.Outcome == Failed && !ev.Changed {
		j.Reason += w.Job.denials()
	}
	return j
}

// reasonToGiveUp says why a task is set aside after an iteration that has not finished it. It returns "" if work on the
// task goes on.
func (r referee) reasonToGiveUp(job Job, list []Task, j Judgement) string {
	limit := r.taskLimit(r.Task(list, job.Task))
	switch {
	case j.Outcome == SetAside, j.Excused:
	case j.Critique != nil && !j.Critique.Approved && job.Rejections+1 >= maxRejections:
		return fmt.Sprintf("the critic did not approve it in %d rounds: %s", maxRejections, j.Critique.Objection())
	case j.AgentBroke && r.retriesDecide(job, list):
	case job.Task != ReviewTask && job.streakWith(j) >= cmp.Or(r.Contract.Limits.Failures, maxStreak):
		return "failed " + Plural(job.streakWith(j), "time") + " in a row: " + j.Reason
	case limit > 0 && job.Iterations >= limit:
		reason := cmp.Or(j.Reason, "the agent made no claim")
		return fmt.Sprintf("not finished in %s: %s", Plural(limit, "iteration"), reason)
	}
	return ""
}

// denials returns a clause that names the tool calls which the agent was not allowed to make, or "" if there were none.
func (job Job) denials() string {
	if len(job.Denied) == 0 {
		return ""
	}
	return "; the agent was not allowed " + strings.Join(job.Denied, ", ")
}

// JobOn returns a worker's job. If `onto` is not nil, it returns the job as it is after its work has been moved on top
// of that newer tree.
func (s State) JobOn(worker int, onto *Checkpoint) Job {
	if onto == nil {
		return s.Workers[worker].Job
	}
	return s.moved(s.Workers[worker].Job, *onto)
}

func (r referee) weigh(w Worker, ev Evidence) verdict {
	task, ending := w.Turn.Task, w.Run.Ending
	broken := w.Job.Broken(ev.Gates)
	isBroken := len(broken) > 0
	// Two kinds of task need no claim from the agent. A review always counts as claimed, and the task of repairing red
	// gates counts as claimed once the gates are green.
	claimed := ev.Claimed || task == ReviewTask || task == RepairTask && !isBroken
	switch {
	case ev.GaveUp != "":
		return verdict{outcome: SetAside, reason: ev.GaveUp}
	case w.Run.Blocked != "":
		return verdict{outcome: SetAside, reason: "the agent cannot go on: " + w.Run.Blocked}
	case ending.Kind != Finished && ending.Kind != Capped:
		return failure("the agent "+ending.Kind.verb()+": "+ending.String(), string(ending.Kind)+ending.Detail)
	case !claimed && w.Turn.Budget.Stopped(*w.Run):
		return excuse("the agent had spent its part of the cap")
	case !claimed && !ev.Changed:
		return failure("the iteration changed nothing", "idle")
	case !claimed:
		return verdict{outcome: Progressed}
	case len(ev.Forbidden) > 0:
		return failure("the task may not change "+Abbreviate(ev.Forbidden), strings.Join(ev.Forbidden, "\n"))
	case isBroken:
		return failure(broken[0].String(), broken[0].Command+broken[0].Reason+broken[0].Output)
	case task != ReviewTask && r.Iteration < r.Contract.Limits.MinIterations:
		reason := fmt.Sprintf("no claim is accepted before iteration %d", r.Contract.Limits.MinIterations)
		return verdict{outcome: Progressed, reason: reason}
	}
	v := r.weighProof(task, ev)
	if w.Unread && v.outcome.Lands() {
		return r.weighLateNote(ev)
	}
	return v
}

// weighLateNote decides on a claim that is ready to land, but whose agent has not read the user's latest note. The
// claim goes to the critic if that is possible. Otherwise the agent gets another turn.
func (r referee) weighLateNote(ev Evidence) verdict {
	c := r.Contract
	hasCritic := c.HasCritic() && c.Critic != CriticNever && !c.Goal.Preset.WritesDocument()
	if hasCritic && (c.Driver == DriverRunner || ev.Critique != nil) {
		return verdict{outcome: AskCritic, reason: "the user has sent a note that the agent has not read"}
	}
	return excuse("the user has sent a note meanwhile, which the work must heed")
}

// weighProof decides on a claim that has broken no gate. The decision depends on the proof and on the critic's answer.
func (r referee) weighProof(task string, ev Evidence) verdict {
	need := r.needForCritic(task, ev)
	switch {
	case !ev.Touched && !IsSynthetic(task) && r.Contract.Critic == CriticNever:
		return failure(idleClaim, "idle")
	case ev.Critique != nil && !ev.Critique.Approved:
		return failure("the critic did not approve: "+ev.Critique.Objection(), ev.Critique.Objections())
	case ev.Critique == nil && need != "" && r.Contract.HasCritic():
		return verdict{outcome: AskCritic, reason: need}
	case ev.Critique == nil && need != "" && task == ReviewTask:
		return failure("no agent CLI is installed to act as the critic, and "+need, need)
	case ev.Critique == nil && need != "":
		return verdict{outcome: AwaitsPerson, reason: need}
	case AllGreen(ev.Gates):
		return verdict{outcome: Accepted}
	}
	return verdict{outcome: AcceptedProvisionally}
}

// Broken returns the red gates that keep the job's task from landing. For a plain prompt and for [RepairTask], these
// are all the red gates. For any other task, a gate that was already red before the task is left out, unless it is one
// of the task's own checks or has a test that passed before and fails now.
func (job Job) Broken(gates []GateResult) []GateResult {
	lenient := job.Task != PromptTask && job.Task != RepairTask
	return slices.DeleteFunc(slices.Clone(gates), func(gate GateResult) bool {
		before, known := resultOf(job.BaselineGates, gate.Command)
		excused := lenient && known && !before.Passed && !gate.Own && len(gate.Regressed) == 0
		return gate.Passed || excused
	})
}

// Before returns the result that a gate had on the tree that the job started from, and reports whether that result is
// known.
func (job Job) Before(command string) (GateResult, bool) { return resultOf(job.BaselineGates, command) }

// taskLimit returns how many iterations a task may take. Zero means no limit.
func (r referee) taskLimit(task Task) int {
	switch task.ID {
	case PromptTask:
		return 0
	case ReviewTask:
		return r.Contract.Reviews.RetryLimit + 1
	}
	return max(cmp.Or(task.MaxIterations, taskIterations), r.Contract.Limits.MinIterations)
}

// streakWith returns how many attempts in a row have failed in the same way, including the attempt that j judges. It
// returns 0 if that attempt has not failed. An attempt that changed nothing counts as the same failure as the attempt
// before it.
func (job Job) streakWith(j Judgement) int {
	switch {
	case j.Signature == "":
		return 0
	case job.Last != nil && (j.Signature == job.Last.Signature || !j.Changed):
		return job.Streak + 1
	}
	return 1
}

// volatile matches the parts of an output that differ between two runs with the same failure, such as times, addresses
// and temporary names.
var volatile = lazy.Regexp(`\d[\d.]* ?[nµum]?s\b|\d+:\d\d:\d\d[\d.]*|0x[0-9a-f]+|\d{5,}|\d+\.\d+` +
	`|/tmp/\S+|/var/folders/\S+`)

func signature(detail string) string { return checksum(volatile().ReplaceAll([]byte(detail), nil)) }

func checksum(data []byte) string {
	sum := fnv.New64a()
	_, _ = sum.Write(data)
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

// Ticks returns the ids of the tasks to mark as done because of the judgement j. If its outcome is [Accepted], these
// are the judged task, provided that it is in the list, and the pending tasks that were waiting for green gates. There
// are none for any other outcome, or for a review that has interrupted an unfinished task.
func (s State) Ticks(j Judgement) []string {
	if j.Outcome != Accepted || s.Workers[j.Turn.Worker].Parked.Task != "" {
		return nil
	}
	ticks := s.Provisional()
	if !IsSynthetic(j.Turn.Task) {
		ticks = append(ticks, j.Turn.Task)
	}
	return ticks
}

// needForCritic says why a claim that has broken no gate must go to the critic. It returns "" if the claim needs no
// critic.
func (r referee) needForCritic(task string, ev Evidence) string {
	c := r.Contract
	switch {
	case c.Goal.Preset.WritesDocument(), c.Critic == CriticNever:
		return ""
	case ev.grade() == Proven && ev.Proof.Unmentioned && task != ReviewTask:
		return ev.Proof.String()
	case slices.Contains(c.ClosesWithoutCritic(), ev.grade()):
		return ""
	case len(ev.Doubts) > 0:
		return "there is a doubt: " + ev.Doubts[0]
	case task == ReviewTask:
		// The critic is not needed for a review, because a review makes no claim that the critic could judge.
		return ""
	case !ev.Touched:
		return idleClaim
	case len(ev.Gates) == 0:
		return "there is no gate to prove the claim"
	case ev.Proof.Grade == "":
		return "no check fails without the change"
	case ev.Proof.Grade == Tested:
		return "only the agent's own tests fail without the change"
	}
	return "passing tests do not show that the whole task is done"
}

// retriesDecide reports whether ralph keeps trying a task on which the agent crashes, until the limit on retries blocks
// the loop. Otherwise the task may be set aside, so that the next task can show whether the agent crashes on every
// task.
func (r referee) retriesDecide(job Job, list []Task) bool {
	_, hasNext := Pick(r.Tasks(list), []Task{r.Task(list, job.Task)})
	return r.Blocker != "" || job.Task == PromptTask || !hasNext && !r.Answered
}
