package loop

import "slices"

// Errand is a person's decision about a loop's work, such as dropping a task. It needs the gates but no agent. The
// process that drives the loop carries it out, and a loop has at most one errand at a time.
type Errand struct {
	// ID matches the errand with its [Settlement].
	ID   string     `json:"id"`
	Kind ErrandKind `json:"kind"`
	// Task is empty for a merge. Why is the person's reason for sending a task back.
	Task string `json:"task,omitempty"`
	Why  string `json:"why,omitempty"`
	// Mark is the task's mark when the person decided.
	Mark Mark `json:"mark,omitempty"`
}

// ErrandKind is what a person has decided.
type ErrandKind string

// The kinds of errand.
const (
	// AcceptTask closes a task on the person's word.
	AcceptTask ErrandKind = "accept"
	// DropTask takes a task's work back and skips the task. RedoTask takes it back and opens the task again.
	DropTask ErrandKind = "drop"
	RedoTask ErrandKind = "redo"
	// MergeWork brings the loop's branch into the one that is checked out.
	MergeWork ErrandKind = "merge"
)

// Settlement is the result of an errand.
type Settlement struct {
	Errand Errand `json:"errand"`
	// Refusal says why nothing was changed, and IsConflict whether the reason is a merge conflict. After a refusal, all
	// later fields are empty.
	Refusal    *Wording `json:"refusal,omitempty"`
	IsConflict bool     `json:"conflict,omitempty"`
	Title      string   `json:"title,omitempty"`
	// By is the id of an earlier loop on the list that carried the errand out. Of the later fields, only Work is set.
	By string `json:"by,omitempty"`
	// Work is the change that was accepted or taken back.
	Work *Span `json:"work,omitempty"`
	// Files lists the files that the errand has changed, by landing a task's work or by taking it back.
	Files []string `json:"files,omitempty"`
	// UsersFiles lists the files in which the errand has left the user's changes alone. Those changes were part of a
	// commit that was taken back, or are uncommitted beside a task that was accepted.
	UsersFiles []string `json:"users_files,omitempty"`
	// Branch was moved from the commit From to the commit To. The two are equal if there was nothing to commit.
	Branch string `json:"branch,omitempty"`
	From   string `json:"from,omitempty"`
	To     string `json:"to,omitempty"`
	// Reverted says that a new commit takes the task's work back, because the old one had to stay.
	Reverted bool `json:"reverted,omitempty"`
	// Replaced maps each rewritten commit to its new id. Ref keeps the history as it was before.
	Replaced []Span `json:"replaced,omitempty"`
	Ref      string `json:"ref,omitempty"`
	// Dependents lists the tasks that depend on one that was taken back.
	Dependents []string `json:"dependents,omitempty"`
	// Gates is the result on the new commit.
	Gates []GateResult `json:"gates,omitempty"`
	// Moved is the loop's new tree. It is nil after a merge if the loop does not continue from the merged commit.
	Moved *Handover `json:"moved,omitempty"`
	// Followed is the last commit of the loop that the user's branch is known to have.
	Followed string `json:"followed,omitempty"`
}

// Renamed returns the id that a commit has after the settlement.
func (done Settlement) Renamed(commit string) string {
	if i := slices.IndexFunc(done.Replaced, func(r Span) bool { return r.From == commit }); i >= 0 {
		return done.Replaced[i].To
	}
	return commit
}

// EndAfterChange returns the new status of an ended loop, after a person has changed its tasks.
func (s State) EndAfterChange(list []Task) End {
	tasks := s.Tasks(list)
	_, canStart := Pick(tasks, nil)
	hadNothingToDo := s.Status == StatusCompleted || s.Status == StatusBlocked && s.Blocker == ""
	switch {
	case canStart && hadNothingToDo:
		return End{Status: StatusStopped, Reason: "a task is open again", Unfinished: true}
	case canStart, !s.Baselined:
		return s.End
	case !AllGreen(s.BaselineGates) && s.Status == StatusCompleted:
		return End{Status: StatusStopped, Reason: "a gate is red again, as it was before the task that you took back"}
	case !AllGreen(s.BaselineGates):
		return s.End
	}
	return scheduler{&s}.conclusion(tasks)
}
