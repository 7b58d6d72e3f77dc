package tasks

import (
	"strings"
	"testing"

	"ralph/loop"
)

func TestWhatIsLeftOutIsNamedWithItsReason(t *testing.T) {
	list := parse(t, "a.md", `## Tasks
- [x] a
  - [ ]* test a
  - Notes:
    - [ ] follow up
- [ ]* b
- [ ] ~~c~~ (kept after all)
- [-] d
### Extras (optional)
- [ ] e
## Success criteria
- [ ] f
- [x] g
`)
	equal(t, list.Omissions(), []Omission{
		{"* b", "a star follows its box"},
		{"~~c~~ (kept after all)", "its title is struck out"},
		{"d", "it is marked as skipped"},
		{"e", `it is under the heading "Extras (optional)"`},
		{"* test a", "it is an optional or skipped step"},
		{"follow up", "it is in the notes of a finished task"},
		{"f", `it is under the heading "Success criteria"`},
	})
	equal(t, list.Manual, []string{"follow up", "f"})
	equal(t, list.Tasks[0].Mark, loop.Done)
	checkMarks(t, list)

	equal(t, parse(t, "a.md", "## Task 1: a\n## Task 2 Build it\nWords.").Omissions(),
		[]Omission{{"Task 2 Build it", "it has neither a box nor a colon after its number"}})
	roadmap := "## Phases\n- [x] **Phase 1: a**\n## Phase Details\n### Phase 1: a\n### Phase 10: b\nNo plans yet.\n"
	equal(t, parse(t, "a.md", roadmap).Omissions(), []Omission{{"Phase 10: b", "the list of phases has no box for it"}})
	equal(t, new(List).Omissions(), nil)
}

func TestALineThatLooksLikeATaskIsNamed(t *testing.T) {
	for _, text := range []string{
		"[ ] Fix it", `- \[ \] Fix it`, "- **[ ]** Fix it", "- [TODO] Fix it", "- [in progress] Fix it", "- ( ) Fix it",
		"☐ Fix it", "- ⬜ Fix it", "TODO: Fix it", "| Fix it | [ ] |", "- > - [ ] Fix it", "### [ ] Fix it",
		"\nWords.\n\n    - [ ] Fix it", "\x1b[32m- [ ] Fix it\x1b[0m",
	} {
		list := parse(t, "a.md", "- [x] a\n"+text+"\n")
		if len(list.Manual) != 1 || !strings.Contains(list.Manual[0], "Fix it") || len(list.Omissions()) != 1 {
			t.Errorf("%q: manual %q, omissions %q", text, list.Manual, list.Omissions())
		}
	}
	for _, text := range []string{
		"- [P] marks a task", "- [open](a.md) the door", "`[ ]` is open", "```\n[ ] code\n```",
	} {
		equal(t, parse(t, "a.md", "- [x] a\n"+text+"\n").Omissions(), nil)
	}
}

func TestHeadingsBesideTheList(t *testing.T) {
	for text, want := range map[string][]string{
		"## Acceptance Criteria\n- [ ] no\n## 2. Tasks\n- [ ] a\n## Backlog\n- [ ] no":     {"a"},
		"# Tasks: Fines\n## Phase 1\n- [ ] a\n### Definition of Done (team)\n- [ ] no":     {"a"},
		"## Tasks\n- [ ] a\n## Search criteria\n- [ ] b\n## Order details\n- [ ] c":        {"a", "b", "c"},
		"# Tasks\n## Done\n- [x] a\n## Backlog\n- [ ] b":                                   {"a", "b"},
		"## Now\n- [ ] a\n## Backlog\n- [ ] b":                                             {"a", "b"},
		"## Tasks\nNone has a box.\n### Acceptance criteria\n- [ ] a\n## Backlog\n- [ ] b": {"a", "b"},
	} {
		list := parse(t, "a.md", text)
		equal(t, ids(list), want)
		equal(t, len(list.Manual), strings.Count(text, "] no"))
	}
}
