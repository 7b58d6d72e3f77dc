package ui

import (
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"ralph/loop"
	"ralph/loop/report"
)

// Tasks prints a task list with each task's status, followed by a line that says how many tasks are done. A task that
// is set aside is shown with the reason.
func (s *Screen) Tasks(tasks []loop.Task, aside []loop.Aside) {
	look := s.Look()
	badgeWidth, idWidth := 0, 0
	finished := make(map[string]bool, len(tasks))
	for _, task := range tasks {
		badgeWidth = max(badgeWidth, ansi.StringWidth(look.Badge(MarkBadge(task.Mark))))
		idWidth = max(idWidth, ansi.StringWidth(report.OneLine(task.ID)))
		finished[task.ID] = task.Mark.HasLanded()
	}

	next, _ := loop.Pick(tasks, nil)
	var lines []string
	for _, task := range tasks {
		lead := Pad(look.Badge(MarkBadge(task.Mark)), badgeWidth) + " "
		id := report.OneLine(task.ID)
		remark := report.OneLine(taskRemark(task, next.ID, aside, finished))
		// A task's id is never shortened, because people have to type it. If the ids are too wide for a column of their
		// own, each is shown in the remark after the task's title.
		if look.Width > 0 && idWidth > look.Width/4 {
			remark = look.join(id, remark)
		} else {
			lead += look.Paint(Faint, Pad(id, idWidth)) + "  "
		}
		if remark != "" {
			remark = "(" + remark + ")"
		}
		lines = append(lines, look.withRemark(lead, report.OneLine(task.Title), remark)...)
	}
	bar, words := look.Progress(loop.Count(tasks), min(look.Width/6, 16))
	s.print(append(lines, "", look.Cut(report.Join(" ", bar, words)))...)
}

// taskRemark explains a task's status, or returns "" if there is nothing to explain. The parameter `next` is the id of
// the task that the loop would pick next, and `finished` says for each id whether that task's work has landed.
func taskRemark(task loop.Task, next string, aside []loop.Aside, finished map[string]bool) string {
	if i := slices.IndexFunc(aside, func(a loop.Aside) bool { return a.Task == task.ID }); i >= 0 {
		return report.Join("; work kept at ", loop.Headline(aside[i].Reason), report.Ref(aside[i].Ref))
	}
	awaited := slices.DeleteFunc(slices.Clone(task.DependsOn), func(id string) bool { return finished[id] })
	switch {
	case task.ID == next:
		return "next"
	case task.Mark == loop.Open && len(awaited) > 0:
		return "waits for " + strings.Join(awaited, ", ")
	case task.Mark == loop.Provisional:
		return "committed; ticked once every gate is green"
	case task.Mark == loop.Awaiting:
		return "committed with no proof; `ralph tasks accept` ticks it"
	case task.Mark == loop.Blocked:
		return loop.Headline(task.Notes)
	}
	return ""
}

// Guardrails prints the lessons of a project.
func (s *Screen) Guardrails(guardrails []loop.Guardrail) {
	if len(guardrails) == 0 {
		s.print("No guardrails yet. Add one with `ralph guardrail add`.")
		return
	}
	look := s.Look()
	var lines []string
	for _, g := range guardrails {
		fields := []field{
			{label: "When", value: g.Trigger},
			{label: "Do", value: g.Instruction},
			{label: "After", value: g.AddedAfter},
		}
		fields = slices.DeleteFunc(fields, func(f field) bool { return f.value == "" || f.value == g.Title })
		lines = append(lines, "")
		lines = append(lines, look.Hang("", Bold, report.OneLine(g.Title))...)
		lines = append(lines, look.fields(fields)...)
	}
	s.print(lines[1:]...)
}

// LogLine prints one event of a loop's history. It prints nothing for an event that only ralph's own records need.
func (s *Screen) LogLine(e loop.Event) {
	if report.IsBookkeeping(e) {
		return
	}
	look := s.Look()
	layout := time.DateTime
	switch {
	case look.Width >= 100:
		layout = "Jan _2 15:04:05"
	case look.Width > 0:
		layout = time.TimeOnly
	}
	ink := Normal
	if tone := toneOf(e); tone != report.Neutral {
		ink = ToneBadge(tone).Ink
	} else if e.Began != nil {
		ink = Bold
	}
	s.print(look.Hang(look.Paint(Faint, e.At.Local().Format(layout))+"  ", ink, report.Describe(e))...)
}

func toneOf(e loop.Event) report.Tone {
	switch {
	case e.Judged != nil:
		return report.OutcomeTone(e.Judged.Outcome)
	case e.Ended != nil:
		return report.StatusTone(e.Ended.Status)
	case !report.IsTrouble(e):
		return report.Neutral
	case e.Ran != nil && !e.Ran.Ending.Kind.Transient():
		return report.Bad
	}
	return report.Doubt
}
