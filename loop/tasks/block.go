package tasks

import (
	"slices"
	"strings"

	"ralph/loop"
)

// A block is the Markdown that describes one task, below its title.
type block struct {
	*page
	// head is where a new Status line goes, and end where new notes go.
	head, end int
	status    *field
	notes     []field
	boxes     []*line
	stated    loop.Mark
}

// readBlock reads lines, which follow offset head, into it.
func readBlock(p *page, head int, lines []line, it *item) *block {
	b := &block{page: p, head: head, end: head}
	var terms, progress strings.Builder
	var body, notes []string
	from := 0
	for i := 0; i < len(lines); {
		f, ok := fieldAt(lines[i:])
		n := max(len(f.lines), 1)
		if ok && (f.name == fieldNotes || f.name == fieldStatus && b.status == nil) {
			if f.name == fieldStatus {
				b.status, b.stated = &f, markOf(f.value)
				if _, remark := splitStatus(f.value); b.stated == loop.Blocked {
					notes = append(notes, strings.Trim(remark, " :,-–—"))
				}
			} else {
				b.notes = append(b.notes, f)
				notes = append(notes, strings.TrimSpace(f.value+"\n"+p.plain(f.lines[1:])))
			}
			progress.WriteString(squeeze(p.source(f.lines)) + "\n")
			body, from = append(body, p.plain(lines[from:i])), i+n
			i += n
			continue
		}
		if ok {
			it.readField(p, f)
		}
		for ; n > 0; i, n = i+1, n-1 {
			l := &lines[i]
			if l.mark != "" {
				b.boxes = append(b.boxes, l)
				terms.WriteString("[]")
				progress.WriteString(string(l.mark) + "\n")
			}
			terms.WriteString(l.gist() + "\n")
		}
	}
	if len(lines) > 0 {
		b.end = lines[len(lines)-1].end
	}
	it.Body = paragraphs(append([]string{it.Body}, append(body, p.plain(lines[from:]))...)...)
	it.Notes = paragraphs(append([]string{it.Notes}, notes...)...)
	// What a line means can hang on its layout, so the meaning is part of the terms.
	it.terms += "\x00" + terms.String() + strings.Join(slices.Concat(it.Verify, it.needs, it.Files), "\x00")
	it.progress += progress.String()
	if b.status != nil {
		it.stated = b.stated
	}
	return b
}

func (it *item) readField(p *page, f field) {
	if f.name == fieldVerify {
		it.Verify = append(it.Verify, f.commands(p)...)
	}
	for _, value := range f.values() {
		switch f.name {
		case fieldNeeds:
			it.needs = append(it.needs, references(value)...)
		case fieldDependencies:
			isLibrary := func(name string) bool { return !namesATask(name) }
			it.needs = append(it.needs, slices.DeleteFunc(references(value), isLibrary)...)
		case fieldFiles:
			it.Files = append(it.Files, paths(value)...)
		}
	}
}

// settle sets the mark of a task whose boxes say boxed. A Status line can hold
// an open task back, but only the boxes can say that it is done.
func (it *item) settle(boxed loop.Mark) {
	it.Mark = boxed
	if boxed == loop.Open && (it.stated == loop.Blocked || it.stated == loop.Skipped) {
		it.Mark = it.stated
	}
	if it.Mark == loop.Open && it.optional != "" {
		it.Mark = loop.Skipped
	}
}

// boxMark is the mark of a task with a box of its own. A ticked box with an open box below it is open.
func (b *block) boxMark(own *line) loop.Mark {
	if own.mark == loop.Done && slices.ContainsFunc(b.boxes, func(box *line) bool { return box.mark == loop.Open }) {
		return loop.Open
	}
	return own.mark
}

// markBox gives a task's own box a mark. To tick it is to tick its open steps too.
func (b *block) markBox(own *line, mark loop.Mark) []splice {
	splices := b.setBox(own, mark)
	for _, box := range b.boxes {
		if mark == loop.Done && box.mark == loop.Open {
			splices = append(splices, b.setBox(box, mark)...)
		}
	}
	return splices
}

// stepsMark is the mark that the steps add up to, or "" if there are none.
func (b *block) stepsMark() loop.Mark {
	for _, mark := range []loop.Mark{loop.Blocked, loop.Open, loop.Skipped, loop.Done} {
		if slices.ContainsFunc(b.boxes, func(box *line) bool { return box.mark == mark }) {
			return mark
		}
	}
	return ""
}

// restate keeps the Status line, if there is one, in step with mark.
func (b *block) restate(mark loop.Mark) []splice {
	if b == nil || b.status == nil || b.stated == mark {
		return nil
	}
	word, _ := defaultWord(mark)
	status, remark := splitStatus(b.status.value)
	return b.setStatus(inCaseOf(status, word) + remark)
}

// state is restate, but adds a Status line where there is none.
func (b *block) state(mark loop.Mark) []splice {
	if b.status != nil || mark == loop.Open {
		return b.restate(mark)
	}
	return b.setStatus(string(mark))
}

func (b *block) setStatus(value string) []splice {
	if b.status == nil {
		eol := newline(b.text)
		return []splice{{b.file, span{b.head, b.head}, eol + eol + "**Status:** " + value}}
	}
	if b.status.value == "" {
		value = " " + value
	}
	return []splice{{b.file, span{b.status.at, b.status.at + len(b.status.value)}, value}}
}

// adoptNotes takes over the notes of an edited copy, and its Status line if asked.
func (b *block) adoptNotes(from *block, status bool) []splice {
	if b == nil || from == nil {
		return nil
	}
	var splices []splice
	if status && b.status != nil && from.status != nil && b.status.value != from.status.value {
		splices = b.setStatus(from.status.value)
	}
	eol := newline(b.text)
	for i, note := range from.notes {
		text := reindent(from.source(note.lines), "", "", eol)
		if i < len(b.notes) {
			old := b.notes[i].lines
			splices = append(splices, splice{b.file, span{old[0].start, old[len(old)-1].end}, text})
			continue
		}
		if note.lines[0].afterBlank {
			text = eol + text
		}
		splices = append(splices, splice{b.file, span{b.end, b.end}, eol + text})
	}
	return splices
}

// adoptBoxes takes over the marks of the boxes that an edited copy still has.
func (b *block) adoptBoxes(from *block) []splice {
	if b == nil || from == nil {
		return nil
	}
	var splices []splice
	boxes := queues(from.boxes, (*line).gist)
	for _, box := range b.boxes {
		if other, ok := boxes.pop(box.gist()); ok {
			splices = append(splices, b.setBox(box, other.mark)...)
		}
	}
	return splices
}
