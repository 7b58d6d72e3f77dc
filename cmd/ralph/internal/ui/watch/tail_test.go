package watch

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestTail(t *testing.T) {
	path := filepath.Join(t.TempDir(), "activity.log")
	var tail Tail
	for _, step := range []struct {
		name, text string
		flag       int
		want       []string
	}{
		{"half a line waits", "one\n\ntw", os.O_APPEND, []string{"one", ""}},
		{"for its end", "o\n", os.O_APPEND, []string{"two"}},
		{"nothing new", "", os.O_APPEND, nil},
		{"made anew", "new\n", os.O_TRUNC, []string{"new"}},
		{"a flood is skipped", strings.Repeat("x", 2*maxRead) + "\nlast\n", os.O_APPEND, []string{"last"}},
	} {
		file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|step.flag, 0o600)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := file.WriteString(step.text); err != nil {
			t.Fatal(err)
		}
		if got := tail.Read(file); !slices.Equal(got, step.want) {
			t.Errorf("%s: got %q, want %q", step.name, got, step.want)
		}
		_ = file.Close()
	}
}
