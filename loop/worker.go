package loop

import "time"

// Worker is the state of one worker. A worker keeps to one task, in one work tree, until that task has landed or is set
// aside. Only a review can interrupt the task.
type Worker struct {
	Job Job `json:"job,omitzero"`
	// Parked is the worker's unfinished job while a cycle of reviews interrupts it. The job goes on after the reviews.
	Parked Job `json:"parked,omitzero"`
	// Turn is set from the start of a turn until the turn is judged. Run is set once the turn's agent has ended.
	Turn  *Turn  `json:"turn,omitempty"`
	Claim *Claim `json:"claim,omitempty"`
	Run   *Run   `json:"run,omitempty"`
	// Since is when the turn began.
	Since time.Time `json:"since,omitzero"`
	// Referred says that the turn's claim went to the critic. Held says that no critic can be called yet.
	Referred bool `json:"referred,omitempty"`
	Held     bool `json:"held,omitempty"`
	// Critic is the index in Contract.Agents of the agent that is judging the claim now. It is nil if no critic is
	// running.
	Critic *int `json:"critic,omitempty"`
	// Reserved is the budget that the worker's running agent was given. It is zero if no agent is running, or if the
	// loop has no limit on cost or tokens.
	Reserved Budget     `json:"reserved,omitzero"`
	Queued   *Rebase    `json:"queued,omitempty"`
	Landing  *Judgement `json:"landing,omitempty"`
	// Undone lists the edits that ralph has undone since the worker's last judgement.
	Undone []Undo `json:"undone,omitempty"`
	// Notes holds the user's steering notes that go into the worker's next prompt. Unread says that a note has arrived
	// which neither the worker's agent nor its critic has seen.
	Notes  []string `json:"notes,omitempty"`
	Unread bool     `json:"unread,omitempty"`
	// Cuts is how many of the worker's runs in a row were interrupted by a rate limit or an outage after the model had
	// begun to answer.
	Cuts int `json:"cuts,omitempty"`
	// Brief asks for a shorter prompt after the model's context has overflowed. RestUntil is when the wait between
	// iterations that --sleep asks for ends.
	Brief     bool      `json:"brief,omitempty"`
	RestUntil time.Time `json:"rest_until,omitzero"`
}

// Job is a worker's memory of the task that it has started.
type Job struct {
	Task  string    `json:"task,omitempty"`
	Title string    `json:"title,omitempty"`
	Since time.Time `json:"since,omitzero"`
	Bounds
	// BaselineGates holds the results of the gates on the tree that the job started from.
	BaselineGates []GateResult `json:"standard,omitempty"`
	// Spent is what the job's agents and critics have spent.
	Spent Budget `json:"spent,omitzero"`
	// Worked says that the agent has changed files in at least one turn of this job.
	Worked bool `json:"worked,omitempty"`
	// Rebased says that the job's work has been moved on top of a newer tree, which has other tasks' work.
	Rebased    bool `json:"rebased,omitempty"`
	Iterations int  `json:"iterations,omitempty"`
	// Last is the latest judgement, from which the next prompt takes its feedback.
	Last *Judgement `json:"last,omitempty"`
	// Tried holds the latest failed attempts. Streak counts how many in a row failed in the same way.
	Tried  []Attempt `json:"tried,omitempty"`
	Streak int       `json:"streak,omitempty"`
	// Objections holds what the critic has said against the task's last claim, and is cleared when the critic approves.
	// Rejections counts the claims that the critic did not approve.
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

// Working reports whether the worker's agent is at work.
func (w Worker) Working() bool { return w.Turn != nil && w.Run == nil }

// Calling returns the role of the agent that is running for this worker, and that agent's index in Contract.Agents. It
// reports false if no agent is running.
func (w Worker) Calling() (role Role, agent int, ok bool) {
	switch {
	case w.Working():
		return w.Turn.Role(), w.Turn.Agent, true
	case w.Critic != nil:
		return RoleCritic, *w.Critic, true
	}
	return "", 0, false
}

// MayLand reports whether the worker's current turn can end with a commit. That needs a claim, unless the turn is a
// review or a repair of red gates. MayLand reports false if the agent has said that it cannot go on.
func (w Worker) MayLand() bool {
	if w.Run != nil && w.Run.Blocked != "" {
		return false
	}
	return w.HasClaimed() || w.Turn != nil && (w.Turn.Task == ReviewTask || w.Turn.Task == RepairTask)
}

// HasClaimed reports whether the worker's agent has claimed its task, in any way, during the current turn.
func (w Worker) HasClaimed() bool { return w.Claim != nil || w.Run != nil && w.Run.Claimed }
