package loop

import (
	"slices"
	"strings"
)

// This file says which work is committed, and on which branch it ends up.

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
