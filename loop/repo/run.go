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

// Error describes a git command that ran and failed.
type Error struct {
	Command string
	Code    int
	// Output is what git and its hooks printed.
	Output string
}

func (e *Error) Error() string {
	return fmt.Sprintf("%s: %s", e.Command, cmp.Or(loop.Headline(e.Output), fmt.Sprint("exit code ", e.Code)))
}

// DiskFull reports whether git failed because the disk is full.
func (e *Error) DiskFull() bool {
	return strings.Contains(e.Output, "No space left on device") || strings.Contains(e.Output, "Out of diskspace")
}

// IsSigning reports whether git failed because it could not sign a commit.
func (e *Error) IsSigning() bool {
	return strings.Contains(e.Output, "fatal: failed to write commit object") && !e.DiskFull()
}

// ErrNotInstalled is the error of every git command on a machine without git.
var ErrNotInstalled = loop.Problemf("git is not installed, and ralph needs it to see what an agent changed").
	Fix("install git")

// call describes one run of git.
type call struct {
	args  []string
	env   []string
	stdin string
	// input is git's standard input if the field `stdin` is empty. It may be nil.
	input io.Reader
	// stdout, if set, gets git's output as it comes, and the run then returns no output.
	stdout io.Writer
}

// literalPaths is the variable that keeps git from reading a path as a pattern.
const literalPaths = "GIT_LITERAL_PATHSPECS=1"

// withIndex returns the environment in which git uses the named file as its index.
func withIndex(file string) []string { return []string{"GIT_INDEX_FILE=" + file} }

// git runs a git command and returns its output without the last newline.
func (r *Repo) git(ctx context.Context, args ...string) (string, error) {
	return r.run(ctx, call{args: args})
}

// gitPath returns the path of the git program. It searches PATH only once, because a loop runs git very often.
var gitPath = sync.OnceValue(func() string {
	found, _ := exec.LookPath("git")
	return cmp.Or(found, "git")
})

// These constants say how often and at what interval ralph tries again while the index is locked. An editor's own `git
// status` often locks the index for a moment.
const (
	lockRetries = 30
	lockPause   = 100 * time.Millisecond
)

// run runs git, and tries again for a few seconds if another process has locked the index.
func (r *Repo) run(ctx context.Context, c call) (string, error) {
	for retries := 0; ; retries++ {
		out, err := r.runOnce(ctx, c)
		failed, isGitError := errors.AsType[*Error](err)
		isLocked := isGitError && strings.Contains(failed.Output, "index.lock': File exists")
		if !isLocked || retries == lockRetries {
			return out, err
		}
		time.Sleep(lockPause)
	}
}

func (r *Repo) runOnce(ctx context.Context, c call) (string, error) {
	var stdout, stderr bytes.Buffer
	command := proc.Command{
		Argv:   r.commandLine(c.args),
		Env:    append(r.environment(), c.env...),
		Dir:    r.Dir,
		Owner:  r.Owner,
		Stdin:  c.input,
		Stdout: &stdout,
		Stderr: &stderr,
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
		output := strings.TrimSpace(stderr.String() + stdout.String())
		return stdout.String(), &Error{Command: "git " + c.args[0], Code: exit.Code, Output: output}
	}
	return strings.TrimSuffix(stdout.String(), "\n"), nil
}

// commandLine puts the git program and the repository's options in front of a command's arguments.
func (r *Repo) commandLine(args []string) []string {
	// Git's automatic maintenance is switched off. It would run in the background, and ralph ends every process that a
	// command leaves behind.
	argv := []string{gitPath(), "-c", "maintenance.auto=false", "-c", "gc.auto=0"}
	if r.gitDir != "" {
		argv = append(argv, "--git-dir="+r.gitDir, "--work-tree="+r.Dir)
	}
	if r.isView {
		// For a Repo from [Repo.View], git must not use the caches that describe the repository's own work tree and
		// index.
		argv = append(argv, "-c", "core.fsmonitor=false", "-c", "core.splitIndex=false", "-c", "index.sparse=false",
			"-c", "core.untrackedCache=false", "-c", "checkout.workers=0")
	}
	// The commands that read the configuration run without r.overrides, so that they report the user's real settings.
	if args[0] != "config" && args[0] != "rev-parse" {
		argv = append(argv, r.overrides...)
	}
	return append(argv, args...)
}

// environment returns the variables that every git command of the repository gets.
func (r *Repo) environment() []string {
	// Git's messages must be in English, because this package looks for words in them.
	env := []string{"GIT_TERMINAL_PROMPT=0", "GIT_OPTIONAL_LOCKS=0", "LANGUAGE=en"}
	if r.indexFile != "" {
		env = append(env, withIndex(r.indexFile)...)
	}
	return env
}

// joinNul ends each path with a zero byte, as git's option -z expects.
func joinNul(paths []string) string {
	if len(paths) == 0 {
		return ""
	}
	return strings.Join(paths, "\x00") + "\x00"
}

// splitNul splits the output of a git command that ran with the option -z.
func splitNul(out string) []string {
	return strings.FieldsFunc(out, func(r rune) bool { return r == 0 })
}

// joinLines ends each item with a newline.
func joinLines(items []string) string {
	if len(items) == 0 {
		return ""
	}
	return strings.Join(items, "\n") + "\n"
}
