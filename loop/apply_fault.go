package loop

import "fmt"

// This file updates the state according to the rules in fault.go. Those rules keep a task from being blamed for a fault
// of the machine.

// appealOf returns the [Appeal] for a task that is being set aside, or nil if the task gets none. A task gets one if
// the gates run in the project's own folder and a gate that was green before the task is now red. A plain prompt gets
// none, and neither does a task that the agent itself has given up on.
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

// reopenSuspended reopens the tasks that were set aside because the agent crashed on them. It is called when the agent
// fails so badly that the loop is blocked, which suggests that the fault lies with the agent and not with those tasks.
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

// countCut keeps rate limits and outages from interrupting paid runs for ever. It counts a worker's runs in a row that
// were interrupted after the model had begun to answer, and reports whether this run uses up an iteration. The first
// [freeCuts] of them are not charged, and each later one uses up an iteration. If the loop has no limit on iterations,
// or the agent is a critic or a reviewer, the later ones count against the limit on retries instead.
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
