package control

import (
	"context"
	"sync"
	"sync/atomic"

	"ralph/loop"
	"ralph/loop/pull"
	"ralph/loop/report"
)

// PullRequest is a pull request that ralph has opened or updated.
type PullRequest = pull.Result

// PullRequest pushes the loop's work, and opens or updates its pull request. If the loop was a round of fixes on
// another loop's pull request, that pull request is updated.
func (l *Loop) PullRequest(ctx context.Context) (PullRequest, error) {
	l, err := proposer(l)
	if err != nil {
		return PullRequest{}, err
	}
	account, err := accountToPublish(l)
	if err != nil {
		return PullRequest{}, err
	}
	return pull.Open(ctx, l.Loop, account)
}

// accountToPublish returns the loop's report, for use in a pull request. It returns an error if the caller is an agent,
// because agents may not publish work.
func accountToPublish(l *Loop) (report.Report, error) {
	if err := refuseAgent(l.project, "publish work"); err != nil {
		return report.Report{}, err
	}
	return l.Report()
}

// proposer returns the loop that opened the pull request for l's work. That is l itself, unless l is a round of fixes
// on another loop's pull request.
func proposer(l *Loop) (*Loop, error) {
	s, err := l.State()
	if err != nil || s.Contract.Goal.Fixes == "" {
		return l, err
	}
	return l.project.Loop(s.Contract.Goal.Fixes)
}

// taskBrancher gives each task a branch of its own, in a loop that opens a pull request for each task.
type taskBrancher struct {
	mu sync.Mutex
	// head is the loop's latest commit at the time when catchUp last gave every landed task its branch.
	head string
	// made counts the branches that this process has made or moved.
	made atomic.Int64
}

// catchUp makes a branch for each task that has landed and has no up-to-date branch yet. Every worker calls it before
// each step, so the loop cannot end before the branches exist.
func (st *taskBrancher) catchUp(ctx context.Context, l *Loop, s loop.State, worker int) error {
	if !s.Contract.SCM.EachTask || s.Tree.Head == s.Origin.Head {
		return nil
	}
	st.mu.Lock()
	defer st.mu.Unlock()
	if st.head == s.Tree.Head {
		return nil
	}
	p, err := l.parts(ctx, s)
	if err != nil {
		return err
	}
	return retryFaults(ctx, l.Loop, func() error {
		s, files, err := l.trusted.Current()
		if err != nil {
			return err
		}
		check := func(ctx context.Context, task, commit string) ([]loop.GateResult, error) {
			return p.verifier.Alone(ctx, s, worker, task, commit)
		}
		made, err := pull.Split(ctx, l.Loop, files, check)
		st.made.Add(int64(made))
		if err == nil {
			st.head = s.Tree.Head
		}
		return err
	})
}
