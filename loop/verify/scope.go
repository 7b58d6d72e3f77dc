package verify

import (
	"path"
	"slices"
	"strings"

	"ralph/loop/folder"
	"ralph/loop/protect"
	"ralph/loop/repo"
	"ralph/loop/workspace"
)

// Forbidden lists the changed files that the task may not change, because the task's text rules them out or because
// they are protected.
func Forbidden(w Work) []string {
	allowed, forbidden := matcher(w, w.Task.Only), matcher(w, w.Task.Forbidden)
	isProtected := protect.Matcher(w.State.Contract)
	unlocked := w.State.Workers[w.Turn.Worker].Unlocked()
	// A task may say both "ONLY modify src/a.js" and "DO NOT touch src/". A file that the ONLY line names exactly may
	// be changed, even if a forbidden pattern matches it.
	isNamed := func(name string) bool { return slices.Contains(w.Task.Only, name) }
	return w.Touched.Only(func(name string) bool {
		return len(w.Task.Only) > 0 && !allowed(name) || forbidden(name) && !isNamed(name) ||
			isProtected(name) && !slices.Contains(unlocked, name)
	}).Paths()
}

// outsideFiles lists the changed files of code that are not among the files which the task expects to change
// ([loop.Task.Files]). If the task expects to change a manifest, no manifest or lock file is listed.
func outsideFiles(w Work, code repo.Changes) []string {
	if len(w.Task.Files) == 0 {
		return nil
	}
	isExpected := matcher(w, slices.Concat(w.Task.Files, w.Task.Only))
	if slices.ContainsFunc(w.Task.Files, workspace.IsManifest) {
		code = code.Without(workspace.IsManifest)
	}
	return code.Without(isExpected).Paths()
}

// matcher returns a function that reports whether a file matches one of a task's patterns. A pattern is a path, a
// folder or a glob, relative to the project's root or to the agent's working folder. A bare name without a slash
// matches in any folder, unless the working folder has a file or folder of that name.
func matcher(w Work, patterns []string) func(string) bool {
	var exact, globs []string
	for _, pattern := range patterns {
		pattern = strings.TrimPrefix(path.Clean(pattern), "/")
		inDir := path.Join(w.State.Contract.Goal.Dir, pattern)
		exact = append(exact, pattern, inDir)
		globs = append(globs, "/"+pattern, "/"+inDir)
		if !strings.Contains(pattern, "/") && !w.Agents.Files().Has(inDir) {
			globs = append(globs, pattern)
		}
	}
	matchesGlob := protect.Globs(globs)
	return func(name string) bool {
		// Each pattern is also tried as a literal path, because a real path such as app/[id]/page.tsx may look like a
		// glob.
		isWithin := func(dir string) bool { return folder.Within(name, dir) }
		return matchesGlob(name) || slices.ContainsFunc(exact, isWithin)
	}
}
