package loop

import "slices"

// Errand is a person's decision about a loop's work, such as dropping a task. It needs the gates but no agent. The
// process that drives the loop carries it out, and a loop has at most one errand at a time.
type Errand struct {
	// ID identifies the errand, so that its [Settlement] can be matched with it.
	ID   string     `json:"id"`
	Kind ErrandKind `json:"kind"`
	// Task is the id of the task that the errand is about, and is empty for a merge. Why is the person's reason for
	// rejecting the task's work.
	Task string `json:"task,omitempty"`
	Why  string `json:"why,omitempty"`
	// Mark is the status that the task had when the person asked for the errand.
	Mark Mark `json:"mark,omitempty"`
}

// ErrandKind is what a person has decided.
type ErrandKind string

// The kinds of errand.
const (
	// AcceptTask closes a task because a person says that it is done.
	AcceptTask ErrandKind = "accept"
	// DropTask undoes a task's work and skips the task. RedoTask undoes the work and opens the task again.
	DropTask ErrandKind = "drop"
	RedoTask ErrandKind = "redo"
	// MergeWork merges the loop's branch into the branch that is checked out.
	MergeWork ErrandKind = "merge"
)

// Settlement is the result of an errand.
type Settlement struct {
	Errand Errand `json:"errand"`
	// Refusal says why the errand was refused, and is nil if it was carried out. IsConflict says that the reason is a
	// merge conflict. A refused errand changes nothing, so the fields after IsConflict are then empty.
	Refusal    *Wording `json:"refusal,omitempty"`
	IsConflict bool     `json:"conflict,omitempty"`
	Title      string   `json:"title,omitempty"`
	// By is set if an earlier loop on the same task list carried out the errand, and holds that loop's id. Of the
	// fields below, only Work is then set.
	By string `json:"by,omitempty"`
	// Work is the change that was accepted or taken back.
	Work *Span `json:"work,omitempty"`
	// Files lists the files that the errand has changed, by landing a task's work or by taking it back.
	Files []string `json:"files,omitempty"`
	// UsersFiles lists the files with changes of the user's own that the errand has preserved. After a drop or a redo,
	// these changes were part of the task's undone commit. After an accept, they were left uncommitted.
	UsersFiles []string `json:"users_files,omitempty"`
	// Branch is the branch that the errand has moved, from the commit in From to the commit in To. The two commits are
	// equal if there was nothing to commit.
	Branch string `json:"branch,omitempty"`
	From   string `json:"from,omitempty"`
	To     string `json:"to,omitempty"`
	// Reverted says that the task's work was undone by a new commit, because the task's own commit could not be removed
	// from the history.
	Reverted bool `json:"reverted,omitempty"`
	// Replaced holds the old and the new id of each commit that was rewritten. Ref is the git ref that keeps the
	// history as it was before.
	Replaced []Span `json:"replaced,omitempty"`
	Ref      string `json:"ref,omitempty"`
	// Dependents lists the tasks that depend on the task whose work was undone.
	Dependents []string `json:"dependents,omitempty"`
	// Gates holds the results of the gates on the new commit.
	Gates []GateResult `json:"gates,omitempty"`
	// Moved holds the loop's tree after the errand. It is nil if the errand has left that tree as it was, as when the
	// loop's work was merged into some other branch.
	Moved *Handover `json:"moved,omitempty"`
	// Followed is the newest of the loop's commits that the errand has found on the user's branch, or has merged into
	// it.
	Followed string `json:"followed,omitempty"`
}

// Renamed returns the new id of a commit that the errand has rewritten. It returns any other commit's id unchanged.
func (done Settlement) Renamed(commit string) string {
	if i := slices.IndexFunc(done.Replaced, func(r Span) bool { return r.From == commit }); i >= 0 {
		return done.Replaced[i].To
	}
	return commit
}

// EndAfterChange returns the status and the reason that an ended loop has after a person has changed its tasks. For
// example, a completed loop becomes a stopped loop if a task is open again.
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
