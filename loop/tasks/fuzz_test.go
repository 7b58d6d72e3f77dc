package tasks

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"ralph/loop"
)

// FuzzList reads any text, marks its tasks, and reconciles it with an edit of itself.
func FuzzList(f *testing.F) {
	names := []string{"a.json", "a.yaml", "a.md", "tasks/a.md", "a.jsonl"}
	add := func(file, text string) {
		kind := slices.IndexFunc(names, func(name string) bool { return strings.HasSuffix(file, name[1:]) })
		f.Add(uint8(kind), text, uint16(len(text)/2), uint8(3), "x")
	}
	for _, s := range samples(f) {
		add(s.file, s.text)
	}
	for _, s := range scenarios() {
		add(s.files[0], s.files[1])
	}
	f.Fuzz(func(t *testing.T, kind uint8, text string, at uint16, cut uint8, insert string) {
		file := names[int(kind)%len(names)]
		list, err := Open(filesOf(file, text), strings.TrimSuffix(file, "/a.md"), "")
		if err != nil {
			return
		}
		unique := slices.Compact(slices.Sorted(slices.Values(ids(list))))
		if len(unique) != len(list.Tasks) || unique[0] == "" {
			t.Fatalf("ids %q", ids(list))
		}
		own := list.Tasks[int(cut)%len(list.Tasks)].ID
		// No task may lose its gates or dependencies, and only the agent's own task may get another mark.
		check := func(after *List) {
			for _, was := range list.Tasks {
				now, found := loop.Find(after.Tasks, was.ID)
				sameDemands := slices.Equal(now.Verify, was.Verify) && slices.Equal(now.DependsOn, was.DependsOn)
				if !found || was.ID != own && now.Mark != was.Mark || !sameDemands {
					t.Fatalf("%+v became %+v in %q", was, now, after.Files)
				}
			}
		}
		for _, mark := range marks {
			if marked, err := list.Mark(mark, own); err == nil {
				check(marked)
				checkReadsBack(t, marked)
			}
		}
		checkTicksInTurn(t, list)
		start := min(int(at), len(text))
		got := list.Reconcile(filesOf(file, text[:start]+insert+text[min(start+int(cut), len(text)):]), own)
		check(got.Kept)
		check(got.Unclaimed)
		if done, was := loop.Count(got.Unclaimed.Tasks).Done, loop.Count(list.Tasks).Done; done != was {
			t.Fatalf("%d done with no claim, from %d, in %q", done, was, got.Unclaimed.Files)
		}
	})
}

func BenchmarkList(b *testing.B) {
	repeat := func(n int, separator, format string) string {
		parts := make([]string, n)
		for i := range parts {
			parts[i] = strings.ReplaceAll(format, "N", fmt.Sprintf("%03d", i))
		}
		return strings.Join(parts, separator)
	}
	plan := []string{"a.md", repeat(1000, "\n", "- [ ] **Task N** — one line. → [N-x.md](plan/N-x.md)")}
	taskFile := "# X\n**Status:** pending\n## Steps\n" + repeat(8, "\n", "1. Do the step that has number N.")
	for i := range 1000 {
		plan = append(plan, fmt.Sprintf("plan/%03d-x.md", i), taskFile)
	}
	lists := map[string][]string{"plan/1000": plan}
	const story = `{"id": "US-N", "title": "Story N", "acceptanceCriteria": ["It works"], "passes": false}`
	for _, n := range []int{1000, 10_000} {
		lists[fmt.Sprint("json/", n)] = []string{"a.json", "[" + repeat(n, ",\n", story) + "]"}
		lists[fmt.Sprint("yaml/", n)] = []string{"a.yaml", repeat(n, "\n", "- title: Story N\n  completed: false")}
		lists[fmt.Sprint("checklist/", n)] = []string{"a.md", repeat(n, "\n", "- [ ] Story N\n  - It works")}
	}
	for name, files := range lists {
		list := parse(b, files...)
		own := list.Tasks[len(list.Tasks)/2].ID
		ticked, err := list.Mark(loop.Done, own)
		if err != nil {
			b.Fatal(err)
		}
		for verb, run := range map[string]func(){
			"read":      func() { _, _, _ = list.reread(list.Files) },
			"mark":      func() { _, _ = list.Mark(loop.Done, own) },
			"unchanged": func() { list.Reconcile(list.Files, own) },
			"claim":     func() { list.Reconcile(ticked.Files, own) },
			"illegal":   func() { list.Reconcile(ticked.Files, "") },
		} {
			b.Run(name+"/"+verb, func(b *testing.B) {
				for b.Loop() {
					run()
				}
			})
		}
	}
}
