package repo

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"sync"
	"time"

	"ralph/loop"
	"ralph/loop/proc"
)

// Error is a git command that ran and failed.
type Error struct {
	Command string
	Code    int
	// Output is what git and its hooks printed.
	Output string
}

func (e *Error) Error() string {
	return fmt.Sprintf("%s: %s", e.Command, cmp.Or(loop.Headline(e.Output), fmt.Sprint("exit code ", e.Code)))
}

// DiskFull reports whether git says that it ran out of room.
func (e *Error) DiskFull() bool {
	return strings.Contains(e.Output, "No space left on device") || strings.Contains(e.Output, "Out of diskspace")
}

// ErrNotInstalled is the error of every call on a machine without git.
var ErrNotInstalled = loop.Problemf("git is not installed, and ralph needs it to see what an agent changed").
	Fix("install git")

// call is one run of git.
type call struct {
	args  []string
	env   []string
	stdin string
	// input, if set, is read in place of stdin.
	input io.Reader
	// stdout, if set, gets the output as it comes.
	stdout io.Writer
}

// git runs a command and returns its output without the last newline.
func (r *Repo) git(ctx context.Context, args ...string) (string, error) {
	return r.run(ctx, call{args: args})
}

// program is git's path, looked up once and not for each of the many calls.
var program = sync.OnceValue(func() string {
	path, _ := exec.LookPath("git")
	return cmp.Or(path, "git")
})

// An editor's own `git status` holds the index's lock for a moment now and then.
const (
	lockRetries = 30
	lockPause   = 100 * time.Millisecond
)

func (r *Repo) run(ctx context.Context, c call) (string, error) {
	for retries := 0; ; retries++ {
		out, err := r.runOnce(ctx, c)
		var failed *Error
		if retries == lockRetries || !errors.As(err, &failed) || !strings.Contains(failed.Output, "index.lock': File exists") {
			return out, err
		}
		time.Sleep(lockPause)
	}
}

func (r *Repo) runOnce(ctx context.Context, c call) (string, error) {
	// Background upkeep would be stopped with the command that began it.
	argv := []string{program(), "-c", "maintenance.auto=false", "-c", "gc.auto=0"}
	// Git's messages are read here, so they must be in English.
	env := []string{"GIT_TERMINAL_PROMPT=0", "GIT_OPTIONAL_LOCKS=0", "LANGUAGE=en"}
	if r.gitDir != "" {
		argv = append(argv, "--git-dir="+r.gitDir, "--work-tree="+r.Dir)
	}
	if r.isView {
		// These caches belong to the repository's own work tree and index.
		argv = append(argv, "-c", "core.fsmonitor=false", "-c", "core.splitIndex=false", "-c", "index.sparse=false",
			"-c", "core.untrackedCache=false", "-c", "checkout.workers=0")
	}
	// A question about the set-up gets the true answer.
	if c.args[0] != "config" && c.args[0] != "rev-parse" {
		argv = append(argv, r.overrides...)
	}
	if r.index != "" {
		env = append(env, "GIT_INDEX_FILE="+r.index)
	}
	var stdout, stderr bytes.Buffer
	command := proc.Command{
		Argv: append(argv, c.args...), Dir: r.Dir, Owner: r.Owner, Stdout: &stdout, Stderr: &stderr,
		Env: append(env, c.env...), Stdin: c.input,
	}
	if c.stdout != nil {
		command.Stdout = c.stdout
	}
	if c.stdin != "" {
		command.Stdin = strings.NewReader(c.stdin)
	}
	start := time.Now()
	exit, err := proc.Run(ctx, command)
	r.Log.Debug().Strs("args", c.args).Int("exit", exit.Code).Dur("ms", time.Since(start)).Msg("git")
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return "", ErrNotInstalled
	case err != nil:
		return "", fmt.Errorf("run git: %w", err)
	case exit.Stopped:
		return "", context.Cause(ctx)
	case exit.Code != 0:
		return stdout.String(), &Error{"git " + c.args[0], exit.Code, strings.TrimSpace(stderr.String() + stdout.String())}
	}
	return strings.TrimSuffix(stdout.String(), "\n"), nil
}

// nulList is paths as git reads them with -z.
func nulList(paths []string) string {
	if len(paths) == 0 {
		return ""
	}
	return strings.Join(paths, "\x00") + "\x00"
}

func splitNul(out string) []string {
	return strings.FieldsFunc(out, func(r rune) bool { return r == 0 })
}
