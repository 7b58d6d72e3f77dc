package tasks

import (
	"slices"
	"strings"
	"testing"

	"ralph/loop"
)

func TestRecordFields(t *testing.T) {
	list := parse(t, "a.yaml", `
shared: &shared {model: small}
tasks:
  - {id: 1, title: Base, passes: yes}
  - <<: *shared
    id: 2
    title: Cap the fine
    description: No fine is above the price.
    acceptanceCriteria: [It is capped, It is tested]
    notes: Tried once.
    depends_on: [1]
    files: [a.go, docs/]
    verify: go test ./fines
    max_iterations: 4
    completion_promise: CAPPED
`)
	equal(t, list.Tasks[1], loop.Task{
		ID:        "2",
		Title:     "Cap the fine",
		Mark:      loop.Open,
		Notes:     "Tried once.",
		DependsOn: []string{"1"},
		Body: "model: small\n\nNo fine is above the price.\n\nacceptanceCriteria:\n- It is capped\n- It is tested\n\n" +
			"files:\n- a.go\n- docs/\n\nverify:\ngo test ./fines",
		Criteria:      []string{"It is capped", "It is tested"},
		Files:         []string{"a.go", "docs/"},
		Verify:        []string{"go test ./fines"},
		Model:         "small",
		Promise:       "CAPPED",
		MaxIterations: 4,
	})
}

func TestPlanFields(t *testing.T) {
	file := code("# Cap\n\n**Status:** pending\n**Depends on:** 1 (the base), [002-b.md](002-b.md)\n" +
		"**Verify:** ´make cap´\n\n" +
		"## Files\n- ´a.go´ (new)\n- b/c.go: the tests\n\n## Completion notes\n\nTried once.\nVerify: ´true´\n")
	const index = "- [x] **A** → [a](plan/001-a.md)\n" +
		"- [x] **B** → [b](plan/002-b.md)\n" +
		"- [ ] **Cap** — one\n  line. → [c](plan/003-cap.md)\n"
	list := parse(t, "PLAN.md", index, "plan/001-a.md", "Other words", "plan/003-cap.md", file)
	task := list.Tasks[2]
	equal(t, strings.Contains(task.Body, "## Files"), true)
	equal(t, strings.Contains(task.Body, "Other"), false)
	equal(t, strings.Contains(task.Body, "Tried"), false)
	task.Body = ""
	equal(t, task, loop.Task{
		ID: "003-cap", Title: "Cap", Mark: loop.Open, Notes: "Tried once.\nVerify: `true`",
		DependsOn: []string{"001-a", "002-b"}, Files: []string{"a.go", "b/c.go"}, Verify: []string{"make cap"},
	})
}

func TestVerify(t *testing.T) {
	for text, want := range map[string][]string{
		`"make a"`:             {"make a"},
		`["make a", "./b.sh"]`: {"make a", "./b.sh"},
		`{"command": "x"}`:     {"x"},
		`[{"run": "x", "expect": "all tests pass"}]`:                  {"x"},
		`[{"command": "grep -c FIXME a", "expect": "nothing found"}]`: nil,
		`{"lint": "make lint", "look": "It is blue"}`:                 {"make lint"},
		`true`: nil,
	} {
		equal(t, parse(t, "a.json", `[{"id":1,"verify":`+text+`}]`).Tasks[0].Verify, want)
	}
	for text, want := range map[string][]string{
		"Verify: ´x --y´":                              {"x --y"},
		"- **Verify**: run ´make a´ and ´make b´":      {"make a", "make b"},
		"verify: ´go test ./...´ passes":               {"go test ./..."},
		"**Verify:** make a":                           {"make a"},
		"Verify:\n  - ´a´\n  - ´b´ (slow)":             {"a", "b"},
		"Verify:\n  ´´´sh\n  cd a\n  make\n  ´´´":      {"set -e\ncd a\nmake"},
		"Verify: ´make a´ - the unit tests":            {"make a"},
		"Verify: ´make a´ (no errors)":                 {"make a"},
		"Verify: ´grep FIXME a´ (should find nothing)": nil,
		"Verify: ´grep FIXME a´: no match":             nil,
		"Verify: ´a.yaml´ — has the key":               nil,
		"Verify: make sure that it is blue":            nil,
		"Verify: ´Parse´ returns an error":             nil,
		"Verify: ´grep FIXME a´ finds nothing":         nil,
		"- [ ] Verify: ´a´ is a step, not a field":     nil,
	} {
		equal(t, parse(t, "a.md", code("- [ ] Task\n  "+text+"\n")).Tasks[0].Verify, want)
	}
}

func TestMarkdownStructure(t *testing.T) {
	const long = "Email the customer when the bike is ready at last"
	for text, want := range map[string][]string{
		"- Phase\n  - [ ] a\n    - [ ] step\n  - [ ] b":         {"a", "b"},
		"Intro\n2. [ ] a\n  - [ ] step\n+ [] b\n-[ ] c":         {"a", "b", "c"},
		"<details>\n- [ ] a\n</details>\n## Quoted\n> - [ ] b":  {"a", "b"},
		"Example:\n\n    - [ ] code\n\n- [ ] a":                 {"a"},
		"- [ ] a\n  ```\n  never closed\n- [ ] b":               {"a", "b"},
		"- [ ] a <!-- why -->\n- [ ] \n- [1] b\n- [P] c":        {"a"},
		"---\n- [ ] a\n---\n- [ ] b":                            {"a", "b"},
		"- [ ] \x1b[1ma\x1b[0m\n\uFEFF- [ ] b":                  {"a", "b"},
		"- [ ] Cafe\u0301":                                      {"caf\u00e9"},
		"- [ ] **T1** → [x](plan/001-x.md)":                     {"001-x"},
		"---\ntitle: x\n---\n- [ ] a":                           {"a"},
		"- [ ] UTF-8 names\n- [ ] **US-7: Log in** now":         {"utf-8-names", "US-7"},
		"## Task list\n## Task 1 - a\n### Task 1.1: b\n- [ ] c": {"1", "1.1"},
		"- [ ] @gates\n- [ ] ???\n- [ ] Vérifier l'affinage":    {"gates", "task-a03b", "vérifier-l-affinage"},
		"- [ ] " + long: {"email-the-customer-when-" + shortHash(long)},
	} {
		equal(t, ids(parse(t, "a.md", text)), want)
	}
}

func TestABoldNumberIsNoTitle(t *testing.T) {
	task := parse(t, "a.md", "- [ ] **2.1** Read the lock file").Tasks[0]
	equal(t, []string{task.ID, task.Title}, []string{"2-1", "2.1 Read the lock file"})
}

func TestDependenciesMayBeLibraries(t *testing.T) {
	list := parse(t, "a.md", "### Task 1: a\nStatus: blocked — no key\n"+
		"### Task 2: b\nDependencies: react 18, Task 1 first, zod\n")
	equal(t, list.Tasks[0].Notes, "no key")
	equal(t, list.Tasks[1].DependsOn, []string{"1"})
}

func TestOptionalHeadings(t *testing.T) {
	for heading, want := range map[string]loop.Mark{
		"## Optional":                        loop.Skipped,
		"Optional\n---":                      loop.Skipped,
		"## Phase 4: Polish (optional)":      loop.Skipped,
		"## Optional extras":                 loop.Skipped,
		"### Tests (Optional per the guide)": loop.Skipped,
		"## Browser tests are optional":      loop.Skipped,
		"## Tests (not optional)":            loop.Open,
		"## Return `Optional[str]`":          loop.Open,
		"# Tasks: Optional chaining":         loop.Open,
	} {
		equal(t, parse(t, "a.md", heading+"\n- [ ] a").Tasks[0].Mark, want)
	}
}

func TestIDsSurviveReordering(t *testing.T) {
	tasks := []string{
		"- [ ] Commit\n  the parser\n", "- [x] Commit\n  the printer\n", "- [ ] C\n", "- [ ] C++\n", "- [ ] Other\n",
	}
	forward := ids(parse(t, "a.md", strings.Join(tasks, "")))
	slices.Reverse(tasks)
	backward := ids(parse(t, "a.md", strings.Join(tasks, "")))
	slices.Reverse(backward)
	equal(t, backward, forward)
	equal(t, len(slices.Compact(slices.Sorted(slices.Values(forward)))), len(tasks))
	equal(t, ids(parse(t, "a.md", "- [ ] a\n- [ ] a\n- [ ] a 2\n- [ ] a")), []string{"a", "a-3", "a-2", "a-4"})
}

func TestStagesAndPriorities(t *testing.T) {
	stage := func(t loop.Task) int { return t.Stage }
	priority := func(t loop.Task) int { return t.Priority }
	list := parse(t, "a.md", "- [ ] T001 a\n- [ ] T002 [P] b\n- [ ] T003 [US1] [P] c (depends on T001)\n"+
		"- [ ] T004 d\n- [ ] T005 [P] e\n## Next\n- [ ] T006 [P] f")
	equal(t, column(list, stage), []int{1, 2, 2, 4, 5, 6})
	equal(t, list.Tasks[2].DependsOn, []string{"T001"})
	equal(t, column(parse(t, "a.md", "- [ ] a\n- [ ] b"), stage), []int{0, 0})

	list = parse(t, "a.json",
		`[{"id":1},{"id":2,"parallel_group":2},{"id":3,"parallel_group":1},{"id":4,"parallel_group":2}]`)
	equal(t, column(list, stage), []int{1, 2, 3, 2})
	equal(t, column(list, priority), []int{0, 2, 1, 2})
	list = parse(t, "a.json", `[{"id":1},{"id":2,"priority":"low"},{"id":3,"priority":1.5},{"id":4,"priority":"P0"}]`)
	equal(t, column(list, priority), []int{3, 2, 1, 0})
}

func TestFolderAndGroups(t *testing.T) {
	files := filesOf(
		"tasks/10-c.md", "# Third\n",
		"tasks/2-b.md", "---\nid: B\nmodel: small\nmax_iterations: 2\ndependsOn: [A]\n---\n# Second\n",
		"tasks/1-a.md", "---\nid: A\ntitle: First\nstatus: done\n---\n",
		"tasks/README.md", "no task",
		"tasks/11-d.md", "Depends on: 10\n",
		"tasks/_groups/late.json", `{"name":"late","tasks":["tasks/10-c.md","B"],"max_iterations_per_task":7}`,
		"tasks/_groups/short.json", `{"tasks":["11-d"]}`,
		"tasks/_groups/wrong.json", `{"tasks":["Z"]}`,
	)
	list := open(t, files, "tasks/", "")
	idAndTitle := func(t loop.Task) string { return t.ID + " " + t.Title }
	equal(t, column(list, idAndTitle), []string{"A First", "B Second", "10-c Third", "11-d 11-d"})
	checkMarks(t, list)

	list = open(t, files, "tasks", "late")
	next, _ := loop.Pick(list.Tasks, nil)
	equal(t, next.ID, "10-c")
	equal(t, column(list, func(t loop.Task) int { return t.MaxIterations + len(t.DependsOn) }), []int{2, 7})
	checkMarks(t, list)

	files["tasks/_groups/late.json"] = []byte(`{"tasks":["B"]}`)
	edit := list.Reconcile(files, "B")
	equal(t, edit.Illegal, []Illegal{{"tasks/_groups/late.json", "changed the list outside its tasks"}})

	wantError(t, files, "tasks", "short", "not in the group")
	wantError(t, files, "tasks", "wrong", `names "Z"`)
	wantError(t, files, "tasks", "none", "no group")
	wantError(t, files, "tasks", "../x", "is a path")
}

func TestGatesMayBeDescribed(t *testing.T) {
	list := parse(t, "a.md", code(`## Validation Commands
- ´make test´ - unit tests
- ´make lint´: style, not logic
- ´ctest´ — the C parts
- ´make old´ (fails for now)
## Work
- [ ] a
`))
	equal(t, list.Gates, []string{"make test", "make lint", "ctest"})
}

func TestRulesAroundBoxesAreNoFrontMatter(t *testing.T) {
	for _, marker := range []string{"-", "*", "+", "1."} {
		equal(t, len(parse(t, "a.md", "---\n"+marker+" [ ] a\n\n---\n"+marker+" [x] b\n").Tasks), 2)
	}
}

func TestUnfinishedWorkNeverReadsAsDone(t *testing.T) {
	for status, want := range map[string]loop.Mark{
		"Done when tests pass":   loop.Open,
		"completed 2 of 5":       loop.Open,
		"[ ] Done":               loop.Open,
		"done / pending":         loop.Open,
		"complete except docs":   loop.Open,
		"Done as of May":         loop.Done,
		"✅ Completed 2027-01-02": loop.Done,
		"done (review pending)":  loop.Done,
	} {
		list := parse(t, "a.md", "### Task 1: a\n**Status:** "+status+"\n")
		equal(t, []any{status, list.Tasks[0].Mark}, []any{status, want})
		checkMarks(t, list)
	}
	list := parse(t, "a.md", "## Task 1: a\n- [x] a\n### Task 1 checks\n- [x] b\n"+
		"## Task 2 Build it\n- [ ] c\n## Task 2 notes\nWords.\n")
	titleAndMark := func(t loop.Task) string { return t.Title + " " + string(t.Mark) }
	equal(t, column(list, titleAndMark), []string{"a done", "Build it open"})
	checkMarks(t, list)
	list = parse(t, "a.md", "- [x] a\n- [ ][P] b\n- [ ]: c\n")
	equal(t, len(list.Tasks), 3)
	checkMarks(t, list)
}
