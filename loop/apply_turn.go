package loop

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// applyToWorker applies an event that is about one worker's turn or job.
func (f *fold) applyToWorker(w *Worker, e Event) {
	switch {
	case e.Began != nil:
		f.began(w, e.Began, e.At)
	case e.Claimed != nil:
		w.Claim = e.Claimed
	case e.Ran != nil:
		f.ran(w, e.Ran)
	case e.Referred != nil:
		w.Referred, w.Held, w.Reserved = true, e.Referred.Held, e.Referred.Budget
		w.Critic = nil
		if !w.Held {
			w.Critic, w.Unread = &e.Referred.Agent, false
		}
	case e.Queued != nil:
		w.Queued = e.Queued
		w.Job = f.moved(w.Job, Checkpoint{Head: e.Queued.Onto, Tree: e.Queued.Onto})
	case e.Landing != nil:
		w.Landing = e.Landing
	case e.Judged != nil:
		f.judged(w, e.Judged)
		if sleep := f.Contract.Limits.Sleep; sleep > 0 {
			w.RestUntil = e.At.Add(sleep)
		}
	case e.Shelved != nil:
		f.shelved(w, *e.Shelved)
	case e.Undid != nil:
		w.Undone = latest(w.Undone, *e.Undid, maxUndone)
	}
}

func (f *fold) began(w *Worker, turn *Turn, at time.Time) {
	if w.Job.Task != turn.Task {
		w.Parked = w.Job
		w.Job = Job{
			Task: turn.Task, Title: turn.Title, Since: at, Unlocked: turn.Unlocked,
			Bounds: Bounds{f.Tree, f.Tree}, BaselineGates: f.BaselineGates,
		}
		if w.Parked.Task != "" {
			w.Job.BaselineGates = f.Gates
		}
	}
	w.Job.Iterations++
	w.Turn, w.Since, w.Notes, w.Reserved = turn, at, nil, turn.Budget
	w.Unread = false
	f.Turns = turn.Seq
	if turn.Task != ReviewTask {
		f.Iteration++
	}
}

// moved returns the job as it is after its work has been put on top of the newer tree `onto`. That tree becomes the
// job's base, and [State.BaselineGates] become the results that the job's gates are compared with.
func (s State) moved(job Job, onto Checkpoint) Job {
	job.Bounds, job.BaselineGates, job.Rebased = Bounds{onto, onto}, s.BaselineGates, true
	return job
}

func (f *fold) ran(w *Worker, run *Run) {
	ranOut := w.Reserved.Stopped(*run)
	f.charge(w, *run)
	f.ended(*run)
	usesIteration := f.countCut(w, *run)
	if run.Role == RoleCritic {
		w.Held, w.Critic = !run.Ending.Kind.Answered() || ranOut, nil
		return
	}
	if len(run.Denied) > 0 {
		w.Job.Denied = run.Denied
	}
	// A reviewer that crashes or stalls has not finished its review, so its turn is repeated.
	reviewing := w.Turn.Task == ReviewTask || f.Contract.Goal.Preset == PresetReview
	switch kind := run.Ending.Kind; {
	case kind.Transient(), kind == Lost, kind == Overflow && !w.Turn.Brief,
		reviewing && (kind == Crashed || kind == Stalled):
		// The turn does not count as an attempt at the task, so it is dropped and will be tried again.
		w.Job.Iterations--
		if w.Turn.Task != ReviewTask && !usesIteration {
			f.Iteration--
		}
		w.Brief = w.Brief || kind == Overflow
		w.dropTurn()
	case kind == Denied, kind == Aborted:
		w.Job.Iterations--
		w.dropTurn()
	default:
		w.Run = run
	}
}

// ended records the consequences of the way in which an agent's run has ended. It updates the count of errors in a row,
// the time until which the agent must not be called, and [State.Blocker]. The rules are the same for workers, critics
// and reviewers.
func (f *fold) ended(run Run) {
	f.Holds = slices.Clone(f.Holds)
	hold, ending := &f.Holds[run.Agent], run.Ending
	switch ending.Kind {
	case Finished, Capped:
		f.Errors, hold.Count = 0, 0
		f.Suspended = without(f.Suspended, func(x Suspension) bool { return x.Turn < f.Workers[run.Worker].Turn.Seq })
		f.Answered = true
	case Limited, Outage:
		if !hold.Until.Equal(run.HoldUntil) {
			*hold = Hold{Until: run.HoldUntil, Kind: ending.Kind, Detail: ending.Detail, Count: hold.Count + 1}
		}
	case Denied:
		f.Blocker = ending.String()
		f.reopenSuspended()
	case Stalled, Crashed, Overflow:
		f.Errors++
		if f.Errors > f.Contract.Limits.Retries {
			f.Blocker = fmt.Sprintf("the %s failed %s in a row: %s", run.Role, Plural(f.Errors, "time"), ending)
			f.reopenSuspended()
		}
	case Aborted, Lost:
	}
}

// dropTurn forgets a turn that will not be judged. The user's notes that were in the turn's prompt go into the next
// prompt again.
func (w *Worker) dropTurn() {
	w.Notes = slices.Concat(w.Turn.Notes, w.Notes)
	w.Unread = len(w.Notes) > 0
	w.endTurn()
}

func (w *Worker) endTurn() {
	w.Turn, w.Claim, w.Run, w.Queued, w.Landing, w.Reserved = nil, nil, nil, nil, nil, Budget{}
	w.Referred, w.Held, w.Critic = false, false, nil
}

func (f *fold) judged(w *Worker, j *Judgement) {
	w.endTurn()
	w.Undone, w.Brief = nil, false
	if j.Onto != nil {
		w.Job = f.moved(w.Job, *j.Onto)
	}
	w.Job.remember(j)
	f.adaptWindow(j)
	f.Gates, f.Pins = j.Gates, j.Pins
	for _, helper := range j.Helpers {
		if !slices.Contains(f.Helpers, helper) {
			f.Helpers = latest(f.Helpers, helper, maxHelpers)
		}
	}
	task := j.Turn.Task
	if !f.Contract.InWorktrees() {
		f.Tree = j.Tree
	}
	if task != ReviewTask && f.Contract.Reviews.After > 0 && AllGreen(j.Gates) && j.Changed {
		f.Cycle.Greens++
	}
	switch {
	case j.Outcome.Lands():
		f.landed(w, j)
	case j.Outcome == SetAside && !f.IsAside(task):
		aside := Aside{Task: task, Title: j.Turn.Title, Reason: j.Reason, Marked: j.GaveUp != "", Sum: j.TaskSum}
		if j.Blocked {
			aside.Question = j.Question
		}
		f.Aside = append(slices.Clip(f.Aside), aside)
		f.Appeal = f.appealOf(w.Job, *j)
		if j.AgentBroke {
			f.Suspended = append(slices.Clip(f.Suspended), Suspension{task, f.Turns})
		}
	}
}

func (job *Job) remember(j *Judgement) {
	job.Streak, job.Worked = job.streakWith(*j), job.Worked || j.Changed
	if j.Excused {
		job.Iterations--
	}
	if j.Signature != "" {
		job.Tried = latest(job.Tried, Attempt{j.Turn.Iteration, Headline(j.Summary), j.Reason}, maxTried)
	}
	if j.Critique != nil {
		job.Objections = ""
		if !j.Critique.Approved {
			job.Objections = j.Critique.Objections()
			job.Rejections++
		}
	}
	if j.Commit != "" {
		job.Safe = j.Tree
	}
	job.Last = j
}

func (f *fold) landed(w *Worker, j *Judgement) {
	task := j.Turn.Task
	if w.Parked.Task == "" {
		f.setUnmerged(j.Unmerged)
		f.Tree, f.BaselineGates, f.BaselineFresh = j.Tree, j.Gates, !j.Unchecked
	}
	f.ticked(j.Ticked)
	if j.Outcome != Accepted && task != ReviewTask {
		f.dropPending(task)
		f.Pending = append(slices.Clip(f.Pending), j.pending())
	}
	f.PromptDone = f.PromptDone || task == PromptTask && j.Outcome == Accepted
	f.FinalCheckDue = f.hasFinalChecks()
	f.HasOwnChecks = f.HasOwnChecks || slices.ContainsFunc(j.Gates, func(g GateResult) bool { return g.Own })
	if task != ReviewTask {
		f.Prices.Tasks.add(w.Job.Spent)
	}
	f.reopen(task)
	f.closeJob(w)
}

func (f *fold) shelved(w *Worker, shelf Shelf) {
	f.Aside = slices.Clone(f.Aside)
	for i := range f.Aside {
		if f.Aside[i].Task == shelf.Task {
			f.Aside[i].Ref = cmp.Or(shelf.Ref, f.Aside[i].Ref)
		}
	}
	if !f.Contract.InWorktrees() {
		f.Tree, f.Gates, f.BaselineFresh = shelf.Tree, w.Job.BaselineGates, false
	} else if f.IsAside(shelf.Task) {
		// The latest results of the gates may be for the work that was set aside, which is not on the branch. So they
		// are replaced by the results on the last accepted tree.
		f.Gates = f.BaselineGates
	}
	if shelf.Task == ReviewTask {
		f.reopen(ReviewTask)
	} else if w.Job.Spent != (Budget{}) {
		f.Prices.Tasks.add(w.Job.Spent)
	}
	f.closeJob(w)
}

func (f *fold) closeJob(w *Worker) {
	if w.Job.Task == ReviewTask {
		f.Cycle.Pass++
		if f.Cycle.Pass >= len(f.Contract.Reviews.Prompts) {
			f.Cycle = Cycle{}
		}
	}
	w.Job, w.Parked = w.Parked, Job{}
}

func (f *fold) adaptWindow(j *Judgement) {
	// A gate may be flaky because it ran at the same time as another claim's gates. So a flaky gate halves the number
	// of claims that are checked at once, just as a failed claim does.
	wasRetried := slices.ContainsFunc(j.Gates, func(g GateResult) bool { return g.Flaky })
	switch {
	case wasRetried, j.Claimed && (j.Outcome == Failed || j.Outcome == SetAside):
		f.Narrowed += f.Window() / 2
	case j.Outcome.Lands():
		f.Narrowed = max(f.Narrowed-1, 0)
	}
}

// charge adds what a run has spent to the totals of the loop and of the worker's job.
func (f *fold) charge(w *Worker, run Run) {
	estimate := f.estimate(run.Usage, w.Reserved)
	spent := Budget{run.Usage.Cost() + estimate, run.Usage.Tokens()}
	f.Uncosted = f.Uncosted || run.Usage.CostUSD == nil && run.Usage.Tokens() > 0
	f.Unreported += estimate
	f.Usage = f.Usage.Plus(run.Usage)
	f.Prices.addRun(run, spent)
	w.Job.Spent = w.Job.Spent.plus(spent)
	w.Reserved = Budget{}
}

// estimate guesses the cost in dollars of a run that used tokens but reported no cost. It returns 0 for any other run.
// The guess is based on the loop's cost per token so far, and is at most the run's budget, `allowed`. If no cost per
// token is known yet, the guess is that whole budget.
func (f *fold) estimate(run Usage, allowed Budget) float64 {
	switch {
	case run.CostUSD != nil || run.Tokens() == 0:
		return 0
	case f.Usage.Cost() == 0 || f.Usage.Tokens() == 0:
		return allowed.CostUSD
	}
	return min(float64(run.Tokens())*(f.Usage.Cost()+f.Unreported)/float64(f.Usage.Tokens()), allowed.CostUSD)
}
