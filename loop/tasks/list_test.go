package tasks

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"ralph/loop"
)

// A sample is a row of testdata/expected.tsv.
type sample struct{ file, text, total, open, next string }

func samples(tb testing.TB) []sample {
	tb.Helper()
	table, err := os.ReadFile("testdata/expected.tsv")
	if err != nil {
		tb.Fatal(err)
	}
	var all []sample
	for _, row := range strings.Split(strings.TrimSpace(string(table)), "\n")[1:] {
		cells := strings.Split(row, "\t")
		text, err := os.ReadFile("testdata/" + cells[0])
		if err != nil {
			tb.Fatal(err)
		}
		all = append(all, sample{cells[0], string(text), cells[1], cells[2], cells[3]})
	}
	return all
}

func (s sample) check(t *testing.T, text string) {
	t.Helper()
	list, err := Parse(Files{s.file: []byte(text)}, s.file, "")
	if s.total == "error" {
		if err == nil || !strings.Contains(err.Error(), s.file) || strings.Contains(err.Error(), "\n") {
			t.Fatalf("error = %v, want one line that names the file", err)
		}
		return
	}
	if err != nil {
		t.Fatal(err)
	}
	counts := loop.Count(list.Tasks)
	if strconv.Itoa(counts.Total) != s.total || strconv.Itoa(counts.Open) != s.open {
		t.Errorf("%d tasks, %d open; want %s, %s", counts.Total, counts.Open, s.total, s.open)
	}
	if next, ok := loop.Pick(list.Tasks, nil); ok == (s.next == "-") || ok && next.ID != s.next && next.Title != s.next {
		t.Errorf("next = %q (%q), want %q", next.ID, next.Title, s.next)
	}
	for _, task := range list.Tasks {
		for _, mark := range []loop.Mark{loop.Done, loop.Blocked, loop.Skipped, loop.Open} {
			if _, err := list.Mark(mark, task.ID); err != nil && !strings.Contains(err.Error(), "Optional") {
				t.Error(err)
			}
		}
	}
}

func TestSamples(t *testing.T) {
	for _, s := range samples(t) {
		t.Run(s.file, func(t *testing.T) { s.check(t, s.text) })
	}
}
