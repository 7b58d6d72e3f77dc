package loop

import "fmt"

// This file updates the state according to the rules in fault.go. Those rules keep a task from being blamed for a fault
// of the machine.

// appealOf returns an [Appeal] for a task that is being set aside, so that the next run of the gates can show whether
// the task was at fault. It returns nil unless the gates run in the project's own folder and a gate that was green
// before the task is red. It also returns nil for a plain prompt, and if the agent itself has given up.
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

// reopenSuspended opens the tasks again that were set aside because the agent crashed on them. It is called when the
// agent's failures block the loop, which suggests that those tasks were not the cause.
func (f *fold) reopenSuspended() {
	for _, suspended := range f.Suspended {
		f.reopen(suspended.Task)
	}
	f.Suspended = nil
}

// forgetFaults clears the failures that were the machine's fault, such as an agent's crashes, so that no task is blamed
// for them. It is called when a person restarts the loop.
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

// countCut counts the runs in a row that a rate limit or an outage has cut off after they had begun to spend money. It
// reports whether this run uses up an iteration. The first freeCuts such runs do not, but later ones do, so that they
// cannot repeat for ever. If the run is not a worker's, or if iterations are unlimited, countCut instead blocks the
// loop once the later runs exceed the limit on retries.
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
