// Package issues makes tasks of the issues on GitHub, and carries an agent's questions there and the answers back.
//
// Anyone can write on GitHub, so only what the repository's collaborators wrote or labelled is taken.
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

// Source is the issues of one goal.
type Source struct {
	client github.Client
	repo   github.Repo
	wanted loop.Issues
}

// Open finds the repository that has the issues.
func Open(ctx context.Context, client github.Client, wanted loop.Issues) (Source, error) {
	repo, err := client.Repo(ctx)
	return Source{client, repo, wanted}, err
}

// Issue is one as ralph reads it, with only the comments that count.
type Issue struct {
	github.Issue
	// Unfit says why it is not to become a task, if it is not.
	Unfit string
}

// ID is that of its task.
func (i Issue) ID() string { return strconv.Itoa(i.Number) }

// Fetch returns the issues as they are now. An issue that is not known to a loop yet is also unfit while it has a
// pull request of ralph's, or while a question waits for its answer.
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
	proposed, err := s.client.Proposed(ctx)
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
	// Whoever labelled it could not see these.
	issue.Body = regexp.MustCompile(`(?s)<!--.*?(-->|$)`).ReplaceAllString(found.Body, "")
	issue.Unfit, err = checkLabelling(ctx, team, found, label)
	return issue, err
}

// checkLabelling says why an outsider's issue is unfit, unless a collaborator has labelled the text that it has now.
// An empty label stands for any.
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

// task makes the issue a task that depends on no other.
func (i Issue) task() loop.Task {
	body := fmt.Sprintf("This task is the issue %s\n\n%s", i.URL, i.Body)
	comments := i.Comments
	// A question that has no answer adds nothing, and must not make the task another.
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

// Done makes the issue a task that needs no more work.
func (i Issue) Done() loop.Task {
	task := i.task()
	task.Mark = loop.Done
	return task
}
