package loop

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// Status is where a loop stands.
type Status string

// These are the statuses. A loop that is running, paused or waiting is live.
const (
	StatusNone        Status = "none"
	StatusRunning     Status = "running"
	StatusPaused      Status = "paused"
	StatusWaiting     Status = "waiting"
	StatusCompleted   Status = "completed"
	StatusLimit       Status = "limit"
	StatusBlocked     Status = "blocked"
	StatusStopped     Status = "stopped"
	StatusFailed      Status = "failed"
	StatusInterrupted Status = "interrupted"
)

// Live reports whether a loop with this status has not ended.
func (s Status) Live() bool { return s == StatusRunning || s == StatusPaused || s == StatusWaiting }

// State is what a journal's events add up to. Its size does not grow with the number of iterations. It is a value, so
// [State.Apply] never changes an earlier copy.
type State struct {
	ID       string   `json:"id"`
	Project  string   `json:"project"`
	Branch   string   `json:"branch,omitempty"`
	From     string   `json:"from,omitempty"`
	Shadow   bool     `json:"shadow,omitempty"`
	Contract Contract `json:"contract"`
	Pins     Pins     `json:"pins"`

	// End holds the status, even while the loop is live. It is never StatusWaiting; see [State.Waiting].
	End
	Request Request `json:"request,omitempty"`
	// Why is the reason that was given for Request.
	Why string `json:"why,omitempty"`
	// Following says that the latest pause was a wait for new tasks: see [State.WaitsForTasks].
	Following bool `json:"following,omitempty"`
	// Blocker is why the loop cannot go on without a person.
	Blocker string `json:"blocker,omitempty"`

	StartedAt time.Time `json:"started_at"`
	UpdatedAt time.Time `json:"updated_at"`
	// Elapsed is the time spent running or waiting, up to UpdatedAt.
	Elapsed time.Duration `json:"elapsed_ns"`
	// Iteration counts the iterations begun, and Turns every turn.
	Iteration int   `json:"iteration"`
	Turns     int   `json:"turns"`
	Usage     Usage `json:"usage"`
	// Uncosted says that some run used tokens but reported no cost. Unreported estimates the cost of such runs in
	// dollars, and counts against the cap.
	Uncosted   bool    `json:"uncosted,omitempty"`
	Unreported float64 `json:"unreported_usd,omitempty"`
	Prices     Prices  `json:"prices,omitzero"`

	Workers []Worker `json:"workers"`
	// Narrowed is how much failures have taken off the queue's window: see [State.Window].
	Narrowed int `json:"narrowed,omitempty"`
	// Holds has one entry for each of Contract.Agents.
	Holds []Hold `json:"holds,omitempty"`
	// Errors counts the agent's errors in a row. Suspended lists the tasks that were set aside for those errors.
	Errors    int          `json:"errors,omitempty"`
	Suspended []Suspension `json:"suspended,omitempty"`
	Appeal    *Appeal      `json:"appeal,omitempty"`
	// Answered says that some agent has got to the end of a run.
	Answered bool `json:"answered,omitempty"`

	// Baselined says that the gates have run before any iteration.
	Baselined bool `json:"baselined,omitempty"`
	// WhyGatesInPlace says why the gates run in the project's own folder. It is empty if they run on a clean checkout.
	WhyGatesInPlace string `json:"unfaithful,omitempty"`
	// Unmerged says why the user's branch lacks some of the landed work. It is empty if the branch has it all.
	Unmerged string `json:"unmerged,omitempty"`
	// Followed is the last commit of the loop that the user's branch has. It counts only while Unmerged is set.
	Followed string `json:"followed,omitempty"`
	// GatesReadProject says that a gate may read the project's own folder, so the gates run again once work has arrived
	// there.
	GatesReadProject bool `json:"blind,omitempty"`
	// NoTestNames says that test runners must not be asked to name every test.
	NoTestNames bool `json:"unasked,omitempty"`
	// Gates is the latest result of the gates. BaselineGates is their result on the last accepted tree.
	Gates         []GateResult `json:"gates,omitempty"`
	BaselineGates []GateResult `json:"standard,omitempty"`
	// BaselineFresh says that BaselineGates is the result on the project's tree as it is now.
	BaselineFresh bool `json:"current,omitempty"`
	// Origin is the project's tree at the baseline, and Tree is the loop's current tree. In place, that is the
	// project's tree as ralph last saw it. Otherwise it is the last landed commit plus the user's uncommitted changes.
	Origin Checkpoint `json:"origin,omitzero"`
	Tree   Checkpoint `json:"tree,omitzero"`

	// PromptDone is the tick of a loop with no list.
	PromptDone bool      `json:"prompt_done,omitempty"`
	Pending    []Pending `json:"pending,omitempty"`
	Aside      []Aside   `json:"aside,omitempty"`
	Cycle      Cycle     `json:"cycle,omitzero"`
	// HasOwnChecks says that a task with a check of its own has landed. FinalCheckDue says that the tree has changed
	// since the last run of those checks and of the gates that run only at the end.
	HasOwnChecks  bool      `json:"has_own_checks,omitempty"`
	FinalCheckDue bool      `json:"final_check_due,omitempty"`
	Relapses      []Relapse `json:"relapses,omitempty"`
	// Notes are the user's latest steering notes, whether or not a worker has read them. They are for the critic.
	Notes []string `json:"notes,omitempty"`
	// Feedback is what a person has said about single tasks.
	Feedback []Feedback `json:"feedback,omitempty"`
	// Errand waits for the runner to carry it out.
	Errand    *Errand `json:"errand,omitempty"`
	Discarded bool    `json:"discarded,omitempty"`
	// Helpers are the agent files that the agent wrote under --auto-agents.
	Helpers []string `json:"helpers,omitempty"`
}

// Worker works on one task at a time, in one work tree, until it is closed or set aside.
type Worker struct {
	Job Job `json:"job,omitzero"`
	// Parked is the job that a review cycle interrupted.
	Parked Job `json:"parked,omitzero"`
	// Turn is in flight until it is judged. Run is set once its agent has ended.
	Turn  *Turn  `json:"turn,omitempty"`
	Claim *Claim `json:"claim,omitempty"`
	Run   *Run   `json:"run,omitempty"`
	// Since is when the turn began.
	Since time.Time `json:"since,omitzero"`
	// Referred says that the turn's claim went to the critic. Held says that no critic can be called yet.
	Referred bool `json:"referred,omitempty"`
	Held     bool `json:"held,omitempty"`
	// Critic indexes the agent that is judging the claim now.
	Critic *int `json:"critic,omitempty"`
	// Reserved is what the worker's running agent may still spend.
	Reserved Budget     `json:"reserved,omitzero"`
	Queued   *Rebase    `json:"queued,omitempty"`
	Landing  *Judgement `json:"landing,omitempty"`
	// Undone is what was taken back since the last judgement.
	Undone []Undo `json:"undone,omitempty"`
	// Notes holds the user's notes for the next prompt. Unread says that a note has come since the worker's latest
	// agent or critic began.
	Notes  []string `json:"notes,omitempty"`
	Unread bool     `json:"unread,omitempty"`
	// Cuts counts the runs in a row that a rate limit or an outage has ended after the model had begun to answer.
	Cuts int `json:"cuts,omitempty"`
	// Brief asks for a shorter prompt after the context has overflowed. RestUntil is the end of the --sleep rest.
	Brief     bool      `json:"brief,omitempty"`
	RestUntil time.Time `json:"rest_until,omitzero"`
}

// Job is a worker's memory of the task that it has started.
type Job struct {
	Task  string    `json:"task,omitempty"`
	Title string    `json:"title,omitempty"`
	Since time.Time `json:"since,omitzero"`
	Bounds
	// BaselineGates is the gates' result on Base.
	BaselineGates []GateResult `json:"standard,omitempty"`
	// Spent is what the job's agents and critics have spent.
	Spent Budget `json:"spent,omitzero"`
	// Worked says that the agent itself has changed something in some turn.
	Worked bool `json:"worked,omitempty"`
	// Rebased says that the work has been moved onto other tasks' work.
	Rebased    bool `json:"rebased,omitempty"`
	Iterations int  `json:"iterations,omitempty"`
	// Last is the latest judgement, from which the next prompt takes its feedback.
	Last *Judgement `json:"last,omitempty"`
	// Tried holds the latest failed attempts. Streak counts how many in a row failed in the same way.
	Tried  []Attempt `json:"tried,omitempty"`
	Streak int       `json:"streak,omitempty"`
	// Objections are the critic's, and stand until it approves. Rejections counts the claims that it did not approve.
	Objections string `json:"objections,omitempty"`
	Rejections int    `json:"rejections,omitempty"`
	// Denied names the calls that the agent was not allowed to make, from the latest [Run] that had any.
	Denied []string `json:"denied,omitempty"`
	// Unlocked lists the protected files that the task may change.
	Unlocked []string `json:"unlocked,omitempty"`
}

// Attempt is an iteration that failed.
type Attempt struct {
	Iteration int    `json:"iteration"`
	Summary   string `json:"summary,omitempty"`
	Reason    string `json:"reason"`
}

// Hold keeps every worker off an agent that is limited or unreachable.
type Hold struct {
	Until  time.Time  `json:"until,omitzero"`
	Kind   EndingKind `json:"kind,omitempty"`
	Detail string     `json:"detail,omitempty"`
	// Count is how many holds came in a row; the wait grows with it.
	Count int `json:"count,omitempty"`
}

// Cycle is the progress of the review cycle.
type Cycle struct {
	// Greens counts the iterations with green gates since the last cycle.
	Greens int `json:"greens,omitempty"`
	// Pass indexes the review prompt that is next.
	Pass int `json:"pass,omitempty"`
}

// Working reports whether the worker's agent is at work.
func (w Worker) Working() bool { return w.Turn != nil && w.Run == nil }

// Calling returns the role and the index of the agent that the worker waits for, if there is one.
func (w Worker) Calling() (role Role, agent int, ok bool) {
	switch {
	case w.Working():
		return w.Turn.Role(), w.Turn.Agent, true
	case w.Critic != nil:
		return RoleCritic, *w.Critic, true
	}
	return "", 0, false
}

// HasJobInPlace reports whether the project's own folder holds unfinished work. It is then that of worker 0.
func (s State) HasJobInPlace() bool {
	return len(s.Workers) > 0 && !s.Contract.InWorktrees() && s.Workers[0].Job.Task != ""
}

// OwnBranch is the branch that holds the landed work while the user's branch cannot follow.
func (s State) OwnBranch() string {
	if name := "ralph/" + s.ID; name != s.Branch {
		return name
	}
	return s.Branch + "-landed"
}

// IsBranchOf reports whether a branch is named like the branches that ralph makes for the loop with an id.
func IsBranchOf(id, branch string) bool { return strings.HasPrefix(branch+"-", "ralph/"+id+"-") }

// NotMerged is the reason in [State.Unmerged] for a loop that keeps a branch of its own.
const NotMerged = "a sandboxed loop leaves your branch alone"

// UncommittedRef returns the ref that holds a sandboxed loop's work which is in no commit on the loop's branch.
func (s State) UncommittedRef() string { return "refs/ralph/sandbox/" + s.ID + "/uncommitted" }

// WorkBranch is the branch that holds all the landed work.
// For a sandboxed loop that is to make no commits, it is a ref.
func (s State) WorkBranch() string {
	if s.Contract.KeepsOwnBranch() && !s.Contract.SCM.Commit {
		return s.UncommittedRef()
	}
	if s.Unmerged != "" && !s.Contract.KeepsOwnBranch() {
		return s.OwnBranch()
	}
	return s.Branch
}

// ElapsedAt is the time that counts against the limit at now.
func (s State) ElapsedAt(now time.Time) time.Duration {
	if s.Status != StatusRunning && !s.WaitsForTasks() {
		return s.Elapsed
	}
	// A clock that is set back gives no time back.
	return s.Elapsed + max(now.Sub(s.UpdatedAt), 0)
}

// Tasks returns the list with the marks that only the loop knows: provisional, awaiting, and blocked for a task that
// was set aside. For a loop with no list, it returns the prompt as the only task.
func (s State) Tasks(list []Task) []Task {
	if s.Contract.Goal.List == "" {
		list = []Task{s.promptTask()}
	}
	if len(s.Pending)+len(s.Aside) == 0 {
		return list
	}
	marks := make(map[string]Mark, len(s.Pending)+len(s.Aside))
	for _, id := range s.Provisional() {
		marks[id] = Provisional
	}
	for _, id := range s.Awaiting() {
		marks[id] = Awaiting
	}
	for _, aside := range s.Aside {
		marks[aside.Task] = Blocked
	}
	list = slices.Clone(list)
	for i := range list {
		if mark, ok := marks[list[i].ID]; ok && list[i].Mark == Open {
			list[i].Mark = mark
		}
	}
	return list
}

// Task returns the task with an id. The task may come from the list, or be one that ralph has made up.
func (s State) Task(list []Task, id string) Task {
	switch id {
	case PromptTask:
		return s.promptTask()
	case RepairTask:
		return Task{ID: id, Mark: Open, Title: "Make the remaining gates pass",
			Body: "No other task is left, but not every gate is green. Find the cause and fix it."}
	case ReviewTask:
		pass := s.Contract.Reviews.Prompts[s.Cycle.Pass]
		return Task{ID: id, Mark: Open, Title: "Review: " + pass.Name, Body: pass.Prompt}
	}
	task, _ := Find(list, id)
	return task
}

func (s State) promptTask() Task {
	goal := s.Contract.Goal
	task := Task{ID: PromptTask, Mark: Open, Title: Headline(goal.Prompt), Body: goal.Prompt}
	if s.PromptDone {
		task.Mark = Done
	}
	return task
}

// IsAside reports whether the task was set aside.
func (s State) IsAside(task string) bool {
	return slices.ContainsFunc(s.Aside, func(a Aside) bool { return a.Task == task })
}

// Reopenings returns an event for each set-aside task that a person has since ticked, removed, rewritten or unblocked
// in the list. After the event, the task is no longer set aside.
func (s State) Reopenings(list []Task) []Event {
	var events []Event
	for _, aside := range s.Aside {
		task, listed := Find(list, aside.Task)
		isOpenAgain := task.Mark == Open && (aside.Marked || !aside.Is(task))
		if !IsSynthetic(aside.Task) && (!listed || task.Mark == Done || isOpenAgain) {
			events = append(events, Event{Reopened: &Reopen{Task: aside.Task}})
		}
	}
	return events
}

// NeededPins names the trusted copies that the loop may still need. Some of the sums may be empty.
func (s State) NeededPins() []string {
	all := []string{s.Pins.Protected, s.Pins.List, s.Pins.Progress, s.Pins.Apart, s.Pins.Shown}
	for _, w := range s.Workers {
		if w.Landing != nil {
			all = append(all, w.Landing.Pins.Protected, w.Landing.Pins.List, w.Landing.Pins.Progress)
		}
	}
	return all
}

// MayLand reports whether the turn in flight can end with a commit. A review and a repair need no claim for that.
func (w Worker) MayLand() bool {
	if w.Run != nil && w.Run.Blocked != "" {
		return false
	}
	return w.HasClaimed() || w.Turn != nil && (w.Turn.Task == ReviewTask || w.Turn.Task == RepairTask)
}

// HasClaimed reports whether the worker's agent has claimed its task in the turn in flight, in any way.
func (w Worker) HasClaimed() bool { return w.Claim != nil || w.Run != nil && w.Run.Claimed }

// Commits reports whether the judged work is to be committed now. A review's work waits until the job that the review
// has interrupted is finished.
func (s State) Commits(j Judgement) bool {
	scm := s.Contract.SCM
	wanted := j.Outcome.Lands() || slices.Contains(scm.Tasks, "commit")
	// A container's work reaches this machine only as commits. With --no-commit they are on no branch.
	return (scm.Commit || s.Contract.Workspace == Container) && wanted && s.Workers[j.Turn.Worker].Parked.Task == ""
}

// Lands reports whether the judged work goes onto the branch. If the loop has scm tasks and works in place, unfinished
// work with green gates does so too.
func (s State) Lands(j Judgement) bool {
	landsUnfinished := len(s.Contract.SCM.Tasks) > 0 && !s.Contract.InWorktrees()
	return j.Outcome.Lands() || landsUnfinished && j.Outcome == Progressed && AllGreen(j.Gates)
}

// GaveUp says why work on a task has been given up. It returns "" if the task is still open.
func (s State) GaveUp(task Task) string {
	switch {
	case s.IsAside(task.ID):
		return "it was skipped"
	case task.Mark == Blocked:
		return "the agent marked it blocked: " + cmp.Or(Headline(task.Notes), "it gave no reason")
	case task.Mark != Open:
		return "it is no longer open in the list"
	}
	return ""
}

// Checkpoints returns the checkpoints that the loop may need again.
func (s State) Checkpoints() []Checkpoint {
	points := []Checkpoint{s.Origin, s.Tree}
	for _, w := range s.Workers {
		points = append(points, w.Job.Base, w.Job.Safe, w.Parked.Base, w.Parked.Safe)
		for _, j := range []*Judgement{w.Job.Last, w.Parked.Last, w.Landing} {
			if j != nil {
				points = append(points, j.Tree, Checkpoint{Head: j.Commit, Tree: j.Commit})
			}
		}
		if w.Queued != nil {
			points = append(points, Checkpoint{Head: w.Queued.Work, Tree: w.Queued.Onto})
		}
	}
	return points
}
