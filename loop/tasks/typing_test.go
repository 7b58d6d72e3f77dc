package tasks

import (
	"testing"

	"ralph/loop"
)

func TestFullWidthAndSeparateAccents(t *testing.T) {
	list := parse(t, "a.json", `[{"id":"caf\u00e9","status":"ｄｏｎｅ"},
		{"id":2,"priority":"２","dependsOn":["cafe\u0301"]},{"id":3,"priority":"ｈｉｇｈ"}]`)
	equal(t, marksOf(list), []loop.Mark{loop.Done, loop.Open, loop.Open})
	equal(t, column(list, func(t loop.Task) int { return t.Priority }), []int{2, 1, 0})
	equal(t, list.Tasks[1].DependsOn, []string{"café"})
	checkMarks(t, list)

	list = parse(t, "a.md", "### Task １：Add login\n- [ｘ] a\n### Task 2：登录\n- [√] b\n"+
		"### Task 3：c\nStatus：blocked\nDepends on：1、2\n")
	equal(t, column(list, func(t loop.Task) string { return t.ID + t.Title }), []string{"1Add login", "2登录", "3c"})
	equal(t, marksOf(list), []loop.Mark{loop.Done, loop.Done, loop.Blocked})
	equal(t, list.Tasks[2].DependsOn, []string{"1", "2"})
	checkMarks(t, list)

	list = parse(t, "a.md", "- [ ] Ｆｉｘ\n- ［ ］ b\n")
	equal(t, [][]string{ids(list), list.Manual}, [][]string{{"ｆｉｘ"}, {"［ ］ b"}})
}

func TestAFlagMayHoldAStatusWord(t *testing.T) {
	list := parse(t, "a.json", `[{"id":1,"passes":"cancelled"},{"id":2,"passes":"blocked"},{"id":3,"passes":"done"}]`)
	equal(t, loop.Count(list.Tasks), loop.Counts{Total: 3, Done: 1, Blocked: 1})
	checkMarks(t, list)
}

func TestTheHeaderOfBeadsIsNoTask(t *testing.T) {
	equal(t, ids(parse(t, "a.jsonl", `{"_schema":"beads-jsonl/1"}`+"\n"+`{"id":"a","title":"A"}`)), []string{"a"})
}
