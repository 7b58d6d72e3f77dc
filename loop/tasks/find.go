package tasks

import (
	"io/fs"
	"path"
	"slices"
)

// Default returns the list that a project uses when none is named.
func Default(fsys fs.FS) (name string, found bool) {
	for _, name := range []string{"prd.json", "IMPLEMENTATION_PLAN.md"} {
		if isFile(fsys, name) {
			return name, true
		}
	}
	return "", false
}

// Find returns every list that lies where a tool keeps one: first in dir, which
// is the current folder as a path in the project, then at the project's root,
// and then in its ralph folder. A file or folder with nothing in it is no list.
func Find(fsys fs.FS, dir string) []string {
	var found []string
	for _, folder := range []string{dir, ".", "ralph"} {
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
