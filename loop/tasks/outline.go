package tasks

import (
	"fmt"
	"slices"
	"strings"

	"ralph/loop"
)

// An outline is the part of a Markdown list that is not its tasks: the headings
// that they stand under, and the text between them.
type outline struct {
	*page
	doc      *document
	headings []*line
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

// readOutline reads a Markdown list. task is given the lines from each one on,
// and returns the task that starts there and how many lines it takes, or 0.
func readOutline(src *source, task func(o *outline, lines []line) (*item, int)) *document {
	p := src.page()
	o := &outline{page: p, doc: &document{frame: []string{squeeze(p.text[:p.front])}}, tails: map[string]tail{}}
	o.doc.add = o.add
	if p.unclosed >= 0 {
		o.doc.fault = fmt.Errorf("%s:%d: a code fence or comment never ends, and hides the boxes below it: close it", p.file, 1+strings.Count(p.text[:p.unclosed], "\n"))
	}
	for i := 0; i < len(p.lines) && len(o.doc.items) <= maxTasks; {
		l := &p.lines[i]
		if it, n := task(o, p.lines[i:]); n > 0 {
			i += n
			o.doc.items = append(o.doc.items, it)
			o.tails[it.section] = tail{p.lines[i-1].end, indentation(p.text[l.start:l.end])}
			continue
		}
		o.doc.frame = append(o.doc.frame, string(l.mark)+l.gist())
		if l.mark == loop.Open && l.text != "" {
			o.doc.manual = append(o.doc.manual, title(l.text))
		}
		if i++; l.level > 0 {
			o.leave(l.level)
			o.headings = append(o.headings, l)
			if _, ok := o.tails[l.gist()]; !ok {
				o.tails[l.gist()] = tail{at: l.end}
			}
			o.readGates(p.lines[i-1:])
		}
	}
	return o.doc
}

// leave closes the sections that a heading of the given level ends.
func (o *outline) leave(level int) {
	o.headings = slices.DeleteFunc(o.headings, func(h *line) bool { return h.level >= level })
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
	it := &item{file: o.file, optional: slices.ContainsFunc(o.headings, isOptional)}
	written := listing{text: o.source(lines)}
	if len(o.headings) > 0 {
		h := o.headings[len(o.headings)-1]
		it.section, written.heading = h.gist(), strings.Repeat("#", h.level)+" "+h.text
	}
	it.terms, it.progress = it.section+"\x00"+lines[0].gist(), string(lines[0].mark)
	return it, written
}

// isManual tells "Manual checks", whose boxes are for a person, from "Manual gearbox".
func isManual(heading *line) bool {
	said := words(heading.text)
	return len(said) > 1 && said[0] == "manual" &&
		slices.Contains([]string{"check", "checks", "verification", "testing", "tests", "test", "qa", "review", "acceptance"}, said[1])
}

// isOptional tells "Optional extras" and "Polish (optional)" from "Optional chaining".
func isOptional(heading *line) bool {
	said := words(heading.text)
	switch at := slices.Index(said, "optional"); {
	case at < 0 || at > 0 && said[at-1] == "not":
		return false
	case at == len(said)-1:
		return at == 0 || !strings.HasSuffix(strings.ToLower(heading.text), " "+said[at-1]+" optional")
	default:
		_, after, _ := strings.Cut(strings.ToLower(heading.text), "optional")
		return strings.IndexAny(strings.TrimSpace(after), ":/()-–—,&") == 0 || slices.Contains([]string{
			"tasks", "items", "work", "extras", "features", "enhancements", "improvements", "ideas", "steps", "polish", "follow", "future", "stretch", "and", "or",
		}, said[at+1])
	}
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
