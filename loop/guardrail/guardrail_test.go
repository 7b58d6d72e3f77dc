package guardrail_test

import (
	"slices"
	"strings"
	"testing"

	"ralph/loop"
	"ralph/loop/guardrail"
)

func TestParseAFileThatAPersonWrote(t *testing.T) {
	const file = `Keep commits small.

# Guardrails

### Sign: Migrations
- **Trigger**: Before the tests
* instruction: Run them,
  all of them.
- **Added after:** iteration 3

## Style
No tabs.
#hashtags are text`
	want := []loop.Guardrail{
		{Instruction: "Keep commits small."},
		{
			Title:       "Migrations",
			Trigger:     "Before the tests",
			Instruction: "Run them,\nall of them.",
			AddedAfter:  "iteration 3",
		},
		{Title: "Style", Instruction: "No tabs.\n#hashtags are text"},
	}
	for _, text := range []string{file, strings.ReplaceAll(file, "\n", "\r\n")} {
		if got := guardrail.Parse(text); !slices.Equal(got, want) {
			t.Errorf("got %q", got)
		}
	}
}

func TestAddRefuses(t *testing.T) {
	for want, g := range map[string]loop.Guardrail{
		"needs an instruction": {Title: "t"},
		"over the limit":       {Instruction: strings.Repeat("x", 5000)},
	} {
		if _, _, err := guardrail.Add("", g); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// FuzzAdd checks that any guardrail, added to any file, reads back unchanged and cannot be added a second time.
func FuzzAdd(f *testing.F) {
	f.Add("# Mine\nnotes", "Title", "when", "do this\n### Sign: and\n- **Trigger:** this")
	f.Add("", "", "", "**bold**: text")
	f.Fuzz(func(t *testing.T, file, title, trigger, instruction string) {
		g := guardrail.Tidy(loop.Guardrail{Title: title, Trigger: trigger, Instruction: instruction})
		after, added, err := guardrail.Add(file, g)
		if err != nil || !added {
			return
		}
		all := guardrail.Parse(after)
		last := all[len(all)-1]
		if !strings.HasPrefix(after, file) || last.Instruction != g.Instruction || last.Trigger != g.Trigger {
			t.Errorf("added %q, read %q", g, last)
		}
		if _, again, _ := guardrail.Add(after, g); again {
			t.Errorf("%q was added twice", g)
		}
	})
}

func TestRemoveKeepsAPersonsWords(t *testing.T) {
	const before = "# Guardrails\n\nMine.\n\n"
	const after = "A note of mine.\n\n### Other\nKeep it.\n"
	file := before + guardrail.Format(loop.Guardrail{Title: "Old", Instruction: "Go.", Task: "T1"}) + "\n" + after
	if got := guardrail.Remove(file, func(g loop.Guardrail) bool { return g.Task == "T1" }); got != before+after {
		t.Errorf("got:\n%s", got)
	}
}
