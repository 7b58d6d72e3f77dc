package loop

import (
	"slices"
	"strings"
)

// Bounds on the lessons of one message.
const (
	maxLessons = 3
	maxLesson  = 600
)

// LessonsIn returns what message, an agent's final one, teaches later tasks. It is read by the rules of the promise.
func LessonsIn(message, prompt string) []Guardrail {
	var lessons []Guardrail
	for _, text := range standing(ownLines(message, prompt), "lesson") {
		if text != "" && len(lessons) < maxLessons {
			lessons = append(lessons, Guardrail{Instruction: Excerpt(text, maxLesson)})
		}
	}
	return lessons
}

// These begin the title and the trigger of an automatic guardrail, and its task's title follows.
const (
	stuckTitle   = "Stuck on "
	stuckTrigger = "Working on "
)

// LessonFrom returns the automatic guardrail for a job whose task j sets aside, unless that teaches nothing.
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

// stuckOn returns the title of the task that an automatic guardrail is about.
func (g Guardrail) stuckOn() (string, bool) {
	title, isStuck := strings.CutPrefix(g.Title, stuckTitle)
	return title, isStuck && g.Trigger == stuckTrigger+title
}

// IsAbout reports whether the guardrail is an automatic one about the task with an id and a title. Lists reuse their
// ids, so the title counts too, and it is all that a guardrail of an earlier release has.
func (g Guardrail) IsAbout(id, title string) bool {
	about, isAutomatic := g.stuckOn()
	return isAutomatic && about == Headline(title) && (g.Task == "" || g.Task == id)
}

// AppliesTo reports whether the guardrail belongs in the prompt of a task.
func (g Guardrail) AppliesTo(task Task) bool {
	_, isAutomatic := g.stuckOn()
	return !isAutomatic || g.IsAbout(task.ID, task.Title)
}
