//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"ralph/scripts/bench/act"
)

// size is the number of filler files in a project's repository. The files that a job adds are not counted.
type size int

const (
	small size = 10
	large size = 50_000
)

// project is a git repository for one benchmark. It has its own home folder, in which the stand-in agent leaves the
// files that record what it did.
type project struct {
	*lab
	home, tree string
	act        act.Act
	extraEnv   []string
}

// project returns a git repository that has one commit and the given number of filler files. All large projects reuse
// the same folder, so a large project is valid only until the next one is made.
func (l *lab) project(files size) *project {
	dir, err := os.MkdirTemp(l.dir, "project-")
	if err != nil {
		l.check(err)
		dir = l.dir
	}
	p := &project{lab: l, home: filepath.Join(dir, "home"), tree: filepath.Join(dir, "tree")}
	p.save(p.record(".gitconfig"), gitConfig)
	p.save(p.record(act.Hold), "")
	l.cleanups = append(l.cleanups, func() {
		_ = os.Remove(p.record(act.Hold)) // A check may have removed it.
		p.discard()
	})
	switch {
	case files == small:
		p.populate(files)
	case l.largeTree == "":
		p.tree = filepath.Join(l.dir, "large")
		p.populate(files)
		// git rereads any file whose timestamp is not older than its index, which would slow down the benchmarks. So
		// the index is written again a second after the files.
		time.Sleep(1100 * time.Millisecond)
		p.sh("git update-index --really-refresh && cp .git/index .git/first-index")
		l.largeTree = p.tree
	default:
		p.tree = l.largeTree
		// The original git index is restored, so that no program under test gains from what an earlier one cached in
		// it.
		p.sh(`cp .git/first-index .git/index && git checkout -qf -B main first && git clean -qffdx &&
			git for-each-ref --format='delete %(refname)' | grep -v -e /main -e /first | git update-ref --stdin`)
	}
	return p
}

func (p *project) populate(files size) {
	var commit strings.Builder
	commit.WriteString("commit refs/tags/first\ncommitter bench <bench@example.com> 0 +0000\ndata 6\nStart\n")
	for i := range int(files) {
		content := fmt.Sprintf("This is file %d.\n", i)
		fmt.Fprintf(&commit, "M 644 inline src/%d/%d.txt\ndata %d\n%s", i/100, i, len(content), content)
	}
	p.check(os.MkdirAll(p.tree, 0o700))
	p.feed(commit.String(), "sh", "-c", "git init -q && git fast-import --quiet && git checkout -q -B main first")
}

// discard removes a project that is no longer needed, unless it is to be kept.
func (p *project) discard() {
	if !p.keep {
		_ = os.RemoveAll(filepath.Dir(p.home)) // Closing the lab tries again.
	}
}

// env returns the whole environment for a command in the project. The command does not inherit the benchmark's own
// environment.
func (p *project) env() []string {
	p.act.Dir = p.home
	behaviour, err := json.Marshal(p.act)
	p.check(err)
	return slices.Concat([]string{
		"HOME=" + p.home, "TMPDIR=" + p.home, "PATH=" + p.bin("") + ":/usr/bin:/bin", "GIT_CONFIG_NOSYSTEM=1",
		"RALPH_STATE_DIR=" + p.record("state"), act.Variable + "=" + string(behaviour),
		// These variables keep ralph from calling the system bus, a container engine or a model service.
		"RALPH_NO_INHIBIT_SLEEP=1", "DOCKER_HOST=unix://" + p.record("no-engine"), "CLAUDE_CODE_USE_BEDROCK=1",
	}, p.toolEnv, p.options.env, p.extraEnv)
}

func (p *project) record(name string) string { return filepath.Join(p.home, name) }

func (p *project) write(name, content string) { p.save(filepath.Join(p.tree, name), content) }

// holds reports whether the project's file `name` exists and contains `text`.
func (p *project) holds(name, text string) bool {
	content, err := os.ReadFile(filepath.Join(p.tree, name))
	return err == nil && strings.Contains(string(content), text)
}

// prompts returns the size of the prompt of each call that the agent has had.
func (p *project) prompts() (sizes []int) {
	calls, _ := os.ReadFile(p.record(act.Calls)) // There is none before the first call.
	for field := range strings.FieldsSeq(string(calls)) {
		n, err := strconv.Atoi(field)
		p.check(err)
		sizes = append(sizes, n)
	}
	return sizes
}

// expectCalls fails the current benchmark unless the agent has been called exactly `want` times.
func (p *project) expectCalls(want int) {
	if got := len(p.prompts()); got != want {
		p.failf("the agent was called %d times, not %d", got, want)
	}
}

// await polls until `done` returns true, and reports whether that happened within the limit.
func (p *project) await(limit time.Duration, done func() bool) bool {
	for deadline := time.Now().Add(limit); !done(); time.Sleep(200 * time.Microsecond) {
		p.check(p.ctx.Err())
		if p.err != nil || time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// awaitAgent waits until the stand-in agent's script has started `claude linger agent`, a command that keeps the agent
// running. If that takes more than a minute, it marks the current benchmark as failed.
func (p *project) awaitAgent(runner *process) {
	if !p.await(time.Minute, func() bool { return p.alive("agent") }) {
		p.failf("the agent did not start:\n%s", runner.tail())
	}
}
