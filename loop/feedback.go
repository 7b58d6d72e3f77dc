package loop

import "slices"

// maxFeedback bounds how many of a person's answers and rejections a loop remembers.
const maxFeedback = 200

// Feedback is what a person has told the loop about one task. It appears only in the prompts about that task.
type Feedback struct {
	Task string `json:"task"`
	// Question is what the agent had asked about the task, and may be empty. Answer is what the person said.
	Question string `json:"question,omitempty"`
	Answer   string `json:"answer,omitempty"`
	// Kept is the git ref with the work that was taken out of the project's folder when the task was set aside.
	Kept string `json:"kept,omitempty"`
	// Rejected is the change that the person has rejected. Answer then gives the person's reason, and may be empty.
	Rejected *Span `json:"rejected,omitempty"`
}

// FeedbackOn returns what a person has said about a task, the oldest first.
func (s State) FeedbackOn(task string) []Feedback {
	return slices.DeleteFunc(slices.Clone(s.Feedback), func(f Feedback) bool { return f.Task != task })
}

// Questions returns the tasks that wait for an answer.
func (s State) Questions() []Aside {
	return slices.DeleteFunc(slices.Clone(s.Aside), func(a Aside) bool { return a.Question == "" })
}

// UnreadNotes returns the user's notes that no model has read.
func (s State) UnreadNotes() []string {
	if len(s.Workers) == 0 || slices.ContainsFunc(s.Workers, func(w Worker) bool { return !w.Unread }) {
		return nil
	}
	// Each worker holds the user's notes that have arrived since its own last prompt. The worker with the fewest notes
	// had the most recent prompt, so no worker has read the notes that it holds.
	return slices.MinFunc(s.Workers, func(a, b Worker) int { return len(a.Notes) - len(b.Notes) }).Notes
}

// ralph keeps at most maxAssumptions <assumed> tags from an agent's message, and shortens each to maxAssumption bytes.
const (
	maxAssumptions = 10
	maxAssumption  = 400
)

// AssumptionsIn returns the guesses that an agent reports in <assumed> tags in its final message. A tag must be a whole
// sentence or line in the agent's own words, so a tag in code, in a quotation or in a repeat of the prompt is ignored.
func AssumptionsIn(message, prompt string) []string {
	var assumptions []string
	for _, text := range tagTexts(ownLines(message, prompt), "assumed") {
		if text != "" && len(assumptions) < maxAssumptions {
			assumptions = append(assumptions, Excerpt(text, maxAssumption))
		}
	}
	return assumptions
}
