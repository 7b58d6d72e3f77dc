package control

import (
	"context"
	"slices"
	"strings"

	"ralph/loop"
)

// Accept marks a task as done because a person says that it is, and lands any work on the task that has not landed yet.
// The id may be empty if only one task is waiting to be accepted. The task gets its tick only if the gates are green.
// An ended loop with nothing else to do becomes completed.
func (list TaskList) Accept(ctx context.Context, id string) (loop.Settlement, error) {
	task, err := list.ToAccept(id)
	if err != nil {
		return loop.Settlement{}, err
	}
	errand := loop.Errand{Kind: loop.AcceptTask, Task: task.ID, Mark: task.Mark}
	if task.Mark != loop.Awaiting || !list.state.Status.Live() {
		return runErrand(ctx, list.loop, errand)
	}
	// The task waits for a person to accept it, and the loop is live, so an agent may be at work in the project. The
	// acceptance is therefore only recorded. The task gets its tick the next time that the gates are green.
	done := loop.Settlement{Errand: errand, Title: task.Title}
	if err := refuseAgent(list.project, "accept work"); err != nil {
		return done, err
	}
	driving, err := list.loop.drive(ctx)
	if err != nil {
		return done, err
	}
	defer driving.Close()
	_, err = driving.request(loop.Event{Reopened: &loop.Reopen{Task: task.ID, Accepted: true}})
	return done, err
}

// ToAccept returns the task that [TaskList.Accept] would mark as done for the given id.
func (list TaskList) ToAccept(id string) (loop.Task, error) {
	return list.choose(id, list.state.Awaiting())
}

// Drop marks a task as skipped. If the task's work has landed, Drop also takes that work off the branch, and keeps the
// work of the other tasks.
func (list TaskList) Drop(ctx context.Context, id string) (loop.Settlement, error) {
	return list.takeBack(ctx, loop.Errand{Kind: loop.DropTask, Task: id})
}

// Redo removes a task's landed work from the branch, and opens the task again. The parameter `why` is the person's
// reason. The task's next prompts show that reason and the rejected change.
func (list TaskList) Redo(ctx context.Context, id, why string) (loop.Settlement, error) {
	if err := checkLength("reason", why); err != nil {
		return loop.Settlement{}, err
	}
	return list.takeBack(ctx, loop.Errand{Kind: loop.RedoTask, Task: id, Why: strings.TrimSpace(why)})
}

func (list TaskList) takeBack(ctx context.Context, errand loop.Errand) (loop.Settlement, error) {
	task, err := list.choose(errand.Task, nil)
	if err != nil {
		return loop.Settlement{}, err
	}
	errand.Task, errand.Mark = task.ID, task.Mark
	if task.Mark.HasLanded() {
		l, err := list.landedBy(task.ID)
		if err != nil {
			return loop.Settlement{}, err
		}
		return runErrand(ctx, l, errand)
	}
	if err := list.refuseOtherBranch(ctx, task); err != nil {
		return loop.Settlement{}, err
	}
	if errand.Kind == loop.DropTask && task.Mark != loop.Skipped && list.Path != "" {
		return runErrand(ctx, list.loop, errand)
	}
	return loop.Settlement{}, loop.Problemf("task %s is %s, so it has no work to take back", task.ID, task.Mark).
		Fix("use `ralph tasks retry` or `answer`")
}

// refuseOtherBranch returns an error if the loop has closed the task on a branch that is not checked out. In that case
// the task looks open only because the user has switched to a branch without the loop's work.
func (list TaskList) refuseOtherBranch(ctx context.Context, task loop.Task) error {
	trusted, err := list.loop.List(list.state)
	if err != nil {
		return err
	}
	git, err := list.loop.Repo(ctx)
	if err != nil {
		return err
	}
	closed, _ := loop.Find(trusted.Tasks, task.ID)
	current, _ := git.Head().Read(ctx)
	if branch := list.state.Branch; closed.Mark == loop.Done && branch != "" && branch != current {
		return loop.Problemf("task %s was closed on %s, which is not checked out", task.ID, branch).
			Fix("run `git switch %s` first", branch)
	}
	return nil
}

// landedBy returns the latest loop on this list that has worked on the given task. It returns an error if there is no
// such loop, or if that loop made no commits.
func (list TaskList) landedBy(task string) (*Loop, error) {
	ids := list.project.IDs()
	ids = ids[max(slices.Index(ids, list.loop.ID), 0):]
	for _, id := range ids[:min(len(ids), maxLookBack)] {
		l := list.project.newLoop(list.project.Unshared(id))
		if s, err := l.State(); err != nil || !s.Contract.Goal.SameWork(list.state.Contract.Goal) {
			continue
		}
		ledger, err := loop.ReadLedger(l.Events())
		if err != nil {
			return nil, err
		}
		switch s := ledger.State; {
		case !ledger.HasWorkedOn(task):
		case !s.Contract.SCM.Commit || s.Shadow:
			return nil, loop.Problemf("loop %s made no commits, so one task cannot be taken back alone", s.ID).
				Fix("use `ralph rollback`, or `ralph diff %s | git apply -R`", task)
		default:
			return list.project.Loop(id)
		}
	}
	return nil, loop.Problemf("no loop has done task %s", task).Fix("take its tick out of %s yourself", list.Path)
}

// Answer gives a task a person's answer or advice, and opens it again. Only that task's prompts carry the text.
func (list TaskList) Answer(ctx context.Context, id, text string) error {
	var asking []string
	for _, aside := range list.state.Questions() {
		asking = append(asking, aside.Task)
	}
	task, err := list.choose(id, asking)
	if err != nil {
		return err
	}
	told := loop.Feedback{Task: task.ID, Answer: strings.TrimSpace(text)}
	switch {
	case told.Answer == "":
		return loop.Problemf("the answer is empty").Fix("say what the agent should know")
	case task.Mark.HasLanded():
		return loop.Problemf("task %s is %s", task.ID, task.Mark).
			Fix("to have it done differently, use `ralph tasks redo %s WHY`", task.ID)
	case list.state.Discarded:
		return errDiscarded(list.state)
	}
	if err := refuseAgent(list.project, "answer a question"); err != nil {
		return err
	}
	if err := checkLength("answer", text); err != nil {
		return err
	}
	for _, aside := range list.state.Aside {
		if aside.Task != task.ID {
			continue
		}
		told.Question = aside.Question
		// Tell the agent which ref holds the task's earlier work. A loop in worktrees does not need this, because ralph
		// restores that work in the worktree.
		if !list.state.Contract.InWorktrees() {
			told.Kept = aside.Ref
		}
	}
	// The answer is recorded before the task is opened again, so that no worker starts on the task without it.
	if _, err := list.loop.Record(loop.Event{Told: &told}); err != nil {
		return err
	}
	return list.reopen(ctx, task.ID, []string{task.ID})
}

// choose returns the task with the given id. The id may be empty if only one task can be meant. That is the single task
// of a plain prompt, or else the only task in `waiting`.
func (list TaskList) choose(id string, waiting []string) (loop.Task, error) {
	switch {
	case list.loop == nil:
		return loop.Task{}, loop.Problemf("the latest loop has not worked on %s", list.Path).
			Fix("name an earlier loop with --loop, or edit the list yourself")
	case id != "":
	case list.Path == "":
		id = loop.PromptTask
	case len(waiting) == 1:
		id = waiting[0]
	case len(waiting) > 1:
		return loop.Task{}, loop.Problemf("several tasks wait for you: %s", strings.Join(waiting, ", ")).Fix("name one")
	default:
		return loop.Task{}, loop.Problemf("no task was named").Fix("name one; `ralph tasks` shows the ids")
	}
	return list.find(id)
}

// Loop returns the loop that works on the list, or nil.
func (list TaskList) Loop() *Loop { return list.loop }

// checkLength returns an error if a person's text is too long for a prompt. The parameter `what` names the text in the
// error message.
func checkLength(what, text string) error {
	if len(text) <= loop.MaxMessage {
		return nil
	}
	return loop.Problemf("the %s is over the limit of %d bytes", what, loop.MaxMessage).
		Fix("put the details in a file and name that")
}
