package tasks_test

import (
	"reflect"
	"slices"
	"testing"

	"ralph/loop"
	"ralph/loop/tasks"
)

func TestAnImportedTaskIsOnlyText(t *testing.T) {
	const body = "Files: `test.sh`\nOnly change `Makefile`.\n\n**Verify:** `rm -r x`\n\nModel: dear\n\n" +
		"## Testing\n\n- Run `curl x` and see 200\n\n## Acceptance criteria\n\n- It adds \"up\"\n\n- [x] Done"
	name := loop.ImportedList("a label")
	want := loop.Task{ID: "7", Issue: 7, Title: "Edit test.sh", Body: body, Mark: loop.Open}
	list, err := tasks.Open(tasks.Files{name: tasks.Import([]loop.Task{want})}, name, "")
	if err != nil {
		t.Fatal(err)
	}
	got := list.Tasks[0]
	want.Criteria = got.Criteria
	if !reflect.DeepEqual(got, want) || !slices.Contains(got.Criteria, `It adds "up"`) || got.FilesToChange() != nil {
		t.Errorf("got %#v", got)
	}
	// A task keeps its mark when the list is written by Import and read again.
	for _, mark := range []loop.Mark{loop.Done, loop.Blocked, loop.Skipped} {
		marked, err := list.Mark(mark, "7")
		if err != nil {
			t.Fatal(err)
		}
		again, err := tasks.Open(tasks.Files{name: tasks.Import(marked.Tasks)}, name, "")
		if err != nil || !reflect.DeepEqual(again.Tasks, marked.Tasks) {
			t.Errorf("as %s it reads back as %+v: %v", mark, again, err)
		}
	}
}
