package control

import (
	"context"

	"ralph/loop"
	"ralph/loop/pull"
)

// PullRequest is one that ralph has opened or updated.
type PullRequest = pull.Result

// PullRequest pushes the loop's work, and opens its pull request or updates the one that is open.
func (l *Loop) PullRequest(ctx context.Context) (PullRequest, error) {
	if err := l.project.CheckMayPublish(); err != nil {
		return PullRequest{}, err
	}
	account, err := l.Report()
	if err != nil {
		return PullRequest{}, err
	}
	return pull.Open(ctx, l.Loop, account)
}

// CheckMayPublish returns an error if the caller is an agent of a loop.
func (p *Project) CheckMayPublish() error {
	if p.Options.Getenv("RALPH_LOOP_ID") != "" {
		return loop.Problemf("an agent of a loop cannot publish work").Fix("leave that to the person who started it")
	}
	return nil
}
