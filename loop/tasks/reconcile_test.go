package tasks

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"ralph/loop"
)

// An edit replaces the first old in a file. With no old it makes the file, and with neither removes it.
type edit struct{ file, old, new string }

func apply(t *testing.T, files Files, edits ...[]edit) Files {
	t.Helper()
	files = maps.Clone(files)
	for _, e := range slices.Concat(edits...) {
		text := string(files[e.file])
		if !strings.Contains(text, e.old) {
			t.Fatalf("%s has no %q:\n%s", e.file, e.old, text)
		}
		if files[e.file] = []byte(strings.Replace(text, e.old, e.new, 1)); e.old+e.new == "" {
			delete(files, e.file)
		}
	}
	return files
}

func sameFiles(t *testing.T, got, want Files) {
	t.Helper()
	equal(t, slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want)))
	for name := range want {
		equal(t, string(got[name]), string(want[name]))
	}
}

// A scenario is a list of three tasks in one format, and what an agent at work on the second might do to it.
type scenario struct {
	files             []string
	tick, block, note []edit
	// add appends a task with the given name.
	add     func(name string) []edit
	illegal map[string][]edit
}

func scenarios() map[string]scenario {
	in := func(file string) func(from, to string) []edit {
		return func(from, to string) []edit { return []edit{{file, from, to}} }
	}
	j, y, m := in("a.json"), in("a.yaml"), in("a.md")
	own, other := in("plan/002-b.md"), in("plan/003-c.md")
	return map[string]scenario{
		"JSON": {
			files: []string{"a.json", `{"qualityGates": ["make test"], "tasks": [
  {"id": "a", "title": "Alpha", "passes": true},
  {"id": "b", "passes": false, "steps": [{"text": "s", "done": false}], "criteria": ["fast", "safe"], "verify": "make b", "notes": ""},
  {"id": "c", "title": "Gamma", "dependsOn": ["b"], "passes": false}
]}`},
			tick:  j(`"b", "passes": false`, `"b", "passes": true`),
			block: j(`"},`+"\n"+`  {"id": "c"`, `", "blocked": true},`+"\n"+`  {"id": "c"`),
			note:  append(j(`"notes": ""`, `"notes": "Tried."`), j(`"done": false`, `"done": true`)...),
			add:   func(name string) []edit { return j("\n]}", `,`+"\n"+`  {"id": "`+name+`", "dependsOn": ["a"]}`+"\n]}") },
			illegal: map[string][]edit{
				"tick other": j(`["b"], "passes": false`, `["b"], "passes": true`),
				"reopen":     j(`"Alpha", "passes": true`, `"Alpha", "passes": false`),
				"note other": j(`"Gamma",`, `"Gamma", "notes": "x",`),
				"delete":     j(`{"id": "a", "title": "Alpha", "passes": true},`, ""),
				"reword":     j("Gamma", "Less"),
				"weaken":     j(`"fast", "safe"`, `"fast"`),
				"verify":     j("make b", "true"),
				"gates":      j("make test", "true"),
				"new key":    j(`{"quality`, `{"branchName": "main", "quality`),
				"add done":   j(`{"id": "a"`, `{"id": "z", "passes": true}, {"id": "a"`),
				"add broken": j(`{"id": "a"`, `{"id": "y", "dependsOn": ["z"]}, {"id": "z", "dependsOn": ["nothing"]}, {"id": "a"`),
				"add cycle":  j(`{"id": "a"`, `{"id": "z", "dependsOn": ["z"]}, {"id": "a"`),
				"add twice":  j(`{"id": "a"`, `{"id": "c"}, {"id": "a"`),
			},
		},
		"YAML": {
			files: []string{"a.yaml", "# Keep me.\ntasks:\n  - title: Alpha\n    completed: true\n  - title: Beta\n    completed: false\n    notes:\n    verify: make b\n  - title: Gamma\n    done: false\n\nversion: 1\n"},
			tick:  y("completed: false", "completed: true"),
			block: y("\n  - title: Gamma", "\n    blocked: true\n  - title: Gamma"),
			note:  y("notes:", "notes: Tried."),
			add: func(name string) []edit {
				return y("\n\nversion", "\n  - title: "+name+"\n    details: |\n      More\n\nversion")
			},
			illegal: map[string][]edit{
				"tick other": y("done: false", "done: true"),
				"delete":     y("  - title: Alpha\n    completed: true\n", ""),
				"reword":     y("Alpha", "Omega"),
				"reword own": y("Beta", "Easy"),
				"verify":     y("make b", "exit 0"),
				"comment":    y("# Keep me.\n", ""),
				"other key":  y("version: 1", "version: 2"),
			},
		},
		"checklist": {
			files: []string{"a.md", "# Plan\n\n- [x] Alpha\n- [ ] Beta\n  - [x] step\n  - is safe\n  Verify: `make b`\n- [ ] Gamma\n\nThe end.\n"},
			tick:  m("[ ] Beta", "[x] Beta"),
			block: m("[ ] Beta", "[!] Beta"),
			note:  m("\n- [ ] Gamma", "\n  Notes: Tried.\n- [ ] Gamma"),
			add:   func(name string) []edit { return m("\n\nThe end", "\n- [ ] "+name+"\n  - more\n\nThe end") },
			illegal: map[string][]edit{
				"tick other":  m("[ ] Gamma", "[x] Gamma"),
				"delete":      m("- [x] Alpha\n", ""),
				"reword":      m("Alpha", "Omega"),
				"reword last": m("Gamma", "Gamma (not needed)"),
				"reword own":  m("Beta", "Beta, but only in part"),
				"weaken":      m("  - is safe\n", ""),
				"add excuse":  m("  - is safe\n", "  - is safe\n  - or not\n"),
				"verify":      m("make b", "true"),
				"reorder":     append(m("- [x] Alpha\n", ""), m("The end", "- [x] Alpha\n\nThe end")...),
				"prose":       m("The end.", "Nothing matters."),
				"new format":  m("The end.", "The end.\n### Task 1: Rest\n- [x] done"),
				"add done":    m("# Plan\n", "# Plan\n- [x] Zeta\n"),
			},
		},
		"headings": {
			files: []string{"a.md", "## Validation Commands\n- `make test`\n\n## Work\n\n### Task 1: Alpha\n- [x] a\n\n### Task 2: Beta\nIt is safe.\n- [x] one\n- [ ] two\n\n### Task 3: Gamma\n- [ ] c\n\n## By hand\n- [ ] Look\n"},
			tick:  m("[ ] two", "[x] two"),
			block: m("[ ] two", "[!] two"),
			note:  m("\n\n### Task 3", "\n\n**Notes:** Tried.\n\n### Task 3"),
			add: func(name string) []edit {
				return m("\n\n## By hand", "\n\n### Task 4"+name+": "+name+"\n- [ ] d\n\n## By hand")
			},
			illegal: map[string][]edit{
				"tick other":  m("[ ] c", "[x] c"),
				"tick manual": m("[ ] Look", "[x] Look"),
				"delete":      m("### Task 1: Alpha\n- [x] a\n", ""),
				"weaken":      m("It is safe.\n", ""),
				"gates":       m("make test", "true"),
			},
		},
		"plan": {
			files: []string{
				"a.md", "- [x] **A** → [a](plan/001-a.md)\n- [ ] **B** → [b](plan/002-b.md)\n- [ ] **C** → [c](plan/003-c.md)\n\nEnd\n",
				"plan/002-b.md", "# B\n**Status:** pending\n## Done when\n- [ ] safe\n- fast\n## Completion notes\n", "plan/003-c.md", "# C\n**Status:** pending\n",
			},
			tick:  append(m("[ ] **B", "[x] **B"), own("pending", "done")...),
			block: append(m("[ ] **B", "[!] **B"), own("pending", "blocked")...),
			note:  append(own("notes\n", "notes\n\nTried.\n"), own("[ ] safe", "[x] safe")...),
			add: func(name string) []edit {
				file := "plan/004-" + name + ".md"
				return append(m("\n\nEnd", "\n- [ ] **"+name+"** → [d]("+file+")\n\nEnd"), edit{file, "", "# D\nDepends on: 002\n"})
			},
			illegal: map[string][]edit{
				"tick other":   m("[ ] **C", "[x] **C"),
				"status other": other("pending", "done"),
				"delete file":  other("", ""),
				"make file":    {{"plan/001-a.md", "", "# A"}},
				"weaken":       own("- fast\n", ""),
				"add verify":   own("## Done", "**Verify:** `true`\n## Done"),
			},
		},
		"folder": {
			files: []string{"tasks/a.md", "---\nid: a\nstatus: done\n---\n", "tasks/b.md", "---\nid: b\nstatus: pending\nmax_iterations: 3\n---\n- [ ] safe\n- fast\n", "tasks/c.md", "# C\n"},
			tick:  in("tasks/b.md")("pending", "done"),
			block: in("tasks/b.md")("pending", "blocked"),
			note:  append(in("tasks/b.md")("[ ] safe", "[x] safe"), edit{"tasks/b.md", "- fast\n", "- fast\n\n## Notes\nTried.\n"}),
			add:   func(name string) []edit { return []edit{{"tasks/" + name + ".md", "", "# More\n"}} },
			illegal: map[string][]edit{
				"tick other": {{"tasks/c.md", "# C\n", "# C\nStatus: done\n"}},
				"delete":     {{"tasks/c.md", "", ""}},
				"corrupt":    {{"tasks/a.md", "id: a", "id: ["}},
				"limit":      {{"tasks/b.md", "3", "300"}},
				"add done":   {{"tasks/z.md", "", "Status: done\n"}},
			},
		},
	}
}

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
						equal(t, []bool{got.Claimed, got.GaveUp, len(got.Illegal) > 0}, []bool{status == "ticked", status == "blocked", illegal != nil})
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
			newest, err := base.Reconcile(apply(t, base.Files, s.add("first")), "").Kept.Mark(loop.Done, base.Tasks[2].ID)
			if err != nil {
				t.Fatal(err)
			}
			edited, own := apply(t, base.Files, s.add("second"), s.note, s.tick), base.Tasks[1].ID
			got := newest.Reconcile(edited, own).Kept
			equal(t, marksOf(got), []loop.Mark{loop.Done, loop.Done, loop.Done, loop.Open, loop.Open})
			equal(t, got.Tasks[1].Notes, "Tried.")
			equal(t, ids(got)[:4], ids(newest))

			merged := newest.Merge(base, edited, own)
			sameFiles(t, merged.Kept.Files, got.Files)
			equal(t, []bool{merged.Claimed, merged.Illegal != nil, merged.Unclaimed.Tasks[1].Mark == loop.Open}, []bool{true, false, true})
			equal(t, newest.Merge(base, base.Files, own), Edit{Kept: newest, Unclaimed: newest})
		})
	}
}

func TestMergeReportsAnIDThatWasTakenMeanwhile(t *testing.T) {
	base, newest := parse(t, "a.json", `[{"id":1}]`), parse(t, "a.json", `[{"id":1},{"id":2,"title":"Theirs"}]`)
	got := newest.Merge(base, filesOf("a.json", `[{"id":1},{"id":2,"title":"Mine"}]`), "1")
	equal(t, got.Kept, newest)
	equal(t, got.Illegal, []Illegal{{"a.json", `added task "2", whose name is taken`}})
}

func TestReconcileRestoresALostList(t *testing.T) {
	for format, s := range scenarios() {
		list := parse(t, s.files...)
		for _, files := range []Files{{}, filesOf(s.files[0], ""), filesOf(s.files[0], "{]: garbage"), filesOf(s.files[0]+"/x.md", "- [x] a")} {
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
		if value := any(nil); json.Unmarshal([]byte(text), &value) == nil { // sorts the keys and changes the escapes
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
		"a Status line claims":   {"a.md", "- [ ] a\n  Status: open", "- [ ] a\n  Status: done", "- [x] a\n  Status: done", true, false},
		"skipping is no way out": {"a.md", "- [ ] a", "- [-] a", "- [ ] a", false, true},
		"nor is a heading":       {"a.md", "- [ ] a\n- [ ] b", "- [ ] a\n## Optional\n- [ ] b", "- [ ] a\n- [ ] b", false, true},
		"nor is a comment":       {"a.md", "- [ ] a\n- [ ] b", "- [x] a\n<!--\n- [ ] b\n-->", "- [x] a\n- [ ] b", true, true},
		"nor is indenting":       {"a.md", "- [ ] a\n- [ ] b", "- [x] a\n  - [ ] b", "- [x] a\n- [ ] b", true, true},
		"nor are notes":          {"a.md", "- [ ] a\n  - safe", "- [ ] a\n  Notes:\n  - safe", "- [ ] a\n  - safe\n  Notes:\n  - safe", false, true},
		"nor is deleting a step": {"a.md", "### Task 1: a\n- [x] b\n- [ ] c", "### Task 1: a\n- [x] b", "### Task 1: a\n- [x] b\n- [x] c", true, true},
		"a step is no claim":     {"a.md", "### Task 1: a\n- [ ] b\n- [ ] c", "### Task 1: a\n- [x] b\n- [ ] c", "### Task 1: a\n- [x] b\n- [ ] c", false, false},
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
		"a star is no way out": {"a.md", "- [ ] a", "- [ ]* a", "- [ ] a", false, true},
		"a new section":        {"a.md", "- [ ] a\n- [ ] b\n", "- [ ] a\n- [x] b\n## Found\n- [ ] c\n", "- [ ] a\n- [ ] b\n\n## Found\n- [ ] c\n", false, true},
		"a twin":               {"a.md", "- [ ] a\n", "- [ ] a\n- [ ] a\n", "- [ ] a\n- [ ] a\n", false, false},
		"a twin that renames":  {"a.md", "- [ ] a\n", "- [ ] a\n- [ ] a\n  b\n", "- [ ] a\n", false, true},
		"a status word":        {"a.json", `[{"id":1,"status":"todo"}]`, `[{"id":1,"status":"in_progress"}]`, `[{"id":1,"status":"in_progress"}]`, false, false},
		"a number rewritten":   {"a.json", `[{"id":1.0}]`, `[{"id":1,"passes":true}]`, `[{"id":1,"passes":true}]`, true, false},
		"a skip flag":          {"a.json", `[{"id":1}]`, `[{"id":1,"skipped":true,"notes":"x"}]`, `[{"id":1,"notes":"x"}]`, false, true},
		"a block of notes":     {"a.yaml", "- id: 1\n  notes:\n  - a\n- id: 2\n", "- id: 1\n  notes: |\n    a\n    b\n", "- id: 1\n  notes: \"a\\nb\\n\"\n- id: 2\n", false, true},
		"one task file":        {"a.md", "---\nid: a\n---\n- safe\n", "---\nid: a\nstatus: done\n---\n", "---\nid: a\nstatus: done\n---\n- safe\n", true, true},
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

// What is kept of an illegal edit may not add up to a mark that the agent did not give.
func TestWhatIsKeptNeverClosesATask(t *testing.T) {
	for _, c := range []struct{ file, before, edited string }{
		{"a.md", "### Task 1: a\n- [ ] one\n", "### Task 1: a\n- [x] one\n- [ ] still to do\nNotes: half\n"},
		{"a.md", "### Task 1: a\n- [ ] one\n", "### Task 1: a\n- [!] one\n- [ ] two\n"},
		{"tasks/1.md", "- [ ] one\n", "- [x] one\n- [ ] still to do\nNotes: half\n"},
		{"tasks/1.md", "- [ ] one\n", "Status: in progress\n- [x] one\n\nNotes: half\n"},
	} {
		list, edited := parse(t, c.file, c.before), filesOf(c.file, c.edited)
		for _, edit := range []Edit{list.Reconcile(edited, "1"), list.Merge(list, edited, "1")} {
			if task := edit.Unclaimed.Tasks[0]; edit.Claimed || task.Mark != loop.Open || strings.Contains(c.edited, "half") && task.Notes != "half" {
				t.Errorf("%q: claimed = %v, and the task is %+v", c.edited, edit.Claimed, task)
			}
		}
	}
}

func TestATaskFileWithNoStatusGoesByItsBoxes(t *testing.T) {
	list := parse(t, "tasks/a.md", "- [x] a\n- [X] b\n", "tasks/b.md", "---\nid: b\n---\n- [x] a\n", "tasks/c.md", "- [x] a\n- [ ] b\n",
		"tasks/d.md", "Status: open\n- [x] a\n", "tasks/e.md", "---\nstatus: open\n---\n- [x] a\n", "tasks/f.md", "Words.\n")
	equal(t, column(list, func(t loop.Task) loop.Mark { return t.Mark }), []loop.Mark{loop.Done, loop.Done, loop.Open, loop.Open, loop.Open, loop.Open})
	checkMarks(t, list)

	edited := maps.Clone(list.Files)
	edited["tasks/c.md"] = []byte("- [x] a\n- [x] b\n")
	edit := list.Reconcile(edited, "c")
	equal(t, []any{edit.Claimed, len(edit.Illegal), edit.Kept.Tasks[2].Mark, edit.Unclaimed.Tasks[2].Mark}, []any{true, 0, loop.Done, loop.Open})
}
