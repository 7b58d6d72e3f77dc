package journal_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"ralph/loop"
	"ralph/loop/journal"
)

// TestEveryFormatOpens reads what earlier releases wrote. A fixture is never changed or removed.
func TestEveryFormatOpens(t *testing.T) {
	summaries := map[int]string{1: "blocked after 11 of 30 iterations, $4, {Total:4 Done:2 Open:0 Blocked:2}"}
	for format := 1; format <= journal.Format; format++ {
		j := journal.Open(filepath.Join("testdata", fmt.Sprint("format-", format)))
		s, _, err := j.State()
		if err != nil {
			t.Fatal(err)
		}
		got := fmt.Sprintf("%s after %d of %d iterations, $%g, %+v",
			s.Status, s.Iteration, s.Contract.Limits.Iterations, s.Usage.Cost(), s.Counts())
		if got != summaries[format] {
			t.Errorf("format %d: %s", format, got)
		}
		if list, err := j.Pinned(s.Pins.List); err != nil || strings.Count(string(list["todo.md"].Data), "[x]") != 2 {
			t.Errorf("format %d: the list's trusted copy is %q: %v", format, list["todo.md"].Data, err)
		}
	}
}

func TestNoFieldOfTheCurrentFormatIsLost(t *testing.T) {
	data, err := os.ReadFile(filepath.Join("testdata", fmt.Sprint("format-", journal.Format), "journal.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	_, events, _ := bytes.Cut(data, []byte("\n"))
	decoder := json.NewDecoder(bytes.NewReader(events))
	decoder.DisallowUnknownFields()
	for decoder.More() {
		if err := decoder.Decode(new(loop.Event)); err != nil {
			t.Fatal(err)
		}
	}
}
