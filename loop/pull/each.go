package pull

import (
	"context"
	"errors"

	"ralph/loop"
	"ralph/loop/github"
	"ralph/loop/repo"
	"ralph/loop/report"
	"ralph/loop/store"
)

// OpenNew opens or updates the pull request of each task whose branch is new or has moved. The set `done` holds the
// commits that have been handled already. OpenNew skips a branch that is at one of them, and adds the commits that it
// handles.
func OpenNew(ctx context.Context, l *store.Loop, account report.Report, done map[string]bool) error {
	release, err := lock(l).Take(ctx)
	if err != nil {
		return err
	}
	defer release()
	s, err := l.State()
	if err != nil {
		return err
	}
	_, err = proposeEach(ctx, l, s, account, done)
	return err
}

func openEach(ctx context.Context, l *store.Loop, s loop.State, account report.Report) (Result, error) {
	all, err := proposeEach(ctx, l, s, account, map[string]bool{})
	switch {
	case err != nil:
		return Result{}, err
	case len(all) == 0:
		return Result{}, loop.Problemf("no task of loop %s has a pull request that is open, or a branch for one", s.ID).
			Fix("if the loop was cut short, continue it with %s", loop.TermResume)
	}
	first := all[0]
	first.Each = all
	return first, nil
}

// proposeEach opens or updates a pull request for each task's branch, and returns those pull requests. It skips a
// branch whose commit is in `done`, the set of commits that have been handled already. If one pull request fails, it
// still tries the others.
func proposeEach(
	ctx context.Context, l *store.Loop, s loop.State, account report.Report, done map[string]bool,
) ([]Result, error) {
	st, err := readStack(l.Events())
	if err != nil {
		return nil, err
	}
	p := proposer{st, l, s, repo.Open(l.Project.Root, l.ID).Remotes()}
	var all []Result
	var errs []error
	for _, task := range st.order {
		b, ok := st.branches[task]
		part := account.Part(b)
		if !ok || done[b.Commit] || len(part.Work) == 0 {
			continue
		}
		result, err := p.propose(ctx, b, part)
		done[b.Commit], errs = err == nil, append(errs, err)
		if result.URL != "" {
			all = append(all, result)
		}
	}
	return all, errors.Join(errs...)
}

// proposer opens pull requests for a loop that has one pull request for each task.
type proposer struct {
	stack   *stack
	loop    *store.Loop
	state   loop.State
	remotes repo.Remotes
}

func (p proposer) find(ctx context.Context, task string) (github.PullRequest, error) {
	return Client(p.loop, p.state).Find(ctx, p.remotes.PullRequestHead(ctx, p.stack.branches[task].Name))
}

// propose opens or updates the pull request for one task. If that pull request has already been merged or closed,
// propose does nothing and returns a zero Result.
func (p proposer) propose(ctx context.Context, b loop.TaskBranch, part report.Report) (Result, error) {
	if existing, err := p.find(ctx, b.Task); err != nil || existing.URL != "" && !existing.IsOpen() {
		return Result{}, err
	}
	public := Public(p.loop)
	bases := []string{p.remotes.PullRequestBase(ctx, b.Name, p.state.From)}
	standing := "The checks have run on this change alone, on top of " + report.Short(p.state.Origin.Head) + "."
	if b.On != "" {
		below, err := p.find(ctx, b.On)
		switch {
		case err != nil:
			return Result{}, err
		case below.URL == "":
			return Result{}, loop.Errorf("task %s waits for the pull request of task %s", b.Task, b.On)
		case below.IsOpen():
			bases = append([]string{p.stack.branches[b.On].Name}, bases...)
		}
		standing = "This is stacked on " + below.URL + ", which must be merged first."
	}
	if len(b.With) > 0 {
		standing += " It also has the commits of tasks that it needs: " + public.Remark(loop.Abbreviate(b.With)) + "."
	}
	if b.IsUnsplit {
		standing = "This task does not pass the checks apart from the work before it, so that work is here too."
	}
	return propose(ctx, p.loop, p.state, b.Name, github.Proposal{
		Bases: bases, Title: public.PullTitle(part), Draft: b.IsUnsplit || part.Work[0].Standing != report.Closed,
		Section: github.Section{Name: p.state.ID, Text: standing + "\n\n" + public.PullBody(part)},
	})
}
