package tasks

import (
	"slices"
	"strings"

	"ralph/loop"
)

// A block is the Markdown that describes one task, below its title.
type block struct {
	*page
	// statusAt is the offset at which a new Status line is inserted, and notesAt is the offset for new notes.
	statusAt, notesAt int
	// status is the block's first "Status:" line, or nil if the block has none. statusLineMark is the mark that this
	// line gives to the task.
	status         *field
	statusLineMark loop.Mark
	notes          []field
	// boxes holds the lines with the checkboxes of the task's steps. Checkboxes in notes are not steps.
	boxes []*line
}

// readBlock reads the lines that describe a task, and adds their body, notes and fields to the item. statusAt is the
// offset at which a new Status line would be inserted.
func readBlock(p *page, statusAt int, lines []line, it *item) *block {
	b := &block{page: p, statusAt: statusAt, notesAt: statusAt}
	var requirements, progress strings.Builder
	var body, notes []string
	bodyStart := 0
	for i := 0; i < len(lines); {
		f, isField := fieldAt(lines[i:])
		end := i + max(len(f.lines), 1)
		if isField && (f.name == fieldNotes || f.name == fieldStatus && b.status == nil) {
			note := b.addProgressField(f)
			notes = append(notes, note)
			progress.WriteString(oneLine(p.rawText(f.lines)) + "\n")
			body = append(body, p.promptText(lines[bodyStart:i]))
			bodyStart, i = end, end
			continue
		}

		if isField {
			it.readField(p, f)
		}
		for ; i < end; i++ {
			l := &lines[i]
			if l.mark != "" {
				b.boxes = append(b.boxes, l)
				requirements.WriteString("[]")
				progress.WriteString(string(l.mark) + "\n")
			}
			requirements.WriteString(l.content() + "\n")
		}
	}
	if len(lines) > 0 {
		b.notesAt = lines[len(lines)-1].end
	}
	body = append(body, p.promptText(lines[bodyStart:]))

	it.Body = paragraphs(append([]string{it.Body}, body...)...)
	it.Notes = paragraphs(append([]string{it.Notes}, notes...)...)
	// it.requirements is a fingerprint of what the task asks for, and it ignores indentation. But indenting a line can
	// move that line into another field. To detect such an edit, the parsed values of the Verify, dependency and Files
	// fields are added to the fingerprint.
	values := slices.Concat(it.Verify, it.dependencyNames, it.Files)
	it.requirements += "\x00" + requirements.String() + strings.Join(values, "\x00")
	it.progress += progress.String()
	if b.status != nil {
		it.statusLineMark = b.statusLineMark
	}
	return b
}

// addProgressField records a Notes field or the Status line, and returns the text that it adds to the task's notes.
// The only text that a Status line adds is the reason after "blocked".
func (b *block) addProgressField(f field) (note string) {
	if f.name == fieldNotes {
		b.notes = append(b.notes, f)
		return strings.TrimSpace(f.value + "\n" + b.promptText(f.lines[1:]))
	}
	b.status = &f
	b.statusLineMark = markOf(f.value)
	if b.statusLineMark != loop.Blocked {
		return ""
	}
	_, remark := splitStatus(f.value)
	return strings.Trim(remark, " :,-–—")
}

func (it *item) readField(p *page, f field) {
	if f.name == fieldVerify {
		it.Verify = append(it.Verify, f.commands(p)...)
	}
	for _, value := range f.values() {
		switch f.name {
		case fieldDependsOn:
			it.dependencyNames = append(it.dependencyNames, dependencyNamesIn(value)...)
		case fieldDependencies:
			isLibrary := func(name string) bool { return !namesATask(name) }
			it.dependencyNames = append(it.dependencyNames, slices.DeleteFunc(dependencyNamesIn(value), isLibrary)...)
		case fieldFiles:
			it.Files = append(it.Files, pathsIn(value)...)
		}
	}
}

// setMark sets the task's status, starting from `boxed`, which is the status that its checkboxes show. If they show an
// open task, a "Status:" line can still make it blocked or skipped, but not done. An optional task that is still open
// becomes skipped.
func (it *item) setMark(boxed loop.Mark) {
	it.Mark = boxed
	if boxed == loop.Open && (it.statusLineMark == loop.Blocked || it.statusLineMark == loop.Skipped) {
		it.Mark = it.statusLineMark
	}
	if it.Mark == loop.Open && it.skipReason != "" {
		it.Mark = loop.Skipped
	}
}

// boxMark returns the status of a task whose own checkbox is on the line `own`. A ticked task with an open step is
// treated as open.
func (b *block) boxMark(own *line) loop.Mark {
	if own.mark == loop.Done && slices.ContainsFunc(b.boxes, func(box *line) bool { return box.mark == loop.Open }) {
		return loop.Open
	}
	return own.mark
}

// markBox returns the text edits that set a task's own checkbox, on the line `own`, to the given status. Ticking the
// task also ticks its open steps.
func (b *block) markBox(own *line, mark loop.Mark) []splice {
	splices := b.setBox(own, mark)
	for _, box := range b.boxes {
		if mark == loop.Done && box.mark == loop.Open {
			splices = append(splices, b.setBox(box, mark)...)
		}
	}
	return splices
}

// stepsMark returns the status that a task gets from the checkboxes of its steps, or "" if it has no steps. One blocked
// step blocks the task.
func (b *block) stepsMark() loop.Mark {
	for _, mark := range []loop.Mark{loop.Blocked, loop.Open, loop.Skipped, loop.Done} {
		if slices.ContainsFunc(b.boxes, func(box *line) bool { return box.mark == mark }) {
			return mark
		}
	}
	return ""
}

// updateStatusLine returns the text edit that makes the task's Status line show the given status. It returns nil if the
// task has no Status line, or if the line shows that status already.
func (b *block) updateStatusLine(mark loop.Mark) []splice {
	if b == nil || b.status == nil || b.statusLineMark == mark {
		return nil
	}
	word, _ := defaultWord(mark)
	status, remark := splitStatus(b.status.value)
	return b.setStatus(inCaseOf(status, word) + remark)
}

// writeStatusLine is like [block.updateStatusLine], but adds a missing Status line unless the mark is open.
func (b *block) writeStatusLine(mark loop.Mark) []splice {
	if b.status != nil || mark == loop.Open {
		return b.updateStatusLine(mark)
	}
	return b.setStatus(string(mark))
}

func (b *block) setStatus(value string) []splice {
	if b.status == nil {
		eol := newline(b.text)
		return []splice{{b.file, span{b.statusAt, b.statusAt}, eol + eol + "**Status:** " + value}}
	}
	if b.status.value == "" {
		value = " " + value
	}
	return []splice{{b.file, span{b.status.valueStart, b.status.valueStart + len(b.status.value)}, value}}
}

// copyNotes returns the text edits that copy the notes from an edited version of the block into this block. If
// withStatus is true, they also copy the Status line.
func (b *block) copyNotes(from *block, withStatus bool) []splice {
	if b == nil || from == nil {
		return nil
	}
	var splices []splice
	if withStatus && b.status != nil && from.status != nil && b.status.value != from.status.value {
		splices = b.setStatus(from.status.value)
	}

	eol := newline(b.text)
	for i, note := range from.notes {
		text := reindent(from.rawText(note.lines), "", "", eol)
		if i < len(b.notes) {
			old := b.notes[i].lines
			splices = append(splices, splice{b.file, span{old[0].start, old[len(old)-1].end}, text})
			continue
		}
		if note.lines[0].afterBlank {
			text = eol + text
		}
		splices = append(splices, splice{b.file, span{b.notesAt, b.notesAt}, eol + text})
	}
	return splices
}

// copyBoxes returns the text edits that copy the checkboxes of the steps from an edited version of the block. Steps are
// matched by their text.
func (b *block) copyBoxes(from *block) []splice {
	if b == nil || from == nil {
		return nil
	}
	var splices []splice
	boxes := newQueueSet(from.boxes, (*line).content)
	for _, box := range b.boxes {
		if other, ok := boxes.pop(box.content()); ok {
			splices = append(splices, b.setBox(box, other.mark)...)
		}
	}
	return splices
}
