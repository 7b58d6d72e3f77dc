package pull

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"ralph/loop"
	"ralph/loop/github"
	"ralph/loop/report"
)

// Request is an unresolved review thread whose last comment is from a collaborator.
type Request struct {
	// Task asks an agent to address the thread. Its id stays the same until a collaborator adds another comment.
	Task   loop.Task
	thread github.Thread
}

// Comments is what the unresolved review threads ask for.
type Comments struct {
	Requests []Request
	// Waiting is the number of threads in which ralph has asked for help. Unheard is the number of threads that ralph
	// ignores because no collaborator has written in them.
	Waiting, Unheard int
}

// waitsMark is added to the key that identifies ralph's reply in a review thread, if the reply asks a person for help.
const waitsMark = "/waits"

// Comments reads the pull request's unresolved review threads, and makes a [Request] of each thread in which a
// collaborator waits for an answer.
func (r Review) Comments(ctx context.Context) (found Comments, err error) {
	threads, err := r.repo.Threads(ctx, r.pull.Number)
	if err != nil {
		return found, err
	}
	team := r.repo.Team()
	for _, thread := range slices.DeleteFunc(threads, func(t github.Thread) bool { return t.IsResolved }) {
		heard, err := team.Heard(ctx, thread.Latest.Nodes)
		if err != nil {
			return found, err
		}
		if len(heard) == 0 {
			found.Unheard++
			continue
		}
		switch note, isAnswered := heard[len(heard)-1].Note(); {
		case !isAnswered:
			found.Requests = append(found.Requests, Request{requestTask(thread, heard), thread})
		case strings.HasSuffix(note.Key, waitsMark):
			found.Waiting++
		}
	}
	return found, nil
}

const maxThread = 32 << 10

func requestTask(thread github.Thread, heard []github.Comment) loop.Task {
	place := thread.Path
	if thread.Line > 0 {
		place += fmt.Sprint(":", thread.Line)
	}
	body := report.Join("\n\n",
		"A reviewer has commented on the pull request with this branch. Do what the comment asks. If it needs no "+
			"change, say why and change nothing.",
		quoted("The lines that it is about", loop.Excerpt(thread.First.Nodes[0].DiffHunk, loop.MaxMessage)),
		loop.Excerpt(report.Clean(github.Transcript(heard)), maxThread))
	return loop.Task{
		ID: "comment-" + heard[len(heard)-1].ID, Title: "Address the review comment on " + report.OneLine(place),
		Body: body, Mark: loop.Open,
	}
}

// Reply tells the reviewer what has become of a request. It posts nothing if ralph has replied already.
func (r Review) Reply(ctx context.Context, request Request, work report.Work, public report.Public) error {
	note := github.Note{Key: request.Task.ID}
	switch said := public.Remark(loop.Excerpt(work.Summary, 1000)); {
	case work.Standing == report.Stuck:
		note.Key, note.Text = note.Key+waitsMark, public.SetAside(work.Reason, work.Question)
	case work.Commit == "":
		note.Text = "Nothing was changed. " + said
	default:
		note.Text = "Addressed in " + work.Commit + ". " + said
	}
	return r.repo.Reply(ctx, r.pull.Number, request.thread, note)
}
