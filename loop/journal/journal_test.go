package journal_test

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"ralph/loop"
	"ralph/loop/journal"
)

var at = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

func create(t testing.TB) (*journal.Journal, string) {
	t.Helper()
	dir := t.TempDir()
	j, err := journal.Create(dir, loop.Event{At: at, Started: &loop.Start{ID: "id"}})
	if err != nil {
		t.Fatal(err)
	}
	return j, dir
}

// iterate appends one iteration, numbered by the state that it finds.
func iterate(t testing.TB, j *journal.Journal) {
	t.Helper()
	_, err := j.Update(func(s loop.State) ([]loop.Event, error) {
		turn := loop.Turn{Seq: s.Turns + 1, Iteration: s.Iteration + 1, Task: loop.PromptTask}
		judgement := loop.Judgement{Turn: turn, Outcome: loop.Progressed}
		return []loop.Event{{At: at, Began: &turn}, {At: at, Judged: &judgement}}, nil
	})
	if err != nil {
		t.Error(err)
	}
}

func stateIn(t *testing.T, dir string) loop.State {
	t.Helper()
	s, _, err := journal.Open(dir).State()
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func rewrite(t *testing.T, path string, change func([]byte) []byte) {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, change(data), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestWritersTakeTurns(t *testing.T) {
	_, dir := create(t)
	var writers sync.WaitGroup
	for range 20 {
		writers.Go(func() {
			j := journal.Open(dir)
			for range 10 {
				iterate(t, j)
			}
		})
	}
	writers.Wait()
	if s := stateIn(t, dir); s.Iteration != 200 || s.Turns != 200 {
		t.Errorf("%d iterations, the last numbered %d; want 200", s.Iteration, s.Turns)
	}
}

func TestTheSnapshotIsOnlyACache(t *testing.T) {
	j, dir := create(t)
	for range 200 {
		iterate(t, j)
	}
	want, snapshot := stateIn(t, dir), filepath.Join(dir, "snapshot.json")
	for name, damage := range map[string]func([]byte) []byte{
		"torn": func(data []byte) []byte { return data[:len(data)/2] },
		"of another log": func([]byte) []byte {
			return []byte(`{"version":1,"offset":100,"seal":1,"state":{"id":"other"}}`)
		},
		"past the end": func([]byte) []byte {
			return []byte(`{"version":1,"offset":99999999,"state":{"id":"other"}}`)
		},
	} {
		rewrite(t, snapshot, damage)
		if got := stateIn(t, dir); !reflect.DeepEqual(got, want) {
			t.Errorf("with a snapshot that is %s: %+v", name, got)
		}
	}
}

func TestATornLastLineIsDropped(t *testing.T) {
	j, dir := create(t)
	iterate(t, j)
	rewrite(t, j.Path(), func(data []byte) []byte {
		return append(data, `{"at":"2027-01-01T00:00:00Z","steered":"`+strings.Repeat("x", 5000)...)
	})
	iterate(t, journal.Open(dir))
	if s := stateIn(t, dir); s.Iteration != 2 || len(s.Workers[0].Notes) != 0 {
		t.Errorf("%+v", s)
	}
}

func TestOtherDamageIsReported(t *testing.T) {
	for _, c := range [][2]string{
		{`"began"`, `"began`}, {`"worker":0`, `"worker":7`},
		{`{"at":"2027-01-01T00:00:00Z","began"`, `{"began"`}, {`ralph_journal`, `other`},
	} {
		j, dir := create(t)
		iterate(t, j)
		rewrite(t, j.Path(), func(data []byte) []byte { return bytes.Replace(data, []byte(c[0]), []byte(c[1]), 1) })
		if _, _, err := journal.Open(dir).State(); !errors.Is(err, journal.ErrDamaged) {
			t.Errorf("with %s for %s: %v", c[1], c[0], err)
		}
	}
}

func TestANewerFormatAsksForAnUpgrade(t *testing.T) {
	j, dir := create(t)
	rewrite(t, j.Path(), func(data []byte) []byte { return bytes.Replace(data, []byte(":1}"), []byte(":99}"), 1) })
	if _, _, err := journal.Open(dir).State(); err == nil || !strings.Contains(err.Error(), "upgrade ralph") {
		t.Error(err)
	}
}

func TestCursors(t *testing.T) {
	j, _ := create(t)
	_, cursor, _ := j.State()
	iterate(t, j)
	count := 0
	for _, err := range j.Entries(cursor) {
		count++
		if err != nil {
			t.Fatal(err)
		}
	}
	if count != 2 {
		t.Errorf("%d events after the cursor, want 2", count)
	}
	for _, bad := range []int64{-1, cursor + 1, 1 << 40} {
		var got error
		for _, got = range j.Entries(bad) {
			break
		}
		if got == nil || errors.Is(got, journal.ErrDamaged) {
			t.Errorf("cursor %d: %v", bad, got)
		}
	}
}

func TestPins(t *testing.T) {
	j, dir := create(t)
	files := journal.Files{
		"a/é.sh": {Data: []byte("\x00\xff"), Mode: 0o755}, "empty": {Data: []byte{}, Mode: 0o600},
		"link": {Data: []byte("a"), Mode: fs.ModeSymlink | 0o777},
	}
	kept, _ := j.Pin(files)
	dropped, _ := j.Pin(journal.Files{"old": {}})
	firstErr := j.Settle(kept)
	secondErr := j.Settle(kept)
	syncErr := j.Sync()
	if err := errors.Join(firstErr, secondErr, syncErr); err != nil {
		t.Fatal(err)
	}
	if got, err := j.Pinned(kept); err != nil || !reflect.DeepEqual(got, files) {
		t.Errorf("read back %v, %v", got, err)
	}
	if _, err := j.Pinned(dropped); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a copy that is no longer named: %v", err)
	}
	rewrite(t, filepath.Join(dir, "pins", kept), func(data []byte) []byte {
		return bytes.Replace(data, []byte("\x00\xff"), []byte("no"), 1)
	})
	if _, err := j.Pinned(kept); !errors.Is(err, journal.ErrDamaged) {
		t.Errorf("a copy that was changed: %v", err)
	}
}

func FuzzJournal(f *testing.F) {
	seed, err := os.ReadFile("testdata/format-1/journal.jsonl")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(seed)
	f.Add([]byte("{\"ralph_journal\":1}\n{\"at\":\"2027-01-01T00:00:00Z\",\"started\":{\"id\":\"a\"}}\n" +
		"{\"at\":\"2027-01-01T00:00:00Z\",\"began\":{}}\n"))
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, data []byte) {
		j := journal.Open(dir)
		if err := os.WriteFile(j.Path(), data, 0o600); err != nil {
			t.Fatal(err)
		}
		s, cursor, err := j.State()
		if err != nil {
			return
		}
		if s.Summary(at).ID == "" || cursor > int64(len(data)) {
			t.Errorf("opened as %+v, up to byte %d", s, cursor)
		}
		s.Next(loop.Situation{Now: at})
	})
}
