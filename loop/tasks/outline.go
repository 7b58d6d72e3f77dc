package tasks

import (
	"slices"
	"strings"

	"ralph/loop"
	"ralph/loop/jsontext"
)

// An outline reads the parts of a Markdown list that are outside its tasks: the headings, and the text between tasks.
type outline struct {
	*page
	doc      *document
	headings headingPath
	// title is the page's level 1 heading, or nil if the page has none or several. The word "optional" in that heading
	// does not make tasks optional.
	title *line
	// hasListHeading reports that the tasks are under a heading such as "Tasks".
	hasListHeading bool
	// bySections reports that each task is a "### Task N:" section, and not a checkbox.
	bySections bool
	// excludedHeadings holds the headings of the sections whose checkboxes are not tasks, such as "Acceptance
	// criteria".
	excludedHeadings []*line
	// insertionPoints maps each section's heading to the place where a new task of that section goes.
	insertionPoints map[string]insertionPoint
}

type insertionPoint struct {
	at     int
	indent string
}

// A markdownEntry is an [entry] for a task in a Markdown list. It can give the task's text, so that the task can be
// added to another copy of the list.
type markdownEntry interface {
	// written returns the task's own lines, and the heading above them.
	written() (text, heading string)
}

// A taskText is a task's lines and heading as the file has them. It implements [markdownEntry].
type taskText struct{ text, heading string }

func (l taskText) written() (text, heading string) { return l.text, l.heading }

func newOutline(p *page) *outline {
	o := &outline{
		page:            p,
		title:           p.titleLine(),
		hasListHeading:  p.hasListHeading(),
		insertionPoints: map[string]insertionPoint{},
	}
	o.doc = &document{surroundings: []string{oneLine(p.text[:p.frontMatterEnd])}, add: o.add}
	return o
}

// read reads a Markdown list. At each line outside a task, it calls readTask with the remaining lines. readTask returns
// the task that starts there and the number of lines in that task, or 0 if no task starts there.
func (o *outline) read(readTask func(o *outline, lines []line) (*item, int)) *document {
	p := o.page
	if p.unclosedAt >= 0 {
		o.doc.err = loop.Problemf("%s:%d: a code fence or comment never ends, and hides the boxes below it",
			p.file, 1+strings.Count(p.text[:p.unclosedAt], "\n")).Fix("close it")
	}

	for i := 0; i < len(p.lines) && len(o.doc.items) <= maxTasks; {
		it, n := readTask(o, p.lines[i:])
		if n == 0 {
			o.readOutside(p.lines[i:])
			i++
			continue
		}
		if len(o.doc.items) == 0 {
			o.doc.context = p.introduction(p.lines[:i])
		}
		o.addTask(it, p.lines[i:i+n])
		i += n
	}
	o.noteUnlistedPhases()
	return o.doc
}

// addTask adds a task, which consists of the given lines, to the document.
func (o *outline) addTask(it *item, lines []line) {
	o.noteInside(it, lines[1:])
	o.doc.items = append(o.doc.items, it)
	indent := indentation(o.rawText(lines[:1]))
	o.insertionPoints[it.section] = insertionPoint{lines[len(lines)-1].end, indent}
}

// readOutside records lines[0], which belongs to no task. If that line is a heading, it starts a new section, and any
// gates that the section lists are read too.
func (o *outline) readOutside(lines []line) {
	l := &lines[0]
	o.doc.surroundings = append(o.doc.surroundings, string(l.mark)+l.content())
	o.noteOutside(l)
	if l.level == 0 {
		return
	}
	o.headings = o.headings.enter(l)
	if _, ok := o.insertionPoints[l.content()]; !ok {
		o.insertionPoints[l.content()] = insertionPoint{at: l.end}
	}
	o.readGates(lines)
}

// excludingHeading returns the heading that stops checkboxes at the current line from being tasks, or nil if none does.
func (o *outline) excludingHeading() *line {
	if i := slices.IndexFunc(o.headings, func(h heading) bool { return h.manual }); i >= 0 {
		return o.headings[i].line
	}
	if o.hasListHeading {
		return o.headings.outsideList()
	}
	return nil
}

// readGates adds the commands under the heading lines[0] to the list's gates. It does nothing unless the heading is
// "Validation Commands" or "Quality Gates".
func (o *outline) readGates(lines []line) {
	if name := fold(lines[0].text); name != "validationcommands" && name != "qualitygates" {
		return
	}
	n := 1
	for n < len(lines) && lines[n].level == 0 {
		n++
	}
	o.doc.gates = append(o.doc.gates, field{lines: lines[:n]}.commands(o.page)...)
}

// newItem starts an item for the task that is written on the given lines. It sets only the fields that come from the
// task's first line and from the headings above it. It also returns the task's text as the file has it.
func (o *outline) newItem(lines []line) (*item, taskText) {
	it := &item{file: o.file, boxTicked: lines[0].mark == loop.Done}
	it.boxHasTilde = o.text[lines[0].box.start:lines[0].box.end] == "~"
	for _, h := range o.headings {
		if h.optional && h.line != o.title {
			it.skipReason = "it is under the heading " + jsontext.Of(cleanTitle(h.text))
		}
	}

	written := taskText{text: o.rawText(lines)}
	if len(o.headings) > 0 {
		h := o.headings[len(o.headings)-1]
		it.section = h.content()
		written.heading = strings.Repeat("#", h.level) + " " + h.text
	}
	it.requirements = it.section + "\x00" + lines[0].content()
	it.progress = string(lines[0].mark)
	return it, written
}

// skipReasonOf returns the reason why a task is optional, or "" if it finds none. It looks for a star after the
// checkbox on the line `head`, and checks whether the title in `text` is struck out.
func skipReasonOf(head *line, text string) string {
	struck, found := strings.CutPrefix(strings.TrimLeft(text, "0123456789.*_ "), "~~")
	switch {
	case head.starred:
		return "a star follows its box"
	case found && strings.Contains(struck, "~~"):
		return "its title is struck out"
	}
	return ""
}

// add returns the text edits that put each new task at the end of its section. A new section goes at the end of the
// file.
func (o *outline) add(added []*item) []splice {
	var splices, sections []splice
	eol := newline(o.text)
	end := o.lines[len(o.lines)-1].end
	lastNewHeading := ""
	for _, it := range added {
		entry, ok := it.entry.(markdownEntry)
		if !ok {
			continue
		}
		text, heading := entry.written()
		to, known := o.insertionPoints[it.section]
		text = eol + reindent(text, indentation(text), to.indent, eol)
		if strings.HasPrefix(text, eol+"#") {
			text = eol + text
		}
		if known {
			splices = append(splices, splice{o.file, span{to.at, to.at}, text})
			continue
		}
		if heading != lastNewHeading {
			text = eol + eol + heading + text
			lastNewHeading = heading
		}
		sections = append(sections, splice{o.file, span{end, end}, text})
	}
	return append(splices, sections...)
}
