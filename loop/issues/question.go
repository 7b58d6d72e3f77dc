package issues

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"ralph/loop"
	"ralph/loop/github"
	"ralph/loop/report"
)

// History is what a loop's journal says about its tasks.
type History struct {
	// begun holds the tasks that have had a turn, and skipped those that a person has set aside.
	begun, skipped map[string]bool
	// keys names the turn in which each task was last set aside. It lacks a task that an earlier loop set aside.
	keys map[string]string
}

// ReadHistory reads the journal of the loop with that id.
func ReadHistory(id string, events iter.Seq2[loop.Event, error]) (History, error) {
	h := History{map[string]bool{}, map[string]bool{}, map[string]string{}}
	for e, err := range events {
		switch {
		case err != nil:
			return h, err
		case e.Began != nil:
			h.begun[e.Began.Task], h.skipped[e.Began.Task] = true, false
			h.keys[e.Began.Task] = fmt.Sprintf("%s/%d", id, e.Began.Seq)
		case e.Skipped != nil:
			h.skipped[e.Skipped.Task] = true
		}
	}
	return h, nil
}

// Fixed returns the tasks of a list whose text no longer follows their issues.
func (h History) Fixed(s loop.State, list []loop.Task) []loop.Task {
	var fixed []loop.Task
	for i, task := range s.Tasks(list) {
		if task.Mark != loop.Open || h.begun[task.ID] {
			fixed = append(fixed, list[i])
		}
	}
	return fixed
}

// Ask says in a comment on an issue why its task was set aside, unless it has done so. It returns what collaborators
// have replied since, if they have.
func (s Source) Ask(
	ctx context.Context, issue Issue, aside loop.Aside, h History, public report.Public,
) (string, error) {
	if h.skipped[aside.Task] {
		return "", nil
	}
	key := h.keys[aside.Task]
	for i, comment := range slices.Backward(issue.Comments) {
		if note, ok := comment.Note(); ok && (note.Key == key || key == "") {
			return answerIn(issue.Comments[i+1:]), nil
		}
	}
	note := github.Note{Key: key, Text: public.SetAside(aside.Reason, aside.Question)}
	return "", s.repo.Comment(ctx, issue.Number, note)
}

func answerIn(comments []github.Comment) string {
	replies := slices.DeleteFunc(slices.Clone(comments), func(c github.Comment) bool {
		_, isNote := c.Note()
		return isNote
	})
	const roomForElision = 100
	return loop.Excerpt(report.Clean(github.Transcript(replies)), loop.MaxMessage-roomForElision)
}
