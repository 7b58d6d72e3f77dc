package tasks

import (
	"slices"
	"strings"

	"ralph/loop"
)

// An outline is the part of a Markdown list that is not its tasks: the headings
// that they stand under, and the text between them.
type outline struct {
	*page
	doc      *document
	headings trail
	// title is the page's title, which makes nothing optional.
	title *line
	// listHeading says that a heading such as "Tasks" holds the list, and bySections that each task is a section.
	listHeading, bySections bool
	// details holds the headings that lie beside the list.
	details []*line
	// tails says, for each section, where a new task goes.
	tails map[string]tail
}

type tail struct {
	at     int
	indent string
}

// A listed entry is a task in a Markdown list.
type listed interface {
	// written returns the task's own lines, and the heading above them.
	written() (text, heading string)
}

// listing implements listed.
type listing struct{ text, heading string }

func (l listing) written() (text, heading string) { return l.text, l.heading }

func newOutline(p *page) *outline {
	o := &outline{page: p, title: p.titleLine(), listHeading: p.hasListHeading(), tails: map[string]tail{}}
	o.doc = &document{frame: []string{squeeze(p.text[:p.front])}, add: o.add}
	return o
}

// read reads a Markdown list. task is given the lines from each one on,
// and returns the task that starts there and how many lines it takes, or 0.
func (o *outline) read(task func(o *outline, lines []line) (*item, int)) *document {
	p := o.page
	if p.unclosed >= 0 {
		o.doc.fault = loop.Problemf("%s:%d: a code fence or comment never ends, and hides the boxes below it",
			p.file, 1+strings.Count(p.text[:p.unclosed], "\n")).Fix("close it")
	}
	for i := 0; i < len(p.lines) && len(o.doc.items) <= maxTasks; {
		l := &p.lines[i]
		if it, n := task(o, p.lines[i:]); n > 0 {
			if len(o.doc.items) == 0 {
				o.doc.context = p.opening(p.lines[:i])
			}
			o.noteInside(it, p.lines[i+1:i+n])
			i += n
			o.doc.items = append(o.doc.items, it)
			o.tails[it.section] = tail{p.lines[i-1].end, indentation(p.text[l.start:l.end])}
			continue
		}
		o.doc.frame = append(o.doc.frame, string(l.mark)+l.gist())
		o.noteOutside(l)
		if i++; l.level > 0 {
			o.headings = o.headings.enter(l)
			if _, ok := o.tails[l.gist()]; !ok {
				o.tails[l.gist()] = tail{at: l.end}
			}
			o.readGates(p.lines[i-1:])
		}
	}
	o.noteUnlistedPhases()
	return o.doc
}

// aside returns the heading under which boxes are no tasks, or nil if they are tasks here.
func (o *outline) aside() *line {
	if i := slices.IndexFunc(o.headings, func(h heading) bool { return h.manual }); i >= 0 {
		return o.headings[i].line
	}
	if o.listHeading {
		return o.headings.beside()
	}
	return nil
}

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

// start returns the task that takes up lines, with what the outline knows of it.
func (o *outline) start(lines []line) (*item, listing) {
	it := &item{file: o.file, ticked: lines[0].mark == loop.Done}
	it.tilde = o.text[lines[0].box.start:lines[0].box.end] == "~"
	for _, h := range o.headings {
		if h.optional && h.line != o.title {
			it.optional = "it is under the heading " + quote(title(h.text))
		}
	}
	written := listing{text: o.source(lines)}
	if len(o.headings) > 0 {
		h := o.headings[len(o.headings)-1]
		it.section, written.heading = h.gist(), strings.Repeat("#", h.level)+" "+h.text
	}
	it.terms, it.progress = it.section+"\x00"+lines[0].gist(), string(lines[0].mark)
	return it, written
}

// whyOptional returns what makes a task optional in its own first line, or "".
func whyOptional(head *line, text string) string {
	struck, found := strings.CutPrefix(strings.TrimLeft(text, "0123456789.*_ "), "~~")
	switch {
	case head.starred:
		return "a star follows its box"
	case found && strings.Contains(struck, "~~"):
		return "its title is struck out"
	}
	return ""
}

// add puts each task at the end of its section, and a new section at the end of the file.
func (o *outline) add(added []*item) []splice {
	var splices, sections []splice
	eol, end, opened := newline(o.text), o.lines[len(o.lines)-1].end, ""
	for _, it := range added {
		entry, ok := it.entry.(listed)
		if !ok {
			continue
		}
		text, heading := entry.written()
		to, known := o.tails[it.section]
		if text = eol + reindent(text, indentation(text), to.indent, eol); strings.HasPrefix(text, eol+"#") {
			text = eol + text
		}
		if known {
			splices = append(splices, splice{o.file, span{to.at, to.at}, text})
			continue
		}
		if heading != opened {
			text, opened = eol+eol+heading+text, heading
		}
		sections = append(sections, splice{o.file, span{end, end}, text})
	}
	return append(splices, sections...)
}
