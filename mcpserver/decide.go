package mcpserver

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"ralph/loop"
	"ralph/loop/control"
	"ralph/loop/jsontext"
	"ralph/loop/report"
)

// These actions of ralph_task and ralph_finish have no [loop.ErrandKind] to name them.
const (
	actionAnswer  = "answer"
	actionSkip    = "skip"
	actionRetry   = "retry"
	actionPR      = "pr"
	actionDiscard = "discard"
)

// decision carries out a user's decision about one loop's work, such as accepting a task or merging the branch, for the
// tools ralph_task and ralph_finish.
type decision struct {
	project *project
	person  person
	loop    *control.Loop
	state   loop.State
}

func decideTask(ctx context.Context, c call, args taskArgs) (result, error) {
	return decide(ctx, c, args, func(ctx context.Context, d decision) (string, error) { return d.onTask(ctx, args) })
}

func (d decision) onTask(ctx context.Context, args taskArgs) (string, error) {
	goal := d.state.Contract.Goal
	list, err := d.project.Tasks(d.loop.ID, goal.List, goal.Group)
	if err != nil {
		return "", err
	}

	var done loop.Settlement
	switch args.Action {
	case actionAnswer:
		err = list.Answer(ctx, args.ID, args.Text)
		return "The task is open again, and its prompts will carry the answer.", err
	case actionSkip:
		err = list.Skip(ctx, cmp.Or(args.ID, loop.PromptTask))
		return "The task is set aside.", err
	case actionRetry:
		err = list.Retry(ctx, cmp.Or(args.ID, loop.PromptTask))
		return "The task is open again.", err
	case string(loop.DropTask):
		done, err = list.Drop(ctx, args.ID)
	case string(loop.RedoTask):
		done, err = list.Redo(ctx, args.ID, args.Text)
	default:
		done, err = d.accept(ctx, list, args.ID)
	}
	return report.Decided(done), err
}

// accept closes a task because the user says that it is done. If the client can ask the user, accept has them confirm
// it. Otherwise it works only for a loop that ralph's runner drives. In any other loop the calling model is the one
// that did the work, and it must not approve its own work.
func (d decision) accept(ctx context.Context, list control.TaskList, id string) (loop.Settlement, error) {
	task, err := list.ToAccept(id)
	if err != nil {
		return loop.Settlement{}, err
	}
	if d.state.Contract.Driver != loop.DriverRunner && !d.person.canBeAsked {
		refusal := loop.Problemf("only a person can accept your own work, and this client cannot ask them").
			Fix("tell the user to look at it, and to run `%s` if it is good", report.TaskCommand("accept", task.ID))
		return loop.Settlement{}, refusal
	}
	name := report.Name(task.ID, task.Title)
	if err := d.person.confirmIfPossible("Close this task on your own word?\n\n" + name); err != nil {
		return loop.Settlement{}, err
	}
	return list.Accept(ctx, task.ID)
}

func finishLoop(ctx context.Context, c call, args finishArgs) (result, error) {
	return decide(ctx, c, args, func(ctx context.Context, d decision) (string, error) {
		switch args.Action {
		case actionPR:
			return d.openPullRequest(ctx)
		case actionDiscard:
			return d.discard(ctx)
		default:
			return d.merge(ctx)
		}
	})
}

func (d decision) openPullRequest(ctx context.Context) (string, error) {
	opened, err := d.loop.PullRequest(ctx)
	if opened.Updated {
		return "Updated the pull request " + opened.URL, err
	}
	return "Opened the pull request " + opened.URL, err
}

func (d decision) merge(ctx context.Context) (string, error) {
	branch, _, _ := d.project.Uncommitted(ctx)
	question := fmt.Sprintf("Merge %s into %s, in %s?", d.state.WorkBranch(), cmp.Or(branch, "HEAD"), d.project.Root)
	if err := d.person.confirmIfPossible(question); err != nil {
		return "", err
	}
	done, err := d.loop.Merge(ctx)
	return report.Decided(done), err
}

func (d decision) discard(ctx context.Context) (string, error) {
	left, err := d.loop.Leftovers(ctx)
	if err != nil || left.IsEmpty() {
		return report.Join(" ", "The loop has left nothing to discard.", strings.Join(left.Warnings, " ")), err
	}
	question := "Discard loop " + d.loop.ID + "? That removes:\n- " + strings.Join(left.Lines(), "\n- ")
	if err := d.person.confirmIfPossible(question); err != nil {
		return "", err
	}
	left, err = d.loop.DiscardWork(ctx)
	return report.Join(" ", "Removed "+strings.Join(left.Lines(), "; ")+".", strings.Join(left.Warnings, " ")), err
}

// decide runs the function `act` on the call's loop, and returns its outcome as a tool result. A decision may run the
// gates and take longer than one call can wait. So a later call with the same arguments waits for the decision that is
// under way, and does not start another.
func decide(
	ctx context.Context, c call, args arguments, act func(context.Context, decision) (string, error),
) (result, error) {
	run := func(ctx context.Context) (result, error) {
		l, err := c.project.LoopToChange(c.loopID)
		if err != nil {
			return result{}, err
		}
		s, err := l.Status()
		if err != nil {
			return result{}, err
		}
		outcome, err := act(ctx, decision{project: c.project, person: c.person, loop: l, state: s})
		if err != nil {
			return result{}, err
		}

		r, err := c.stateResult(l.Status())
		r.Outcome = loop.Excerpt(outcome, maxError)
		return r, err
	}
	return c.project.decisions.join(ctx, c, slowWork{key: jsontext.Of(args), run: run})
}
