package tasks

import (
	"io/fs"
	"path"
	"slices"
)

// defaultIn returns the path of the prd.json in the folder `dir`. If there is none, it returns the path of the
// IMPLEMENTATION_PLAN.md there.
func defaultIn(fsys fs.FS, dir string) (name string, found bool) {
	for _, base := range []string{"prd.json", "IMPLEMENTATION_PLAN.md"} {
		if name := path.Join(dir, base); isFile(fsys, name) {
			return name, true
		}
	}
	return "", false
}

// Choose finds the task list for a user who has named none. It returns several paths if the choice is ambiguous. The
// parameter `dir` is the current folder, as a path in the project. If that is a subfolder, a list in it is preferred to
// a list anywhere else. In `dir` and in the project's root, prd.json and IMPLEMENTATION_PLAN.md are preferred to the
// lists of other tools.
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

// Find returns every list that is at a well-known path: first those in dir, then those at the project's root, and then
// those in the root's "ralph" folder. Empty files and folders are left out.
func Find(fsys fs.FS, dir string) []string { return findIn(fsys, dir, ".", "ralph") }

func findIn(fsys fs.FS, folders ...string) []string {
	wellKnown := []string{
		"prd.json", "IMPLEMENTATION_PLAN.md", "feature_list.json",
		".taskmaster/tasks/tasks.json", "tasks/tasks.json",
		"backlog/tasks", ".backlog/tasks",
		".beads/issues.jsonl",
	}
	var found []string
	for _, folder := range folders {
		for _, place := range wellKnown {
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
		files, _ := listTaskFiles(fsys, name)
		return len(files) > 0
	}
	return info.Mode().IsRegular() && info.Size() > 0
}

// These are the names of two files that may lie beside a task list. [Beside] finds them.
const (
	promptFile     = "prompt.md"
	guardrailsFile = "guardrails.md"
)

// Beside returns the paths of the prompt.md and the guardrails.md that accompany the list at the path `name`. They are
// next to a list that is a file, and inside a list that is a folder. The path of a missing file is "".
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
