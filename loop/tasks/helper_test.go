package tasks

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"ralph/loop"
)

func sameFiles(t *testing.T, got, want Files) {
	t.Helper()
	equal(t, slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want)))
	for name := range want {
		equal(t, string(got[name]), string(want[name]))
	}
}

// filesOf makes files from its arguments, which are paths and contents in turn.
func filesOf(pairs ...string) Files {
	files := Files{}
	for i := 0; i < len(pairs); i += 2 {
		files[pairs[i]] = []byte(pairs[i+1])
	}
	return files
}

// parse opens a list from paths and contents in turn. The list is the first file, or the folder "tasks" if the first
// file is in that folder.
func parse(tb testing.TB, pairs ...string) *List {
	tb.Helper()
	name := pairs[0]
	if strings.HasPrefix(name, "tasks/") {
		name = "tasks"
	}
	list, err := Open(filesOf(pairs...), name, "")
	if err != nil {
		tb.Fatal(err)
	}
	return list
}

func marksOf(list *List) []loop.Mark {
	return column(list, func(t loop.Task) loop.Mark { return t.Mark })
}

func needsOf(list *List) []string {
	return column(list, func(t loop.Task) string { return strings.Join(t.DependsOn, " ") })
}

func open(t *testing.T, files Files, name, group string) *List {
	t.Helper()
	list, err := Open(files, name, group)
	if err != nil {
		t.Fatal(err)
	}
	return list
}

// marked marks one task, and returns the text that one of the list's files then has.
func marked(t *testing.T, list *List, mark loop.Mark, id, file string) string {
	t.Helper()
	after, err := list.Mark(mark, id)
	if err != nil {
		t.Fatal(err)
	}
	return string(after.Files[file])
}

func wantError(t *testing.T, files Files, name, group, want string) {
	t.Helper()
	if _, err := Open(files, name, group); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%s: error = %v, want %q", name, err, want)
	}
}

// code replaces each ´ with a backtick, so that a raw string can stand for Markdown with code in it.
func code(text string) string { return strings.ReplaceAll(text, "´", "`") }

func column[T any](list *List, get func(loop.Task) T) []T {
	var values []T
	for _, task := range list.Tasks {
		values = append(values, get(task))
	}
	return values
}

func ids(list *List) []string { return column(list, func(t loop.Task) string { return t.ID }) }

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("\n got %#v\nwant %#v", got, want)
	}
}
