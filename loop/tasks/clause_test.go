package tasks

import (
	"strings"
	"testing"

	"ralph/loop"
)

// taskWith returns the task of a task file that has the given body.
func taskWith(t *testing.T, body string) loop.Task {
	t.Helper()
	return parse(t, "a.md", "---\nid: A\ntitle: Mirror\n---\n"+code(body)+"\n").Tasks[0]
}

func TestScope(t *testing.T) {
	// Each expected result has the task's Only, Forbidden and Files, separated by "|".
	for body, want := range map[string]string{
		"## Scope\n- ONLY modify: ´src/a.js´\n- DO NOT touch: ´src/api/´": "src/a.js | src/api/ | src/a.js",
		"**Only change:** a.js, ./lib/*.js and ´b.go´ (new)":              "a.js lib/*.js b.go |  | a.js lib/*.js b.go",
		"Only edit:\n- ´a.js´\n- b/\n\nDo not modify:\n- Makefile":        "a.js b/ | Makefile | a.js b/",
		"## Do not touch\n- ´a.js´\n- the schema\n- ´b.js´\n  - its f":    " | a.js | ",
		"Be brief. Don't edit files in ´docs/´ or go.mod. Thanks.":        " | docs/ go.mod | ",
		"- Only modify ´a.js´\n- Create: ´b.js´":                          "a.js b.js |  | a.js b.js",
		"ONLY modify: ´api/a.js´\nDO NOT touch: ´api/´":                   "api/a.js |  | api/a.js",
		"ONLY modify: ´a.js´ and its tests":                               " |  | a.js",
		"ONLY modify: ´a.js´\nand its tests":                              " |  | a.js",
		"ONLY modify:\n- ´a.js´\n- whatever imports it":                   " |  | a.js",
		"ONLY modify ´*.go´ in ´src/´":                                    " |  | *.go src/",
		"ONLY modify: ´config.timeout´":                                   " |  | ",
		"Only change ´/api/users´":                                        " |  | ",
		"DO NOT touch: the signature of f in ´a.js´":                      " |  | ",
		"DO NOT touch: ´src/´, except ´src/a.js´":                         " |  | ",
		"Do not touch ´a.js´. Unless a test needs it.":                    " |  | ",
		"Do not touch:\n- ´src/´\n- except ´src/a.js´":                    " |  | ",
		"Do not change CI/CD":                                             " |  | ",
		"If it passes, do not touch ´a.js´":                               " |  | ",
		"´´´\nDO NOT touch: a.js\n´´´\n## Notes\nONLY modify: b.js":       " |  | ",
	} {
		task := taskWith(t, body)
		got := strings.Join(task.Only, " ") + " | " + strings.Join(task.Forbidden, " ") +
			" | " + strings.Join(task.Files, " ")
		equal(t, []string{body, got}, []string{body, want})
	}
	task := parse(t, "a.json", `[{"id":1,"description":"Mirror it. ONLY modify: a.js",
		"acceptanceCriteria":["Do not modify src/api"],"doNotTouch":["b.js"]}]`).Tasks[0]
	equal(t, [][]string{task.Only, task.Forbidden}, [][]string{{"a.js"}, {"src/api", "b.js"}})
}

func TestInspections(t *testing.T) {
	type checks = []loop.Inspection
	for body, want := range map[string]checks{
		"Verify: ´grep FIXME a´ finds nothing":              {{Command: "grep FIXME a", Expect: "finds nothing"}},
		"## Verification\n- Run ´make a´\n- Expected: 3 ok": {{Command: "make a", Expect: "Expected: 3 ok"}},
		"## Verification\n´´´sh\nls a\n# one\n\n# two\nwc b\n´´´": {
			{Command: "ls a", Expect: "one"}, {Command: "wc b", Expect: "two"},
		},
		"**Verification:**\n´´´\n$ cat a\n42\n´´´":                       {{Command: "cat a", Expect: "42"}},
		"## Verification\n´´´\ncd a\nmake\n´´´":                          {{Command: "cd a\nmake"}},
		"Verification: go test ./...":                                    {{Command: "go test ./..."}},
		"Verify: ´make a´\n\nVerify:\n´´´\ncd a\nmake\n´´´":              nil,
		"## Verification\n- ´Parse´ fails\n- test login works\n- ´a.js´": nil,
		"## Verification\n- ´cat <file>´\n- ´npm run dev´\n- ´git push´": nil,
		"## Verification\nDo not run ´make deploy´\n´´´js\ntest ()\n´´´": nil,
		"## Steps\n- Run ´make a´":                                       nil,
	} {
		equal(t, []any{body, taskWith(t, body).Inspections}, []any{body, want})
	}
	task := parse(t, "a.yaml", `
- title: Cap
  verify:
    - {command: test -f cap.txt, expect: File exists}
    - {command: make, expect: passes}
    - {command: Open the page, expect: It is blue}
  verification: [npm test, The page loads]
`).Tasks[0]
	equal(t, task.Inspections, checks{{Command: "test -f cap.txt", Expect: "File exists"}, {Command: "npm test"}})
}

func TestCriteria(t *testing.T) {
	want := []string{"It is capped", "No fine is negative"}
	for _, body := range []string{
		"## Acceptance Criteria\n<!-- AC:BEGIN -->\n- [x] #1 It is capped\n- [ ] #2 No fine\n  is negative\n# X\n- x",
		"**Done when:**\n1. It is capped\n2. No fine is negative\n\nOther words.",
		"- Acceptance: It is capped\n  - No fine is negative\n- Other words",
	} {
		equal(t, taskWith(t, body).Criteria, want)
	}
	for _, member := range []string{
		`"acceptanceCriteria":["It is capped",{"id":2,"text":"No fine is negative","passes":false}]`,
		`"description":"## Acceptance criteria\n- It is capped\n- No fine is negative","comment_count":0`,
		`"acceptance_criteria":"- It is capped\n- No fine is negative"`,
		`"description":"Cap it.\n\nAcceptance criteria:\n- It is capped\n- No fine is negative"`,
	} {
		equal(t, parse(t, "a.json", `[{"title":"Cap",`+member+`}]`).Tasks[0].Criteria, want)
	}
}

func TestContext(t *testing.T) {
	equal(t, parse(t, "a.md", "# Fines\n\nUse cents.\n\n## Tasks\n- [ ] a\n\nLater.").Context, "# Fines\n\nUse cents.")
	equal(t, parse(t, "a.yaml", "description: Fines\nrules: [Use cents]\ntasks: [{id: 1}]").Context,
		"Fines\n\nrules:\n- Use cents")
	equal(t, parse(t, "a.md", "x"+strings.Repeat("é", 3000)+"\n- [ ] a").Context, "x"+strings.Repeat("é", 1999))
}

func TestAnAgentCannotChangeClauses(t *testing.T) {
	text := code("Use cents.\n\nBe brief.\n\n- [ ] a\n  - DO NOT touch:\n    - ´a.js´\n" +
		"  - Criteria:\n    - one\n    - two\n  - Verification:\n    - ´ls a´\n")
	list := parse(t, "a.md", text)
	for _, edit := range [][2]string{
		{"a.js", "b.js"}, {"    - `a.js", "  - `a.js"}, {"    - two", "  - two"}, {"    - `ls", "  - `ls"},
		{"Use cents", "Use euros"}, {"Be brief", "- [ ] new\n\nBe brief"},
	} {
		got := list.Reconcile(filesOf("a.md", strings.Replace(text, edit[0], edit[1], 1)), "a")
		equal(t, []any{edit, len(got.Illegal) > 0, got.Kept.Context}, []any{edit, true, list.Context})
		equal(t, got.Kept.Tasks[0], list.Tasks[0])
	}
}
