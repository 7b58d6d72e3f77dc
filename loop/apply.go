package loop

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// These bounds keep the state, and so the prompt, from growing with the history.
const (
	maxTried   = 5
	maxUndone  = 20
	maxHelpers = 20

	maxCriticNotes = 5
)

// MaxNotes is how many of the user's notes may wait for a prompt.
const MaxNotes = 20

// Admits returns an error if the event cannot follow this state. Only an admitted event may be applied.
func (s State) Admits(e Event) error {
	if (s.ID == "") != (e.Started != nil) {
		return errors.New("a journal starts once, with its first event")
	}
	worker, needsTurn, ok := e.worker()
	switch {
	case e.Started != nil && (e.Started.ID == "" || !e.Started.Contract.hasValidWorkers()):
		return fmt.Errorf("a loop has an id and at most %d workers", MaxWorkers)
	case ok && (worker < 0 || worker >= len(s.Workers)):
		return fmt.Errorf("the loop has no worker %d", worker)
	case needsTurn && s.Workers[worker].Turn == nil:
		return fmt.Errorf("worker %d has no turn in flight", worker)
	case e.Began != nil && e.Began.Task == ReviewTask && len(s.Contract.Reviews.Prompts) == 0:
		return errors.New("the loop has no reviews")
	case e.Ran != nil && (e.Ran.Agent < 0 || e.Ran.Agent >= len(s.Holds)):
		return fmt.Errorf("the loop has no agent %d", e.Ran.Agent)
	}
	return nil
}

// worker returns the worker that the event is about, if there is one, and whether that worker must be in a turn.
func (e Event) worker() (worker int, needsTurn, ok bool) {
	switch {
	case e.Began != nil:
		return e.Began.Worker, false, true
	case e.Claimed != nil:
		return e.Claimed.Worker, true, true
	case e.Ran != nil:
		return e.Ran.Worker, true, true
	case e.Referred != nil:
		return e.Referred.Worker, true, true
	case e.Queued != nil:
		return e.Queued.Worker, true, true
	case e.Landing != nil:
		return e.Landing.Turn.Worker, true, true
	case e.Judged != nil:
		return e.Judged.Turn.Worker, true, true
	case e.Shelved != nil:
		return e.Shelved.Worker, false, true
	case e.Undid != nil:
		return e.Undid.Worker, false, true
	}
	return 0, false, false
}

// Apply returns the state after an event, which the state must admit.
func (s State) Apply(e Event) State {
	s.Elapsed, s.UpdatedAt = s.ElapsedAt(e.At), e.At
	if e.Started != nil {
		return started(*e.Started, e)
	}
	s.Workers = slices.Clone(s.Workers)
	if worker, _, ok := e.worker(); ok {
		s.applyToWorker(&s.Workers[worker], e)
	} else {
		s.applyToLoop(e)
	}
	return s
}

func started(start Start, e Event) State {
	s := State{
		Shadow: start.Shadow, ID: start.ID, Project: start.Project, Branch: start.Branch, Contract: start.Contract,
		From: start.From, Pins: start.Pins, Aside: start.Aside, Pending: pendingOf(start.Pending, start.Provisional),
		End: End{Status: StatusRunning}, StartedAt: e.At, UpdatedAt: e.At,
		Workers: make([]Worker, start.Contract.WorkerSlots()),
		Holds:   make([]Hold, max(len(start.Contract.Agents), 1)),
	}
	s.Workers[0].Job, s.Feedback = start.Job, start.Feedback
	return s
}

func (s *State) applyToLoop(e Event) {
	switch {
	case e.Checked != nil:
		s.checked(*e.Checked)
	case e.Left != nil:
		s.Tree = *e.Left
	case e.Renamed != "":
		s.Branch = e.Renamed
	case e.Pinned != nil:
		s.Pins = *e.Pinned
	case e.Requested != "":
		if strongest(s.Request, e.Requested) == e.Requested {
			s.Request, s.Why = e.Requested, e.Why
		}
	case e.Steered != "":
		s.Notes = latest(s.Notes, e.Steered, maxCriticNotes)
		for i := range s.Workers {
			s.Workers[i].Notes = latest(s.Workers[i].Notes, e.Steered, MaxNotes)
			s.Workers[i].Unread = true
		}
	case e.Paused:
		s.Status, s.Following = StatusPaused, e.Why == WhyFollow && s.Contract.Goal.Follow
	case e.Resumed != nil:
		s.resumed(*e.Resumed)
	case e.Continued != nil:
		s.continued(*e.Continued)
	case e.Skipped != nil && !s.IsAside(e.Skipped.Task):
		s.Aside = append(slices.Clip(s.Aside), *e.Skipped)
	case e.Reopened != nil && e.Reopened.Accepted:
		s.accepted(e.Reopened.Task)
	case e.Reopened != nil && e.Reopened.Withdrawn:
		s.dropPending(e.Reopened.Task)
	case e.Reopened != nil:
		s.reopen(e.Reopened.Task)
	case e.RolledBack != nil:
		s.rolledBack(*e.RolledBack)
	case e.Told != nil:
		s.Feedback = latest(s.Feedback, *e.Told, maxFeedback)
	case e.Asked != nil:
		s.Errand = e.Asked
	case e.Settled != nil:
		s.settled(*e.Settled)
	case e.Discarded != nil:
		s.Discarded, s.Aside, s.Pending, s.Feedback = true, nil, nil, nil
		if len(e.Discarded.Tasks) == 0 {
			s.Unmerged = ""
		} else {
			s.Unmerged = "it was discarded"
		}
		if s.Contract.Goal.List != "" {
			s.Pins.Counts.Done -= len(e.Discarded.Tasks)
			s.Pins.Counts.Open += len(e.Discarded.Tasks)
		}
	case e.Ended != nil:
		s.End, s.Request, s.Errand = *e.Ended, "", nil
		for i := range s.Workers {
			if s.Workers[i].Working() {
				s.Workers[i].dropTurn()
			}
		}
	}
}

func (s *State) checked(check Check) {
	if !s.Baselined {
		s.Baselined, s.Origin = true, check.Tree
		if job := &s.Workers[0].Job; job.Task != "" {
			job.BaselineGates = stricter(job.BaselineGates, check.Gates)
		}
	}
	if check.WhyGatesInPlace != "" {
		s.WhyGatesInPlace = check.WhyGatesInPlace
	}
	s.GatesReadProject, s.NoTestNames = s.GatesReadProject || check.GatesReadProject, s.NoTestNames || check.NoTestNames
	s.setUnmerged(check.Unmerged)
	s.Gates, s.BaselineGates, s.BaselineFresh, s.Tree, s.Pins = check.Gates, check.Gates, true, check.Tree, check.Pins
	s.ticked(check.Ticked)
	s.settleAppeal(check)
	s.FinalCheckDue = (s.HasOwnChecks || s.Contract.HasEndGates()) && !check.Final
	for _, relapse := range check.Relapses {
		s.relapsed(relapse)
	}
}

// setUnmerged records why the user's branch lacks landed work. Call it before the loop's tree moves on.
func (s *State) setUnmerged(why string) {
	if s.Unmerged == "" && why != "" {
		s.Followed = s.Tree.Head
	}
	s.Unmerged = why
}

// stricter returns the baseline of a job that an earlier loop began. The job must keep a gate green if the gate was
// green when the job began, or is green now.
func stricter(then, now []GateResult) []GateResult {
	standard := slices.Clone(now)
	for i, gate := range standard {
		if before, _ := resultOf(then, gate.Command); before.Passed {
			standard[i] = before
		}
	}
	return standard
}

func (s *State) rolledBack(back Rollback) {
	s.Tree, s.BaselineFresh, s.PromptDone = back.Tree, false, back.PromptDone
	s.Pending = pendingOf(back.Pending, back.Provisional)
	s.Workers, s.Cycle = make([]Worker, len(s.Workers)), Cycle{}
	s.Workers[0].Job = back.Job
	if s.Status == StatusCompleted {
		s.End = End{Status: StatusStopped, Reason: fmt.Sprintf("rolled back to iteration %d", back.Iteration)}
	}
}

func (s *State) ticked(tasks []string) {
	s.dropPending(tasks...)
	s.PromptDone = s.PromptDone || slices.Contains(tasks, PromptTask)
}

func (s *State) resumed(resume Resume) {
	if resume.Limits != nil {
		s.Contract.Limits = *resume.Limits
	}
	if resume.Restarted {
		s.End, s.Blocker, s.Errors = End{Status: StatusRunning}, "", 0
		s.forgetFaults()
		s.reopen(PromptTask)
		s.reopen(RepairTask)
	} else {
		// A loop that is restarted waits out the rest of a hold. A loop that is resumed while it runs does not.
		s.Holds = slices.Clone(s.Holds)
		for i, hold := range s.Holds {
			if !resume.Reached || hold.Kind == Outage {
				s.Holds[i] = Hold{Count: hold.Count}
			}
		}
	}
	if !resume.Reached && s.Request == RequestPause {
		s.Request = ""
	}
}

func (s *State) continued(handover Handover) {
	if !handover.Midway {
		s.Status = StatusRunning
	}
	if handover.Merged {
		s.Unmerged = ""
	}
	s.BaselineFresh, s.Tree = false, handover.Tree
	s.Contract.Workspace = cmp.Or(handover.Workspace, s.Contract.Workspace)
	if s.HasJobInPlace() {
		s.Workers[0].Job.Bounds, s.Workers[0].Parked.Bounds = handover.Job, handover.Parked
	}
}

// reopen takes back a task that was set aside, and forgets its failures. An empty task means all tasks.
func (s *State) reopen(task string) {
	s.Aside = without(s.Aside, func(a Aside) bool { return task == "" || a.Task == task })
	for i := range s.Workers {
		if job := &s.Workers[i].Job; task == "" || job.Task == task {
			job.Iterations, job.Streak, job.Rejections = 0, 0, 0
		}
	}
}

func strongest(a, b Request) Request {
	order := []Request{"", RequestPause, RequestStop, RequestCancel}
	return order[max(slices.Index(order, a), slices.Index(order, b))]
}

// latest returns a new slice that ends with item and holds at most limit items.
func latest[T any](items []T, item T, limit int) []T {
	return append(slices.Clone(items[max(len(items)+1-limit, 0):]), item)
}

// without returns the items that do not match. It does not change the slice that it is given.
func without[T any](items []T, match func(T) bool) []T {
	if !slices.ContainsFunc(items, match) {
		return items
	}
	return slices.DeleteFunc(slices.Clone(items), match)
}
