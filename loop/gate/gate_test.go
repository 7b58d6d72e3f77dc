//go:build unix

package gate

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"ralph/loop"
)

type writerFunc func([]byte) (int, error)

func (w writerFunc) Write(p []byte) (int, error) { return w(p) }

func TestRunGreen(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "here"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	var log bytes.Buffer
	got := Run(t.Context(), loop.Gate{Command: `test -f here && printf "$N passed in 0.1s"`}, Options{Dir: dir, Env: []string{"N=3"}, Log: &log})
	if !got.Passed || got.Output != "" || got.Tests == nil || *got.Tests != 3 || log.String() != "3 passed in 0.1s" {
		t.Errorf("got %+v, log %q", got, &log)
	}
}

func TestRunRed(t *testing.T) {
	full := writerFunc(func([]byte) (int, error) { return 0, errors.New("disk full") })
	got := Run(t.Context(), loop.Gate{Command: `printf '\033[31mout\033[0m\r\n'; printf '\033]0;title\007err\b\n' >&2; exit 3`}, Options{Log: full})
	if got.Passed || got.ExitCode != 3 || got.TimedOut || got.Output != "out\nerr" || got.Tests != nil {
		t.Errorf("got %+v", got)
	}
}

func TestRunCannotStart(t *testing.T) {
	got := Run(t.Context(), loop.Gate{Command: "true"}, Options{Dir: filepath.Join(t.TempDir(), "gone")})
	if got.Passed || got.ExitCode == 0 || !strings.Contains(got.Output, "could not start") {
		t.Errorf("got %+v", got)
	}
}

func TestRunTimesOut(t *testing.T) {
	got := Run(t.Context(), loop.Gate{Command: "exec sleep 600", Timeout: 50 * time.Millisecond}, Options{})
	if got.Passed || !got.TimedOut || !strings.Contains(got.Output, "stopped after 50ms") {
		t.Errorf("got %+v", got)
	}
}

func TestAGateThatIsCutShortIsRedThoughItExitsZero(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	onOutput := writerFunc(func(p []byte) (int, error) { cancel(); return len(p), nil })
	got := Run(ctx, loop.Gate{Command: "trap 'exit 0' INT TERM; echo ready; while :; do sleep 1; done"}, Options{Log: onOutput})
	if got.Passed || got.TimedOut {
		t.Errorf("got %+v", got)
	}
}
