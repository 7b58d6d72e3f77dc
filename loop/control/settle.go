package control

import (
	"context"
	"errors"
	"slices"
	"strings"

	"ralph/loop"
	"ralph/loop/changeset"
	"ralph/loop/land"
	"ralph/loop/repo"
	"ralph/loop/report"
)

// settle carries out an errand, and records its result in the journal. If the errand is refused, its change is not
// made, although the loop may already have caught up with the user's edits and commits. The caller holds the drive
// lock.
func settle(ctx context.Context, p *parts, errand loop.Errand) (loop.Settlement, error) {
	defer p.queue.Enter()()
	done := loop.Settlement{Errand: errand}
	if errand.Kind != loop.MergeWork {
		if err := takeInUsersChanges(ctx, p); err != nil {
			return done, err
		}
	}
	if errand.Kind == loop.DropTask {
		if err := shelveIfEnded(ctx, p, errand.Task); err != nil {
			return done, err
		}
	}
	d, err := newDecision(p, errand)
	if err != nil {
		return done, err
	}
	if errand.Kind == loop.MergeWork {
		done, err = land.Merge(ctx, p.queue, land.MergeTerms{Check: d.check, TakenBack: d.takenBack()}, done)
		if err != nil {
			return done, err
		}
		// If git does not track the user's task list, the merge has not changed it. So write the loop's ticks into it
		// now.
		return done, p.queue.Users.Update(ctx)
	}
	revision, err := d.revision(ctx)
	if err != nil {
		return done, err
	}
	done.Title = d.task.Title
	if errand.Kind != loop.AcceptTask {
		done.Dependents = d.dependents()
	}
	if len(revision.Removes) > 0 {
		done.Work = &revision.Removes[0]
	}
	done, err = land.Revise(ctx, p.queue, revision, done)
	if conflict, ok := errors.AsType[*land.ConflictError](err); ok {
		return done, d.explain(ctx, conflict)
	}
	return done, err
}

// takeInUsersChanges brings the loop up to date with the user's edits and commits. It does nothing for a sandboxed loop
// that keeps its work on a branch of its own.
func takeInUsersChanges(ctx context.Context, p *parts) error {
	s, err := p.loop.State()
	if err != nil || s.Contract.KeepsOwnBranch() {
		return err
	}
	if s.Status != loop.StatusRunning {
		handover, events, err := surveyUserEdits(ctx, p)
		if err != nil {
			return err
		}
		handover.Midway = true
		if handover.Tree != s.Tree {
			events = append(events, loop.Event{Continued: &handover})
		}
		if _, err := p.loop.Record(events...); err != nil {
			return err
		}
	}
	return p.queue.CatchUp(ctx, p.verifier.Base)
}

// shelveIfEnded takes a task's unfinished work out of its workspace, and keeps that work under a ref. It does so only
// if the loop has ended, because a live loop does this itself.
func shelveIfEnded(ctx context.Context, p *parts, task string) error {
	s, err := p.loop.State()
	worker := slices.IndexFunc(s.Workers, func(w loop.Worker) bool { return w.Job.Task == task && w.Turn == nil })
	if err != nil || s.Status.Live() || worker < 0 {
		return err
	}
	return shelve(ctx, p, s, worker)
}

// decision is an errand together with the parts of the loop's history that it needs.
type decision struct {
	*parts
	errand loop.Errand
	ledger *loop.Ledger
	state  loop.State
	tasks  []loop.Task
	// task is the task that the errand is about, and work says where in git that task's work is. Both are zero for a
	// merge.
	task loop.Task
	work loop.TaskWork
}

func newDecision(p *parts, errand loop.Errand) (*decision, error) {
	ledger, err := loop.ReadLedger(p.loop.Events())
	if err != nil {
		return nil, err
	}
	s, files, err := p.trusted.Current()
	if err != nil {
		return nil, err
	}
	d := &decision{parts: p, errand: errand, ledger: ledger, state: s, tasks: s.Tasks(files.List.Tasks)}
	d.task, _ = loop.Find(d.tasks, errand.Task)
	d.work = ledger.Work(errand.Task)
	return d, nil
}

func (d *decision) name() string { return report.Name(d.task.ID, d.task.Title) }

// revision returns the change that the errand makes to the branch and to the task's mark in the list.
func (d *decision) revision(ctx context.Context) (land.Revision, error) {
	r := land.Revision{Task: d.task, IsOwn: d.ledger.HasMade, Check: d.check, ChecksInPlace: d.checksInPlace}
	r.Judgement.Turn = loop.Turn{Task: d.task.ID, Title: d.task.Title}
	if d.task.Mark != d.errand.Mark {
		return r, loop.Problemf("task %s has changed, or its work is no longer on the branch", d.errand.Task).
			Fix("look again with `ralph tasks`")
	}
	switch d.errand.Kind {
	case loop.AcceptTask:
		r.Mark, r.Judgement.Grade = loop.Done, loop.AcceptedByPerson
		var err error
		if r.Adds, err = d.acceptedWork(ctx); r.Adds == nil {
			r.Judgement.Summary = "chore: tick a task that was accepted"
		}
		return r, err
	case loop.DropTask:
		r.Mark, r.Judgement.Summary = loop.Skipped, "chore: drop the task "+d.name()
	default:
		r.Mark, r.Judgement.Summary = loop.Open, "chore: open the task again: "+d.name()
	}
	if d.isAtWork() {
		return r, loop.Problemf("the work on %s is unfinished", d.name()).
			Fix("first set it aside with `ralph tasks skip %s`, and let the loop put its work away", d.task.ID)
	}
	r.Removes, r.Mixed = d.work.Landed, d.work.Mixed
	return r, nil
}

// isAtWork reports whether some worker has the errand's task as its current job.
func (d *decision) isAtWork() bool {
	return slices.ContainsFunc(d.state.Workers, func(w loop.Worker) bool { return w.Job.Task == d.task.ID })
}

// takenBack lists the changes that were taken off the loop's branch because a person dropped their task or asked to
// have it redone.
func (d *decision) takenBack() []land.TaskChange {
	var all []land.TaskChange
	for _, task := range d.tasks {
		for _, change := range d.ledger.Work(task.ID).TakenBack {
			all = append(all, land.TaskChange{Task: task.ID, Change: change})
		}
	}
	return all
}

// acceptedWork returns the work on the task that has yet to land, if there is any.
func (d *decision) acceptedWork(ctx context.Context) (*loop.Span, error) {
	s := d.state
	isAtWork := d.isAtWork()
	switch {
	case d.task.Mark.HasLanded():
		return nil, nil
	case isAtWork && s.Status.Live():
		return nil, loop.Problemf("an agent is at work on %s", d.name()).Fix("wait for it, or stop the loop first")
	case !s.MakesCommits() && isAtWork:
		// There is nothing to land, because the work is already in the project's files.
		return nil, nil
	}
	work, err := changeset.Unlanded(ctx, d.git, d.ledger, d.task.ID)
	if work != nil && !s.MakesCommits() {
		return nil, loop.Problemf("this loop makes no commits, so it cannot bring back the work on %s", d.name()).
			Fix("apply it with `ralph diff %s | git apply`, and tick the task yourself", d.task.ID)
	}
	return work, err
}

// dependents lists the tasks that depend on the errand's task, directly or indirectly.
func (d *decision) dependents() []string {
	waiting := map[string][]string{}
	for _, task := range d.tasks {
		for _, id := range task.DependsOn {
			waiting[id] = append(waiting[id], task.ID)
		}
	}
	found, seen := []string{d.task.ID}, map[string]bool{d.task.ID: true}
	for i := 0; i < len(found); i++ {
		for _, id := range waiting[found[i]] {
			if !seen[id] {
				seen[id], found = true, append(found, id)
			}
		}
	}
	return found[1:]
}

// explain turns a conflict into an error that names the tasks which stand in the errand's way.
func (d *decision) explain(ctx context.Context, conflict *land.ConflictError) error {
	if d.errand.Kind == loop.AcceptTask {
		return loop.Problemf("the work on %s cannot land, because %v", d.name(), conflict).
			Fix("have it done again with `ralph tasks retry %s`", d.task.ID)
	}
	var others []string
	for _, task := range d.tasks {
		for _, landed := range d.ledger.Work(task.ID).Landed {
			changes, _ := d.git.Diff(ctx, landed.From, landed.To)
			isLater := d.git.History().Descends(ctx, landed.From, d.work.Landed[0].To)
			if isLater && task.ID != d.task.ID && len(changes.Only(repo.Among(conflict.Files))) > 0 {
				others = append(others, task.ID)
			}
		}
	}
	problem := loop.Problemf("%s cannot be taken back, because %v", d.name(), conflict)
	if len(others) == 0 {
		return problem.Fix("use `git revert %s`, and resolve the conflict", report.Short(d.work.Landed[0].To))
	}
	return problem.Fix("first take back what builds on it (%s), or add a task that undoes it", loop.Abbreviate(others))
}

// check tests the checkpoint `at`, which is what the errand would produce. It runs the gates, and the own checks of the
// tasks that have landed. It returns an error if a task's check fails, or if a gate that must pass is red (see
// mustPass).
func (d *decision) check(ctx context.Context, at loop.Checkpoint) ([]loop.GateResult, error) {
	if d.checksInPlace {
		restore, err := tryInFolder(ctx, d.git, loop.Span{From: d.state.Tree.Head, To: at.Head})
		if err != nil {
			return nil, err
		}
		defer restore()
	}
	s, err := d.loop.State()
	if err != nil {
		return nil, err
	}
	// Leave the pending tasks' own checks out of this run of the gates. They run afterwards, together with the checks
	// of the finished tasks.
	s.Pending = nil
	s.Tree = at
	var gates []loop.GateResult
	if d.needsEndGates() {
		gates, err = d.verifier.End(ctx, s)
	} else {
		gates, err = d.verifier.BaseOf(ctx, s, at)
	}
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(gates, d.mustPass); i >= 0 {
		return nil, d.refusal(gates[i].String(), gates[i])
	}
	s.BaselineGates, s.BaselineFresh = gates, true
	relapses, err := d.verifier.Closed(ctx, s, slices.DeleteFunc(slices.Clone(d.tasks), d.needsNoCheck))
	if err == nil && len(relapses) > 0 {
		first := relapses[0]
		return nil, d.refusal(first.Gate.String()+" for "+report.Name(first.Task, first.Title), first.Gate)
	}
	return gates, err
}

// needsEndGates reports whether the errand must also pass the gates that normally run only at the end of a loop. It
// must if the loop may never run them afterwards, as is the case for a merge.
func (d *decision) needsEndGates() bool {
	isEnded := !d.state.Status.Live()
	if d.errand.Kind == loop.MergeWork || d.errand.Kind == loop.AcceptTask && isEnded {
		return true
	}
	isUnfinished := func(task loop.Task) bool {
		return task.ID != d.task.ID && (loop.Count([]loop.Task{task}).Open > 0 || d.state.IsAside(task.ID))
	}
	return isEnded && d.errand.Kind == loop.DropTask && !slices.ContainsFunc(d.tasks, isUnfinished)
}

// mustPass reports whether a gate is red and so makes ralph refuse the errand. A gate is excused if it is red on the
// loop's present tree, or was red before the task. No gate is excused when a person accepts a task.
func (d *decision) mustPass(gate loop.GateResult) bool {
	wasRed := func(before loop.GateResult) bool { return before.Command == gate.Command && !before.Passed }
	isExcused := slices.ContainsFunc(slices.Concat(d.state.BaselineGates, d.work.GatesBefore), wasRed)
	return !gate.Passed && (d.errand.Kind == loop.AcceptTask || !isExcused)
}

// needsNoCheck reports whether the errand can skip a task's own check. It can if none of the task's work from this loop
// will be on the branch after the errand.
func (d *decision) needsNoCheck(task loop.Task) bool {
	if task.ID == d.task.ID {
		return d.errand.Kind != loop.AcceptTask
	}
	return !task.Mark.HasLanded() || len(d.ledger.Work(task.ID).Landed) == 0
}

func (d *decision) refusal(failure string, gate loop.GateResult) error {
	seeLog := ""
	if gate.Log != "" {
		seeLog = "see " + gate.Log + ", and "
	}
	switch dependents := d.dependents(); {
	case d.errand.Kind == loop.AcceptTask:
		return loop.Problemf("%s, so the task cannot be closed", failure).Fix("%sfix that first", seeLog)
	case d.errand.Kind == loop.MergeWork:
		return loop.Problemf("%s on the merged work, so nothing was merged", failure).
			Fix("%sfix that first, or merge all the same with `git merge %s`", seeLog, d.state.WorkBranch())
	case len(dependents) > 0:
		return loop.Problemf("%s without %s, so nothing was changed", failure, d.name()).
			Fix("%sfirst take back what depends on it (%s)", seeLog, strings.Join(dependents, ", "))
	}
	return loop.Problemf("%s without %s, so nothing was changed", failure, d.name()).
		Fix("%sfirst take back the tasks that need it", seeLog)
}

// tryInFolder temporarily applies a change to the files in the project's own folder, for gates that can only run there.
// Call restore to undo the change.
func tryInFolder(ctx context.Context, git *repo.Repo, change loop.Span) (restore func(), err error) {
	changes, err := git.Diff(ctx, change.From, change.To)
	if err != nil {
		return nil, err
	}
	pending, obstacles, err := git.Disk().Compare(ctx, changes)
	if err != nil {
		return nil, err
	}
	if len(obstacles) > 0 {
		return nil, loop.Problemf("that would overwrite your %s", loop.Abbreviate(obstacles)).
			Fix("commit, stash or move that first")
	}
	return func() {
		ctx := context.WithoutCancel(ctx)
		// Undo the change, but leave alone any file that the user has saved meanwhile.
		back, edited, _ := git.Disk().Compare(ctx, pending.Reversed())
		_ = git.Disk().Write(ctx, back.Without(repo.Colliding(edited)))
	}, git.Disk().Write(ctx, pending)
}
