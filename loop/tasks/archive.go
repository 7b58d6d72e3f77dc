package tasks

import (
	"path"
	"slices"
)

// readArchive finds the archived tasks that the tasks of a folder depend on.
// Only those become files of the list, however large the archive is.
func readArchive(src *source, doc *document) error {
	live := newDirectory(doc.items)
	var wanted []string
	for _, it := range doc.items {
		for _, name := range it.needs {
			if len(live.find(name)) == 0 {
				wanted = append(wanted, name)
			}
		}
	}
	if len(wanted) == 0 {
		return nil
	}
	archive := newDirectory(archivedTasks(src))
	for _, name := range wanted {
		for _, it := range archive.find(name) {
			if slices.Contains(doc.archived, it) {
				continue
			}
			if _, err := src.read(it.file); err != nil {
				return err
			}
			doc.archived = append(doc.archived, it)
			doc.consulted = append(doc.consulted, it.file)
		}
	}
	return nil
}

// archivedTasks reads the folders, beside the list's folder or in it, to which finished tasks are moved.
func archivedTasks(src *source) []*item {
	// A source of its own keeps these files out of the list, and within the limits of one.
	archive := &source{fsys: src.fsys, files: Files{}}
	var items []*item
	for _, parent := range slices.Compact([]string{path.Dir(src.name), src.name}) {
		for _, name := range []string{"completed", "done", "archive", "archived", "archive/tasks"} {
			files, _ := taskFiles(src.fsys, path.Join(parent, name)) // Most of these folders do not exist.
			for _, file := range files {
				if text, err := archive.read(file); err == nil {
					items = append(items, taskIn(scan(file, text)))
				}
			}
		}
	}
	// A task may have been archived twice, and one copy is enough.
	seen := map[string]bool{}
	return slices.DeleteFunc(items, func(it *item) bool {
		again := seen[it.name]
		seen[it.name] = true
		return again
	})
}
