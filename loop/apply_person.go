package loop

import (
	"cmp"
	"fmt"
	"slices"
)

// This file applies the events that a person causes: resuming, rolling back and deciding about a task.

func (f *fold) resumed(resume Resume) {
	if resume.Limits != nil {
		f.Contract.Limits = *resume.Limits
	}
	if resume.Restarted {
		f.End, f.Blocker, f.Errors = End{Status: StatusRunning}, "", 0
		f.forgetFaults()
		f.reopen(PromptTask)
		f.reopen(RepairTask)
	} else {
		// A person who resumes a live loop ends all its waits after rate limits and outages. If the loop resumes by
		// itself because the model service answers again, only the waits after outages end.
		f.Holds = slices.Clone(f.Holds)
		for i, hold := range f.Holds {
			if !resume.Reached || hold.Kind == Outage {
				f.Holds[i] = Hold{Count: hold.Count}
			}
		}
	}
	if !resume.Reached && f.Request == RequestPause {
		f.Request = ""
	}
}

func (f *fold) continued(handover Handover) {
	if !handover.Midway {
		f.Status = StatusRunning
	}
	if handover.Merged {
		f.Unmerged = ""
	}
	f.BaselineFresh, f.Tree = false, handover.Tree
	f.Contract.Workspace = cmp.Or(handover.Workspace, f.Contract.Workspace)
	if f.HasJobInPlace() {
		f.Workers[0].Job.Bounds, f.Workers[0].Parked.Bounds = handover.Job, handover.Parked
	}
}

func (f *fold) rolledBack(back Rollback) {
	f.Tree, f.BaselineFresh, f.PromptDone = back.Tree, false, back.PromptDone
	f.Pending = pendingOf(back.Pending, back.Provisional)
	f.Workers, f.Cycle = make([]Worker, len(f.Workers)), Cycle{}
	f.Workers[0].Job = back.Job
	if f.Status == StatusCompleted {
		f.End = End{Status: StatusStopped, Reason: fmt.Sprintf("rolled back to iteration %d", back.Iteration)}
	}
}

// accepted records that a person has accepted a pending task. The task gets its tick the next time that all gates pass.
func (f *fold) accepted(task string) {
	f.Pending, f.BaselineFresh = slices.Clone(f.Pending), false
	for i := range f.Pending {
		if f.Pending[i].Task == task {
			f.Pending[i].Grade = AcceptedByPerson
		}
	}
}

func (f *fold) settled(done Settlement) {
	if f.Errand != nil && f.Errand.ID == done.Errand.ID {
		f.Errand = nil
	}
	if done.Refusal != nil {
		return
	}
	task := done.Errand.Task
	if done.Errand.Kind != MergeWork {
		f.forget(task)
	}
	if done.Moved != nil {
		f.continued(*done.Moved)
		f.Gates, f.BaselineGates = done.Gates, done.Gates
		f.BaselineFresh = !f.HasJobInPlace()
		f.FinalCheckDue = f.hasFinalChecks()
	}
	if done.Followed != "" {
		f.Followed = done.Followed
	}
	f.Pending = slices.Clone(f.Pending)
	for i := range f.Pending {
		f.Pending[i].Commit = done.Renamed(f.Pending[i].Commit)
	}
	if task == PromptTask {
		f.PromptDone = done.Errand.Kind == AcceptTask
	}
	switch {
	case done.Errand.Kind == RedoTask:
		f.Feedback = latest(f.Feedback, Feedback{Task: task, Answer: done.Errand.Why, Rejected: done.Work}, maxFeedback)
	case done.Errand.Kind == DropTask && task == PromptTask:
		f.Aside = append(slices.Clip(f.Aside), Aside{Task: task, Title: done.Title, Reason: "its work was dropped"})
	}
}

// forget clears the state's record of work on a task. Afterwards the task is neither pending nor set aside, has no
// failures, and is no worker's job.
func (f *fold) forget(task string) {
	f.dropPending(task)
	f.reopen(task)
	f.Relapses = without(f.Relapses, func(r Relapse) bool { return r.Task == task })
	for i := range f.Workers {
		if w := &f.Workers[i]; w.Job.Task == task {
			w.endTurn()
			f.closeJob(w)
		}
	}
}
