package tasks

import (
	"cmp"
	"slices"
	"strings"

	"ralph/loop"
)

// A section is a task under a "### Task N:" heading. Its status comes from the checkbox in the heading. If the heading
// has none, the status comes from the checkboxes of the steps, or, if there are no steps, from a Status line.
type section struct {
	taskText
	*block
	heading *line
	// current is the status that the section's checkboxes or Status line show. The task's final status can differ,
	// because [item.setMark] may turn an open task into a blocked or skipped one.
	current loop.Mark
}

func hasTaskHeadings(src *source) bool {
	return slices.ContainsFunc(src.page().lines, func(l line) bool {
		_, _, sure := taskHeading(&l)
		return sure
	})
}

// taskHeading reads a heading such as "Task 2.5: Title" or "Iteration 3: Title". The number is "" for any other line.
// The result `sure` is false if no punctuation follows the number, because "Task 2 Title" cannot be told from "Task 2
// notes".
func taskHeading(l *line) (number, rest string, sure bool) {
	if l.level < 2 {
		return "", "", false
	}
	word, rest, _ := strings.Cut(cleanTitle(strings.ReplaceAll(l.text, "**", "")), " ")
	word = strings.ToLower(word)
	if word != "task" && word != "iteration" {
		return "", "", false
	}
	end := strings.IndexAny(rest+" ", ":： ")
	number = normalize(rest[:end])
	rest = strings.TrimSpace(rest[end:])
	separated := rest == "" || strings.HasSuffix(number, ".") || strings.IndexAny(rest, ":：-–—([") == 0
	if !strings.ContainsAny(number, "0123456789") {
		return "", "", false
	}
	return strings.Trim(number, "#."), strings.TrimLeft(rest, ":：-–— "), separated
}

func readHeadings(src *source) (*document, error) {
	sections := newOutline(src.page())
	sections.bySections = true
	return sections.read(readSection), nil
}

// readSection reads the task whose heading is lines[0]. It returns the task and the number of lines that belong to it,
// or nil and 0 if lines[0] is not a task's heading.
func readSection(o *outline, lines []line) (*item, int) {
	head := &lines[0]
	number, title, sure := taskHeading(head)
	if number == "" {
		return nil, 0
	}
	n := 1
	for ; n < len(lines) && (lines[n].level == 0 || lines[n].level > head.level); n++ {
		if _, _, another := taskHeading(&lines[n]); another {
			break
		}
	}
	if !sure && !hasCheckbox(lines[:n]) {
		return nil, 0
	}

	o.headings = o.headings.leave(head.level)
	it, written := o.newItem(lines[:n])
	title, it.parallel = strings.CutPrefix(title, "[P] ")
	if title == "" {
		title = cleanTitle(head.text)
	}
	it.givenID = number
	it.Title = title
	it.aliases = []string{"iteration " + number}
	it.skipReason = cmp.Or(it.skipReason, skipReasonOf(head, title))
	if strings.Contains(strings.ToLower(title), "(optional)") {
		it.skipReason = `its title says "(optional)"`
	}

	// A new "Status:" line would be inserted right below the task's heading. If the heading is underlined with "===" or
	// "---", the line goes below that underline.
	below := lines[1:n]
	statusAt := head.end
	if len(below) > 0 && !below[0].afterBlank && underlineLevel(below[0].text) > 0 {
		statusAt = below[0].end
	}
	body := readBlock(o.page, statusAt, below, it)
	s := &section{taskText: written, block: body, heading: head}
	s.current = cmp.Or(s.boxMark(head), s.stepsMark(), it.statusLineMark, loop.Open)
	it.entry = s
	it.setMark(s.current)
	return it, n
}

func (s *section) mark(mark loop.Mark) []splice {
	switch {
	case s.heading.mark != "":
		return append(s.markBox(s.heading, mark), s.updateStatusLine(mark)...)
	case len(s.boxes) == 0:
		return s.writeStatusLine(mark)
	}
	splices := s.updateStatusLine(mark)
	if s.current == mark {
		return splices
	}
	for _, box := range s.boxes {
		// A ticked step stays ticked, except when a finished task is being changed back to an unfinished status.
		if box.mark == loop.Done && s.current != loop.Done {
			continue
		}
		splices = append(splices, s.setBox(box, mark)...)
		if mark == loop.Blocked {
			break // One blocked step is enough to block the task.
		}
	}
	return splices
}

func (s *section) copyProgress(edited entry, withStatus bool) []splice {
	from, ok := edited.(*section)
	if !ok {
		return nil
	}
	splices := s.copyNotes(from.block, withStatus)
	// Copying the steps' checkboxes from the edited task can change the task's status, so it needs withStatus. The
	// exception is a task whose heading has an unticked checkbox, because that checkbox then decides the status.
	if withStatus || s.heading.mark != "" && s.heading.mark != loop.Done {
		splices = append(splices, s.copyBoxes(from.block)...)
	}
	return splices
}
