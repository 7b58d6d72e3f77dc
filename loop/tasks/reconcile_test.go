package tasks

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"ralph/loop"
)

func TestReconcileKeepsLegalEditsAndUndoesTheRest(t *testing.T) {
	for format, s := range scenarios() {
		list := parse(t, s.files...)
		own := list.Tasks[1].ID
		s.illegal["none"] = nil
		for name, illegal := range s.illegal {
			for status, edits := range map[string][]edit{"open": nil, "ticked": s.tick, "blocked": s.block} {
				t.Run(format+"/"+name+"/"+status, func(t *testing.T) {
					for _, rest := range [][]edit{nil, s.note, s.add("more"), append(s.add("more"), s.note...)} {
						edited := apply(t, list.Files, rest, edits, illegal)
						got := list.Reconcile(edited, own)
						sameFiles(t, got.Kept.Files, apply(t, list.Files, rest, edits))
						sameFiles(t, got.Unclaimed.Files, apply(t, list.Files, rest))
						equal(t, got.Claimed, status == "ticked")
						equal(t, got.GaveUp, status == "blocked")
						equal(t, len(got.Illegal) > 0, illegal != nil)
						for _, undo := range got.Illegal {
							if !slices.ContainsFunc(illegal, func(e edit) bool { return e.file == undo.Path }) {
								t.Errorf("blamed %+v", undo)
							}
						}
					}
				})
			}
		}
	}
}

func TestReconcileWithNoOwnTaskAllowsOnlyAdding(t *testing.T) {
	for format, s := range scenarios() {
		t.Run(format, func(t *testing.T) {
			list := parse(t, s.files...)
			for _, own := range []string{"", loop.RepairTask} {
				got := list.Reconcile(apply(t, list.Files, s.add("more"), s.note, s.tick), own)
				sameFiles(t, got.Kept.Files, apply(t, list.Files, s.add("more")))
				equal(t, []bool{got.Claimed, len(got.Illegal) > 0}, []bool{false, true})
			}
		})
	}
}

func TestReconcileWithAnOlderCopy(t *testing.T) {
	for format, s := range scenarios() {
		t.Run(format, func(t *testing.T) {
			base := parse(t, s.files...)
			withFirst := base.Reconcile(apply(t, base.Files, s.add("first")), "").Kept
			newest, err := withFirst.Mark(loop.Done, base.Tasks[2].ID)
			if err != nil {
				t.Fatal(err)
			}
			edited := apply(t, base.Files, s.add("second"), s.note, s.tick)
			own := base.Tasks[1].ID
			got := newest.Reconcile(edited, own).Kept
			equal(t, marksOf(got), []loop.Mark{loop.Done, loop.Done, loop.Done, loop.Open, loop.Open})
			equal(t, got.Tasks[1].Notes, "Tried.")
			equal(t, ids(got)[:4], ids(newest))

			merged := newest.Merge(base, edited, own)
			sameFiles(t, merged.Kept.Files, got.Files)
			equal(t, merged.Claimed, true)
			equal(t, merged.Illegal, nil)
			equal(t, merged.Unclaimed.Tasks[1].Mark, loop.Open)
			equal(t, newest.Merge(base, base.Files, own), Edit{Kept: newest, Unclaimed: newest})
		})
	}
}

func TestMergeReportsAnIDThatWasTakenMeanwhile(t *testing.T) {
	base := parse(t, "a.json", `[{"id":1}]`)
	newest := parse(t, "a.json", `[{"id":1},{"id":2,"title":"Theirs"}]`)
	got := newest.Merge(base, filesOf("a.json", `[{"id":1},{"id":2,"title":"Mine"}]`), "1")
	equal(t, got.Kept, newest)
	equal(t, got.Illegal, []Illegal{{"a.json", `added task "2", whose name is taken`}})
}

func TestReconcileRestoresALostList(t *testing.T) {
	for format, s := range scenarios() {
		list := parse(t, s.files...)
		name := s.files[0]
		ruined := []Files{{}, filesOf(name, ""), filesOf(name, "{]: garbage"), filesOf(name+"/x.md", "- [x] a")}
		for _, files := range ruined {
			got := list.Reconcile(files, list.Tasks[1].ID)
			if got.Claimed || len(got.Illegal) == 0 || !maps.EqualFunc(got.Kept.Files, list.Files, slices.Equal) {
				t.Errorf("%s, %q: got %+v, %q", format, files, got, got.Kept.Files)
			}
		}
		if got := list.Reconcile(list.Files, ""); got.Kept != list || got.Unclaimed != list || got.Illegal != nil {
			t.Errorf("%s: unchanged files gave %+v", format, got)
		}
	}
}

func TestReconcileIgnoresLayout(t *testing.T) {
	for _, s := range samples(t) {
		if s.total == "error" || s.next == "-" || s.text == "" {
			continue
		}
		list := parse(t, s.file, s.text)
		next, _ := loop.Pick(list.Tasks, nil)
		ticked, err := list.Mark(loop.Done, next.ID)
		if err != nil {
			t.Fatal(err)
		}
		text := strings.TrimPrefix(string(ticked.Files[s.file]), bom)
		saved := []byte(strings.NewReplacer("\r\n", "\n", "\n", "\r\n", "\n- [", "\n* [").Replace(text))
		// Encoding JSON again sorts its keys and changes its escapes.
		var value any
		if json.Unmarshal([]byte(text), &value) == nil {
			if saved, err = json.Marshal(value); err != nil {
				t.Fatal(err)
			}
		}
		if got := list.Reconcile(Files{s.file: saved}, next.ID); !got.Claimed || got.Illegal != nil {
			t.Errorf("%s: got %+v", s.file, got)
		}
	}
}

func TestReconcileParticulars(t *testing.T) {
	for name, c := range map[string]struct {
		file, before, edited, kept string
		claimed, illegal           bool
	}{
		"a Status line claims": {
			"a.md", "- [ ] a\n  Status: open", "- [ ] a\n  Status: done", "- [x] a\n  Status: done", true, false,
		},
		"skipping its own task": {"a.md", "- [ ] a", "- [-] a", "- [ ] a", false, true},
		"a heading that makes a task optional": {
			"a.md", "- [ ] a\n- [ ] b", "- [ ] a\n## Optional\n- [ ] b", "- [ ] a\n- [ ] b", false, true,
		},
		"commenting out a task": {
			"a.md", "- [ ] a\n- [ ] b", "- [x] a\n<!--\n- [ ] b\n-->", "- [x] a\n- [ ] b", true, true,
		},
		"indenting a task": {"a.md", "- [ ] a\n- [ ] b", "- [x] a\n  - [ ] b", "- [x] a\n- [ ] b", true, true},
		"turning a criterion into a note": {
			"a.md", "- [ ] a\n  - safe", "- [ ] a\n  Notes:\n  - safe",
			"- [ ] a\n  - safe\n  Notes:\n  - safe", false, true,
		},
		"deleting a step": {
			"a.md", "### Task 1: a\n- [x] b\n- [ ] c", "### Task 1: a\n- [x] b",
			"### Task 1: a\n- [x] b\n- [x] c", true, true,
		},
		"a step is no claim": {
			"a.md", "### Task 1: a\n- [ ] b\n- [ ] c", "### Task 1: a\n- [x] b\n- [ ] c",
			"### Task 1: a\n- [x] b\n- [ ] c", false, false,
		},
		"a step is kept": {
			"a.md", "- [ ] a\n  - [ ] b\n- [ ] c", "- [ ] a\n  - [x] b", "- [ ] a\n  - [x] b\n- [ ] c", false, true,
		},
		"a box above open steps": {
			"a.md", "- [ ] a\n  - [ ] b", "- [x] a\n  - [ ] b", "- [x] a\n  - [x] b", true, false,
		},
		"the last open step": {
			"a.md", "- [x] a\n  - [ ] b", "- [x] a\n  - [x] b", "- [x] a\n  - [x] b", true, false,
		},
		"a heading's last step": {
			"a.md", "## [x] Task 1\n- [ ] b", "## [x] Task 1\n- [x] b", "## [x] Task 1\n- [x] b", true, false,
		},
		"starring its own task": {"a.md", "- [ ] a", "- [ ]* a", "- [ ] a", false, true},
		"a new section": {
			"a.md", "- [ ] a\n- [ ] b\n", "- [ ] a\n- [x] b\n## Found\n- [ ] c\n",
			"- [ ] a\n- [ ] b\n\n## Found\n- [ ] c\n", false, true,
		},
		"an exact duplicate": {"a.md", "- [ ] a\n", "- [ ] a\n- [ ] a\n", "- [ ] a\n- [ ] a\n", false, false},
		"a namesake that would change an id": {
			"a.md", "- [ ] a\n", "- [ ] a\n- [ ] a\n  b\n", "- [ ] a\n", false, true,
		},
		"a status word": {
			"a.json", `[{"id":1,"status":"todo"}]`, `[{"id":1,"status":"in_progress"}]`,
			`[{"id":1,"status":"in_progress"}]`, false, false,
		},
		"a number rewritten": {
			"a.json", `[{"id":1.0}]`, `[{"id":1,"passes":true}]`, `[{"id":1,"passes":true}]`, true, false,
		},
		"a skip flag": {
			"a.json", `[{"id":1}]`, `[{"id":1,"skipped":true,"notes":"x"}]`, `[{"id":1,"notes":"x"}]`, false, true,
		},
		"a block of notes": {
			"a.yaml", "- id: 1\n  notes:\n  - a\n- id: 2\n", "- id: 1\n  notes: |\n    a\n    b\n",
			"- id: 1\n  notes: \"a\\nb\\n\"\n- id: 2\n", false, true,
		},
		"one task file": {
			"a.md", "---\nid: a\n---\n- safe\n", "---\nid: a\nstatus: done\n---\n",
			"---\nid: a\nstatus: done\n---\n- safe\n", true, true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			list := parse(t, c.file, c.before)
			got := list.Reconcile(filesOf(c.file, c.edited), list.Tasks[0].ID)
			equal(t, string(got.Kept.Files[c.file]), c.kept)
			equal(t, []bool{got.Claimed, got.Illegal != nil}, []bool{c.claimed, c.illegal})
			equal(t, got.Unclaimed.Tasks[0].Mark, loop.Open)
		})
	}
}

// When part of an edit is undone, the part that is kept must not give the task a mark that the agent did not give it.
func TestWhatIsKeptNeverClosesATask(t *testing.T) {
	for _, c := range []struct{ file, before, edited string }{
		{"a.md", "### Task 1: a\n- [ ] one\n", "### Task 1: a\n- [x] one\n- [ ] still to do\nNotes: half\n"},
		{"a.md", "### Task 1: a\n- [ ] one\n", "### Task 1: a\n- [!] one\n- [ ] two\n"},
		{"tasks/1.md", "- [ ] one\n", "- [x] one\n- [ ] still to do\nNotes: half\n"},
		{"tasks/1.md", "- [ ] one\n", "Status: in progress\n- [x] one\n\nNotes: half\n"},
	} {
		list := parse(t, c.file, c.before)
		edited := filesOf(c.file, c.edited)
		for _, edit := range []Edit{list.Reconcile(edited, "1"), list.Merge(list, edited, "1")} {
			task := edit.Unclaimed.Tasks[0]
			lostNotes := strings.Contains(c.edited, "half") && task.Notes != "half"
			if edit.Claimed || task.Mark != loop.Open || lostNotes {
				t.Errorf("%q: claimed = %v, and the task is %+v", c.edited, edit.Claimed, task)
			}
		}
	}
}

func TestATaskFileWithNoStatusGoesByItsBoxes(t *testing.T) {
	list := parse(t,
		"tasks/a.md", "- [x] a\n- [X] b\n",
		"tasks/b.md", "---\nid: b\n---\n- [x] a\n",
		"tasks/c.md", "- [x] a\n- [ ] b\n",
		"tasks/d.md", "Status: open\n- [x] a\n",
		"tasks/e.md", "---\nstatus: open\n---\n- [x] a\n",
		"tasks/f.md", "Words.\n",
	)
	equal(t, marksOf(list), []loop.Mark{loop.Done, loop.Done, loop.Open, loop.Open, loop.Open, loop.Open})
	checkMarks(t, list)

	edited := maps.Clone(list.Files)
	edited["tasks/c.md"] = []byte("- [x] a\n- [x] b\n")
	edit := list.Reconcile(edited, "c")
	equal(t, edit.Claimed, true)
	equal(t, len(edit.Illegal), 0)
	equal(t, edit.Kept.Tasks[2].Mark, loop.Done)
	equal(t, edit.Unclaimed.Tasks[2].Mark, loop.Open)
}
