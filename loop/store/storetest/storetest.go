// Package storetest gives a test a real git repository in a temporary folder, and real loops in it.
package storetest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"ralph/loop"
	"ralph/loop/config"
	"ralph/loop/control"
	"ralph/loop/draft"
	"ralph/loop/protect"
	"ralph/loop/realpath"
	"ralph/loop/store"
)

// Project is a repository on the branch main, with a state folder of its own.
type Project struct {
	Dir string
	// Env holds the only environment variables that ralph sees when it reads its settings.
	Env map[string]string
	t   *testing.T
}

// New makes a repository, runs a shell script in it, and hides this machine's git configuration from the test.
func New(t *testing.T, script string) *Project {
	t.Helper()
	home := realpath.Of(t.TempDir())
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	t.Setenv("XDG_CONFIG_HOME", home)
	p := &Project{t: t, Dir: filepath.Join(home, "project"), Env: map[string]string{
		"RALPH_STATE_DIR": filepath.Join(home, "state"), "RALPH_AGENT_COMMAND": "true", "RALPH_CRITIC": "never",
	}}
	Must(t, os.Mkdir(p.Dir, 0o777))
	p.Sh("git init -q -b main; git config user.name Ada; git config user.email ada@example.com\n" + script)
	return p
}

// Prelude is the shell code that [Project.Sh] puts before every script. It makes the script stop at the first failure,
// and defines the shell functions `commit MESSAGE` and `hook NAME SCRIPT`.
const Prelude = `set -e
commit() { git add -A; git commit -q --allow-empty -m "$1"; }
hook() { mkdir -p .git/hooks; printf '#!/bin/sh\n%s\n' "$2" > .git/hooks/$1; chmod +x .git/hooks/$1; }
`

// Sh runs a script in the project's folder, as the user would, and returns its output without the last line end.
func (p *Project) Sh(script string) string {
	p.t.Helper()
	command := exec.Command("sh", "-c", Prelude+script)
	command.Dir = p.Dir
	out, err := command.CombinedOutput()
	if err != nil {
		p.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSuffix(string(out), "\n")
}

func (p *Project) getenv(name string) string { return p.Env[name] }

// Open opens the project anew, as another process would.
func (p *Project) Open() *control.Project {
	p.t.Helper()
	project, err := control.Open(p.Dir, control.Options{Options: store.Options{Getenv: p.getenv}})
	Must(p.t, err)
	p.t.Cleanup(project.Close)
	return project
}

// Draft returns the draft of a new loop. Unless the request says otherwise, ralph's runner drives the loop, and its
// goal is a short prompt.
func (p *Project) Draft(request draft.Request) (draft.Draft, error) {
	p.t.Helper()
	if request.Driver == "" {
		request.Driver = loop.DriverRunner
	}
	if request.Prompt == "" && request.List == "" && request.Preset == "" {
		request.Prompt = "Add a greeting"
	}
	settings, err := config.Load(config.Sources{Dir: p.Dir, Getenv: p.getenv})
	Must(p.t, err)
	return p.Open().Draft(p.t.Context(), settings, request)
}

// Loop is a loop that the test drives.
type Loop struct {
	*control.Loop
	Trusted *protect.Trusted
	t       *testing.T
}

// Start starts a new loop, which has no baseline yet.
func (p *Project) Start(request draft.Request) *Loop {
	p.t.Helper()
	d, err := p.Draft(request)
	Must(p.t, err)
	l, err := p.Open().Start(p.t.Context(), d, true)
	Must(p.t, err)
	return p.Drive(l)
}

// Drive wraps a loop that has been started in the project, so that the test can drive it. The loop is closed when the
// test ends.
func (p *Project) Drive(l *control.Loop) *Loop {
	p.t.Cleanup(l.Close)
	return &Loop{Loop: l, Trusted: protect.NewTrusted(l.Loop), t: p.t}
}

// BeginTurn takes the loop to the moment at which its first worker's agent would be called.
func (l *Loop) BeginTurn() loop.Turn {
	l.t.Helper()
	step, err := l.Step(l.t.Context(), 0, 0)
	Must(l.t, err)
	Equal(l.t, "the next step", step.Do, loop.Begin)
	return step.Turn
}

// Now returns the loop's current state.
func (l *Loop) Now() loop.State {
	l.t.Helper()
	s, err := l.State()
	Must(l.t, err)
	return s
}

// Notes returns the text of every remark and warning in the loop's journal, with a line for each.
func (l *Loop) Notes() string {
	l.t.Helper()
	var notes strings.Builder
	for event, err := range l.Events() {
		Must(l.t, err)
		if event.Noted != nil {
			notes.WriteString(event.Noted.Text + "\n")
		}
	}
	return notes.String()
}
