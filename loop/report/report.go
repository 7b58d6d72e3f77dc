package report

import (
	"slices"
	"time"

	"ralph/loop"
)

// Report is the account of one loop. Its JSON form extends that of [loop.Summary].
type Report struct {
	loop.Summary
	Goal      string    `json:"goal"`
	StartedAt time.Time `json:"started_at"`
	UpdatedAt time.Time `json:"updated_at"`
	// CostIsPartial says that the reported cost is too low, because some tokens were used by an agent that reports no
	// cost.
	CostIsPartial bool `json:"cost_is_partial,omitempty"`
	Time          Time `json:"time,omitzero"`
	// Work holds the tasks that the loop worked on, in the order in which it began them. The tasks that are still open
	// come after those.
	Work       []Work     `json:"work"`
	Iterations []Metric   `json:"iterations"`
	Waits      []Wait     `json:"waits,omitempty"`
	Questions  []Question `json:"questions,omitempty"`
	// Flaky holds each gate that failed for a claim, and then passed on the same files.
	Flaky []Flake `json:"flaky,omitempty"`
	// Manual holds the unticked boxes in the list that are checks for a person, and not tasks.
	Manual []string `json:"manual,omitempty"`
	// LeftOut holds the entries of the task list that the loop does not work on, each with the reason. These are
	// skipped tasks, and entries that only look like tasks. The entries in Manual are not repeated here.
	LeftOut    []string         `json:"left_out,omitempty"`
	Undone     []loop.Undo      `json:"undone,omitempty"`
	Guardrails []loop.Guardrail `json:"guardrails,omitempty"`
	Warnings   []string         `json:"warnings,omitempty"`
	// Hosts lists the network hosts that a sandboxed loop has reached, or was not allowed to reach.
	Hosts []loop.HostUse `json:"hosts,omitempty"`
	// Helpers names the custom agents that the loop's agents have defined, which --auto-agents lets them do.
	Helpers []string `json:"helpers,omitempty"`
	// Findings are the problems that ralph's checks have found in the plan that the loop wrote.
	Findings []string `json:"findings,omitempty"`
	// Review is what `ralph review` has found.
	Review *loop.Review `json:"review,omitempty"`
	// UnreadNotes are the user's notes that no model has read.
	UnreadNotes []string `json:"unread_notes,omitempty"`
	// Next is the command that the user most likely wants to run next.
	Next string `json:"next"`

	state loop.State
	// mergeHasConflict says that `ralph merge` has met a conflict, and that the work has not changed since.
	mergeHasConflict bool
}

// Standing is what became of a task.
type Standing string

// These constants say what has become of a task.
const (
	Closed      Standing = "closed"
	Provisional Standing = "provisional"
	Awaiting    Standing = "awaiting"
	Stuck       Standing = "stuck"
	Unfinished  Standing = "unfinished"
	Dropped     Standing = "dropped"
	NotStarted  Standing = "not started"
	// NeverPicked means that no loop can start the task, because it depends on a task that is stuck or skipped.
	NeverPicked Standing = "never picked"
)

// Work is what a loop did about one task.
type Work struct {
	ID       string   `json:"id"`
	Title    string   `json:"title"`
	Standing Standing `json:"standing"`
	// Reason says why the task is not closed. Ref is the git ref that keeps the task's work, if the task is stuck or
	// was rolled back.
	Reason     string `json:"reason,omitempty"`
	Ref        string `json:"ref,omitempty"`
	Commit     string `json:"commit,omitempty"`
	Iterations int    `json:"iterations"`
	// Proof is the grade of a closed task. The field Shown holds the evidence from running the gates with and without
	// the task's change.
	Proof loop.Grade `json:"proof,omitempty"`
	Shown loop.Proof `json:"shown,omitzero"`
	// Question is the question that the agent asked a person, if the loop has set the task aside.
	Question string `json:"question,omitempty"`
	// Summary, Gates, Critique and Doubts come from the task's last iteration.
	Summary  string            `json:"summary,omitempty"`
	Gates    []loop.GateResult `json:"gates,omitempty"`
	Critique *loop.Critique    `json:"critique,omitempty"`
	Doubts   []string          `json:"doubts,omitempty"`
	// Assumed lists what the task's agents say that they had to guess. Denied lists the tool calls that the agents were
	// not allowed to make.
	Assumed []string `json:"assumed,omitempty"`
	Denied  []string `json:"denied,omitempty"`
	// Told holds what a person has said to the agent about this task, such as answers to its questions.
	Told []string `json:"told,omitempty"`
	// Added says how the task got onto the list, if that happened during a turn.
	Added string `json:"added,omitempty"`
	Figures

	// The next four fields come from git and not from the journal. [Build] leaves them empty, and its caller may fill
	// them in.
	ChangedFiles    []File   `json:"changed_files,omitempty"`
	NewDependencies []string `json:"new_dependencies,omitempty"`
	Patches         []Patch  `json:"-"`
	HasMorePatches  bool     `json:"-"`

	// isFinal is true if no `ralph tasks` command can act on the task. That is so if the loop was discarded, or if its
	// job was only to write a plan or a review.
	isFinal bool
	// landed is the commit with which the task landed. Unlike Commit, it is kept after a rollback.
	landed string
	// grade is the grade that the journal has recorded for the task. It is shown as Proof only once the task is closed.
	grade loop.Grade
}

// Name is the task's id and title.
func (w Work) Name() string { return Name(w.ID, w.Title) }

// LacksSomeDiff reports whether Patches leaves out any part of the task's diff.
func (w Work) LacksSomeDiff() bool {
	return w.HasMorePatches || slices.ContainsFunc(w.Patches, func(p Patch) bool { return p.IsCut })
}

// Evidence says which evidence closed the task. It returns "" if the task is not closed.
func (w Work) Evidence() string {
	switch w.Proof {
	case loop.Proven, loop.Tested:
		return Join(": ", string(w.Proof), w.Shown.String())
	case loop.Reviewed:
		return "reviewed: the critic approved"
	case loop.AcceptedByPerson:
		return "accepted by a person"
	case loop.Unchecked:
		return "unchecked: there is no proof, and no critic has seen it"
	}
	return ""
}

// Flake is a gate that failed and then passed on the same files.
type Flake struct {
	Command string `json:"command"`
	// Tests names the tests that failed and then passed. It is empty if ralph does not know the gate's test runner.
	Tests []string `json:"tests,omitempty"`
	Times int      `json:"times"`
}

// Wait is a stretch of time in which no agent could work, such as a pause or a rate limit.
type Wait struct {
	From   time.Time `json:"from"`
	Until  time.Time `json:"until"`
	Reason string    `json:"reason"`
}

// Question is something that the agent asked a person.
type Question struct {
	Iteration int    `json:"iteration"`
	Task      string `json:"task"`
	Text      string `json:"text"`
}

// CostBeyond returns how many dollars of the loop's total cost are not included in f. For example, if f adds up all the
// judged turns, the result is the cost of the runs that were never judged.
func (r Report) CostBeyond(f Figures) float64 { return round(value(r.CostUSD) - value(f.CostUSD)) }

// Guesses lists what the agents have assumed, over all the tasks.
func (r Report) Guesses() []string {
	var all []string
	for i := range r.Work {
		all = append(all, r.Work[i].Assumed...)
	}
	return all
}

// with returns the tasks in r.Work whose state is `standing`, such as all the closed tasks.
func (r Report) with(standing Standing) []Work {
	var found []Work
	for i := range r.Work {
		if r.Work[i].Standing == standing {
			found = append(found, r.Work[i])
		}
	}
	return found
}
