package tasks

import (
	"slices"

	"github.com/charmbracelet/x/ansi"

	"ralph/loop"
)

// An Omission is something in a list that a loop will not work on.
type Omission struct {
	// Text is its title, and Why completes the sentence "It is left out, because".
	Text string `json:"text"`
	Why  string `json:"why"`
}

func (o Omission) String() string { return quote(o.Text) + " is left out, because " + o.Why + "." }

// Omissions returns the skipped tasks, and whatever else looks like work but is
// no task. It includes all of [List.Manual].
func (l *List) Omissions() []Omission { return slices.Clone(l.omissions) }

func omissionsOf(doc *document) []Omission {
	var skipped []Omission
	for _, it := range doc.items {
		switch {
		case it.Mark != loop.Skipped || it.outside:
		case it.optional != "":
			skipped = append(skipped, Omission{it.Title, it.optional})
		default:
			skipped = append(skipped, Omission{it.Title, "it is marked as skipped"})
		}
	}
	return slices.Concat(skipped, doc.omitted)
}

// taskLookalike matches the signs of open work that are no checkbox: a box with no list
// marker, a box that is escaped, bold, drawn or in a table, and a word in place of a box.
var taskLookalike = pattern(`^[*_>\s-]*(` +
	`(\\?\[ ?\\?\]|\( \)|［[ 　]?］|\[(?i:o|to ?do|wip|open|pending|doing|in.?progress|blocked)\])[*_:]*\s+\S` +
	`|[☐□⬜🔲]|TODO:|\|(.*\|)?\s*(- )?(\[ \]|[☐□⬜🔲]))`)

func (l *line) looksLikeTask() bool {
	if l.mark != "" || l.literal && l.role != roleIndentedCode {
		return false
	}
	// Colour codes that were pasted from a terminal hide a list marker, and so does the indentation of code.
	text := ansi.Strip(l.text)
	return startsWithCheckbox(text) || !l.literal && taskLookalike().MatchString(text)
}

// noteOutside records a line that belongs to no task, if it looks like one.
func (o *outline) noteOutside(l *line) {
	number, _, _ := taskHeading(l)
	switch {
	case l.text == "":
	case l.mark == loop.Open || l.mark == loop.Skipped && l.starred:
		why := "it is outside the tasks"
		if heading := o.aside(); heading != nil {
			why = "it is under the heading " + quote(title(heading.text))
		}
		o.leaveToPerson(l, why)
	case l.looksLikeTask():
		o.leaveToPerson(l, notACheckbox)
	case l.level > 0 && !o.bySections && o.aside() != nil:
		o.details = append(o.details, l)
	case number != "" && o.bySections:
		o.omit(l, "it has neither a box nor a colon after its number")
	}
}

var phaseName = pattern(`(?i)^phase \d+(\.\d+)*`)

// noteUnlistedPhases records the phases that a roadmap describes but has left out of its list.
func (o *outline) noteUnlistedPhases() {
	if len(o.details) == 0 {
		return
	}
	listed := map[string]bool{}
	for _, it := range o.doc.items {
		listed[phaseName().FindString(it.Title)] = true
	}
	for _, heading := range o.details {
		if phase := phaseName().FindString(heading.text); phase != "" && !listed[phase] {
			o.leaveToPerson(heading, "the list of phases has no box for it")
		}
	}
}

// noteInside records the lines below a task's title that look like work and that the task does not cover.
func (o *outline) noteInside(it *item, lines []line) {
	for i := range lines {
		switch l := &lines[i]; {
		case it.Mark == loop.Skipped || l.text == "":
		case l.mark == loop.Skipped:
			o.omit(l, "it is an optional or skipped step")
		case l.mark == loop.Open && it.Mark == loop.Done:
			o.leaveToPerson(l, "it is in the notes of a finished task")
		case l.looksLikeTask():
			o.leaveToPerson(l, notACheckbox)
		}
	}
}

const notACheckbox = `it does not start with "- [ ]", or is indented as code`

// leaveToPerson omits a line, and makes it a manual check.
func (o *outline) leaveToPerson(l *line, why string) {
	o.doc.manual = append(o.doc.manual, title(l.text))
	o.omit(l, why)
}

func (o *outline) omit(l *line, why string) {
	o.doc.omitted = append(o.doc.omitted, Omission{title(l.text), why})
}
