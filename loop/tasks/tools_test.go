package tasks

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"ralph/loop"
)

func TestTaskMasterTags(t *testing.T) {
	const file, state = ".taskmaster/tasks/tasks.json", ".taskmaster/state.json"
	const text = `{"api": {"tasks": [{"id": 7, "status": "pending"}]}, "master": {"tasks": [
		{"id": 1, "status": "done", "subtasks": [{"id": 1}]}, {"id": 2, "status": "review", "dependencies": ["1.1"]}]}}`
	master := open(t, filesOf(file, text), file, "")
	equal(t, needsOf(master), []string{"", "1"})
	equal(t, master.Omissions(), []Omission{{"api (1 open)", "only one tag is read, and --group names it"}})
	equal(t, marked(t, master, loop.Skipped, "2", file), strings.Replace(text, "review", "deferred", 1))
	equal(t, ids(open(t, filesOf(file, text, state, `{"currentTag": "gone"}`), file, "")), []string{"1", "2"})

	files := filesOf(file, text, state, `{"currentTag": "api"}`)
	current := open(t, files, file, "")
	equal(t, ids(current), []string{"7"})
	equal(t, ids(open(t, current.Files, file, "")), []string{"7"})
	equal(t, ids(open(t, files, file, "master")), []string{"1", "2"})
	checkMarks(t, current)

	switched := current.Reconcile(filesOf(file, text, state, `{"currentTag": "master"}`), "7")
	sameFiles(t, switched.Kept.Files, files)
	equal(t, switched.Illegal, []Illegal{{state, "replaced the list"}})
	equal(t, master.Reconcile(files, "2").Illegal, []Illegal{{state, "replaced the list"}})

	wantError(t, files, file, "web", `has no tag "web"; give --group with one of api, master`)
	wantError(t, filesOf("a.json", strings.Replace(text, "master", "web", 1)), "a.json", "", "one of api, web")
	wantError(t, filesOf("a.json", `[{"id": 1}]`), "a.json", "api", "leave out --group")
}

func TestFeaturesYieldToStories(t *testing.T) {
	list := parse(t, "a.json", `{"features": [{"id": "F", "passes": false}], "stories": [{"id": "S"}]}`)
	equal(t, ids(list), []string{"S"})
	equal(t, list.Omissions(), []Omission{{"features (1 open)", `only the array under "stories" is read`}})
}

func TestBeads(t *testing.T) {
	issue := func(id, status string, links ...string) string {
		var dependencies []string
		for _, link := range links {
			kind, other, _ := strings.Cut(link, " ")
			dependencies = append(dependencies, `{"depends_on_id":"`+other+`","type":"`+kind+`"}`)
		}
		return `{"id":"` + id + `","status":"` + status + `","issue_type":"task","dependencies":[` +
			strings.Join(dependencies, ",") + "]}\n"
	}
	text := issue("base", "in_progress", "blocks deleted", "discovered-from child") + issue("deleted", "tombstone") +
		issue("epic", "open", "blocks base") + issue("child", "open", "parent-child epic", "related base") +
		issue("late", "open", "parent-child epic", "blocks epic")
	list := parse(t, "a.jsonl", text)
	equal(t, ids(list), []string{"base", "epic", "child", "late"})
	equal(t, needsOf(list), []string{"", "base child", "base", "epic base"})
	equal(t, marked(t, list, loop.Done, "base", "a.jsonl"), strings.Replace(text, "in_progress", "closed", 1))
	checkMarks(t, list)

	// This is how `bd close` and `bd create` change the file.
	closed := issue("a", "open") + strings.Replace(text, `"in_progress"`, `"closed","closed_at":"2027-01-02"`, 1)
	edit := list.Reconcile(filesOf("a.jsonl", closed), "base")
	equal(t, []bool{edit.Claimed, edit.Illegal == nil}, []bool{true, true})
	equal(t, string(edit.Unclaimed.Files["a.jsonl"]), text+issue("a", "open"))

	wantError(t, filesOf("a.jsonl", issue("a", "open")+"\n<<<<<<< HEAD\n"), "a.jsonl", "", "a.jsonl:3: invalid JSON")
}

func TestArchivedDependencies(t *testing.T) {
	task := func(id, status, needs string) string {
		return "---\nid: " + id + "\nstatus: " + status + "\ndependencies: [" + needs + "]\n---\n"
	}
	files := filesOf(
		"b/tasks/3.md", task("LIB-3", "To Do", "LIB-1, task-2"), "b/tasks/4.md", task("LIB-4", "Done", "task-3"),
		"b/completed/x.md", task("LIB-1", "Done", ""), "b/archive/tasks/y.md", task("LIB-2", "To Do", ""),
		"b/completed/z.md", task("LIB-9", "Done", ""),
	)
	list := open(t, files, "b/tasks", "")
	equal(t, needsOf(list), []string{"", "LIB-3"})
	equal(t, slices.Sorted(maps.Keys(list.Files)),
		[]string{"b/archive/tasks/y.md", "b/completed/x.md", "b/tasks/3.md", "b/tasks/4.md"})
	equal(t, marked(t, list, loop.Open, "LIB-4", "b/tasks/4.md"), task("LIB-4", "To Do", "task-3"))

	files["b/tasks/5.md"] = []byte(task("LIB-5", "To Do", "LIB-9"))
	added := list.Merge(list, files, "LIB-3")
	equal(t, []any{ids(added.Kept), len(added.Illegal)}, []any{[]string{"LIB-3", "LIB-4", "LIB-5"}, 0})

	delete(files, "b/completed/x.md")
	wantError(t, files, "b/tasks", "", `depends on "LIB-1"`)
	equal(t, list.Reconcile(files, "LIB-3").Kept.Files["b/completed/x.md"], list.Files["b/completed/x.md"])
}

func TestSignsForWorkInProgress(t *testing.T) {
	const boxes = "- [/] a\n- [-] b\n- [~] c\n"
	for _, c := range []struct {
		file, text string
		want       []loop.Mark
	}{
		{"a.md", boxes, []loop.Mark{loop.Open, loop.Skipped, loop.Skipped}},
		{".kiro/specs/x/tasks.md", boxes, []loop.Mark{loop.Open, loop.Open, loop.Open}},
		{"a.md", boxes + "  - _Requirements: 1.1_\n", []loop.Mark{loop.Open, loop.Open, loop.Open}},
		{"conductor/tracks/x/plan.md", boxes, []loop.Mark{loop.Open, loop.Skipped, loop.Open}},
	} {
		list := parse(t, c.file, c.text)
		equal(t, marksOf(list), c.want)
		checkMarks(t, list)
	}
}

func TestOtherKindsOfFileAreRefusedByName(t *testing.T) {
	const phase = "---\nphase: 01\n---\n<tasks>\n<task type=\"auto\">\n</task>\n</tasks>\n- [ ] It builds\n"
	files := filesOf(
		"a.csv", "Title\n\"a\n- [ ] b\"\n", "todo.txt", "(A) Call +home\nx 2027-01-02 Pay\n",
		"sprint.yaml", "location: {root}/x\ndevelopment_status:\n  1-1-a: done\n", "phase/01-01-PLAN.md", phase,
		"spec/tasks.md", "- [ ] a", "spec/design.md", "Words.", "boxes/todo.txt", "- [ ] a",
		"a.org", "* TODO Call\n- [ ] a",
	)
	for name, want := range map[string]string{
		"a.org": "in the ORG format",
		"a.csv": "in the CSV format", "todo.txt": "in the todo.txt format", "sprint.yaml": "a BMAD sprint file",
		"phase/01-01-PLAN.md": "a GSD phase plan", "phase": "a GSD phase plan", "spec": "name spec/tasks.md instead",
	} {
		wantError(t, files, name, "", want)
	}
	equal(t, ids(open(t, files, "boxes/todo.txt", "")), []string{"a"})
}

func TestFind(t *testing.T) {
	files := filesOf(
		"prd.json", "[]", "app/feature_list.json", "[]", "ralph/prd.json", "[]", "other/prd.json", "[]",
		".taskmaster/tasks/tasks.json", "{}", "backlog/tasks/a.md", "# A", ".beads/issues.jsonl", "{}",
		"app/.beads/issues.jsonl", "", "app/backlog/tasks/README.md", "Words.",
	)
	atRoot := []string{
		"prd.json", ".taskmaster/tasks/tasks.json", "backlog/tasks", ".beads/issues.jsonl", "ralph/prd.json",
	}
	equal(t, Find(files, "."), atRoot)
	equal(t, Find(files, "app"), append([]string{"app/feature_list.json"}, atRoot...))
	equal(t, Find(filesOf("ralph/prd.json", "[]"), "ralph"), []string{"ralph/prd.json"})
	equal(t, Find(Files{}, "."), nil)
}
