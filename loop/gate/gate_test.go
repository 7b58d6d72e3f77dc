//go:build unix

package gate

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"ralph/loop"
	"ralph/loop/proc"
	"ralph/loop/testrun"
)

type writerFunc func([]byte) (int, error)

func (w writerFunc) Write(p []byte) (int, error) { return w(p) }

func TestRunGreen(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "here"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	var log bytes.Buffer
	command := `test -f here && printf "$N passed in 0.1s"`
	got, _ := Run(t.Context(), loop.Gate{Command: command}, Options{Dir: dir, Env: []string{"N=3"}, Log: &log})
	if !got.Passed || got.Output != "" || got.Tests == nil || *got.Tests != 3 || log.String() != "3 passed in 0.1s" {
		t.Errorf("got %+v, log %q", got, &log)
	}
}

func TestRunRed(t *testing.T) {
	full := writerFunc(func([]byte) (int, error) { return 0, errors.New("disk full") })
	command := `printf '\033[31mout\033[0m\r\n'; printf '\033]0;title\007err\b\n' >&2; exit 3`
	got, _ := Run(t.Context(), loop.Gate{Command: command}, Options{Log: full})
	if got.Passed || got.ExitCode != 3 || got.TimedOut || got.Output != "out\nerr" || got.Tests != nil {
		t.Errorf("got %+v", got)
	}
}

func TestRunAsksForNamesAndShowsOnlyFailures(t *testing.T) {
	command := `[ "$GOFLAGS" = "-x -test.v" ] || exit 2
		printf '=== RUN   TestA\r\nchatter\r\n\033[32m--- PASS: TestA (0s)\033[0m\r\n'
		printf '=== RUN   TestB\nwhy\n--- FAIL: TestB (0s)\nFAIL\nFAIL\tx\t0s'; exit 1`
	opts := Options{Text: "go test", Env: []string{"GOFLAGS=-x"}}
	got, report := Run(t.Context(), loop.Gate{Command: command}, opts)
	if got.Output != "--- FAIL: TestB (0s)\nwhy\nFAIL\nFAIL\tx\t0s" || !report.NamesPasses ||
		!slices.Equal(report.With(testrun.Passed), []string{"x TestA"}) {
		t.Errorf("got %+v, %+v", got, report)
	}
}

func TestRunTriesAgainIfAskingIsRefused(t *testing.T) {
	command := `case $GOFLAGS in *-test.v) echo "flag provided but not defined: -test.v"; exit 2; esac`
	if got, _ := Run(t.Context(), loop.Gate{Command: command}, Options{Text: "go test"}); !got.Passed {
		t.Errorf("got %+v", got)
	}
}

func TestRunNamesFilesFromItsFolderBehindALink(t *testing.T) {
	link := filepath.Join(t.TempDir(), "link")
	if err := os.Symlink(t.TempDir(), link); err != nil {
		t.Fatal(err)
	}
	command := `printf '1..2\nok 1 %s/a.js\nok 2 %s/b.js\n' "$PWD" "$(pwd -P)"`
	_, report := Run(t.Context(), loop.Gate{Command: command}, Options{Dir: link})
	if got := report.With(testrun.Passed); !slices.Equal(got, []string{"a.js", "b.js"}) {
		t.Errorf("got %q", got)
	}
}

// BenchmarkBlackBox measures ralph's own overhead for a gate that prints nothing.
func BenchmarkBlackBox(b *testing.B) {
	opts := Options{Dir: "../..", Files: os.DirFS("../.."), Text: "true"}
	opts.Run = func(context.Context, proc.Command) (proc.Exit, error) { return proc.Exit{}, nil }
	for b.Loop() {
		Run(b.Context(), loop.Gate{Command: "true"}, opts)
	}
}

func TestRunCannotStart(t *testing.T) {
	got, _ := Run(t.Context(), loop.Gate{Command: "true"}, Options{Dir: filepath.Join(t.TempDir(), "gone")})
	if got.Passed || got.ExitCode == 0 || !strings.Contains(got.Output, "could not start") {
		t.Errorf("got %+v", got)
	}
}

func TestRunTimesOut(t *testing.T) {
	got, _ := Run(t.Context(), loop.Gate{Command: "exec sleep 600", Timeout: 50 * time.Millisecond}, Options{})
	if got.Passed || !got.TimedOut || !strings.Contains(got.Output, "stopped after 50ms") {
		t.Errorf("got %+v", got)
	}
}

func TestAGateThatIsCutShortIsRedThoughItExitsZero(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	onOutput := writerFunc(func(p []byte) (int, error) {
		cancel()
		return len(p), nil
	})
	command := "trap 'exit 0' INT TERM; echo ready; while :; do sleep 1; done"
	got, _ := Run(ctx, loop.Gate{Command: command}, Options{Log: onOutput})
	if got.Passed || got.TimedOut {
		t.Errorf("got %+v", got)
	}
}
