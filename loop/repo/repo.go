// Package repo owns every call of the git program: what changed, checkpoints of
// the work tree, commits, and the worktrees of parallel workers.
//
// A folder that is no repository gets a shadow one in the state directory, so
// that a loop there has the same checkpoints and diffs, and makes no commit that
// the user would see.
package repo

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"ralph/loop"
	"ralph/loop/proc"
)

// Repo is one work tree.
type Repo struct {
	// Dir is the work tree's root.
	Dir string
	// Owner marks git's processes, and those of its hooks, as a loop's.
	Owner string
	// Log is told of each call. It may be the zero Logger.
	Log zerolog.Logger

	shadow   string
	layout   func() (layout, error)
	latest   atomic.Pointer[sized]
	lastDiff atomic.Pointer[difference]
}

// layout is where a work tree's git files are, and what a commit in it involves.
type layout struct {
	gitDir, index, hooks, common string
	trustsModes                  bool
	emptyTree                    string
	// identity is set where git knows no committer, so that work is never lost for want of a name.
	identity []string
	signs    bool
}

// Open returns the work tree at dir. It runs nothing yet.
func Open(dir, owner string) *Repo {
	r := &Repo{Dir: dir, Owner: owner}
	r.layout = sync.OnceValues(r.readLayout)
	return r
}

// IsRoot reports whether dir is the root of a work tree.
func IsRoot(dir string) bool {
	info, err := os.Stat(filepath.Join(dir, ".git"))
	if err == nil && info.IsDir() {
		_, err = os.Stat(filepath.Join(dir, ".git", "HEAD"))
	}
	return err == nil
}

// shadowExcludes stand in for the .gitignore that a folder without git seldom has.
const shadowExcludes = "node_modules/\n.venv/\nvenv/\n__pycache__/\n.pytest_cache/\n/target/\n.DS_Store\n"

// OpenShadow returns dir as the work tree of a repository at gitDir, which it creates if need be.
func OpenShadow(ctx context.Context, dir, gitDir, owner string) (*Repo, error) {
	r := Open(dir, owner)
	r.shadow = gitDir
	excludes := filepath.Join(gitDir, "info", "exclude")
	if _, err := os.Stat(excludes); err == nil {
		return r, nil
	}
	if _, err := r.git(ctx, "init", "--quiet", "--template="); err != nil {
		return nil, err
	}
	return r, errors.Join(os.MkdirAll(filepath.Dir(excludes), 0o700), os.WriteFile(excludes, []byte(shadowExcludes), 0o600))
}

// Shadow reports whether the folder has no repository of its own.
func (r *Repo) Shadow() bool { return r.shadow != "" }

func (r *Repo) readLayout() (layout, error) {
	ctx := context.Background()
	out, err := r.git(ctx, "rev-parse", "--path-format=absolute", "--git-path", "index", "--git-path", "hooks", "--git-common-dir")
	if err != nil {
		return layout{}, err
	}
	paths := append(strings.Split(out, "\n"), "", "")
	l := layout{index: paths[0], hooks: paths[1], common: paths[2]}
	l.gitDir = filepath.Dir(l.index)
	modes, _ := r.git(ctx, "config", "--bool", "core.filemode")
	l.trustsModes = modes != "false"
	if l.emptyTree, err = r.git(ctx, "hash-object", "-t", "tree", "--stdin"); err != nil {
		return layout{}, err
	}
	if _, err := r.git(ctx, "var", "GIT_COMMITTER_IDENT"); err != nil {
		l.identity = []string{
			"GIT_AUTHOR_NAME=ralph", "GIT_AUTHOR_EMAIL=ralph@localhost",
			"GIT_COMMITTER_NAME=ralph", "GIT_COMMITTER_EMAIL=ralph@localhost",
		}
	}
	signs, _ := r.git(ctx, "config", "--get-regexp", `^(commit\.gpgsign|hook\.)`)
	l.signs = signs != ""
	return l, nil
}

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

// call is one run of git.
type call struct {
	args  []string
	env   []string
	stdin string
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
	if r.Shadow() {
		argv = append(argv, "--git-dir="+r.shadow, "--work-tree="+r.Dir)
	}
	var stdout, stderr bytes.Buffer
	command := proc.Command{
		Argv: append(argv, c.args...), Dir: r.Dir, Owner: r.Owner, Stdout: &stdout, Stderr: &stderr,
		Env: append([]string{"GIT_TERMINAL_PROMPT=0", "GIT_OPTIONAL_LOCKS=0"}, c.env...),
	}
	if c.stdin != "" {
		command.Stdin = strings.NewReader(c.stdin)
	}
	start := time.Now()
	exit, err := proc.Run(ctx, command)
	r.Log.Debug().Strs("args", c.args).Int("exit", exit.Code).Dur("ms", time.Since(start)).Msg("git")
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return "", errors.New("git is not installed; ralph needs it to see what an agent changed")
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

// literal is paths as pathspecs in which no character is special.
func literal(paths []string) []string {
	specs := make([]string, len(paths))
	for i, path := range paths {
		specs[i] = ":(literal)" + path
	}
	return specs
}

func splitNul(out string) []string {
	return strings.FieldsFunc(out, func(r rune) bool { return r == 0 })
}
