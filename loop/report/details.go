package report

import (
	"fmt"
	"strings"

	"ralph/loop"
)

// File is one file that a task has changed.
type File struct {
	Path       string `json:"path"`
	Insertions int    `json:"insertions"`
	Deletions  int    `json:"deletions"`
}

// String gives the file with the size of its change.
func (f File) String() string { return fmt.Sprintf("%s +%d -%d", f.Path, f.Insertions, f.Deletions) }

// Patch holds the diff of one file, or only the start of the diff if that is long.
type Patch struct {
	Path, Text string
	// IsCut says that Text is not the whole diff.
	IsCut bool
}

// DiffLine is a line of a diff, with the [Tone] that decides its colour.
type DiffLine struct {
	Text string
	Tone Tone
}

// DiffLines splits a diff into lines that are safe to print. Context lines have no tone.
func DiffLines(diff string) []DiffLine {
	var lines []DiffLine
	isInHunk := false
	for line := range strings.Lines(Clean(strings.ReplaceAll(diff, "\r\n", "\n"))) {
		isInHunk = isInHunk && !strings.HasPrefix(line, "diff --git ") || strings.HasPrefix(line, "@@")
		one := DiffLine{Text: strings.TrimSuffix(line, "\n")}
		switch {
		case !isInHunk, line[0] == '@':
			one.Tone = Neutral
		case line[0] == '+':
			one.Tone = Good
		case line[0] == '-':
			one.Tone = Bad
		}
		lines = append(lines, one)
	}
	return lines
}

// Lines returns the lines of the diff without git's header. If the diff has no hunks, it returns the header's lines.
func (p Patch) Lines() []DiffLine {
	if _, hunks, ok := strings.Cut(p.Text, "\n@@"); ok {
		return DiffLines("@@" + hunks)
	}
	return DiffLines(p.Text)
}

// Detail is a labelled group of facts about a task, such as its doubts. Every format of the report shows the same
// details.
type Detail struct {
	Label string
	// Lines holds one line for each fact, with no control characters. Text between backticks is to be shown as code.
	Lines []string
	// IsCode says that each whole line is to be shown as code.
	IsCode bool
}

// maxFilesShown is the most changed files that the report lists for one task.
const maxFilesShown = 30

// Details returns the facts that a person needs in order to decide what to do with a task, such as its doubts and its
// proof. They are in the order in which the person needs them.
func (w Work) Details() []Detail {
	var details []Detail
	add := func(label string, isCode bool, lines ...string) {
		detail := Detail{Label: label, IsCode: isCode}
		for _, line := range lines {
			if line = OneLine(line); line != "" {
				detail.Lines = append(detail.Lines, line)
			}
		}
		if len(detail.Lines) > 0 {
			details = append(details, detail)
		}
	}
	if w.Question != "" {
		add("Question", false, w.Question)
	} else {
		add("Why", false, w.Reason)
	}
	add("Added", false, w.Added)
	add("Doubts", false, w.Doubts...)
	add("Proof", false, w.Evidence())
	if w.Proof != loop.Proven && w.Proof != loop.Tested {
		add("Red without it", true, w.Shown.Fixed...)
	}
	add("Gates", false, each(w.Gates, func(g loop.GateResult) string {
		return code(g.Command) + " " + GateVerdict(g)
	})...)
	add("Critic", false, criticVerdict(w.Critique))
	if w.Critique != nil {
		add("Criteria", false, each(w.Critique.Criteria, loop.Verdict.String)...)
	}
	add("Outside the task", false, outsideTask(&w)...)
	add("Assumed", false, w.Assumed...)
	add("You said", false, w.Told...)
	add("Denied", false, w.Denied...)
	add("New dependencies", true, w.NewDependencies...)
	add("Files", true, w.fileLines()...)
	add("Commit", true, Short(w.Commit))
	add("Work kept at", true, w.Ref)
	return details
}

func (w Work) fileLines() []string {
	lines := each(w.ChangedFiles[:min(len(w.ChangedFiles), maxFilesShown)], File.String)
	if more := len(w.ChangedFiles) - len(lines); more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return lines
}

// Commands returns the ralph commands with which a person can act on the task, such as answering its question or
// dropping it.
func (w Work) Commands() []string {
	switch {
	case w.ID == loop.ReviewTask, w.ID == loop.RepairTask, w.isFinal:
		return nil
	case w.Question != "":
		return []string{TaskCommand("answer", w.ID, "'ANSWER'")}
	case w.Standing == Stuck:
		return []string{TaskCommand("answer", w.ID, "'ADVICE'"), TaskCommand("accept", w.ID)}
	case w.Standing == Awaiting:
		return []string{TaskCommand("accept", w.ID), TaskCommand("redo", w.ID, "'WHY'"), TaskCommand("drop", w.ID)}
	case w.Commit != "":
		return []string{TaskCommand("redo", w.ID, "'WHY'"), TaskCommand("drop", w.ID)}
	}
	return nil
}

// DiffCommand returns the `ralph diff` command line that shows the task's whole change.
func (w Work) DiffCommand() string {
	return strings.Replace(TaskCommand("diff", w.ID), " tasks", "", 1)
}

func each[T any](items []T, word func(T) string) []string {
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = word(item)
	}
	return words
}
