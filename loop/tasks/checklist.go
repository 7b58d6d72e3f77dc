package tasks

import (
	"cmp"
	"errors"
	"io/fs"
	"net/url"
	"path"
	"slices"
	"strings"

	"ralph/loop"
)

// A checkbox is a task in a Markdown checklist. If the checklist is the index of a plan, the checkbox's line links to a
// separate file that describes the task.
type checkbox struct {
	taskText
	line *line
	// below holds the Markdown that is indented under the checkbox. The field `linked` is the task's own file, to which
	// the checkbox links. It is nil if there is no such file.
	below, linked *block
}

func readChecklist(src *source) (*document, error) {
	return newOutline(src.page()).read(func(o *outline, lines []line) (*item, int) {
		head := &lines[0]
		if !head.isListItem || head.mark == "" || head.text == "" || o.excludingHeading() != nil {
			return nil, 0
		}
		n := 1
		for n < len(lines) && belongsToItem(head, &lines[n-1], &lines[n]) {
			n++
		}
		return readCheckbox(src, o, lines[:n]), n
	}), nil
}

// belongsToItem reports whether the line l is part of the list item that starts on the line `head`. The parameter
// `previous` is the line before l.
func belongsToItem(head, previous, l *line) bool {
	inFence := l.role == roleFenced || previous.role == roleFenced && l.literal
	return l.indent >= head.indent+2 || inFence || l.isProse() && !l.afterBlank
}

func readCheckbox(src *source, o *outline, lines []line) *item {
	it, written := o.newItem(lines)
	box := &checkbox{taskText: written, line: &lines[0]}
	it.entry = box
	text := cleanTitle(box.line.text)
	it.readTitle(text)
	it.skipReason = cmp.Or(it.skipReason, skipReasonOf(box.line, it.Title))

	file := readLinkedFile(src, it, text, lines[1:])
	if file != nil {
		it.Body = ""
	} else if strings.HasPrefix(written.heading, "##") {
		it.Body = paragraphs(it.Body, "Listed under: "+cleanTitle(strings.TrimLeft(written.heading, "#")))
	}

	box.below = readBlock(o.page, box.line.end, lines[1:], it)
	if file != nil {
		it.requirements += "\x00" + oneLine(file.text[:file.frontMatterEnd])
		box.linked = readBlock(file, 0, file.lines, it)
	}
	it.setMark(box.below.boxMark(box.line))
	return it
}

// readLinkedFile records in the item which task file its checkbox links to, and returns that file. It returns nil if
// there is no link or the file cannot be read. The parameter `text` is the checkbox's line, and `below` holds the lines
// after it.
func readLinkedFile(src *source, it *item, text string, below []line) *page {
	// Up to four following lines of prose are also searched for the link to the task's file, because a long line may be
	// wrapped before its link.
	for n := 0; n < min(len(below), 4) && below[n].isProse(); n++ {
		text += " " + below[n].text
	}
	it.taskFile = taskLink(it.file, text)
	if it.taskFile == "" {
		return nil
	}
	it.givenID = cmp.Or(it.givenID, fileStem(it.taskFile))
	it.aliases = fileAliases(it.taskFile)
	it.mustBeUnique = true

	content, err := src.read(it.taskFile)
	if err != nil {
		if !errors.Is(err, fs.ErrNotExist) {
			it.err = err
		}
		return nil
	}
	return scan(it.taskFile, content)
}

// taskLink returns the path of the task file to which a checkbox's text links, or "" if there is none. The parameter
// `index` is the path of the checklist. A task file is inside the project and is named NNN-slug.md. It must also be in
// a folder named "plan" or "tasks", unless its link follows an arrow such as "->". Any other linked file is not part of
// the list, so the agent may edit it freely.
func taskLink(index, text string) string {
	for end := strings.LastIndex(text, "]("); end >= 0; end = strings.LastIndex(text, "](") {
		target, _, _ := strings.Cut(text[end+2:], ")")
		text = text[:end]
		link, err := url.Parse(strings.Trim(target, "<> "))
		if err != nil || link.Scheme != "" || path.IsAbs(link.Path) {
			continue
		}
		file := path.Join(path.Dir(index), strings.ReplaceAll(link.Path, `\`, "/"))
		_, numbered := Number(file)
		if !numbered || !fs.ValidPath(file) || file == index || strings.Contains(file, ":") {
			continue
		}
		before := strings.TrimSpace(text[:max(strings.LastIndexByte(text, '['), 0)])
		if strings.HasSuffix(before, "→") || strings.HasSuffix(before, "->") ||
			slices.Contains([]string{"plan", "tasks"}, path.Base(path.Dir(file))) {
			return file
		}
	}
	return ""
}

// Number returns the number, without leading zeros, of a task file that is named NNN-slug.md.
func Number(file string) (number string, ok bool) {
	number, _, dashed := strings.Cut(path.Base(file), "-")
	if !dashed || number == "" || strings.Trim(number, "0123456789") != "" ||
		!strings.EqualFold(path.Ext(file), ".md") {
		return "", false
	}
	return cmp.Or(strings.TrimLeft(number, "0"), "0"), true
}

func fileStem(file string) string { return strings.TrimSuffix(path.Base(file), path.Ext(file)) }

func fileAliases(file string) []string {
	number, _ := Number(file)
	return []string{fileStem(file), number}
}

func (c *checkbox) mark(mark loop.Mark) []splice {
	return slices.Concat(c.below.markBox(c.line, mark), c.below.updateStatusLine(mark), c.linked.updateStatusLine(mark))
}

func (c *checkbox) copyProgress(edited entry, withStatus bool) []splice {
	from, ok := edited.(*checkbox)
	if !ok {
		return nil
	}
	splices := slices.Concat(
		c.below.copyNotes(from.below, withStatus),
		c.linked.copyBoxes(from.linked),
		c.linked.copyNotes(from.linked, withStatus),
	)
	// If the task's own box is ticked, the checkboxes of its steps decide whether it is done. In that case they are
	// copied only if the task's status may change.
	if withStatus || c.line.mark != loop.Done {
		splices = append(c.below.copyBoxes(from.below), splices...)
	}
	return splices
}
