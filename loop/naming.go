package loop

import (
	"path"
	"slices"
	"strings"
)

// FilesToChange lists the files that a task asks to have changed, leaving out folders and globs. The names come from
// [Task.Files] and [Task.Only], and from the title if the title asks for an edit. For example, "Add a lint step to
// check.sh" asks for an edit of check.sh, but "Make check.sh pass" does not. The list is empty for a task from a GitHub
// issue.
func (t Task) FilesToChange() []string {
	// A task from a GitHub issue names no files. Other people have written the issue, so it must not be able to permit
	// edits to a protected file.
	if t.Issue != 0 {
		return nil
	}
	var names []string
	for _, name := range slices.Concat(t.Files, t.Only, editedInTitle(t.Title)) {
		if !strings.ContainsAny(name, "*?") && !strings.HasSuffix(name, "/") {
			names = append(names, path.Clean(name))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// editedInTitle returns the paths that a task's title asks to have edited, such as check.sh in "Add a lint step to
// check.sh". The title must have a verb such as "add" or "edit". It must not have a word such as "pass" or "not", which
// suggests that the path is a check to run or a file to leave alone.
func editedInTitle(title string) []string {
	words := strings.FieldsFunc(title, func(r rune) bool { return strings.ContainsRune(" `'\",;:()", r) })
	has := func(wanted string) bool {
		return slices.ContainsFunc(words, func(word string) bool {
			return slices.Contains(strings.Fields(wanted), strings.ToLower(strings.TrimRight(word, ".!")))
		})
	}
	if !has("add change edit extend modify remove rename replace rewrite update") ||
		has("pass passes passing green fail fails failing succeed succeeds so until not never without don leave keep") {
		return nil
	}
	var names []string
	for _, word := range words {
		if word = strings.TrimRight(word, ".!"); strings.ContainsAny(word, "./") {
			names = append(names, word)
		}
	}
	return names
}

// Unlocked lists the protected files that the workers' current tasks are allowed to change.
func (s State) Unlocked() []string {
	var names []string
	for i := range s.Workers {
		names = slices.Concat(names, s.Workers[i].Unlocked())
	}
	return names
}

// Unlocked lists the protected files that the worker's task is allowed to change. That includes a task which a review
// has interrupted.
func (w Worker) Unlocked() []string { return slices.Concat(w.Job.Unlocked, w.Parked.Unlocked) }
