package tasks

import (
	"cmp"
	"slices"
	"strings"

	"ralph/loop"
)

// A section is a task under a "### Task N:" heading. Its status is in the
// heading's own box, or else in its steps, or else in a Status line.
type section struct {
	listing
	*block
	heading *line
	current loop.Mark
}

func hasTaskHeadings(src *source) bool {
	return slices.ContainsFunc(src.page().lines, func(l line) bool {
		_, _, sure := taskHeading(&l)
		return sure
	})
}

// taskHeading reads "Task 2.5: Title" or "Iteration 3: Title". The number is "" for any
// other line, and it is not sure of "Task 2 Title", which may as well be "Task 2 notes".
func taskHeading(l *line) (number, rest string, sure bool) {
	if l.level < 2 {
		return "", "", false
	}
	word, rest, _ := strings.Cut(title(strings.ReplaceAll(l.text, "**", "")), " ")
	if word = strings.ToLower(word); word != "task" && word != "iteration" {
		return "", "", false
	}
	end := strings.IndexAny(rest+" ", ":： ")
	number, rest = normal(rest[:end]), strings.TrimSpace(rest[end:])
	separated := rest == "" || strings.HasSuffix(number, ".") || strings.IndexAny(rest, ":：-–—([") == 0
	if !strings.ContainsAny(number, "0123456789") {
		return "", "", false
	}
	return strings.Trim(number, "#."), strings.TrimLeft(rest, ":：-–— "), separated
}

func readHeadings(src *source) (*document, error) {
	sections := newOutline(src.page())
	sections.bySections = true
	return sections.read(func(o *outline, lines []line) (*item, int) {
		head := &lines[0]
		number, rest, sure := taskHeading(head)
		if number == "" {
			return nil, 0
		}
		n := 1
		for ; n < len(lines) && (lines[n].level == 0 || lines[n].level > head.level); n++ {
			if _, _, another := taskHeading(&lines[n]); another {
				break
			}
		}
		if !sure && !slices.ContainsFunc(lines[:n], func(l line) bool { return l.mark != "" }) {
			return nil, 0
		}
		o.headings = o.headings.leave(head.level)
		it, written := o.start(lines[:n])
		if rest, it.parallel = strings.CutPrefix(rest, "[P] "); rest == "" {
			rest = title(head.text)
		}
		it.name, it.Title = number, rest
		it.aliases = []string{"iteration " + number}
		it.optional = cmp.Or(it.optional, whyOptional(head, rest))
		if strings.Contains(strings.ToLower(rest), "(optional)") {
			it.optional = `its title says "(optional)"`
		}
		// A Status line goes below the underline of a heading that has one.
		below := lines[1:n]
		end := head.end
		if len(below) > 0 && !below[0].afterBlank && underline(below[0].text) > 0 {
			end = below[0].end
		}
		s := &section{listing: written, block: readBlock(o.page, end, below, it), heading: head}
		s.current = cmp.Or(s.boxMark(head), s.stepsMark(), it.stated, loop.Open)
		it.entry = s
		it.settle(s.current)
		return it, n
	}), nil
}

func (s *section) mark(mark loop.Mark) []splice {
	switch {
	case s.heading.mark != "":
		return append(s.markBox(s.heading, mark), s.restate(mark)...)
	case len(s.boxes) == 0:
		return s.state(mark)
	}
	splices := s.restate(mark)
	if s.current == mark {
		return splices
	}
	// Finished steps keep their ticks, unless it is the finished task that is taken back.
	for _, box := range s.boxes {
		if box.mark != loop.Done || s.current == loop.Done {
			if splices = append(splices, s.setBox(box, mark)...); mark == loop.Blocked {
				break
			}
		}
	}
	return splices
}

func (s *section) adopt(edited entry, status bool) []splice {
	from, ok := edited.(*section)
	if !ok {
		return nil
	}
	splices := s.adoptNotes(from.block, status)
	if status || s.heading.mark != "" && s.heading.mark != loop.Done {
		splices = append(splices, s.adoptBoxes(from.block)...)
	}
	return splices
}
