package loop

import "time"

// Status says whether a loop is running, paused or waiting, or how it has ended.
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

	// End holds the loop's status, even while the loop is live. The status here is never StatusWaiting, because
	// [State.Waiting] works that out from the current time.
	End
	Request Request `json:"request,omitempty"`
	// Why is the reason that was given for Request.
	Why string `json:"why,omitempty"`
	// Following says that the latest pause was a wait for new tasks. [State.WaitsForTasks] reports whether that pause
	// still lasts.
	Following bool `json:"following,omitempty"`
	// Blocker is why the loop cannot go on without a person.
	Blocker string `json:"blocker,omitempty"`

	StartedAt time.Time `json:"started_at"`
	UpdatedAt time.Time `json:"updated_at"`
	// Elapsed is how much of the time limit the loop had used at the time UpdatedAt. A pause adds nothing to it, unless
	// the pause is a wait for new tasks.
	Elapsed time.Duration `json:"elapsed_ns"`
	// Iteration counts the iterations that have begun. Turns counts all turns, including those that are not iterations.
	Iteration int   `json:"iteration"`
	Turns     int   `json:"turns"`
	Usage     Usage `json:"usage"`
	// Uncosted says that some run used tokens but reported no cost. Unreported estimates the cost of such runs in
	// dollars, and counts against the limit on cost.
	Uncosted   bool    `json:"uncosted,omitempty"`
	Unreported float64 `json:"unreported_usd,omitempty"`
	Prices     Prices  `json:"prices,omitzero"`

	Workers []Worker `json:"workers"`
	// Narrowed is the amount by which failures have lowered the number of claims that are checked at once. See
	// [State.Window].
	Narrowed int `json:"narrowed,omitempty"`
	// Holds says, for each of Contract.Agents, until when it must not be called after a rate limit or an outage.
	Holds []Hold `json:"holds,omitempty"`
	// Errors counts the agent's errors in a row. Suspended lists the tasks that were set aside for those errors.
	Errors    int          `json:"errors,omitempty"`
	Suspended []Suspension `json:"suspended,omitempty"`
	Appeal    *Appeal      `json:"appeal,omitempty"`
	// Answered says that at least one run of an agent in this loop has ended without an error.
	Answered bool `json:"answered,omitempty"`

	// Baselined says that the baseline has been taken, which is the run of the gates before any agent has worked.
	Baselined bool `json:"baselined,omitempty"`
	// WhyGatesInPlace says why the gates run in the project's own folder. It is empty if they run on a clean checkout.
	WhyGatesInPlace string `json:"unfaithful,omitempty"`
	// Unmerged says why the user's branch lacks some of the landed work. It is empty if the branch has it all.
	Unmerged string `json:"unmerged,omitempty"`
	// Followed is the newest of the loop's commits that the user's branch has. It is meaningful only while that branch
	// is behind, which is when Unmerged is set.
	Followed string `json:"followed,omitempty"`
	// GatesReadProject says that a gate may read the project's own folder even when it runs in a copy. The gates must
	// then run again after landed work has reached that folder.
	GatesReadProject bool `json:"blind,omitempty"`
	// NoTestNames says that a gate failed when ralph asked its test runner to print the name of every test. ralph then
	// no longer asks test runners for that.
	NoTestNames bool `json:"unasked,omitempty"`
	// Gates is the latest result of the gates. BaselineGates is their result on the last accepted tree.
	Gates         []GateResult `json:"gates,omitempty"`
	BaselineGates []GateResult `json:"standard,omitempty"`
	// BaselineFresh says that BaselineGates is up to date, because the project's tree has not changed since those gates
	// ran.
	BaselineFresh bool `json:"current,omitempty"`
	// Origin is the project's tree at the baseline, and Tree is the loop's current tree. If the loop works in the
	// project's own folder, Tree is that folder as ralph last saw it. Otherwise Tree is the last landed commit plus the
	// user's uncommitted changes.
	Origin Checkpoint `json:"origin,omitzero"`
	Tree   Checkpoint `json:"tree,omitzero"`

	// PromptDone says that the one task of a loop with no list is done. It takes the place of a tick in a list.
	PromptDone bool      `json:"prompt_done,omitempty"`
	Pending    []Pending `json:"pending,omitempty"`
	Aside      []Aside   `json:"aside,omitempty"`
	Cycle      Cycle     `json:"cycle,omitzero"`
	// HasOwnChecks says that a task with a `verify` command of its own has landed.
	//
	// FinalCheckDue says that the final check must run before the loop ends, because the tree may have changed since
	// that check last ran. The final check runs the closed tasks' `verify` commands, and the gates that run only at the
	// end.
	HasOwnChecks  bool      `json:"has_own_checks,omitempty"`
	FinalCheckDue bool      `json:"final_check_due,omitempty"`
	Relapses      []Relapse `json:"relapses,omitempty"`
	// Notes are the user's latest steering notes, whether or not a worker has read them. They are for the critic.
	Notes []string `json:"notes,omitempty"`
	// Feedback is what a person has said about single tasks.
	Feedback []Feedback `json:"feedback,omitempty"`
	// Errand is the errand that waits for ralph's runner to carry it out, or nil.
	Errand    *Errand `json:"errand,omitempty"`
	Discarded bool    `json:"discarded,omitempty"`
	// Helpers holds the names of the custom agents that the working agent has written with --auto-agents.
	Helpers []string `json:"helpers,omitempty"`
}

// Cycle says how far the loop has come towards its next cycle of reviews, or through the current cycle. A cycle has one
// review for each of [Reviews.Prompts].
type Cycle struct {
	// Greens counts the iterations since the last cycle of reviews that have changed files and ended with green gates.
	Greens int `json:"greens,omitempty"`
	// Pass is the index in [Reviews.Prompts] of the next review's prompt.
	Pass int `json:"pass,omitempty"`
}

// HasJobInPlace reports whether the project's own folder holds unfinished work on a task. Such work always belongs to
// worker 0.
func (s State) HasJobInPlace() bool {
	return len(s.Workers) > 0 && !s.Contract.InWorktrees() && s.Workers[0].Job.Task != ""
}

// ElapsedAt returns how much of the loop's time limit has been used at the time `now`.
func (s State) ElapsedAt(now time.Time) time.Duration {
	if s.Status != StatusRunning && !s.WaitsForTasks() {
		return s.Elapsed
	}
	// If the system clock was set back, the difference is negative. It is then ignored, so that the elapsed time never
	// shrinks.
	return s.Elapsed + max(now.Sub(s.UpdatedAt), 0)
}

// NeededPins returns the checksums of the trusted copies that the loop may still need. Some of the strings may be
// empty.
func (s State) NeededPins() []string {
	all := []string{s.Pins.Protected, s.Pins.List, s.Pins.Progress, s.Pins.Apart, s.Pins.Shown}
	for _, w := range s.Workers {
		if w.Landing != nil {
			all = append(all, w.Landing.Pins.Protected, w.Landing.Pins.List, w.Landing.Pins.Progress)
		}
	}
	return all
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
