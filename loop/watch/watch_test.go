package watch_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"ralph/loop/watch"
)

func TestEveryKindOfSaveIsSeenWithoutThePoll(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a", "b")
	file := filepath.Join(dir, "list")
	seen := make(chan string, 1000)
	go watch.Watcher{
		Paths: func() []string { return []string{file} }, Settle: time.Millisecond, Poll: time.Hour,
		Changed: func() {
			content, _ := os.ReadFile(file)
			seen <- string(content)
		},
	}.Run(t.Context())
	<-seen

	write := func(name, content string) error {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
		return os.WriteFile(name, []byte(content), 0o644)
	}
	for _, step := range []struct {
		content string
		save    func(string) error
	}{
		{"created with its folders", func(s string) error { return write(file, s) }},
		{"written in place", func(s string) error { return write(file, s) }},
		{"renamed into place", func(s string) error {
			writeErr := write(file+"~", s)
			renameErr := os.Rename(file+"~", file)
			return errors.Join(writeErr, renameErr)
		}},
		{"", func(string) error { return os.RemoveAll(filepath.Dir(dir)) }},
		{"created again", func(s string) error { return write(file, s) }},
		{"in a new folder", func(s string) error {
			renameErr := os.Rename(dir, dir+"-old")
			writeErr := write(file, s)
			return errors.Join(renameErr, writeErr)
		}},
		{"written there", func(s string) error { return write(file, s) }},
	} {
		if err := step.save(step.content); err != nil {
			t.Fatal(err)
		}
		for content := "-"; content != step.content; {
			select {
			case content = <-seen:
			case <-time.After(time.Minute):
				t.Fatalf("never saw the file %q", step.content)
			}
		}
	}
}
