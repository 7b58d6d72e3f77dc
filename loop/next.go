package loop

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// MaxWorkers is the largest number of tasks that agents may work on at once.
const MaxWorkers = 64

// Situation is what [State.Next] needs to know beyond the journal.
type Situation struct {
	Worker int
	// List is the trusted copy of the task list, if the loop has one.
	List []Task
	// Edited holds the tasks in the user's own copy of the list. It is set only while the loop waits for new tasks, and
	// only if the user has changed that copy.
	Edited []Task
	// PauseFile says that .ralph-pause exists.
	PauseFile bool
	// Last is the number of the last iteration that this driver may run. Zero means no such limit.
	Last int
	Now  time.Time
}

// Action is what a driver does next for one worker.
type Action int

// These are the actions that [State.Next] can ask of a driver.
const (
	// Idle waits for the state to change, or until Step.Until if that is set.
	Idle Action = iota
	// Finish ends the loop with Step.End.
	Finish
	// Pause records that the loop is paused. Continue records that the pause has ended.
	Pause
	Continue
	// RunGates runs the gates outside an iteration.
	RunGates
	// FinalCheck runs the own checks of the closed tasks again, together with the gates that run only at the end of the
	// loop.
	FinalCheck
	// Begin starts the turn in Step.Turn. Work means that this turn has already begun, and that its agent has not ended
	// yet.
	Begin
	Work
	// Judge judges the turn whose agent has ended.
	Judge
	// Shelve puts away the work on a task that is no longer open.
	Shelve
	// Follow records that the loop waits for new tasks.
	Follow
	// RunErrand carries out the errand in [State.Errand].
	RunErrand
)

// Step is a decision of [State.Next].
type Step struct {
	Do    Action
	Turn  Turn
	End   End
	Until time.Time
}

// Next decides what a worker does now, whichever driver moves the loop. It is the only place that starts a task. It
// also decides when the loop pauses or ends, although a cancel, a signal or an error can end a loop without it.
func (s State) Next(at Situation) Step { return scheduler{&s}.next(at) }

// scheduler holds the rules behind [State.Next]. It only reads the state.
type scheduler struct{ *State }

func (s scheduler) next(at Situation) Step {
	w := s.Workers[at.Worker]
	tasks := s.Tasks(at.List)
	pausing := s.Request == RequestPause || at.PauseFile
	switch {
	case !s.Status.Live():
		return Step{Do: Finish, End: s.End}
	case s.Errand != nil && !s.Contract.InWorktrees() && w.Turn == nil:
		return Step{Do: RunErrand}
	case s.WaitsForTasks():
		return s.whileFollowing(at)
	case s.Request == RequestCancel, s.Request == RequestStop && s.Status == StatusPaused:
		return Step{Do: Finish, End: s.requestedEnd()}
	case s.Status == StatusPaused && (pausing || at.Worker > 0):
		return Step{}
	case s.Status == StatusPaused:
		return Step{Do: Continue}
	case !s.Baselined && at.Worker == 0:
		return Step{Do: RunGates}
	case !s.Baselined:
		return Step{}
	case w.Working():
		return Step{Do: Work, Turn: *w.Turn}
	case w.Turn != nil && !w.Held:
		return Step{Do: Judge}
	case w.Turn == nil && s.abandoned(w.Job, tasks):
		return Step{Do: Shelve}
	case w.Turn == nil && !s.hasRoomFor(at.Worker):
		return Step{}
	}

	task, found := s.choose(at.Worker, tasks)
	if quiet := !slices.ContainsFunc(s.Workers, s.occupied); quiet {
		switch {
		case s.mustCheck(found) && at.Worker == 0:
			return Step{Do: RunGates}
		case s.mustCheck(found):
			return Step{}
		case !found && s.mustCheckClosed(tasks) && at.Worker == 0:
			return Step{Do: FinalCheck}
		case !found && s.mustCheckClosed(tasks):
			return Step{}
		case !found:
			return s.afterList(at, tasks)
		}
	}
	if end, ok := s.obstacle(at, task); ok {
		return s.onceAlone(Step{Do: Finish, End: end})
	}
	if pausing {
		return s.onceAlone(Step{Do: Pause})
	}
	if !found {
		return Step{}
	}
	return s.begin(at, task)
}

// requestedEnd returns the end of a loop that was asked to stop or to cancel.
func (s State) requestedEnd() End {
	reason := "asked to stop"
	if s.Request == RequestCancel {
		reason = "cancelled"
	}
	return End{Status: StatusStopped, Reason: cmp.Or(s.Why, reason)}
}

// onceAlone returns the given step if no worker is in a turn, and otherwise an idle step. A turn is ignored if its
// claim only waits until a critic can be called.
func (s scheduler) onceAlone(step Step) Step {
	if slices.ContainsFunc(s.Workers, func(w Worker) bool { return w.Turn != nil && !w.Held }) {
		return Step{}
	}
	return step
}

// occupied reports whether a worker has a turn or a job in progress. A job on a plain prompt does not count once the
// prompt has been set aside, although its changes stay in the workspace.
func (s scheduler) occupied(w Worker) bool {
	return w.Turn != nil || w.Job.Task != "" && (w.Job.Task != PromptTask || !s.IsAside(PromptTask))
}

// abandoned reports whether a job's task is no longer open, so that its unfinished work must be put away. The task may
// have been set aside, or a person may have closed or removed it. A plain prompt is never abandoned, because its work
// stays in the workspace.
func (s scheduler) abandoned(job Job, tasks []Task) bool {
	switch job.Task {
	case "", PromptTask:
		return false
	case RepairTask, ReviewTask:
		return s.IsAside(job.Task)
	}
	task, _ := Find(tasks, job.Task)
	return task.Mark != Open
}

// mustCheck reports whether the gates must run again now, because their last results on the project's tree are out of
// date. A parallel loop puts that run off while `moreTasks` is true, which means that another task could start.
func (s scheduler) mustCheck(moreTasks bool) bool {
	return !s.BaselineFresh && (!moreTasks || s.Contract.Workers() == 1)
}

// mustCheckClosed reports whether the loop must run the checks of its closed tasks again before it ends. That applies
// even to a loop that does not complete, provided that some task is done, because a person will still merge that task's
// work.
func (s scheduler) mustCheckClosed(tasks []Task) bool {
	return s.FinalCheckDue && (s.conclusion(tasks).Status == StatusCompleted || Count(tasks).Done > 0)
}

// choose returns the task of a worker's next turn. It reports false if the worker has no task to work on now.
func (s scheduler) choose(worker int, tasks []Task) (Task, bool) {
	var others []string
	for i := range s.Workers {
		if task := s.Workers[i].Job.Task; i != worker && task != "" {
			others = append(others, task)
		}
	}
	if slices.ContainsFunc(others, IsSynthetic) {
		return Task{}, false
	}
	w, reviews := s.Workers[worker], s.Contract.Reviews
	// No review starts once a limit on time, cost or tokens is used up. A review that cannot be paid for would keep the
	// loop from completing, even if all its tasks are done.
	_, spent := s.Caps().Exhausted(s.UpdatedAt)
	reviewDue := reviews.After > 0 && s.Cycle.Greens >= reviews.After && len(reviews.Prompts) > 0 && !spent
	switch job := w.Job.Task; {
	case w.Turn == nil && job == PromptTask && s.IsAside(job):
		return Task{}, false
	case w.Turn != nil, job != "" && s.Contract.InWorktrees():
		return s.Task(tasks, job), true
	case reviewDue:
		return s.Task(tasks, ReviewTask), len(others) == 0
	case job != "":
		return s.Task(tasks, job), true
	}
	// With several workers, a task is preferred if a long chain of other tasks depends on it. A single worker takes
	// tasks of the same priority in the list's order.
	var lengths map[string]int
	if s.Contract.Workers() > 1 {
		lengths = chains(tasks)
	}
	running := make([]Task, len(others))
	for i, id := range others {
		running[i], _ = Find(tasks, id)
	}
	if task, ok := pick(tasks, running, lengths); ok {
		return task, true
	}
	// No task of the list can start, so the loop may turn to [RepairTask] to fix any red gates. It does so only if
	// there are pending tasks, or if no task is open or set aside.
	stuck := len(s.Aside) > 0 || Count(tasks).Open > 0
	repair := s.BaselineFresh && !AllGreen(s.BaselineGates) && !s.IsAside(RepairTask) && (!stuck || len(s.Pending) > 0)
	return s.Task(tasks, RepairTask), repair && len(others) == 0
}

// conclusion returns the status and the reason with which a loop ends if it has nothing left to do.
func (s scheduler) conclusion(tasks []Task) End {
	counts, awaiting := Count(tasks), s.Awaiting()
	switch {
	case len(s.Aside) == 1 && s.Aside[0].Task == PromptTask:
		return End{Status: StatusBlocked, Reason: s.Aside[0].Reason}
	case len(s.Aside) == 1:
		reason := fmt.Sprintf("%q was set aside: %s", s.Aside[0].Title, s.Aside[0].Reason)
		return End{Status: StatusBlocked, Reason: reason}
	case len(s.Aside) > 1:
		return End{Status: StatusBlocked, Reason: Plural(len(s.Aside), "task") + " were set aside"}
	case len(awaiting) == 1:
		return End{Status: StatusBlocked, Reason: "the work has no proof, and waits for you to accept it"}
	case len(awaiting) > 1:
		reason := Plural(len(awaiting), "task") + " have no proof, and wait for you to accept them"
		return End{Status: StatusBlocked, Reason: reason}
	case counts.Open > 0:
		reason := Plural(counts.Open, "open task") + " cannot start before a task that is blocked or skipped"
		return End{Status: StatusBlocked, Reason: reason}
	case counts.Done == 0 && counts.Blocked > 0:
		return End{Status: StatusBlocked, Reason: "no task is done, and none is open"}
	}
	return End{Status: StatusCompleted}
}

// obstacle reports whether a limit, a request to stop or [State.Blocker] forbids another call of an agent. If so, it
// also returns how the loop ends.
func (s scheduler) obstacle(at Situation, task Task) (End, bool) {
	limits := s.Contract.Limits
	usesIteration := s.Workers[at.Worker].Turn == nil && task.ID != ReviewTask
	switch {
	case s.Blocker != "":
		return End{Status: StatusBlocked, Reason: s.Blocker}, true
	case s.Request == RequestStop:
		return s.requestedEnd(), true
	case usesIteration && limits.Iterations > 0 && s.Iteration >= limits.Iterations:
		return End{Status: StatusLimit, Reason: "reached the limit of " + Plural(limits.Iterations, "iteration")}, true
	}
	if end, ok := s.Caps().Exhausted(at.Now); ok {
		return end, true
	}
	return End{Status: StatusLimit, Reason: "ran the one iteration that was asked for", Unfinished: true},
		usesIteration && at.Last > 0 && s.Iteration >= at.Last
}

// begin returns the step that starts a turn on a task, or that calls the critic for a waiting claim. It returns an idle
// step if no agent can be called now, if no budget is free for the call, or if the worker is waiting between two
// iterations.
func (s scheduler) begin(at Situation, task Task) Step {
	w := s.Workers[at.Worker]
	role := RoleWorker
	if w.Turn != nil {
		role = RoleCritic
	}
	if hold, waiting := s.Roster().firstHold(role, at.Now); waiting {
		return Step{Until: hold.Until}
	}
	budget, ok := s.Caps().Share(at.Worker)
	switch {
	case !ok:
		return Step{}
	case w.Turn != nil:
		return Step{Do: Judge}
	case w.RestUntil.After(at.Now):
		return Step{Until: w.RestUntil}
	}
	agent, _ := s.Roster().FreeAgent(RoleWorker, at.Now)
	turn := Turn{
		Seq: s.Turns + 1, Iteration: s.Iteration, Worker: at.Worker, Task: task.ID, Title: task.Title,
		Issue: task.Issue, Agent: agent, Budget: budget, Notes: w.Notes, Brief: w.Brief,
	}
	if task.ID != ReviewTask {
		turn.Iteration++
	}
	return Step{Do: Begin, Turn: turn}
}
