// Package issues turns GitHub's issues into tasks. It posts an agent's questions on the issues, and brings the answers
// back.
//
// Anyone can write on GitHub, so ralph uses only what the repository's collaborators have written or labelled.
package issues

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"ralph/loop"
	"ralph/loop/github"
	"ralph/loop/report"
)

// Source reads the issues that one loop is to work on.
type Source struct {
	repo   github.Repo
	wanted loop.Issues
}

// Open finds the repository that has the issues.
func Open(ctx context.Context, client github.Client, wanted loop.Issues) (Source, error) {
	repo, err := client.Repo(ctx)
	return Source{repo, wanted}, err
}

// Issue is a GitHub issue from which the comments that ralph does not trust have been removed.
type Issue struct {
	github.Issue
	// Unfit says why the issue cannot become a task. It is empty if the issue can.
	Unfit string
}

// ID returns the id of the issue's task.
func (i Issue) ID() string { return strconv.Itoa(i.Number) }

// Fetch returns the loop's issues as they are now on GitHub. The function `isKnown` says whether an issue is already
// one of the loop's tasks. Fetch sets [Issue.Unfit] on a new issue if ralph has an open pull request for it. If the
// issues are chosen by label, it also does so if ralph has asked a question on the issue and has had no answer.
func (s Source) Fetch(ctx context.Context, isKnown func(id string) bool) ([]Issue, error) {
	found, err := s.repo.Issues(ctx, s.wanted)
	if err != nil {
		return nil, err
	}
	team, all := s.repo.Team(), make([]Issue, len(found))
	for i := range found {
		if all[i], err = read(ctx, team, found[i], s.wanted.Label); err != nil {
			return nil, err
		}
	}
	isNew := func(i Issue) bool { return i.Unfit == "" && !isKnown(i.ID()) }
	if !slices.ContainsFunc(all, isNew) {
		return all, nil
	}
	proposed, err := team.Proposed(ctx)
	for i, issue := range all {
		switch {
		case !isNew(issue):
		case proposed[issue.Number] != "":
			all[i].Unfit = "its pull request is open: " + proposed[issue.Number]
		case s.wanted.Label != "" && github.EndsWithNote(issue.Comments):
			all[i].Unfit = "it waits for a collaborator's reply to ralph's comment"
		}
	}
	return all, err
}

func read(ctx context.Context, team *github.Team, found github.Issue, label string) (Issue, error) {
	issue := Issue{Issue: found}
	var err error
	if issue.Comments, err = team.Heard(ctx, found.Comments); err != nil {
		return issue, err
	}
	if found.State != "OPEN" {
		issue.Unfit = "it is closed"
		return issue, nil
	}
	if isOwn, err := team.Wrote(ctx, found.Authorship); err != nil || isOwn {
		return issue, err
	}
	// HTML comments are removed, because the collaborator who labelled the issue could not see them.
	issue.Body = regexp.MustCompile(`(?s)<!--.*?(-->|$)`).ReplaceAllString(found.Body, "")
	issue.Unfit, err = checkLabelling(ctx, team, found, label)
	return issue, err
}

// checkLabelling decides whether an issue that an outsider wrote may become a task. It may if a collaborator has
// labelled it since an outsider last edited it. The label must be `label`, unless that is empty. The result is "" if
// the issue may become a task, and otherwise the reason why not.
func checkLabelling(ctx context.Context, team *github.Team, issue github.Issue, label string) (string, error) {
	const isEdited = "an outsider has edited it since it was labelled, so a collaborator must label it again"
	isEditorTrusted, err := team.Has(ctx, issue.Editor)
	if err != nil {
		return "", err
	}
	removed := map[string]bool{}
	for _, change := range slices.Backward(issue.Timeline.Nodes) {
		isTrusted, err := team.Has(ctx, change.Actor)
		name := change.Label.Name
		switch {
		case err != nil:
			return "", err
		case change.Kind == "UnlabeledEvent":
			removed[name] = true
		case change.Kind == "RenamedTitleEvent" && !isTrusted:
			return isEdited, nil
		case change.Kind != "LabeledEvent", !isTrusted, removed[name], label != "" && !strings.EqualFold(name, label):
		case !isEditorTrusted && !issue.Edited.Before(change.At):
			return isEdited, nil
		default:
			return "", nil
		}
	}
	return "an outsider wrote it, and no collaborator has labelled it", nil
}

// maxComments is how many bytes of an issue's comments a task gets.
const maxComments = 32 << 10

// task converts the issue to a task with no dependencies.
func (i Issue) task() loop.Task {
	body := fmt.Sprintf("This task is the issue %s\n\n%s", i.URL, i.Body)
	comments := i.Comments
	// ralph's own comments at the end of the issue, which nobody has answered yet, are left out of the task's text.
	// Otherwise ralph would change the text just by asking a question, and would then take the task for a rewritten
	// one.
	for github.EndsWithNote(comments) {
		comments = comments[:len(comments)-1]
	}
	if len(comments) > 0 {
		body += "\n\n" + loop.Excerpt(github.Transcript(comments), maxComments)
	}
	return loop.Task{
		ID: i.ID(), Issue: i.Number, Title: report.OneLine(i.Title), Body: strings.TrimSpace(report.Clean(body)),
		Mark: loop.Open,
	}
}

// Done converts the issue to a task that is already done.
func (i Issue) Done() loop.Task {
	task := i.task()
	task.Mark = loop.Done
	return task
}
