package tasks

import (
	"cmp"
	"io/fs"
	"path"
	"slices"
	"strings"

	"ralph/loop"
)

// listTaskFiles returns the task files of a folder. Numbers in names sort by value, so 2-x.md comes before 10-x.md.
func listTaskFiles(fsys fs.FS, dir string) ([]string, error) {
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

// padNumber returns a file's base name with its first number padded to a fixed width, as a key for sorting.
func padNumber(file string) string {
	name := path.Base(file)
	start := strings.IndexAny(name, "0123456789")
	if start < 0 {
		return name
	}
	digits := len(name[start:]) - len(strings.TrimLeft(name[start:], "0123456789"))
	return name[:start] + strings.Repeat("0", max(12-digits, 0)) + name[start:]
}

func isFolder(src *source) bool { return src.isDir }

func readFolder(src *source) (*document, error) {
	var err error
	src.folderFiles, err = listTaskFiles(src.fsys, src.name)
	if err != nil {
		return nil, err
	}
	if err := refuseSpecFolder(src.name, src.folderFiles); err != nil {
		return nil, err
	}

	doc := &document{}
	for _, file := range src.folderFiles {
		text, err := src.read(file)
		p := scan(file, text)
		it := taskIn(p)
		it.err = cmp.Or(err, refuseGSDPhase(p), it.err)
		doc.items = append(doc.items, it)
	}
	shareStatusWords(doc.items)

	if err := readArchive(src, doc); err != nil {
		return nil, err
	}
	if src.group != "" {
		doc.err = readGroup(src, doc)
	}
	return doc, nil
}

// shareStatusWords collects the status words, such as "To Do", from the front matter of all task files in a folder.
// ralph then uses those words when it writes a status in the front matter of any of the files.
func shareStatusWords(items []*item) {
	var fronts []*record
	var nodes []*node
	for _, it := range items {
		if file, ok := it.entry.(*taskFile); ok && file.front != nil {
			fronts = append(fronts, file.front)
			nodes = append(nodes, file.front.node)
		}
	}
	shared := statusStyleOf(nodes).words
	for _, front := range fronts {
		front.style.words = shared
	}
}

// readGroup reads the file _groups/NAME.json of the group that the user has chosen with --group. The tasks that this
// file names get their priorities from their order in it. All other tasks are flagged as outside the group.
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
	doc.surroundings = []string{group.root.fingerprint(nil)}
	doc.surroundingsFile = file
	doc.context = contextOf(group.root)

	for _, it := range doc.items {
		it.ID = it.givenID
		it.outsideGroup = true
	}
	names := newNameIndex(doc.items)
	limit := countOf(numberOf(group.root.member("maxiterationspertask")))
	for i, name := range group.root.member("tasks").elements() {
		it := cmp.Or(names.lookup(name.scalar()), names.lookup(path.Base(name.scalar())))
		if it == nil {
			err = loop.Problemf("%s names %q, which is not a task in %s", file, loop.Headline(name.prose()), src.name).
				Fix("correct or remove it")
			continue
		}
		it.outsideGroup = false
		it.priority = optionalNumber{float64(i), true}
		it.MaxIterations = cmp.Or(it.MaxIterations, limit)
	}
	return err
}
