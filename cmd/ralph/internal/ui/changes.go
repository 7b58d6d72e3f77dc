package ui

import (
	"fmt"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"ralph/loop"
	"ralph/loop/report"
)

// Diff returns the lines of a diff, in colour where that can be shown.
func (l Look) Diff(diff []report.DiffLine) []string {
	inks := map[report.Tone]Ink{report.Good: Green, report.Bad: Red, report.Neutral: Cyan}
	lines := make([]string, len(diff))
	for i, line := range diff {
		lines[i] = line.Text
		if ink, ok := inks[line.Tone]; ok {
			lines[i] = l.Paint(ink, line.Text)
		}
	}
	return lines
}

// Diff prints the diff of one file.
func (s *Screen) Diff(text string) { s.print(s.Look().Diff(report.DiffLines(text))...) }

// Diffstat prints each changed file with its numbers of added and removed lines, and then the totals for all the files.
func (s *Screen) Diffstat(files []report.File) {
	const widest = 60
	look := s.Look()
	width := 0
	for _, file := range files {
		width = max(width, min(ansi.StringWidth(report.OneLine(file.Path)), widest))
	}

	sum := loop.Stat{Files: len(files)}
	var lines []string
	for _, file := range files {
		added := look.Paint(Green, fmt.Sprint("+", file.Insertions))
		removed := look.Paint(Red, fmt.Sprint("-", file.Deletions))
		lines = append(lines, Pad(report.OneLine(file.Path), width)+"  "+added+" "+removed)
		sum.Insertions += file.Insertions
		sum.Deletions += file.Deletions
	}
	s.print(append(lines, look.Paint(Faint, report.Diffstat(sum)))...)
}

// Work returns the lines that show all that a report says about one task, including the task's diff.
func (l Look) Work(w report.Work) []string {
	const labelWidth = 18
	standing := l.Paint(ToneBadge(w.Standing.Tone()).Ink, report.Join(", ", string(w.Standing), string(w.Proof)))
	lines := append(l.Hang("", Bold, w.Name()), standing+"  "+l.Paint(Faint, w.Facts()), "")

	details := w.Details()
	if w.Summary != "" {
		said := strings.FieldsFunc(report.Clean(w.Summary), func(r rune) bool { return r == '\n' })
		details = append(details, report.Detail{Label: "The agent said", Lines: said})
	}
	for _, detail := range details {
		label := l.Paint(Faint, detail.Label)
		for _, line := range detail.Lines {
			lines = append(lines, l.Hang(Pad(label, labelWidth), Normal, line)...)
			label = ""
		}
	}

	for _, patch := range w.Patches {
		lines = append(lines, "", l.Paint(Bold, report.OneLine(patch.Path)))
		for _, line := range l.Diff(patch.Lines()) {
			lines = append(lines, strings.ReplaceAll(line, "\t", "    "))
		}
	}
	if w.LacksSomeDiff() {
		note := "That is not the whole diff. `" + report.OneLine(w.DiffCommand()) + "` has the rest."
		lines = append(lines, "", l.Paint(Faint, note))
	}
	return lines
}
