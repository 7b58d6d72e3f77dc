package loop

import (
	"cmp"
	"time"
)

// Run is the record of one agent process, or of one turn of an agent that drives itself.
type Run struct {
	Worker int  `json:"worker"`
	Role   Role `json:"role"`
	// Agent is the index in Contract.Agents of the agent that ran.
	Agent  int    `json:"agent"`
	Ending Ending `json:"ending"`
	// Message is the agent's final message, without ralph's tags and shortened if it is long. See [Account].
	Message string `json:"message,omitempty"`
	Claimed bool   `json:"claimed,omitempty"`
	// Blocked is the agent's reason for not going on, or its question.
	Blocked string `json:"blocked,omitempty"`
	// Assumed holds what the agent says that it had to guess.
	Assumed []string `json:"assumed,omitempty"`
	// Review is the result of a run of `ralph review`.
	Review *Review       `json:"review,omitempty"`
	Usage  Usage         `json:"usage,omitzero"`
	Wall   time.Duration `json:"wall_ns,omitempty"`
	Tools  []ToolCount   `json:"tools,omitempty"`
	// Costliest is the cost of the run's costliest reply. It is zero if the backend reports only the whole run.
	Costliest Budget `json:"dearest_reply,omitzero"`
	// Worked says that the model answered at least once during the run. Older journals lack it.
	Worked bool `json:"worked,omitempty"`
	// Denied names the last few tool calls that the agent was not allowed to make, with the flags that would allow
	// them.
	Denied []string `json:"denied,omitempty"`
	// HoldUntil is when the agent may be called again, if the run ended at a rate limit or an outage.
	HoldUntil time.Time `json:"hold_until,omitzero"`
}

// Role says whether an agent works on a task, is the critic, or does a review.
type Role string

// The roles.
const (
	RoleWorker   Role = "worker"
	RoleCritic   Role = "critic"
	RoleReviewer Role = "reviewer"
)

// Ending is how an agent's run ended. Only the CLI's own error events decide it, and never a tool's output.
type Ending struct {
	Kind EndingKind `json:"kind"`
	// Detail is the CLI's own message, and Fix says what a person can do about it.
	Detail   string    `json:"detail,omitempty"`
	Fix      string    `json:"fix,omitempty"`
	ResetsAt time.Time `json:"resets_at,omitzero"`
	ExitCode int       `json:"exit_code,omitempty"`
}

// String returns the CLI's message on one line, followed by the fix if there is one.
func (e Ending) String() string {
	words := cmp.Or(Headline(e.Detail), string(e.Kind))
	if e.Fix == "" {
		return words
	}
	return words + " (" + e.Fix + ")"
}

// EndingKind classifies the way in which an agent's run has ended. All backends use the same kinds.
type EndingKind string

// The kinds of ending.
const (
	// Finished is a normal end, with a final message that may be empty.
	Finished EndingKind = "finished"
	// Capped means that the agent has reached a limit that ralph gave it, on cost, on tokens or on the number of the
	// model's replies.
	Capped EndingKind = "capped"
	// Limited means that the agent has hit a rate limit or a usage limit of the model service.
	Limited EndingKind = "limited"
	// Outage is a lost network or a failing model service.
	Outage EndingKind = "outage"
	// Denied is a refusal that needs a person, such as a missing login, an unpaid bill, an unknown model or a bad flag.
	Denied EndingKind = "denied"
	// Overflow means that the conversation was too long for the model's context.
	Overflow EndingKind = "overflow"
	// Stalled means that ralph stopped the agent because it was silent for too long, or because the iteration's time
	// ran out.
	Stalled EndingKind = "stalled"
	// Crashed means that the agent ended with an error that fits no other kind.
	Crashed EndingKind = "crashed"
	// Aborted means that ralph stopped the agent because the loop was ending.
	Aborted EndingKind = "aborted"
	// Lost means that the agent's container went away. The sandbox makes a new container, and the run does not count as
	// an attempt at the task.
	Lost EndingKind = "lost"
)

// Transient reports whether the run ended at a rate limit or an outage, which go away by waiting. Such a run does not
// count as an attempt at the task.
func (k EndingKind) Transient() bool { return k == Limited || k == Outage }

// Answered reports whether a run that ended in this way has given the best answer that it can. Calling the agent again
// with the same prompt would not help.
func (k EndingKind) Answered() bool { return k == Finished || k == Capped || k == Overflow }

func (k EndingKind) verb() string {
	if k == Overflow {
		return "ran out of context"
	}
	return string(k)
}

// Usage is the money, tokens and time that agents have spent. It is counted in the same way for every backend.
type Usage struct {
	// CostUSD is nil where the backend reports none.
	CostUSD *float64 `json:"cost_usd,omitempty"`
	// Input excludes CacheRead and CacheWrite. Output includes reasoning.
	Input      int64         `json:"input,omitempty"`
	CacheRead  int64         `json:"cache_read,omitempty"`
	CacheWrite int64         `json:"cache_write,omitempty"`
	Output     int64         `json:"output,omitempty"`
	Turns      int           `json:"turns,omitempty"`
	API        time.Duration `json:"api_ns,omitempty"`
}

// Tokens returns the number of all input and output tokens, cached or not. This is the number that --max-tokens limits.
func (u Usage) Tokens() int64 { return u.Input + u.CacheRead + u.CacheWrite + u.Output }

// Cost is CostUSD, or 0 where it is unknown.
func (u Usage) Cost() float64 {
	if u.CostUSD == nil {
		return 0
	}
	return *u.CostUSD
}

// Plus adds two usages. The cost stays unknown only if both costs are unknown.
func (u Usage) Plus(v Usage) Usage {
	if v.CostUSD != nil {
		u.CostUSD = new(u.Cost() + v.Cost())
	}
	u.Input += v.Input
	u.CacheRead += v.CacheRead
	u.CacheWrite += v.CacheWrite
	u.Output += v.Output
	u.Turns += v.Turns
	u.API += v.API
	return u
}

// ToolCount is how often a run called one tool, and how many calls failed.
type ToolCount struct {
	Name   string `json:"name"`
	Calls  int    `json:"calls"`
	Errors int    `json:"errors,omitempty"`
}
