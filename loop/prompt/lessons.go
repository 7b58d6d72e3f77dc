package prompt

import (
	"slices"
	"strings"

	"ralph/loop"
	"ralph/loop/guardrail"
)

// These bounds limit how much a prompt carries over from earlier work, in bytes.
const (
	maxLessons     = 8000
	maxClosedNotes = 1500
	maxClosedNote  = 500
	maxProgress    = 1500
	maxPatterns    = 3000
)

// Lessons returns the text of the newest guardrails that apply to the task, as many as fit into the prompt.
func (v view) Lessons() string {
	var kept []string
	room := v.bound(maxLessons)
	for _, g := range slices.Backward(v.Guardrails) {
		if !g.AppliesTo(v.Task) {
			continue
		}
		g.Task, g.AddedAfter, g.Instruction = "", "", loop.Excerpt(g.Instruction, guardrail.MaxGuardrail)
		if text := guardrail.Format(g); len(text) <= room {
			kept, room = append(kept, text), room-len(text)
		}
	}
	slices.Reverse(kept)
	return strings.Join(kept, "\n")
}

// ClosedNotes returns the notes of tasks that have landed, as many as fit into the prompt. It starts with the tasks
// that the current task depends on, and then takes the others from the end of the list.
func (v view) ClosedNotes() []string {
	var kept []string
	room := v.bound(maxClosedNotes)
	for _, wantsNeeded := range []bool{true, false} {
		for i := len(v.List) - 1; i >= 0 && room > 0; i-- {
			task := &v.List[i]
			if task.Notes == "" || !task.Mark.HasLanded() || slices.Contains(v.Task.DependsOn, task.ID) != wantsNeeded {
				continue
			}
			note := loop.Headline(task.Title) + ": " + loop.Excerpt(task.Notes, maxClosedNote)
			if room -= len(note); room >= 0 {
				kept = append(kept, strings.Join(strings.Fields(note), " "))
			}
		}
	}
	return kept
}

// lastEntry returns the last entry of a progress file as a Markdown quotation, shortened to about `limit` bytes. It
// returns "" if the file has no entry.
func lastEntry(progress string, limit int) string {
	start := strings.LastIndex(progress, "\n## ")
	if start < 0 {
		return ""
	}
	return quote(loop.Excerpt(progress[start:], limit))
}

// patterns returns the "Codebase Patterns" section of a progress file as a Markdown quotation, shortened to about
// `limit` bytes. By a common convention, that section holds advice that applies to every task.
func patterns(progress string, limit int) string {
	_, section, _ := strings.Cut("\n"+progress, "\n## Codebase Patterns")
	section, _, _ = strings.Cut(section, "\n## ")
	if section = strings.Trim(section, " \r\n"); section == "" {
		return ""
	}
	return quote(loop.Excerpt(section, limit))
}
