package mcpserver

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"ralph/loop"
	"ralph/loop/control"
	"ralph/loop/report"
)

// The actions of ralph_task and ralph_finish that are no errand.
const (
	actionAnswer  = "answer"
	actionSkip    = "skip"
	actionRetry   = "retry"
	actionPR      = "pr"
	actionDiscard = "discard"
)

func (c call) task(ctx context.Context, args taskArgs) (result, error) {
	return c.decide(ctx, string(marshal(args)), func(ctx context.Context, l *control.Loop, s loop.State) (string, error) {
		list, err := c.project.Tasks(l.ID, s.Contract.Goal.List, s.Contract.Goal.Group)
		if err != nil {
			return "", err
		}
		var done loop.Settlement
		switch args.Action {
		case actionAnswer:
			return "The task is open again, and its prompts will carry the answer.", list.Answer(ctx, args.ID, args.Text)
		case actionSkip:
			return "The task is set aside.", list.Skip(ctx, cmp.Or(args.ID, loop.PromptTask))
		case actionRetry:
			return "The task is open again.", list.Retry(ctx, cmp.Or(args.ID, loop.PromptTask))
		case string(loop.DropTask):
			done, err = list.Drop(ctx, args.ID)
		case string(loop.RedoTask):
			done, err = list.Redo(ctx, args.ID, args.Text)
		default:
			done, err = c.accept(ctx, list, s, args.ID)
		}
		return report.Decided(done), err
	})
}

func (c call) accept(ctx context.Context, list control.TaskList, s loop.State, id string) (loop.Settlement, error) {
	task, err := list.ToAccept(id)
	if err != nil {
		return loop.Settlement{}, err
	}
	if s.Contract.Driver != loop.DriverRunner && !c.person.canBeAsked {
		return loop.Settlement{}, loop.Problemf("only a person can accept your own work, and this client cannot ask them").
			Fix("tell the user to look at it, and to run `%s` if it is good", report.TaskCommand("accept", task.ID))
	}
	name := report.Name(task.ID, task.Title)
	if err := c.person.confirmIfPossible("Close this task on your own word?\n\n" + name); err != nil {
		return loop.Settlement{}, err
	}
	return list.Accept(ctx, task.ID)
}

func (c call) finish(ctx context.Context, args finishArgs) (result, error) {
	return c.decide(ctx, string(marshal(args)), func(ctx context.Context, l *control.Loop, s loop.State) (string, error) {
		switch args.Action {
		case actionPR:
			opened, err := l.PullRequest(ctx)
			if opened.Updated {
				return "Updated the pull request " + opened.URL, err
			}
			return "Opened the pull request " + opened.URL, err
		case actionDiscard:
			return c.discard(ctx, l)
		}
		return c.merge(ctx, l, s)
	})
}

func (c call) merge(ctx context.Context, l *control.Loop, s loop.State) (string, error) {
	branch, _, _ := c.project.Uncommitted(ctx)
	question := fmt.Sprintf("Merge %s into %s, in %s?", s.WorkBranch(), cmp.Or(branch, "HEAD"), c.project.Root)
	if err := c.person.confirmIfPossible(question); err != nil {
		return "", err
	}
	done, err := l.Merge(ctx)
	return report.Decided(done), err
}

func (c call) discard(ctx context.Context, l *control.Loop) (string, error) {
	left, err := l.Leftovers(ctx)
	if err != nil || left.IsEmpty() {
		return "The loop has left nothing to discard.", err
	}
	question := "Discard loop " + l.ID + "? That removes:\n- " + strings.Join(left.Lines(), "\n- ")
	if err := c.person.confirmIfPossible(question); err != nil {
		return "", err
	}
	left, err = l.DiscardWork(ctx)
	return "Removed " + strings.Join(left.Lines(), "; ") + ".", err
}

// decide carries out a decision on a loop's work. It may run the gates, so a repeat of the call joins it.
func (c call) decide(
	ctx context.Context, key string, act func(context.Context, *control.Loop, loop.State) (string, error),
) (result, error) {
	return c.join(ctx, slowWork{flight: &c.project.decisions, key: key, work: func(ctx context.Context) (result, error) {
		l, err := c.project.LoopToChange(c.loop)
		if err != nil {
			return result{}, err
		}
		s, err := l.Status()
		if err != nil {
			return result{}, err
		}
		outcome, err := act(ctx, l, s)
		if err != nil {
			return result{}, err
		}
		r, err := c.shown(l.Status())
		r.Outcome = loop.Excerpt(outcome, maxError)
		return r, err
	}})
}
