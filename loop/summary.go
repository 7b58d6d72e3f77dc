package loop

import "time"

// Summary describes a loop for scripts and agents. It is the JSON that `ralph status --json` prints, the last line of
// `ralph run --json`, and the form in which the MCP tools return a loop.
type Summary struct {
	ID            string        `json:"id"`
	Project       string        `json:"project"`
	State         Status        `json:"state"`
	Reason        string        `json:"reason"`
	Iteration     int           `json:"iteration"`
	MaxIterations int           `json:"max_iterations"`
	CostUSD       *float64      `json:"cost_usd"`
	Tasks         Counts        `json:"tasks"`
	Gates         []GateSummary `json:"gates"`

	// Branch holds the loop's landed work, and Merged says whether the user's branch has all of it.
	Branch string `json:"branch,omitempty"`
	Merged bool   `json:"merged"`

	Driver         Driver          `json:"driver,omitempty"`
	Tokens         int64           `json:"tokens,omitempty"`
	ElapsedSeconds int             `json:"elapsed_seconds,omitempty"`
	WaitUntil      time.Time       `json:"wait_until,omitzero"`
	Workers        []WorkerSummary `json:"workers,omitempty"`
}

// GateSummary is a gate's latest result.
type GateSummary struct {
	Command  string `json:"command"`
	Passed   bool   `json:"passed"`
	Unproven bool   `json:"unproven,omitempty"`
	Flaky    bool   `json:"flaky,omitempty"`
}

// WorkerSummary describes a worker whose turn has begun and has not been judged yet.
type WorkerSummary struct {
	Worker    int    `json:"worker"`
	Task      string `json:"task"`
	Title     string `json:"title"`
	Iteration int    `json:"iteration"`
	// Checking says that the agent has ended and ralph is judging its work.
	Checking bool `json:"checking,omitempty"`
}

// Summary returns a summary of the loop as it is at the time `now`. For the zero State, the status is StatusNone.
func (s State) Summary(now time.Time) Summary {
	sum := Summary{
		ID: s.ID, Project: s.Project, State: s.Status, Reason: s.Reason,
		Iteration: s.Iteration, MaxIterations: s.Contract.Limits.Iterations,
		CostUSD: s.Usage.CostUSD, Tasks: s.Counts(), Gates: []GateSummary{},
		Branch: s.WorkBranch(), Merged: s.ID != "" && s.Unmerged == "",
		Driver: s.Contract.Driver, Tokens: s.Usage.Tokens(), ElapsedSeconds: int(s.ElapsedAt(now).Seconds()),
	}
	if s.ID == "" {
		sum.State = StatusNone
	}
	if hold, ok := s.Waiting(now); ok {
		sum.State, sum.Reason, sum.WaitUntil = StatusWaiting, hold.Reason(), hold.Until
	} else if s.WaitsForTasks() {
		sum.State, sum.WaitUntil = StatusWaiting, s.followsUntil()
		sum.Reason = "for new tasks in " + s.Contract.Goal.ListName()
	} else if s.Status == StatusRunning && s.Request != "" {
		sum.Reason = string(s.Request) + " requested"
	}
	for _, gate := range s.Gates {
		sum.Gates = append(sum.Gates, GateSummary{gate.Command, gate.Passed, gate.Unproven(), gate.Flaky})
	}
	for i, w := range s.Workers {
		if w.Turn != nil && s.Status.Live() {
			worker := WorkerSummary{i, w.Turn.Task, w.Turn.Title, w.Turn.Iteration, w.Run != nil}
			sum.Workers = append(sum.Workers, worker)
		}
	}
	return sum
}

// Counts returns how many of the loop's tasks are done, open and blocked. It needs only the state, and does not read
// the list.
func (s State) Counts() Counts {
	switch {
	case s.ID == "":
		return Counts{}
	case s.Contract.Goal.List == "":
		return Count(s.Tasks(nil))
	}
	counts := s.Pins.Counts
	for _, aside := range s.Aside {
		if aside.Task != RepairTask && !aside.Marked && counts.Open > 0 {
			counts.Open--
			counts.Blocked++
		}
	}
	return counts
}
