package cli

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"ralph/loop"
	"ralph/loop/journal"
	"ralph/loop/report/reporttest"
)

// BenchmarkAccounts runs each command whole, on a journal of 10,000 iterations on disk.
func BenchmarkAccounts(b *testing.B) {
	env := map[string]string{"RALPH_STATE_DIR": b.TempDir()}
	a := app{stdout: io.Discard, stderr: os.Stderr, getenv: func(name string) string { return env[name] }}
	p, err := a.open(b.TempDir())
	if err != nil {
		b.Fatal(err)
	}
	long := reporttest.Long(10_000)
	j, err := journal.Create(filepath.Join(p.Dir(), "loops", long.State.ID), long.Events[0])
	if err == nil {
		_, err = j.Update(func(loop.State) ([]loop.Event, error) { return long.Events[1:], nil })
	}
	if err != nil {
		b.Fatal(err)
	}
	for _, command := range []string{"report", "report --html", "metrics"} {
		b.Run(command, func(b *testing.B) {
			for b.Loop() {
				fresh := a
				root := fresh.root()
				root.SetArgs(append(strings.Fields(command), "-C", p.Root, long.State.ID))
				if err := root.Execute(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
