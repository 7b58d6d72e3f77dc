package control

import (
	"context"
	"strings"

	"ralph/loop"
	"ralph/loop/land"
	"ralph/loop/repo"
)

// objection says why the candidate cannot be committed as it is. It returns nil if nothing stands in the way.
func (e *evaluation) objection(ctx context.Context) (*loop.GateResult, error) {
	return e.objectionTo(ctx, e.candidate, e.conflicts)
}

func (e *evaluation) objectionTo(ctx context.Context, c land.Candidate, conflicts []string) (*loop.GateResult, error) {
	if objection := e.work.Objection; objection.Reason != "" {
		return land.Refusal("git commit", objection.Reason, objection.Advice), nil
	}
	if edited := repo.EditedSubmodules(c.Base, c.Work); len(edited) > 0 && e.state.Contract.SCM.Commit {
		const advice = "No commit of this project can hold them. Commit them inside the submodule, or take them back."
		reason := "the submodule " + loop.Abbreviate(edited) + " has uncommitted edits"
		return land.Refusal("git commit", reason, advice), nil
	}
	if len(conflicts) == 0 && e.state.Contract.InWorktrees() && (e.job().Rebased || e.work.Resumed) {
		var err error
		if conflicts, err = e.git.Trees().Conflicted(ctx, c.Base.Tree, c.Work.Tree); err != nil {
			return nil, err
		}
	}
	if len(conflicts) == 0 {
		return e.secretObjection(ctx, c)
	}
	advice := "Other work has landed meanwhile, and yours has been moved onto it. These files conflict:\n" +
		strings.Join(conflicts, "\n") + "\n" +
		"Resolve the conflict markers in them so that both their change and yours hold. " +
		"A file without markers was deleted by one side. " +
		"One with a ~ added to its name made way for a folder, and must be moved."
	reason := "the work conflicts with other changes to " + loop.Abbreviate(conflicts)
	return land.Refusal("git merge", reason, advice), nil
}
