package tasks

import (
	"io/fs"
	"path"
	"slices"
)

// defaultIn returns the list in dir that has one of ralph's own names.
func defaultIn(fsys fs.FS, dir string) (name string, found bool) {
	for _, base := range []string{"prd.json", "IMPLEMENTATION_PLAN.md"} {
		if name := path.Join(dir, base); isFile(fsys, name) {
			return name, true
		}
	}
	return "", false
}

// Choose returns the list of a user who has named none, or all that it could be. Dir is the current folder as a path
// in the project. A list there comes before any other, and prd.json or IMPLEMENTATION_PLAN.md before other
// tools' lists.
func Choose(fsys fs.FS, dir string) []string {
	if name, found := defaultIn(fsys, dir); found {
		return []string{name}
	}
	if found := findIn(fsys, dir); dir != "." && len(found) > 0 {
		return found
	}
	if name, found := defaultIn(fsys, "."); found {
		return []string{name}
	}
	return Find(fsys, dir)
}

// Find returns every list that lies where a tool keeps one: first in dir, then at the project's root, and then in its
// ralph folder. A file or folder with nothing in it is no list.
func Find(fsys fs.FS, dir string) []string { return findIn(fsys, dir, ".", "ralph") }

func findIn(fsys fs.FS, folders ...string) []string {
	var found []string
	for _, folder := range folders {
		for _, place := range []string{
			"prd.json", "IMPLEMENTATION_PLAN.md", "feature_list.json",
			".taskmaster/tasks/tasks.json", "tasks/tasks.json",
			"backlog/tasks", ".backlog/tasks",
			".beads/issues.jsonl",
		} {
			if name := path.Join(folder, place); hasContent(fsys, name) && !slices.Contains(found, name) {
				found = append(found, name)
			}
		}
	}
	return found
}

func hasContent(fsys fs.FS, name string) bool {
	info, err := fs.Stat(fsys, name)
	if err != nil {
		return false
	}
	if info.IsDir() {
		files, _ := taskFiles(fsys, name)
		return len(files) > 0
	}
	return info.Mode().IsRegular() && info.Size() > 0
}

// The files that may accompany a list.
const (
	promptFile     = "prompt.md"
	guardrailsFile = "guardrails.md"
)

// Beside returns the paths of the prompt.md and the guardrails.md that lie
// beside the list at name, or in it if it is a folder. A missing one is "".
func Beside(fsys fs.FS, name string) (prompt, guardrails string) {
	name = path.Clean(name)
	dir := name
	if isFile(fsys, name) {
		dir = path.Dir(name)
	}
	find := func(base string) string {
		if file := path.Join(dir, base); file != name && isFile(fsys, file) {
			return file
		}
		return ""
	}
	return find(promptFile), find(guardrailsFile)
}
