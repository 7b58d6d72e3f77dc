package tasks

import (
	"runtime"
	"slices"
	"testing"

	"ralph/loop"
)

// checkReadsBack fails the test unless parsing the list's files again gives the same list.
func checkReadsBack(t *testing.T, list *List) {
	t.Helper()
	read, _, err := list.reread(list.Files)
	if err != nil {
		t.Fatalf("%v in %q", err, list.Files)
	}
	shown := func(l *List) []any { return []any{l.Tasks, l.Context, l.Gates, l.Manual, l.Omissions(), l.TaskFiles()} }
	equal(t, shown(list), shown(read))
}

// checkTicksInTurn applies the list's quick ticks one after another, checks each result, and returns their number.
func checkTicksInTurn(t *testing.T, list *List) (made int) {
	t.Helper()
	for i := range min(len(list.quickTicks), 20) {
		if list.quickTicks[i] != (quickTick{}) {
			list = list.withQuickTick(i)
			checkReadsBack(t, list)
			made++
		}
	}
	return made
}

func TestTicksNeedNoParsing(t *testing.T) {
	for _, c := range []struct {
		file, text string
		ticks      int
	}{
		{"a.json", "\uFEFF" + `[{"id":1,"passes":false},{"id":2,"status":"doing"},{"id":3,"done":0},{"id":4}]`, 3},
		{"a.jsonl", `{"id":"a","status":"open"}` + "\n" + `{"id":"b","status":"open"}`, 2},
		{"a.yaml", "- {id: 1, completed: No}\n- id: 2\n  status: 'todo'", 2},
		{"a.yaml", "- {id: 1, completed: &open false}\n- {id: 2, completed: *open}", 0},
		{"a.md", "- [] a\n- [/] b\n- [ ] c\n  - [ ] step\n- [ ] d\n  - Notes:\n    - [ ] later\n- [ ] e", 3},
	} {
		equal(t, []any{c.text, checkTicksInTurn(t, parse(t, c.file, c.text))}, []any{c.text, c.ticks})
	}
}

func TestAListOutlivesItsDocument(t *testing.T) {
	list := parse(t, "a.md", "- [ ] a\n- [ ] b\n")
	runtime.GC()
	equal(t, list.cache.doc.Value(), nil)
	edit := list.Reconcile(filesOf("a.md", "- [!] a\n- [x] b\n"), "a")
	equal(t, []any{edit.GaveUp, string(edit.Kept.Files["a.md"])}, []any{true, "- [!] a\n- [ ] b\n"})
}

func TestATickInAnOlderCopyIsAClaim(t *testing.T) {
	base := parse(t, "a.md", "- [ ] a\n- [ ] b\n")
	latest, err := base.Mark(loop.Done, "a")
	if err != nil {
		t.Fatal(err)
	}
	edit := latest.Merge(base, filesOf("a.md", "- [ ] a\n- [x] b\n"), "b")
	equal(t, []any{edit.Claimed, edit.Unclaimed == latest, len(edit.Illegal)}, []any{true, true, 0})
	equal(t, string(edit.Kept.Files["a.md"]), "- [x] a\n- [x] b\n")
	equal(t, slices.Equal(base.Files["a.md"], []byte("- [ ] a\n- [ ] b\n")), true)
}

func TestAnAgentsTildeMeansBlocked(t *testing.T) {
	list := parse(t, "a.md", "- [ ] a\n- [ ] b\n")
	for text, want := range map[string][]any{
		"- [~] a\n- [ ] b\n": {true, 0, "- [!] a\n- [ ] b\n"},
		"- [~] a\n- [~] b\n": {true, 1, "- [!] a\n- [ ] b\n"},
		"- [-] a\n- [ ] b\n": {false, 1, "- [ ] a\n- [ ] b\n"},
	} {
		edit := list.Merge(list, filesOf("a.md", text), "a")
		equal(t, []any{edit.GaveUp, len(edit.Illegal), string(edit.Kept.Files["a.md"])}, want)
	}
}
