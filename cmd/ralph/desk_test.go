//go:build unix

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// commandLimit ends a command that hangs.
const commandLimit = 3 * time.Minute

// desk gives a Go test what a transcript has: the folder $WORK, the same environment, and a project in $WORK/p.
type desk struct {
	*testing.T
	work string
	env  []string
}

func newDesk(t *testing.T) desk {
	t.Helper()
	work, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	env := testscript.Env{WorkDir: work, Vars: []string{"WORK=" + work, "PATH=" + os.Getenv("PATH"), coverage()}}
	d := desk{T: t, work: work}
	d.must(isolate(&env))
	d.must(os.Mkdir(d.path("p"), 0o755))
	d.env = env.Vars
	return d
}

func (d desk) must(err error) {
	d.Helper()
	if err != nil {
		d.Fatal(err)
	}
}

// path returns the full path of a file below $WORK.
func (d desk) path(name string) string { return filepath.Join(d.work, name) }

// try runs a script in the project, and returns its standard output. An error of the script fails nothing.
func (d desk) try(script string) (stdout, stderr string, err error) {
	ctx, cancel := context.WithTimeout(d.Context(), commandLimit)
	defer cancel()
	var out, problems bytes.Buffer
	command := exec.CommandContext(ctx, "sh", "-ec", script)
	command.Dir = d.path("p")
	command.Env = d.env
	command.Stdout = &out
	command.Stderr = &problems
	command.WaitDelay = time.Second
	err = command.Run()
	return strings.TrimSuffix(out.String(), "\n"), problems.String(), err
}

// sh runs a script that must succeed, and returns its output without the last newline.
func (d desk) sh(script string) string {
	d.Helper()
	stdout, stderr, err := d.try(script)
	if err != nil {
		d.Fatalf("%s: %v\n%s\n%s", script, err, stdout, stderr)
	}
	return stdout
}

// decode reads the JSON that a script prints.
func (d desk) decode(script string, value any) {
	d.Helper()
	d.must(json.Unmarshal([]byte(d.sh(script)), value))
}

// expect fails the test unless a script prints exactly this.
func (d desk) expect(script, want string) {
	d.Helper()
	if got := d.sh(script); got != want {
		d.Errorf("%s printed\n%s\nwant\n%s", script, got, want)
	}
}

// mentions fails the test unless a script prints each of the texts.
func (d desk) mentions(script string, texts ...string) {
	d.Helper()
	got := d.sh(script)
	for _, text := range texts {
		if !strings.Contains(got, text) {
			d.Errorf("%s does not mention %q:\n%s", script, text, got)
		}
	}
}
