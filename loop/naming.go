package loop

import (
	"path"
	"slices"
	"strings"
)

// FilesToChange lists the single files that a task asks to have changed. They come from its Files and Only, and from a
// title that asks for an edit. "Add a lint step to check.sh" names a file, but "Make check.sh pass" does not.
func (t Task) FilesToChange() []string {
	// Other people have written an issue, so it must not unlock a protected file.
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

// editedInTitle returns the words of a title that may be files, if the title asks for an edit and for nothing else.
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

// Unlocked lists the protected files that the task of some worker may change.
func (s State) Unlocked() []string {
	var names []string
	for i := range s.Workers {
		names = slices.Concat(names, s.Workers[i].Unlocked())
	}
	return names
}

// Unlocked lists the protected files that the worker's task may change, also while a review has interrupted it.
func (w Worker) Unlocked() []string { return slices.Concat(w.Job.Unlocked, w.Parked.Unlocked) }
