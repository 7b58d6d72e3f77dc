package github

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
)

// Verdict is the state of a CI check on GitHub.
type Verdict int

// These are the verdicts.
const (
	Pending Verdict = iota
	Passed
	Failed
	// Skipped means that the check did not run, or has a neutral result.
	Skipped
	// Halted means that the check was cancelled, or waits for a person.
	Halted
)

// Check is the result of one CI check on a commit. It comes from what GitHub calls a check run, or from a commit status
// that some service has set.
type Check struct {
	Name    string
	Verdict Verdict
	URL     string
	// Summary is the check's own description of its result.
	Summary string
	// job is the id of the check's job in GitHub Actions. It is zero for any other service, whose logs ralph cannot
	// read.
	job int64
}

func verdictOf(word string) Verdict {
	switch word {
	case "", "pending":
		return Pending
	case "success":
		return Passed
	case "failure", "error", "timed_out":
		return Failed
	case "skipped", "neutral":
		return Skipped
	}
	return Halted
}

// checksPage is a page of a commit's check runs, or of its statuses.
type checksPage struct {
	Runs []struct {
		ID               int64
		Name, Conclusion string
		URL              string `json:"html_url"`
		App              struct{ Slug string }
		Output           struct{ Title, Summary, Text string }
	} `json:"check_runs"`
	Statuses []struct {
		Context, State, Description string
		URL                         string `json:"target_url"`
	}
}

// Checks returns the latest run of each check on a commit. If ref names a branch, the branch's latest commit is used.
func (r Repo) Checks(ctx context.Context, ref string) ([]Check, error) {
	var checks []Check
	for _, list := range []string{"check-runs", "status"} {
		for next := r.path("commits/" + url.PathEscape(ref) + "/" + list + "?per_page=100"); next != ""; {
			var found checksPage
			var err error
			if next, err = r.get(ctx, next, &found); err != nil {
				return nil, err
			}
			checks = append(checks, found.checks()...)
		}
	}
	return checks, nil
}

func (p checksPage) checks() []Check {
	var checks []Check
	for _, run := range p.Runs {
		summary := strings.TrimSpace(run.Output.Title + "\n" + run.Output.Summary + "\n" + run.Output.Text)
		check := Check{Name: run.Name, Verdict: verdictOf(run.Conclusion), URL: run.URL, Summary: summary}
		if run.App.Slug == "github-actions" {
			check.job = run.ID
		}
		checks = append(checks, check)
	}
	for _, s := range p.Statuses {
		checks = append(checks, Check{Name: s.Context, Verdict: verdictOf(s.State), URL: s.URL, Summary: s.Description})
	}
	return checks
}

// maxLog is how many bytes of a job's log are kept.
const maxLog = 16 << 10

// Log returns the end of the log of a failed check, up to its last error. It returns "" if the check is not a job of
// GitHub Actions, or if GitHub has no log for it.
func (r Repo) Log(ctx context.Context, check Check) (string, error) {
	if check.job == 0 {
		return "", nil
	}
	var answer reply
	err := r.client.patiently(ctx, func() (err error) {
		path := r.path(fmt.Sprintf("actions/jobs/%d/logs", check.job))
		answer, err = r.send(ctx, http.MethodGet, path, nil)
		// A log has escape sequences for colours, which newer versions of gh print only with an extra flag. Older
		// versions do not know that flag, so it is added only after gh has asked for it.
		if isRefusal(err, allowEscapes) {
			answer, err = r.send(ctx, http.MethodGet, path, nil, allowEscapes)
		}
		return err
	})
	if isRefusal(err, "HTTP 404") || isRefusal(err, "HTTP 410") {
		return "", nil
	}
	return endOfLog(string(answer.body)), err
}

const allowEscapes = "--allow-escape-sequences"

func endOfLog(log string) string {
	// The log is cut after its last error, because only clean-up steps follow that error.
	if at := strings.LastIndex(log, "##[error]"); at >= 0 {
		line, _, _ := strings.Cut(log[at:], "\n")
		log = log[:at] + line
	}
	times := regexp.MustCompile(`(?m)^\x{feff}?\d{4}-\d\d-\d\dT[\d:.]+Z ?`)
	log = times.ReplaceAllString(log[max(len(log)-4*maxLog, 0):], "")
	if len(log) > maxLog {
		_, log, _ = strings.Cut(log[len(log)-maxLog:], "\n")
	}
	return strings.TrimSpace(log)
}
