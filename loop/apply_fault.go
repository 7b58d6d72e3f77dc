package loop

import "fmt"

// This file applies the rules of fault.go, which keep the faults of the machine from counting against a task.

// appealOf returns the appeal for a job whose task is being set aside, or nil if there is no reason for one.
func (f *fold) appealOf(job Job, j Judgement) *Appeal {
	if f.WhyGatesInPlace == "" || j.GaveUp != "" || j.Blocked || job.Task == PromptTask {
		return nil
	}
	for _, gate := range job.Broken(j.Gates) {
		if before, _ := job.Before(gate.Command); before.Passed {
			return &Appeal{Turn{Task: job.Task, Title: job.Title}, gate.Command}
		}
	}
	return nil
}

func (f *fold) settleAppeal(check Check) {
	if turn, ok := f.Reopens(check); ok {
		result, _ := resultOf(check.Gates, f.Appeal.Gate)
		f.Blocker = result.asFault()
		f.reopen(turn.Task)
	}
	f.Appeal = nil
}

// reopenSuspended opens the suspended tasks again. It is called when the agent turns out to crash on every task.
func (f *fold) reopenSuspended() {
	for _, suspended := range f.Suspended {
		f.reopen(suspended.Task)
	}
	f.Suspended = nil
}

// forgetFaults clears the record of the machine's faults, for a loop that a person has restarted.
func (f *fold) forgetFaults() {
	f.Suspended = nil
	for i := range f.Workers {
		w := &f.Workers[i]
		w.Cuts = 0
		if w.Job.Last != nil && w.Job.Last.AgentBroke {
			w.Job.Tried = w.Job.Tried[:max(len(w.Job.Tried)-w.Job.Streak, 0)]
			w.Job.Iterations, w.Job.Streak = max(w.Job.Iterations-w.Job.Streak, 0), 0
		}
	}
}

// countCut counts a run that spent money and was then cut off, so that such runs cannot repeat for ever. It reports
// whether the run uses up an iteration. If no limit on iterations applies, the limit on retries does.
func (f *fold) countCut(w *Worker, run Run) bool {
	if !run.Ending.Kind.Transient() {
		w.Cuts = 0
		return false
	}
	if !run.Worked {
		return false
	}
	w.Cuts++
	limits := f.Contract.Limits
	usesIteration := run.Role == RoleWorker && limits.Iterations > 0
	if !usesIteration && w.Cuts > freeCuts+limits.Retries {
		f.Blocker = fmt.Sprintf("the %s was cut off %s in a row, each time after it had begun to spend: %s",
			run.Role, Plural(w.Cuts, "time"), run.Ending)
	}
	return usesIteration && w.Cuts > freeCuts
}
