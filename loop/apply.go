package loop

import (
	"errors"
	"fmt"
	"slices"
)

// These constants limit the lists that the state keeps, so that neither the state nor the prompt grows as the loop
// runs.
const (
	maxTried   = 5
	maxUndone  = 20
	maxHelpers = 20

	maxCriticNotes = 5
)

// MaxNotes is the largest number of the user's steering notes that can wait to be put into a worker's next prompt.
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

// worker returns the index of the worker that the event is about. The result `needsTurn` says that the event is valid
// only while that worker is in a turn, and `ok` is false if the event is about no worker.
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

// Apply returns the state after an event. The caller must have checked the event with [State.Admits].
func (s State) Apply(e Event) State {
	s.Elapsed, s.UpdatedAt = s.ElapsedAt(e.At), e.At
	if e.Started != nil {
		return started(*e.Started, e)
	}
	f := fold{s}
	f.Workers = slices.Clone(s.Workers)
	if worker, _, ok := e.worker(); ok {
		f.applyToWorker(&f.Workers[worker], e)
	} else {
		f.applyToLoop(e)
	}
	return f.State
}

// fold is a copy of a [State] to which one event is being applied. Only its methods change a state. They may change
// Workers in place, but must clone any other slice before they change it, because the earlier state shares that slice.
type fold struct{ State }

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

func (f *fold) applyToLoop(e Event) {
	switch {
	case e.Checked != nil:
		f.checked(*e.Checked)
	case e.Left != nil:
		f.Tree = *e.Left
	case e.Renamed != "":
		f.Branch = e.Renamed
	case e.Pinned != nil:
		f.Pins = *e.Pinned
	case e.Requested != "":
		if strongest(f.Request, e.Requested) == e.Requested {
			f.Request, f.Why = e.Requested, e.Why
		}
	case e.Steered != "":
		f.Notes = latest(f.Notes, e.Steered, maxCriticNotes)
		for i := range f.Workers {
			f.Workers[i].Notes = latest(f.Workers[i].Notes, e.Steered, MaxNotes)
			f.Workers[i].Unread = true
		}
	case e.Paused:
		f.Status, f.Following = StatusPaused, e.Why == WhyFollow && f.Contract.Goal.Follow
	case e.Resumed != nil:
		f.resumed(*e.Resumed)
	case e.Continued != nil:
		f.continued(*e.Continued)
	case e.Skipped != nil && !f.IsAside(e.Skipped.Task):
		f.Aside = append(slices.Clip(f.Aside), *e.Skipped)
	case e.Reopened != nil && e.Reopened.Accepted:
		f.accepted(e.Reopened.Task)
	case e.Reopened != nil && e.Reopened.Withdrawn:
		f.dropPending(e.Reopened.Task)
	case e.Reopened != nil:
		f.reopen(e.Reopened.Task)
	case e.RolledBack != nil:
		f.rolledBack(*e.RolledBack)
	case e.Told != nil:
		f.Feedback = latest(f.Feedback, *e.Told, maxFeedback)
	case e.Asked != nil:
		f.Errand = e.Asked
	case e.Settled != nil:
		f.settled(*e.Settled)
	case e.Discarded != nil:
		f.Discarded, f.Aside, f.Pending, f.Feedback = true, nil, nil, nil
		if len(e.Discarded.Tasks) == 0 {
			f.Unmerged = ""
		} else {
			f.Unmerged = "it was discarded"
		}
		if f.Contract.Goal.List != "" {
			f.Pins.Counts.Done -= len(e.Discarded.Tasks)
			f.Pins.Counts.Open += len(e.Discarded.Tasks)
		}
	case e.Ended != nil:
		f.End, f.Request, f.Errand = *e.Ended, "", nil
		for i := range f.Workers {
			if f.Workers[i].Working() {
				f.Workers[i].dropTurn()
			}
		}
	}
}

func (f *fold) checked(check Check) {
	if !f.Baselined {
		f.Baselined, f.Origin = true, check.Tree
		if job := &f.Workers[0].Job; job.Task != "" {
			job.BaselineGates = stricter(job.BaselineGates, check.Gates)
		}
	}
	if check.WhyGatesInPlace != "" {
		f.WhyGatesInPlace = check.WhyGatesInPlace
	}
	f.GatesReadProject, f.NoTestNames = f.GatesReadProject || check.GatesReadProject, f.NoTestNames || check.NoTestNames
	f.setUnmerged(check.Unmerged)
	f.Gates, f.BaselineGates, f.BaselineFresh, f.Tree, f.Pins = check.Gates, check.Gates, true, check.Tree, check.Pins
	f.ticked(check.Ticked)
	f.settleAppeal(check)
	f.FinalCheckDue = f.hasFinalChecks() && !check.Final
	for _, relapse := range check.Relapses {
		f.relapsed(relapse)
	}
}

// hasFinalChecks reports whether there is anything to run on the finished work. That is so if a closed task has checks
// of its own, or if a gate runs only at the end.
func (f *fold) hasFinalChecks() bool { return f.HasOwnChecks || f.Contract.HasEndGates() }

// setUnmerged records why the user's branch lacks some of the landed work. If the branch was up to date until now,
// setUnmerged also saves the loop's current commit in [State.Followed]. So it must be called before [State.Tree] moves
// to a newer commit.
func (f *fold) setUnmerged(why string) {
	if f.Unmerged == "" && why != "" {
		f.Followed = f.Tree.Head
	}
	f.Unmerged = why
}

// stricter combines two runs of the gates, so that a gate is green if it passed in either run. The result is the
// baseline of a job that this loop has taken over from an earlier loop. The run `then` is from the job's start, and the
// run `now` is this loop's own baseline.
func stricter(then, now []GateResult) []GateResult {
	standard := slices.Clone(now)
	for i, gate := range standard {
		if before, _ := resultOf(then, gate.Command); before.Passed {
			standard[i] = before
		}
	}
	return standard
}

func (f *fold) ticked(tasks []string) {
	f.dropPending(tasks...)
	f.PromptDone = f.PromptDone || slices.Contains(tasks, PromptTask)
}

// reopen opens a task again that was set aside, and forgets its failures. If the parameter `task` is "", it does so for
// all tasks.
func (f *fold) reopen(task string) {
	f.Aside = without(f.Aside, func(a Aside) bool { return task == "" || a.Task == task })
	for i := range f.Workers {
		if job := &f.Workers[i].Job; task == "" || job.Task == task {
			job.Iterations, job.Streak, job.Rejections = 0, 0, 0
		}
	}
}

func strongest(a, b Request) Request {
	order := []Request{"", RequestPause, RequestStop, RequestCancel}
	return order[max(slices.Index(order, a), slices.Index(order, b))]
}

// latest returns a copy of `items` with `item` appended. It drops the oldest items if the result would have more than
// `limit` items.
func latest[T any](items []T, item T, limit int) []T {
	return append(slices.Clone(items[max(len(items)+1-limit, 0):]), item)
}

// without returns the items for which the function `match` returns false. It does not change the slice that it is
// given.
func without[T any](items []T, match func(T) bool) []T {
	if !slices.ContainsFunc(items, match) {
		return items
	}
	return slices.DeleteFunc(slices.Clone(items), match)
}

// dropPending removes the given tasks from the list of pending tasks.
func (f *fold) dropPending(tasks ...string) {
	f.Pending = without(f.Pending, func(p Pending) bool { return slices.Contains(tasks, p.Task) })
}

func (f *fold) relapsed(relapse Relapse) {
	relapse.Times = 1
	if earlier := f.RelapseOf(relapse.Task); earlier != nil {
		relapse.Times += earlier.Times
	}
	others := without(f.Relapses, func(r Relapse) bool { return r.Task == relapse.Task })
	f.Relapses = append(slices.Clip(others), relapse)
	if relapse.Times >= maxRelapses {
		reason := "other tasks broke its check " + Plural(relapse.Times, "time") + ": " + relapse.Gate.String()
		if g, _ := f.Contract.Gate(relapse.Gate.Command); g.When == WhenEnd {
			reason = "it was opened again " + Plural(relapse.Times, "time") + ": " + relapse.Gate.String()
		}
		f.Aside = append(slices.Clip(f.Aside), Aside{Task: relapse.Task, Title: relapse.Title, Reason: reason})
	}
}
