//go:build unix

package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// lab holds the temporary folder in which all benchmarks and trust checks run, and the state that they share.
//
// A lab remembers the first error of the current benchmark or check. After that it starts no process, and [lab.attempt]
// returns the error. So the code of a benchmark needs no error handling.
type lab struct {
	options
	ctx      context.Context
	dir      string
	err      error
	cleanups []func()
	// remarks holds extra text about the current benchmark, for the last column of the table of results.
	remarks []string

	// toolEnv holds the environment variables that the test runners in the lab's bin folder need.
	toolEnv []string

	// largeTree is the path of the work tree that all large projects share. It is made on first use.
	largeTree string
	// sandboxOutput is the output of scripts/bench-sandbox.sh, which runs on first use.
	sandboxOutput string
}

const gitConfig = `[user]
	name = bench
	email = bench@example.com
[init]
	defaultBranch = main
[gc]
	auto = 0
[maintenance]
	auto = false
`

func newLab(ctx context.Context, o options) (*lab, error) {
	git, err := exec.LookPath("git")
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "ralph-bench-")
	if err != nil {
		return nil, err
	}
	l := &lab{options: o, ctx: ctx, dir: dir}
	build := exec.CommandContext(ctx, "go", "build", "-ldflags=-s -w", "-o", l.bin("claude"),
		"ralph/scripts/bench/agent")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		l.failf("build the stand-in agent: %w\n%s", err, out)
	}
	l.check(os.Symlink(git, l.bin("git")))
	// The ralph program is copied, so that rebuilding it during the benchmark changes nothing. It is copied with
	// `install`, as `make install` does, because the way in which a file was written affects how much of it the kernel
	// maps into memory.
	l.check(exec.Command("install", o.programs[ralph.name], l.bin(ralph.name)).Run())
	for _, peer := range []runner{ralphCLI, ralphex, ralphy} {
		if program := o.programs[peer.name]; program != "" {
			l.check(os.Symlink(program, l.bin(peer.name)))
		}
	}
	l.linkTools()
	if l.err != nil {
		l.close()
	}
	return l, l.err
}

func (l *lab) bin(name string) string { return filepath.Join(l.dir, "bin", name) }

// linkTools links the test runners that are on the user's PATH into the lab's bin folder. Projects can then run them
// without getting the rest of that PATH.
func (l *lab) linkTools() {
	for _, name := range []string{"go", "node", "npm", "make", "pytest", "cargo"} {
		if program, err := exec.LookPath(name); err == nil {
			l.check(os.Symlink(program, l.bin(name)))
		}
	}
	// The projects share the user's Go caches. With empty caches, each project would build the standard library anew.
	for _, name := range []string{"GOCACHE", "GOMODCACHE"} {
		value, err := exec.CommandContext(l.ctx, "go", "env", name).Output()
		l.check(err)
		l.toolEnv = append(l.toolEnv, name+"="+strings.TrimSpace(string(value)))
	}
	l.toolEnv = append(l.toolEnv, "GOFLAGS=-trimpath", "GOTOOLCHAIN=local", "NPM_CONFIG_UPDATE_NOTIFIER=false")
}

// hasTool reports whether linkTools has found a program.
func (l *lab) hasTool(name string) bool {
	_, err := os.Stat(l.bin(name))
	return err == nil
}

func (l *lab) close() {
	if l.keep {
		fmt.Fprintln(os.Stderr, "kept", l.dir)
		return
	}
	_ = os.RemoveAll(l.dir) // It is a temporary folder.
}

// attempt calls `do`, which runs one benchmark or trust check. It then stops the processes that `do` started, and
// returns the first error.
func (l *lab) attempt(do func()) error {
	l.err, l.remarks = l.ctx.Err(), nil
	do()
	for _, cleanup := range slices.Backward(l.cleanups) {
		cleanup()
	}
	l.cleanups = nil
	return l.err
}

func (l *lab) check(err error) {
	if l.err == nil {
		l.err = err
	}
}

func (l *lab) failf(format string, args ...any) { l.check(fmt.Errorf(format, args...)) }

func (l *lab) remark(format string, args ...any) {
	l.remarks = append(l.remarks, fmt.Sprintf(format, args...))
}

func (l *lab) read(path string) string {
	content, err := os.ReadFile(path)
	l.check(err)
	return string(content)
}

func (l *lab) save(path, content string) {
	l.check(os.MkdirAll(filepath.Dir(path), 0o700))
	l.check(os.WriteFile(path, []byte(content), 0o600))
}
