package tasks

import (
	"slices"

	"github.com/charmbracelet/x/ansi"

	"ralph/loop"
	"ralph/loop/jsontext"
	"ralph/loop/lazy"
)

// An Omission is something in a list that a loop will not work on.
type Omission struct {
	// Text is the title of the task or line that is left out.
	Text string `json:"text"`
	// Why completes the sentence "It is left out, because".
	Why string `json:"why"`
}

func (o Omission) String() string {
	return jsontext.Of(o.Text) + " is left out, because " + o.Why + "."
}

// Omissions returns the skipped tasks, and everything else that looks like work but is not a task. Every entry of
// [List.Manual] is among them. Tasks outside the chosen group are not.
func (l *List) Omissions() []Omission { return slices.Clone(l.omissions) }

func omissionsOf(doc *document) []Omission {
	var skipped []Omission
	for _, it := range doc.items {
		switch {
		case it.Mark != loop.Skipped || it.outsideGroup:
		case it.skipReason != "":
			skipped = append(skipped, Omission{it.Title, it.skipReason})
		default:
			skipped = append(skipped, Omission{it.Title, "it is marked as skipped"})
		}
	}
	return slices.Concat(skipped, doc.omitted)
}

// taskLookalike matches a line that looks like open work but is not a checkbox. That is a box with no list marker, a
// box that is escaped, bold, drawn or in a table, or a word such as TODO in place of a box.
var taskLookalike = lazy.Regexp(`^[*_>\s-]*(` +
	`(\\?\[ ?\\?\]|\( \)|［[ 　]?］|\[(?i:o|to ?do|wip|open|pending|doing|in.?progress|blocked)\])[*_:]*\s+\S` +
	`|[☐□⬜🔲]|TODO:|\|(.*\|)?\s*(- )?(\[ \]|[☐□⬜🔲]))`)

func (l *line) looksLikeTask() bool {
	if l.mark != "" || l.literal && l.role != roleIndentedCode {
		return false
	}
	// A real checkbox also counts here if the parser has missed it, because it is indented as code or comes after
	// colour codes that were pasted from a terminal. Such codes are removed first.
	text := ansi.Strip(l.text)
	return startsWithCheckbox(text) || !l.literal && taskLookalike().MatchString(text)
}

// noteOutside adds an [Omission] to the document if a line belongs to no task but looks like work.
func (o *outline) noteOutside(l *line) {
	number, _, _ := taskHeading(l)
	switch {
	case l.text == "":
	case l.mark == loop.Open || l.mark == loop.Skipped && l.starred:
		why := "it is outside the tasks"
		if heading := o.excludingHeading(); heading != nil {
			why = "it is under the heading " + jsontext.Of(cleanTitle(heading.text))
		}
		o.addManualCheck(l, why)
	case l.looksLikeTask():
		o.addManualCheck(l, notACheckbox)
	case l.level > 0 && !o.bySections && o.excludingHeading() != nil:
		o.excludedHeadings = append(o.excludedHeadings, l)
	case number != "" && o.bySections:
		o.omit(l, "it has neither a box nor a colon after its number")
	}
}

var phaseName = lazy.Regexp(`(?i)^phase \d+(\.\d+)*`)

// noteUnlistedPhases records an omission for each heading such as "Phase 3" that describes a phase for which the list
// has no checkbox.
func (o *outline) noteUnlistedPhases() {
	if len(o.excludedHeadings) == 0 {
		return
	}
	listed := map[string]bool{}
	for _, it := range o.doc.items {
		listed[phaseName().FindString(it.Title)] = true
	}
	for _, heading := range o.excludedHeadings {
		if phase := phaseName().FindString(heading.text); phase != "" && !listed[phase] {
			o.addManualCheck(heading, "the list of phases has no box for it")
		}
	}
}

// noteInside records an omission for each line below a task's title that looks like work but will not be done as part
// of that task, such as a skipped step. It records nothing if the whole task is skipped.
func (o *outline) noteInside(it *item, lines []line) {
	for i := range lines {
		switch l := &lines[i]; {
		case it.Mark == loop.Skipped || l.text == "":
		case l.mark == loop.Skipped:
			o.omit(l, "it is an optional or skipped step")
		case l.mark == loop.Open && it.Mark == loop.Done:
			o.addManualCheck(l, "it is in the notes of a finished task")
		case l.looksLikeTask():
			o.addManualCheck(l, notACheckbox)
		}
	}
}

const notACheckbox = `it does not start with "- [ ]", or is indented as code`

// addManualCheck records that a person must check what a line of the list asks for. It also adds an [Omission] for the
// line, with the reason `why`.
func (o *outline) addManualCheck(l *line, why string) {
	o.doc.manual = append(o.doc.manual, cleanTitle(l.text))
	o.omit(l, why)
}

func (o *outline) omit(l *line, why string) {
	o.doc.omitted = append(o.doc.omitted, Omission{cleanTitle(l.text), why})
}
