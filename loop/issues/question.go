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
	// begun holds the tasks that have had a turn. skipped holds the tasks that a person has set aside.
	begun, skipped map[string]bool
	// keys maps a task's id to a string that identifies the task's latest turn. ralph puts that string into its comment
	// on the task's issue, so that it can find the comment again. A task that an earlier loop set aside has no entry.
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

// Fixed returns the tasks that must stay as they are even if their issues are edited. These are the tasks that have
// begun or are no longer open.
func (h History) Fixed(s loop.State, list []loop.Task) []loop.Task {
	var fixed []loop.Task
	for i, task := range s.Tasks(list) {
		if task.Mark != loop.Open || h.begun[task.ID] {
			fixed = append(fixed, list[i])
		}
	}
	return fixed
}

// Ask posts a comment on an issue, to say why the loop has set the issue's task aside. If ralph has already posted that
// comment, Ask returns the collaborators' replies to it instead. It does nothing if it was a person who set the task
// aside.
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
