package control

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"ralph/loop"
	"ralph/loop/folder"
	"ralph/loop/land"
	"ralph/loop/plan"
	"ralph/loop/protect"
	"ralph/loop/tasks"
	"ralph/loop/turn"
	"ralph/loop/workspace/worktree"
)

// This file judges the turns of `ralph plan` and `ralph review`. Both commands write a document in the project's own
// folder, and use no gates, critic or commits.

// saveReview writes the reviewing agent's final message to the review file, without any echo of the prompt. It returns
// false if nothing is left to write.
func saveReview(project folder.Folder, message, prompt string) (bool, error) {
	answer := strings.TrimSpace(strings.ReplaceAll(message, strings.TrimSpace(prompt), ""))
	if answer == "" {
		return false, nil
	}
	if !strings.HasPrefix(answer, "# ") {
		answer = "# Review\n\n" + answer
	}
	return true, project.WriteData(protect.ReviewFile, []byte(answer+"\n"))
}

// judgeDocument judges a turn of `ralph plan` or `ralph review` by that preset's own rule for ending. It first undoes
// the agent's changes to any file other than the plan or the review.
func judgeDocument(ctx context.Context, e *evaluation) error {
	if err := undoStrays(ctx, e); err != nil {
		return err
	}
	if e.state.Contract.Goal.Preset == loop.PresetReview {
		answered := e.state.Workers[e.worker].Run.Claimed
		e.evidence = loop.Evidence{Claimed: answered, Changed: answered}
	} else if err := collectPlanEvidence(e); err != nil {
		return err
	}
	j := e.state.Judge(e.worker, nil, e.evidence)
	if !j.Outcome.Lands() {
		return e.recordUnlanded(ctx, j)
	}
	defer e.queue.Enter()()
	_, err := e.queue.Land(ctx, land.Request{
		Candidate: e.candidate, Captured: e.work.Checkpoint, Workspace: e.workspace.Files(), Judgement: j,
	})
	return err
}

func undoStrays(ctx context.Context, e *evaluation) error {
	preset, strays := e.state.Contract.Goal.Preset, e.candidate.Touched.Paths()
	if len(strays) == 0 {
		return nil
	}
	// Files other than the plan or the review have changed. If the agent worked in a copy or had read-only access, the
	// user must have changed them. So the changes are kept, with a warning.
	_, worksInCopy := e.project.Runner.(*worktree.Drafter)
	onlyReads := preset == loop.PresetReview && turn.EnforcesAccess(e.state.Contract.Agents[e.turn().Agent])
	if worksInCopy || onlyReads {
		const format = "These files changed during the %s, which may not have seen that: %s"
		e.loop.Warn(fmt.Sprintf(format, preset, loop.Abbreviate(strays)))
		return nil
	}
	ref := e.loop.Ref(fmt.Sprint("stray-", e.turn().Seq))
	if _, err := e.project.Restore(ctx, e.job().Safe, ref, "edits outside the "+string(preset)); err != nil {
		return err
	}
	if err := e.loop.RecordUndone(preset.StrayUndo(strays, ref)); err != nil {
		return err
	}
	return e.capture(ctx)
}

const maxFindings = 30

// collectPlanEvidence gathers the evidence on which a turn of `ralph plan` is judged. The plan counts as finished once
// a turn leaves it unchanged. On the first turn, the plan's linter must also find nothing, because the agent has not
// seen its findings yet.
func collectPlanEvidence(e *evaluation) error {
	project, last := e.workspace.Files(), e.job().Last
	sum, err := e.trusted.StorePlan(project)
	if err != nil {
		return err
	}
	ev := loop.Evidence{Plan: sum, Changed: sum != e.state.Pins.List}
	if last != nil {
		ev.Changed = sum != last.Plan
	}
	atStart, err := e.loop.Journal.Pinned(e.state.Pins.List)
	if err != nil {
		return err
	}
	var before []string
	for name := range atStart {
		if name != plan.Index {
			before = append(before, name)
		}
	}
	list, unreadable := tasks.Open(project, plan.Index, "")
	switch {
	case unreadable == nil:
		ev.Findings = plan.Lint(project, list, before)
		ev.Claimed = !ev.Changed && (last != nil || len(ev.Findings) == 0)
	case ev.Changed:
		ev.Findings = []string{unreadable.Error()}
	case errors.Is(unreadable, tasks.ErrEmpty), errors.Is(unreadable, fs.ErrNotExist):
		ev.GaveUp = "the plan is empty; describe what to build in specs/, or give --goal"
	default:
		ev.GaveUp = "the plan cannot be read: " + unreadable.Error()
	}
	ev.Findings = ev.Findings[:min(len(ev.Findings), maxFindings)]
	e.evidence = ev
	return nil
}
