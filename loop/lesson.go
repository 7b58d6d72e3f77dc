package loop

import (
	"slices"
	"strings"
)

// ralph keeps at most maxLessons <lesson> tags from an agent's message, and shortens each to maxLesson bytes.
const (
	maxLessons = 3
	maxLesson  = 600
)

// LessonsIn returns the lessons for later tasks that an agent gives in <lesson> tags in its final message. A tag must
// be a whole sentence or line in the agent's own words, so a tag in code, in a quotation or in a repeat of the prompt
// is ignored.
func LessonsIn(message, prompt string) []Guardrail {
	var lessons []Guardrail
	for _, text := range tagTexts(ownLines(message, prompt), "lesson") {
		if text != "" && len(lessons) < maxLessons {
			lessons = append(lessons, Guardrail{Instruction: Excerpt(text, maxLesson)})
		}
	}
	return lessons
}

// When ralph sets a task aside, it writes a guardrail about it. These prefixes, followed by the task's title, form that
// guardrail's Title and Trigger.
const (
	stuckTitle   = "Stuck on "
	stuckTrigger = "Working on "
)

// LessonFrom returns the guardrail that ralph writes automatically when it sets a task aside. It reports false if the
// failure has nothing to teach, as when the agent crashed.
func (job Job) LessonFrom(j Judgement) (Guardrail, bool) {
	if j.Outcome != SetAside || j.GaveUp != "" || j.Blocked || j.AgentBroke || j.Turn.Task == ReviewTask {
		return Guardrail{}, false
	}
	var tried []string
	for _, attempt := range job.Tried {
		if attempt.Summary != "" && !slices.Contains(tried, attempt.Summary) {
			tried = append(tried, attempt.Summary)
		}
	}
	instruction := "An earlier try was set aside (" + j.Reason +
		"). Find the cause before you change anything, and take another approach."
	if len(tried) > 0 {
		instruction += " Already tried: " + strings.Join(tried, "; ")
	}
	title := Headline(j.Turn.Title)
	return Guardrail{
		Title: stuckTitle + title, Trigger: stuckTrigger + title, Task: j.Turn.Task,
		Instruction: Excerpt(instruction, 1500),
	}, true
}

// stuckOn returns the title of the task that a guardrail is about, if ralph wrote the guardrail automatically when it
// set that task aside. It reports false for any other guardrail.
func (g Guardrail) stuckOn() (string, bool) {
	title, isStuck := strings.CutPrefix(g.Title, stuckTitle)
	return title, isStuck && g.Trigger == stuckTrigger+title
}

// IsAbout reports whether ralph wrote the guardrail automatically about the task with the given id and title. The title
// is compared too, because lists reuse their ids, and because a guardrail from an earlier release has no id.
func (g Guardrail) IsAbout(id, title string) bool {
	about, isAutomatic := g.stuckOn()
	return isAutomatic && about == Headline(title) && (g.Task == "" || g.Task == id)
}

// AppliesTo reports whether the guardrail belongs in the prompt of a task. A guardrail that ralph wrote automatically
// applies only to the task that it is about. Any other guardrail applies to every task.
func (g Guardrail) AppliesTo(task Task) bool {
	_, isAutomatic := g.stuckOn()
	return !isAutomatic || g.IsAbout(task.ID, task.Title)
}
