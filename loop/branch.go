package loop

import (
	"slices"
	"strings"
)

// This file says which work is committed, and on which branch it ends up.

// OwnBranch returns the name of the branch that holds the landed work while the user's branch cannot be updated with
// it.
func (s State) OwnBranch() string {
	if name := "ralph/" + s.ID; name != s.Branch {
		return name
	}
	return s.Branch + "-landed"
}

// IsBranchOf reports whether the name `branch` is like the names of the branches that ralph makes for the loop with the
// given id.
func IsBranchOf(id, branch string) bool { return strings.HasPrefix(branch+"-", "ralph/"+id+"-") }

// NotMerged is the value of [State.Unmerged] in a sandboxed loop, whose work lands on a branch of its own and not on
// the user's.
const NotMerged = "a sandboxed loop leaves your branch alone"

// UncommittedRef returns the name of the git ref where a sandboxed loop keeps any work that it has not committed to its
// branch.
func (s State) UncommittedRef() string { return "refs/ralph/sandbox/" + s.ID + "/uncommitted" }

// WorkBranch returns the name of the branch that holds all the landed work. If a sandboxed loop was told to make no
// commits, it returns [State.UncommittedRef] instead.
func (s State) WorkBranch() string {
	if s.Contract.KeepsOwnBranch() && !s.Contract.SCM.Commit {
		return s.UncommittedRef()
	}
	if s.Unmerged != "" && !s.Contract.KeepsOwnBranch() {
		return s.OwnBranch()
	}
	return s.Branch
}

// Commits reports whether ralph should now commit the work that j judges. It reports false for a review that has
// interrupted a task, because that review's changes are committed only when the task is finished.
func (s State) Commits(j Judgement) bool {
	scm := s.Contract.SCM
	wanted := j.Outcome.Lands() || slices.Contains(scm.Tasks, "commit")
	// Work from a container can reach this machine only as commits. So it is committed even with --no-commit, but the
	// commits are then put on no branch.
	return (scm.Commit || s.Contract.Workspace == Container) && wanted && s.Workers[j.Turn.Worker].Parked.Task == ""
}

// Lands reports whether the work that j judges goes onto the loop's branch. Accepted work always does. Unfinished work
// with green gates does too, if the loop works in place and the user has set [SCM.Tasks], the version control commands
// that run after each green iteration.
func (s State) Lands(j Judgement) bool {
	landsUnfinished := len(s.Contract.SCM.Tasks) > 0 && !s.Contract.InWorktrees()
	return j.Outcome.Lands() || landsUnfinished && j.Outcome == Progressed && AllGreen(j.Gates)
}
