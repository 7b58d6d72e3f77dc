package pull

import (
	"context"
	"strings"
	"time"

	"ralph/loop"
	"ralph/loop/github"
	"ralph/loop/report"
)

// Review is what the checks and the reviewers say about one pull request.
type Review struct {
	repo github.Repo
	pull github.PullRequest
}

// OpenReview returns the Review of the open pull request for the branch named `head`.
func OpenReview(ctx context.Context, client github.Client, head string) (Review, error) {
	found, err := client.Find(ctx, head)
	if err != nil {
		return Review{}, err
	}
	if !found.IsOpen() {
		return Review{}, loop.Problemf("%s has no open pull request", head).Fix("open one with `ralph pr`")
	}
	repo, err := client.At(found.URL)
	return Review{repo, found}, err
}

// Findings is what is wrong with a pull request.
type Findings struct {
	Checks
	Comments
	// Tasks holds one task for each failed check and each review request.
	Tasks []loop.Task
}

// Await waits for the checks on a commit of the pull request, and then reads its review comments too.
func (r Review) Await(ctx context.Context, commit string, interval time.Duration) (found Findings, err error) {
	if found.Checks, err = r.awaitChecks(ctx, commit, interval); err != nil {
		return found, err
	}
	if found.Tasks, err = r.checkTasks(ctx, found.Failed); err != nil {
		return found, err
	}
	found.Comments, err = r.Comments(ctx)
	for _, request := range found.Requests {
		found.Tasks = append(found.Tasks, request.Task)
	}
	return found, err
}

// String describes the findings in a few words. It names the failed checks, and gives the number of review comments.
func (f Findings) String() string {
	var names []string
	for _, check := range f.Failed {
		names = append(names, "the check "+report.OneLine(check.Name))
	}
	if len(f.Requests) > 0 {
		names = append(names, loop.Plural(len(f.Requests), "review comment"))
	}
	return loop.Abbreviate(names)
}

// Verdict returns the final status of a pull request on which ralph has nothing left to fix, with the reason for that
// status.
func (f Findings) Verdict() (loop.Status, string) {
	status, facts := loop.StatusBlocked, []string{loop.Plural(f.Passed, "check") + " passed"}
	switch {
	case len(f.Unsettled) > 0:
		facts = append(facts, "there is no result of "+loop.Abbreviate(f.Unsettled))
	case f.Passed == 0:
		facts = []string{"no check has passed, so nothing shows that it is green"}
	case f.Waiting == 0:
		status = loop.StatusCompleted
	}
	if f.Waiting > 0 {
		facts = append(facts, "ralph waits for a reply in "+loop.Plural(f.Waiting, "review thread"))
	}
	if len(f.Inherited) > 0 {
		facts = append(facts, "red on the base too: "+loop.Abbreviate(f.Inherited))
	}
	if f.Unheard > 0 {
		facts = append(facts, "ralph has left "+loop.Plural(f.Unheard, "review comment")+" that no collaborator wrote")
	}
	return status, report.OneLine(strings.Join(facts, "; "))
}
