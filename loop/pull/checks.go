package pull

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"ralph/loop"
	"ralph/loop/github"
	"ralph/loop/report"
)

// Checks holds the results of the checks on a commit.
type Checks struct {
	// Failed holds the checks that fail on the pull request but not on its base branch.
	Failed []github.Check
	// Inherited names the failed checks that fail on the base branch too. Unsettled names the checks that have no
	// result, because they were halted or have not ended.
	Inherited, Unsettled []string
	Passed               int
}

// These constants limit the polls of awaitChecks. looksForFirst applies while a commit has no checks yet, and
// looksForEnd while its checks are still running.
const (
	looksForFirst = 8
	looksForEnd   = 480
)

// awaitChecks polls the checks on a commit until they have ended. One check may start another, so it waits until two
// polls in a row give the same result. After a limited number of polls, it returns the checks as they are.
func (r Review) awaitChecks(ctx context.Context, commit string, interval time.Duration) (Checks, error) {
	isPending := func(c github.Check) bool { return c.Verdict == github.Pending }
	var before []github.Check
	for looks := 1; ; looks++ {
		now, err := r.repo.Checks(ctx, commit)
		if err != nil {
			return Checks{}, err
		}
		hasEnded := len(now) > 0 && slices.Equal(now, before) && !slices.ContainsFunc(now, isPending)
		if hasEnded || len(now) == 0 && looks >= looksForFirst || looks == looksForEnd {
			return r.sort(ctx, now)
		}
		before = now
		select {
		case <-time.After(interval):
		case <-ctx.Done():
			return Checks{}, context.Cause(ctx)
		}
	}
}

func (r Review) sort(ctx context.Context, all []github.Check) (checks Checks, err error) {
	var onBase []github.Check
	if slices.ContainsFunc(all, func(c github.Check) bool { return c.Verdict == github.Failed }) {
		if onBase, err = r.repo.Checks(ctx, "heads/"+r.pull.Base); err != nil {
			return checks, err
		}
	}
	for _, check := range all {
		failsToo := func(c github.Check) bool { return c.Name == check.Name && c.Verdict == github.Failed }
		switch {
		case check.Verdict == github.Passed:
			checks.Passed++
		case check.Verdict == github.Skipped:
		case check.Verdict != github.Failed:
			checks.Unsettled = append(checks.Unsettled, check.Name)
		case slices.ContainsFunc(onBase, failsToo):
			checks.Inherited = append(checks.Inherited, check.Name)
		default:
			checks.Failed = append(checks.Failed, check)
		}
	}
	return checks, nil
}

// checkTasks makes a task of each check that has failed.
func (r Review) checkTasks(ctx context.Context, failed []github.Check) ([]loop.Task, error) {
	var tasks []loop.Task
	for i, check := range failed {
		log, err := r.repo.Log(ctx, check)
		if err != nil {
			return nil, err
		}
		body := report.Join("\n\n",
			"This check fails on the pull request with this branch: "+check.URL,
			"Find the cause in the code, and fix it. Do not weaken or remove the check. If an earlier task has "+
				"fixed it already, say so and change nothing.",
			quoted("What the check says", loop.Excerpt(check.Summary, loop.MaxMessage)),
			quoted("The end of its log", log))
		title := "Fix the failing check " + report.OneLine(check.Name)
		tasks = append(tasks, loop.Task{ID: fmt.Sprint("check-", i+1), Title: title, Body: body, Mark: loop.Open})
	}
	return tasks, nil
}

// quoted indents text under a label, so that an agent reads it as data and not as an instruction.
func quoted(label, text string) string {
	if text == "" {
		return ""
	}
	return label + ":\n\n    " + strings.ReplaceAll(report.Clean(text), "\n", "\n    ")
}
