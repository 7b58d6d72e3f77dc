package tasks

import (
	"cmp"
	"io/fs"
	"path"
	"slices"
	"strings"

	"ralph/loop"
)

// A taskFile is a task that has a Markdown file to itself. Its status is in the
// front matter, or else in a Status line. With neither, it is done when all its boxes are.
type taskFile struct {
	front *record // nil if there is none
	body  *block
}

// frontMatter parses a page's front matter. It returns nil if that holds no keys.
func frontMatter(p *page) (*tree, error) {
	t, _, err := parseYAML(p.file, p.text[:p.front])
	if err != nil || t.root.kind != object || len(t.root.kids) == 0 {
		return nil, err
	}
	return t, nil
}

func isTaskFile(src *source) bool {
	p := src.page()
	t, err := frontMatter(p)
	if err != nil { // if it was meant as a task, let the error be seen
		return strings.Contains(strings.ToLower(p.text[:p.front]), "\nid:")
	}
	return t != nil && t.root.first("id") != ""
}

func readTaskFile(src *source) (*document, error) {
	it := taskIn(src.page())
	return &document{items: []*item{it}}, it.fault
}

func taskIn(p *page) *item {
	it, entry := &item{Task: loop.Task{Mark: loop.Open}}, &taskFile{}
	t, err := frontMatter(p)
	if t != nil {
		entry.front = &record{t, t.root, &dialect{key: "status"}}
		it = entry.front.item()
	}
	it.entry, it.file, it.taskFile, it.fault = entry, p.file, p.file, err
	it.name, it.unique, it.aliases = cmp.Or(it.name, fileStem(p.file)), true, fileAliases(p.file)
	head := len(p.text)
	if len(p.lines) > 0 {
		head = p.lines[len(p.lines)-1].end
	}
	untitled := t == nil || t.root.first("title") == ""
	if i := slices.IndexFunc(p.lines, func(l line) bool { return l.level == 1 }); i >= 0 && untitled {
		it.Title = title(p.lines[i].text)
	}
	if len(p.lines) > 0 && p.lines[0].level > 0 && p.text[p.lines[0].start] == '#' {
		head = p.lines[0].end
	}
	it.Title = cmp.Or(it.Title, it.name)
	it.terms += "\x00" + p.file
	front := it.Body
	entry.body = readBlock(p, head, p.lines, it)
	it.passages = append(it.passages, strings.TrimPrefix(it.Body, front))
	if entry.doneByBoxes() {
		it.Mark = loop.Done
	} else if !entry.hasFrontStatus() {
		it.Mark = cmp.Or(it.stated, loop.Open)
	}
	it.settle(it.Mark)
	return it
}

func (f *taskFile) hasFrontStatus() bool {
	return f.front != nil && slices.ContainsFunc(f.front.node.kids, isStatus)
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
		return append(f.front.mark(mark), f.body.restate(mark)...)
	}
	return f.body.state(mark)
}

func (f *taskFile) adopt(edited entry, status bool) []splice {
	from, ok := edited.(*taskFile)
	if !ok {
		return nil
	}
	splices := f.body.adoptNotes(from.body, status)
	if status || f.hasStatus() {
		splices = append(splices, f.body.adoptBoxes(from.body)...)
	}
	if f.front != nil && from.front != nil {
		splices = append(splices, f.front.adopt(from.front, status)...)
	}
	return splices
}

// taskFiles lists the task files of a folder, 2-x.md before 10-x.md.
func taskFiles(fsys fs.FS, dir string) ([]string, error) {
	entries, err := fs.ReadDir(fsys, dir)
	if err != nil {
		return nil, readError(dir, err)
	}
	others := []string{"readme.md", "template.md", "progress.md", "agents.md", "claude.md", promptFile, guardrailsFile}
	var files []string
	for _, entry := range entries {
		name := strings.ToLower(entry.Name())
		if path.Ext(name) == ".md" && !entry.IsDir() && name[0] != '_' && name[0] != '.' &&
			!slices.Contains(others, name) {
			files = append(files, path.Join(dir, entry.Name()))
		}
	}
	if len(files) > maxTasks {
		return nil, loop.Problemf("%s has %d task files and a list may hold %d", dir, len(files), maxTasks).
			Fix("split it")
	}
	slices.SortStableFunc(files, func(a, b string) int { return strings.Compare(padNumber(a), padNumber(b)) })
	return files, nil
}

// padNumber gives the first number in a file's name a fixed width.
func padNumber(file string) string {
	name := path.Base(file)
	start := strings.IndexAny(name, "0123456789")
	if start < 0 {
		return name
	}
	digits := len(name[start:]) - len(strings.TrimLeft(name[start:], "0123456789"))
	return name[:start] + strings.Repeat("0", max(12-digits, 0)) + name[start:]
}

func readFolder(src *source) (*document, error) {
	var err error
	if src.listing, err = taskFiles(src.fsys, src.name); err != nil {
		return nil, err
	}
	if err := refuseSpecFolder(src.name, src.listing); err != nil {
		return nil, err
	}
	doc := &document{}
	for _, file := range src.listing {
		text, err := src.read(file)
		p := scan(file, text)
		it := taskIn(p)
		it.fault = cmp.Or(err, refuseGSDPhase(p), it.fault)
		doc.items = append(doc.items, it)
	}
	shareStatusWords(doc.items)
	if err := readArchive(src, doc); err != nil {
		return nil, err
	}
	if src.group != "" {
		doc.fault = readGroup(src, doc)
	}
	return doc, nil
}

// shareStatusWords lets each task file use the status words that the others have, such as "To Do".
func shareStatusWords(items []*item) {
	var fronts []*record
	var nodes []*node
	for _, it := range items {
		if file, ok := it.entry.(*taskFile); ok && file.front != nil {
			fronts, nodes = append(fronts, file.front), append(nodes, file.front.node)
		}
	}
	shared := dialectOf(nodes).words
	for _, front := range fronts {
		front.dialect.words = shared
	}
}

// readGroup puts the group's tasks in its order, and the others outside.
func readGroup(src *source, doc *document) error {
	if strings.ContainsAny(src.group, `/\`) {
		return loop.Problemf("group %q is a path", src.group).Fix("give the name of a file in %s/_groups", src.name)
	}
	file := path.Join(src.name, "_groups", strings.TrimSuffix(src.group, ".json")+".json")
	text, err := src.read(file)
	if err != nil {
		return loop.Errorf("no group %q: %v", src.group, err)
	}
	group, err := parseJSON(file, text)
	if err != nil {
		return err
	}
	doc.frame, doc.frameFile = []string{group.root.fingerprint(nil)}, file
	doc.context = contextOf(group.root)
	for _, it := range doc.items {
		it.ID, it.outside = it.name, true
	}
	names := newDirectory(doc.items)
	limit := count(number(group.root.get("maxiterationspertask")))
	for i, name := range group.root.get("tasks").each() {
		it := cmp.Or(names.lookup(name.scalar()), names.lookup(path.Base(name.scalar())))
		if it == nil {
			err = loop.Problemf("%s names %q, which is not a task in %s", file, loop.Headline(name.prose()), src.name).
				Fix("correct or remove it")
			continue
		}
		it.outside, it.priority = false, rank{float64(i), true}
		it.MaxIterations = cmp.Or(it.MaxIterations, limit)
	}
	return err
}
