package loop

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// applyToWorker applies an event that is about one worker's turn or job.
func (s *State) applyToWorker(w *Worker, e Event) {
	switch {
	case e.Began != nil:
		s.began(w, e.Began, e.At)
	case e.Claimed != nil:
		w.Claim = e.Claimed
	case e.Ran != nil:
		s.ran(w, e.Ran)
	case e.Referred != nil:
		w.Referred, w.Held, w.Reserved = true, e.Referred.Held, e.Referred.Budget
		w.Critic = nil
		if !w.Held {
			w.Critic, w.Unread = &e.Referred.Agent, false
		}
	case e.Queued != nil:
		w.Queued = e.Queued
		w.Job = s.moved(w.Job, Checkpoint{Head: e.Queued.Onto, Tree: e.Queued.Onto})
	case e.Landing != nil:
		w.Landing = e.Landing
	case e.Judged != nil:
		s.judged(w, e.Judged)
		if sleep := s.Contract.Limits.Sleep; sleep > 0 {
			w.RestUntil = e.At.Add(sleep)
		}
	case e.Shelved != nil:
		s.shelved(w, *e.Shelved)
	case e.Undid != nil:
		w.Undone = latest(w.Undone, *e.Undid, maxUndone)
	}
}

func (s *State) began(w *Worker, turn *Turn, at time.Time) {
	if w.Job.Task != turn.Task {
		w.Parked = w.Job
		w.Job = Job{
			Task: turn.Task, Title: turn.Title, Since: at, Unlocked: turn.Unlocked,
			Bounds: Bounds{s.Tree, s.Tree}, BaselineGates: s.BaselineGates,
		}
		if w.Parked.Task != "" {
			w.Job.BaselineGates = s.Gates
		}
	}
	w.Job.Iterations++
	w.Turn, w.Since, w.Notes, w.Reserved = turn, at, nil, turn.Budget
	w.Unread = false
	s.Turns = turn.Seq
	if turn.Task != ReviewTask {
		s.Iteration++
	}
}

// moved returns the job with its work on top of a newer tree. The job must now keep that tree's green gates green.
func (s State) moved(job Job, onto Checkpoint) Job {
	job.Bounds, job.BaselineGates, job.Rebased = Bounds{onto, onto}, s.BaselineGates, true
	return job
}

func (s *State) ran(w *Worker, run *Run) {
	ranOut := w.Reserved.Stopped(*run)
	s.charge(w, *run)
	s.ended(*run)
	usesIteration := s.countCut(w, *run)
	if run.Role == RoleCritic {
		w.Held, w.Critic = !run.Ending.Kind.Answered() || ranOut, nil
		return
	}
	if len(run.Denied) > 0 {
		w.Job.Denied = run.Denied
	}
	// A review whose agent crashes has not looked at the work, so it must not count as finished.
	reviewing := w.Turn.Task == ReviewTask || s.Contract.Goal.Preset == PresetReview
	switch kind := run.Ending.Kind; {
	case kind.Transient(), kind == Lost, kind == Overflow && !w.Turn.Brief,
		reviewing && (kind == Crashed || kind == Stalled):
		// The turn does not count, and is tried again.
		w.Job.Iterations--
		if w.Turn.Task != ReviewTask && !usesIteration {
			s.Iteration--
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

// ended applies the rules for the way a run has ended. They are the same for every role.
func (s *State) ended(run Run) {
	s.Holds = slices.Clone(s.Holds)
	hold, ending := &s.Holds[run.Agent], run.Ending
	switch ending.Kind {
	case Finished, Capped:
		s.Errors, hold.Count = 0, 0
		s.Suspended = without(s.Suspended, func(x Suspension) bool { return x.Turn < s.Workers[run.Worker].Turn.Seq })
		s.Answered = true
	case Limited, Outage:
		if !hold.Until.Equal(run.HoldUntil) {
			*hold = Hold{Until: run.HoldUntil, Kind: ending.Kind, Detail: ending.Detail, Count: hold.Count + 1}
		}
	case Denied:
		s.Blocker = ending.String()
		s.reopenSuspended()
	case Stalled, Crashed, Overflow:
		s.Errors++
		if s.Errors > s.Contract.Limits.Retries {
			s.Blocker = fmt.Sprintf("the %s failed %s in a row: %s", run.Role, Plural(s.Errors, "time"), ending)
			s.reopenSuspended()
		}
	case Aborted, Lost:
	}
}

// dropTurn forgets a turn that will not be judged. The notes in its prompt count as unread again.
func (w *Worker) dropTurn() {
	w.Notes = slices.Concat(w.Turn.Notes, w.Notes)
	w.Unread = len(w.Notes) > 0
	w.endTurn()
}

func (w *Worker) endTurn() {
	w.Turn, w.Claim, w.Run, w.Queued, w.Landing, w.Reserved = nil, nil, nil, nil, nil, Budget{}
	w.Referred, w.Held, w.Critic = false, false, nil
}

func (s *State) judged(w *Worker, j *Judgement) {
	w.endTurn()
	w.Undone, w.Brief = nil, false
	if j.Onto != nil {
		w.Job = s.moved(w.Job, *j.Onto)
	}
	w.Job.remember(j)
	s.adaptWindow(j)
	s.Gates, s.Pins = j.Gates, j.Pins
	for _, helper := range j.Helpers {
		if !slices.Contains(s.Helpers, helper) {
			s.Helpers = latest(s.Helpers, helper, maxHelpers)
		}
	}
	task := j.Turn.Task
	if !s.Contract.InWorktrees() {
		s.Tree = j.Tree
	}
	if task != ReviewTask && s.Contract.Reviews.After > 0 && AllGreen(j.Gates) && j.Changed {
		s.Cycle.Greens++
	}
	switch {
	case j.Outcome.Lands():
		s.landed(w, j)
	case j.Outcome == SetAside && !s.IsAside(task):
		aside := Aside{Task: task, Title: j.Turn.Title, Reason: j.Reason, Marked: j.GaveUp != "", Sum: j.TaskSum}
		if j.Blocked {
			aside.Question = j.Question
		}
		s.Aside = append(slices.Clip(s.Aside), aside)
		s.Appeal = s.appealOf(w.Job, *j)
		if j.AgentBroke {
			s.Suspended = append(slices.Clip(s.Suspended), Suspension{task, s.Turns})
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

func (s *State) landed(w *Worker, j *Judgement) {
	task := j.Turn.Task
	if w.Parked.Task == "" {
		s.setUnmerged(j.Unmerged)
		s.Tree, s.BaselineGates, s.BaselineFresh = j.Tree, j.Gates, !j.Unchecked
	}
	s.ticked(j.Ticked)
	if j.Outcome != Accepted && task != ReviewTask {
		s.dropPending(task)
		s.Pending = append(slices.Clip(s.Pending), j.pending())
	}
	s.PromptDone = s.PromptDone || task == PromptTask && j.Outcome == Accepted
	s.FinalCheckDue = s.HasOwnChecks || s.Contract.HasEndGates()
	s.HasOwnChecks = s.HasOwnChecks || slices.ContainsFunc(j.Gates, func(g GateResult) bool { return g.Own })
	if task != ReviewTask {
		s.Prices.Tasks.add(w.Job.Spent)
	}
	s.reopen(task)
	s.closeJob(w)
}

func (s *State) shelved(w *Worker, shelf Shelf) {
	s.Aside = slices.Clone(s.Aside)
	for i := range s.Aside {
		if s.Aside[i].Task == shelf.Task {
			s.Aside[i].Ref = cmp.Or(shelf.Ref, s.Aside[i].Ref)
		}
	}
	if !s.Contract.InWorktrees() {
		s.Tree, s.Gates, s.BaselineFresh = shelf.Tree, w.Job.BaselineGates, false
	} else if s.IsAside(shelf.Task) {
		// The latest results may be those of the work that was set aside, which is not on the branch.
		s.Gates = s.BaselineGates
	}
	if shelf.Task == ReviewTask {
		s.reopen(ReviewTask)
	} else if w.Job.Spent != (Budget{}) {
		s.Prices.Tasks.add(w.Job.Spent)
	}
	s.closeJob(w)
}

func (s *State) closeJob(w *Worker) {
	if w.Job.Task == ReviewTask {
		s.Cycle.Pass++
		if s.Cycle.Pass >= len(s.Contract.Reviews.Prompts) {
			s.Cycle = Cycle{}
		}
	}
	w.Job, w.Parked = w.Parked, Job{}
}
