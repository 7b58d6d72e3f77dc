package land

import (
	"context"
	"slices"
	"strings"

	"ralph/loop"
)

// RecordCheck records the gates' result on the loop's tree. If the gates are green, it ticks the pending tasks that
// were waiting for that. It also reopens the tasks whose own check has failed.
func (q *Queue) RecordCheck(ctx context.Context, check loop.Check) error {
	return q.loop.Project.BranchLock().Hold(func() error {
		return q.loop.WithFilesLock(func() error { return q.recordCheckAlone(ctx, check) })
	})
}

// RecordCheckFrom is like RecordCheck, but records nothing if the loop's tree differs from the checkpoint `from`.
// Another process may have moved the tree while the gates ran.
func (q *Queue) RecordCheckFrom(ctx context.Context, from loop.Checkpoint, check loop.Check) error {
	return q.loop.Project.BranchLock().Hold(func() error {
		if s, err := q.loop.State(); err != nil || s.Tree != from {
			return err
		}
		return q.loop.WithFilesLock(func() error { return q.recordCheckAlone(ctx, check) })
	})
}

func (q *Queue) recordCheckAlone(ctx context.Context, check loop.Check) error {
	b, err := q.newBatch()
	if err != nil {
		return err
	}
	return q.recordCheck(ctx, b, check)
}

// recordCheck does the work of [Queue.RecordCheck] for a caller that holds the locks. It writes the events in the batch
// b to the journal, followed by the check.
func (q *Queue) recordCheck(ctx context.Context, b *batch, check loop.Check) error {
	files, err := b.taskFiles()
	if err != nil {
		return err
	}
	b.add(q.Withdrawals(ctx, b.state, files, check.Tree.Head)...)
	s := b.state
	if loop.AllGreen(check.Gates) {
		check.Ticked = s.Provisional()
	}
	e, parent := &entry{q.trusted, q.loop.Project.Secrets(), s, files, files}, check.Tree.Head
	tip, marksChange := parent, len(check.Ticked)+len(check.Relapses) > 0
	if marksChange {
		if tip, err = q.commitMarks(ctx, e, check); err != nil {
			return err
		}
	}
	if s.Pins, err = e.store(); err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	check.Pins, check.Unmerged = s.Pins, s.Unmerged
	switch {
	case s.Contract.InWorktrees() && (marksChange || s.Baselined && tip != s.Tree.Head):
		if check.Tree, err = q.carryUsersChanges(ctx, check.Tree, tip); err != nil {
			return err
		}
		if check.Unmerged, err = q.branchOf(s).follow(ctx, tip, e.after); err != nil {
			return err
		}
		s.Tree, s.Unmerged = check.Tree, check.Unmerged
		check.Pins, err = q.Users.show(ctx, s, e.after)
	case marksChange:
		check.Tree.Head = tip
		check.Tree, err = q.folderOf(s).advance(ctx, parent, check.Tree, e.after)
	}
	if err != nil {
		return err
	}
	return b.record(loop.Event{Checked: &check})
}

// commitMarks ticks the tasks in check.Ticked, reopens the tasks whose own check has failed, and commits only the task
// files. It returns the new commit. If it made none, it returns the commit on which the gates ran.
func (q *Queue) commitMarks(ctx context.Context, e *entry, check loop.Check) (string, error) {
	var err error
	if e.after, err = e.after.Remarked(loop.Open, loop.Done, check.Ticked); err != nil {
		return "", err
	}
	if e.after, err = e.after.Remarked(loop.Done, loop.Open, check.Reopened()); err != nil {
		return "", err
	}
	if c := e.state.Contract; !c.SCM.Commit && !c.KeepsOwnBranch() {
		return check.Tree.Head, nil
	}
	nothing, err := q.Builder.Candidate(ctx, check.Tree, check.Tree)
	if err != nil {
		return "", err
	}
	request := Request{Candidate: nothing, Judgement: asJudgement(e.state, check)}
	made, setback, err := q.committer(e.state).commit(ctx, request, &e.after)
	if setback != nil && setback.Refusal != nil {
		q.loop.Warn("The list was changed but not committed: " + loop.Headline(setback.Refusal.Output))
		return check.Tree.Head, nil
	}
	return made.id, err
}

// asJudgement returns a stand-in judgement for a run of the gates outside any turn. commitMarks uses it to build the
// message of the commit that ticks or reopens tasks.
func asJudgement(s loop.State, check loop.Check) loop.Judgement {
	j := loop.Judgement{Turn: loop.Turn{Task: loop.RepairTask}}
	j.Summary = "chore: tick the tasks that the gates now prove"
	if reopened := check.Reopened(); len(reopened) > 0 {
		j.Summary = "chore: open the tasks again whose checks now fail\n\n" + strings.Join(reopened, "\n")
	}
	for _, pending := range s.Pending {
		if pending.Grade == loop.AcceptedByPerson && slices.Equal(check.Ticked, []string{pending.Task}) {
			j.Turn.Task, j.Grade, j.Summary = pending.Task, pending.Grade, "chore: tick a task that was accepted"
		}
	}
	return j
}
