package tasks

import (
	"path"
	"slices"
)

// readArchive finds the archived tasks that a list's tasks depend on, and adds them to doc.archived. The list must be a
// folder of task files. The rest of the archive does not become part of the list, so a large archive does not make the
// list large.
func readArchive(src *source, doc *document) error {
	live := newNameIndex(doc.items)
	var wanted []string
	for _, it := range doc.items {
		for _, name := range it.dependencyNames {
			if len(live.find(name)) == 0 {
				wanted = append(wanted, name)
			}
		}
	}
	if len(wanted) == 0 {
		return nil
	}

	archive := newNameIndex(archivedTasks(src))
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

// archivedTasks reads the tasks in the archive folders, which are next to the list's folder or inside it.
func archivedTasks(src *source) []*item {
	// The archive is read through a source of its own. That keeps the archive's files out of the list's Files, and
	// still applies the size limits to them.
	archive := &source{fsys: src.fsys, files: Files{}}
	var items []*item
	for _, parent := range slices.Compact([]string{path.Dir(src.name), src.name}) {
		for _, name := range []string{"completed", "done", "archive", "archived", "archive/tasks"} {
			files, _ := listTaskFiles(src.fsys, path.Join(parent, name)) // Most of these folders do not exist.
			for _, file := range files {
				if text, err := archive.read(file); err == nil {
					items = append(items, taskIn(scan(file, text)))
				}
			}
		}
	}

	// If a task has been archived twice, only the first copy is kept.
	seen := map[string]bool{}
	return slices.DeleteFunc(items, func(it *item) bool {
		again := seen[it.givenID]
		seen[it.givenID] = true
		return again
	})
}
