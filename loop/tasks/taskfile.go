package tasks

import (
	"cmp"
	"slices"
	"strings"

	"ralph/loop"
)

// A taskFile is a task that has a whole Markdown file to itself. Its status is read from the front matter, or from a
// Status line if the front matter gives none. A file with neither is done when it has checkboxes and all of them are
// ticked.
type taskFile struct {
	// front is the front matter, or nil if the file has none.
	front *record
	body  *block
}

// frontMatter parses a page's front matter. It returns nil if the front matter is missing or has no keys.
func frontMatter(p *page) (*tree, error) {
	t, _, err := parseYAML(p.file, p.text[:p.frontMatterEnd])
	if err != nil || t.root.kind != kindObject || len(t.root.children) == 0 {
		return nil, err
	}
	return t, nil
}

func isTaskFile(src *source) bool {
	p := src.page()
	t, err := frontMatter(p)
	if err != nil {
		// The front matter cannot be parsed. If it has an "id:" line, the file still counts as a task file, so that the
		// user is shown the parse error.
		return strings.Contains(strings.ToLower(p.text[:p.frontMatterEnd]), "\nid:")
	}
	return t != nil && t.root.firstText("id") != ""
}

func readTaskFile(src *source) (*document, error) {
	it := taskIn(src.page())
	return &document{items: []*item{it}}, it.err
}

// taskIn reads a whole page as one task. An error in the front matter is stored in the item.
func taskIn(p *page) *item {
	it := &item{Task: loop.Task{Mark: loop.Open}}
	file := &taskFile{}
	t, err := frontMatter(p)
	if t != nil {
		file.front = &record{t, t.root, &statusStyle{key: "status"}}
		it = file.front.item()
	}
	it.entry = file
	it.file = p.file
	it.taskFile = p.file
	it.err = err
	it.givenID = cmp.Or(it.givenID, fileStem(p.file))
	it.mustBeUnique = true
	it.aliases = fileAliases(p.file)
	it.requirements += "\x00" + p.file

	untitled := t == nil || t.root.firstText("title") == ""
	if i := slices.IndexFunc(p.lines, func(l line) bool { return l.level == 1 }); i >= 0 && untitled {
		it.Title = cleanTitle(p.lines[i].text)
	}
	it.Title = cmp.Or(it.Title, it.givenID)

	frontBody := it.Body
	file.body = readBlock(p, newStatusOffset(p), p.lines, it)
	it.passages = append(it.passages, strings.TrimPrefix(it.Body, frontBody))

	if file.doneByBoxes() {
		it.Mark = loop.Done
	} else if !file.hasFrontStatus() {
		it.Mark = cmp.Or(it.statusLineMark, loop.Open)
	}
	it.setMark(it.Mark)
	return it
}

// newStatusOffset returns the offset at which a new Status line goes in a task's own file. If the file opens with a "#"
// heading, the line goes below that heading. Otherwise it goes after the last line.
func newStatusOffset(p *page) int {
	if len(p.lines) == 0 {
		return len(p.text)
	}
	if first := p.lines[0]; first.level > 0 && p.text[first.start] == '#' {
		return first.end
	}
	return p.lines[len(p.lines)-1].end
}

func (f *taskFile) hasFrontStatus() bool {
	return f.front != nil && slices.ContainsFunc(f.front.node.children, isStatus)
}

func (f *taskFile) hasStatus() bool { return f.hasFrontStatus() || f.body.status != nil }

func (f *taskFile) doneByBoxes() bool { return !f.hasStatus() && f.body.stepsMark() == loop.Done }

func (f *taskFile) mark(mark loop.Mark) []splice {
	if f.doneByBoxes() && (mark == loop.Done || mark == loop.Open) {
		var splices []splice
		for _, box := range f.body.boxes {
			splices = append(splices, f.body.setBox(box, mark)...)
		}
		return splices
	}
	if f.hasFrontStatus() || f.front != nil && f.body.status == nil {
		return append(f.front.mark(mark), f.body.updateStatusLine(mark)...)
	}
	return f.body.writeStatusLine(mark)
}

func (f *taskFile) copyProgress(edited entry, withStatus bool) []splice {
	from, ok := edited.(*taskFile)
	if !ok {
		return nil
	}
	splices := f.body.copyNotes(from.body, withStatus)
	// If the file states no status, its checkboxes decide whether the task is done. In that case they are copied only
	// if the task's status may change.
	if withStatus || f.hasStatus() {
		splices = append(splices, f.body.copyBoxes(from.body)...)
	}
	if f.front != nil && from.front != nil {
		splices = append(splices, f.front.copyProgress(from.front, withStatus)...)
	}
	return splices
}
