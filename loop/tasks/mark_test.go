package tasks

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"ralph/loop"
	"ralph/loop/textfile"
)

var marks = []loop.Mark{loop.Done, loop.Blocked, loop.Skipped, loop.Open}

// checkMarks takes each task from every mark to every other mark, and fails the test if anything else changes.
func checkMarks(t *testing.T, list *List) {
	t.Helper()
	state := func(t loop.Task) string { return fmt.Sprint(t.ID, t.Title, t.Mark, t.DependsOn, t.Verify) }
	doc, err := list.document()
	if err != nil {
		t.Fatal(err)
	}
	for i, task := range list.Tasks {
		for _, first := range marks {
			for _, second := range marks {
				if doc.items[i].skipReason != "" && (first == loop.Open || second == loop.Open) {
					continue
				}
				marked, err := list.Mark(first, task.ID)
				if err == nil {
					marked, err = marked.Mark(second, task.ID)
				}
				if err != nil {
					t.Fatalf("%s, then %s: %v", first, second, err)
				}
				checkReadsBack(t, marked)
				want := &List{Tasks: slices.Clone(list.Tasks)}
				want.Tasks[i].Mark = second
				equal(t, column(marked, state), column(want, state))
			}
		}
	}
}

func TestMarkWritesOnlyTheStatus(t *testing.T) {
	for _, c := range []struct {
		file, before string
		mark         loop.Mark
		after        string
	}{
		{
			"a.json", `[{"id":1,"title":"\u00e9","passes":false}]`,
			loop.Done, `[{"id":1,"title":"\u00e9","passes":true}]`,
		},
		{"a.json", `[{"id":1}]`, loop.Done, `[{"id":1,"passes":true}]`},
		{
			"a.json", "[\r\n\t{\r\n\t\t\"id\": 1,\r\n\t\t\"passes\": false\r\n\t}\r\n]",
			loop.Blocked, "[\r\n\t{\r\n\t\t\"id\": 1,\r\n\t\t\"passes\": false,\r\n\t\t\"blocked\": true\r\n\t}\r\n]",
		},
		{
			"a.json", `[{"id": 1, "status": "todo", "passes": false}, {"id": 2, "status": "complete"}]`,
			loop.Done, `[{"id": 1, "status": "complete", "passes": true}, {"id": 2, "status": "complete"}]`,
		},
		{
			"a.json", `[{"id": 1, "passes": false, "blocked": "yes"}]`,
			loop.Open, `[{"id": 1, "passes": false, "blocked": "no"}]`,
		},
		{"a.json", `[{"id": 1, "done": 0}]`, loop.Done, `[{"id": 1, "done": 1}]`},
		{"a.yaml", "- {id: é, completed: No} # why\n", loop.Done, "- {id: é, completed: Yes} # why\n"},
		{"a.yaml", "- id: 1\n  status: 'OPEN'  # why\n", loop.Skipped, "- id: 1\n  status: 'SKIPPED'  # why\n"},
		{"a.yaml", "- id: 1\n  completed:\n  title: a\n", loop.Done, "- id: 1\n  completed: true\n  title: a\n"},
		{
			"a.yaml", "- id: 1\n  details: |\n    a\n\n    b\n\n# next\n- id: 2\n  completed: false", loop.Done,
			"- id: 1\n  details: |\n    a\n\n    b\n  completed: true\n\n# next\n- id: 2\n  completed: false",
		},
		{
			"a.yaml", "- id: 1\n  files:\n  - [a,\n     b]",
			loop.Blocked, "- id: 1\n  files:\n  - [a,\n     b]\n  blocked: true",
		},
		{"a.md", "* [ ] a\r\n  - [ ] step", loop.Done, "* [x] a\r\n  - [x] step"},
		{"a.json", `[{"id":1,"state":"Ohio","passes":false}]`, loop.Done, `[{"id":1,"state":"Ohio","passes":true}]`},
		{"a.md", "- [ ] a\n  - Status: 404 is returned", loop.Done, "- [x] a\n  - Status: 404 is returned"},
		{"a.md", "- [ ] a\n  Status: open <!-- why -->", loop.Done, "- [x] a\n  Status: done <!-- why -->"},
		{"a.jsonl", `{"id":1,"done":1,"closed_at":"2026-05-01"}`, loop.Open, `{"id":1,"done":0,"closed_at":null}`},
		{"a.md", "- [X] a", loop.Done, "- [X] a"},
		{
			"a.md", "### Task 1: a\n- [x] b\n- [ ] c\n- [ ] d\n",
			loop.Blocked, "### Task 1: a\n- [x] b\n- [!] c\n- [ ] d\n",
		},
		{"a.md", "### Task 1: a\nText\n", loop.Done, "### Task 1: a\n\n**Status:** done\nText\n"},
		{"a.md", "### [ ] Task 1: a\nStatus: Pending\n", loop.Done, "### [x] Task 1: a\nStatus: Done\n"},
		{"a.md", "---\r\nid: a\r\n---\r\n- [ ] b", loop.Done, "---\r\nid: a\r\nstatus: done\r\n---\r\n- [ ] b"},
	} {
		list := parse(t, c.file, c.before)
		marked, err := list.Mark(c.mark, list.Tasks[0].ID)
		if err != nil {
			t.Errorf("%q: %v", c.before, err)
			continue
		}
		equal(t, string(marked.Files[c.file]), c.after)
		equal(t, string(list.Files[c.file]), c.before)
		checkMarks(t, list)
	}
}

func TestMarkKeepsIndexAndTaskFileInStep(t *testing.T) {
	list := parse(t, "a.md", "- [ ] a → [a](plan/001-a.md)", "plan/001-a.md", "# A\r\n**Status:** planned\r\n")
	marked, err := list.Mark(loop.Skipped, "001-a")
	equal(t, err, nil)
	want := filesOf("a.md", "- [~] a → [a](plan/001-a.md)", "plan/001-a.md", "# A\r\n**Status:** skipped\r\n")
	equal(t, marked.Files, want)
	checkMarks(t, list)

	list = parse(t, "a.md", "- [ ] a → [a](plan/001-a.md)", "plan/001-a.md", "**Status:** done")
	equal(t, list.Tasks[0].Mark, loop.Open)
}

func TestMarkRefusals(t *testing.T) {
	list := parse(t, "a.md", "- [ ] a\n## Optional\n- [ ] b")
	for id, mark := range map[string]loop.Mark{"a": loop.Provisional, "b": loop.Open, "c": loop.Done} {
		if _, err := list.Mark(mark, id); err == nil {
			t.Errorf("marked %s %s", id, mark)
		}
	}
	aliased := parse(t, "a.yaml", "- {id: 1, passes: &no false}\n- {id: 2, passes: *no}")
	if _, err := aliased.Mark(loop.Done, "1"); err == nil {
		t.Error("ticked a flag that another task shares")
	}
}

// Each random list has a placeholder <task|open|done> wherever a status goes. The list is written with every task open
// and one task is ticked. The result must be the same list written with that task done.
func TestATickChangesOnlyTheStatus(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	hole := regexp.MustCompile(`<(\d+)\|([^|]*)\|([^>]*)>`)
	for range 600 {
		file := pick("a.json", "a.yaml", "a.md", "b.md")
		n := 1 + random.IntN(6)
		var parts []string
		for i := range n {
			title := pick("Same", "Same", "é ≥ 21", "passes: false", "a [ ] b", `say \"x\"`, "😀 # no comment")
			status := func(open, done string) string { return fmt.Sprintf("<%d|%s|%s>", i, open, done) }
			switch file {
			case "a.json":
				parts = append(parts, fmt.Sprintf(`{%s"title":%s"%s", "steps": [{"done": false}],%s"passes": %s}`,
					pick("", "\n\t"), pick("", " "), title, pick("", "\n  "), status("false", "true")))
			case "a.yaml":
				afterTitle := pick("", " # é", "\n  details: >\n    completed: false")
				parts = append(parts, fmt.Sprintf("- title: \"%s\"%s\n  completed: %s%s",
					title, afterTitle, status("false", "true"), pick("", "  # why", "\n")))
			case "a.md":
				below := pick("", "\n", "\n\t- ["+status(" ", "x")+"] step", "\n   ```\n   - [ ] code\n   ```")
				marker := pick("-", "*", "+", "1.", "7)")
				parts = append(parts, fmt.Sprintf("%s [%s] %s%s", marker, status(" ", "x"), title, below))
			default:
				parts = append(parts, fmt.Sprintf("### Task %d: %s\n- [x] a\n%s- [%s] b",
					random.IntN(3), title, pick("", "<!--\n- [ ] c\n-->\n"), status(" ", "x")))
			}
		}
		text := strings.Join(parts, "\n")
		if file == "a.json" {
			text = "[" + strings.Join(parts, pick(",", ",\n")) + "]"
		}
		text = strings.ReplaceAll(text+pick("", "\n"), "\n", pick("\n", "\r\n"))
		encoding := []byte(pick("", bom, littleEndian, bigEndian))
		save := func(text string) string { return string(textfile.Encode(hole.ReplaceAllString(text, "$2"), encoding)) }
		ticked := random.IntN(n)
		list := parse(t, file, save(text))
		marked, err := list.Mark(loop.Done, list.Tasks[ticked].ID)
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		want := regexp.MustCompile(fmt.Sprintf(`<%d\|[^|]*\|([^>]*)>`, ticked)).ReplaceAllString(text, "$1")
		equal(t, string(marked.Files[file]), save(want))
		equal(t, ids(marked), ids(list))
	}
}
