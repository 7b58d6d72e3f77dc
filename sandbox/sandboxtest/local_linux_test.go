package sandboxtest_test

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"testing"

	"ralph/loop"
	"ralph/loop/config"
	"ralph/loop/draft"
	"ralph/loop/store/storetest"
	"ralph/loop/workspace"
	"ralph/loop/workspace/workspacetest"
	"ralph/loop/workspace/worktree"
	"ralph/sandbox"
	"ralph/sandbox/sandboxtest"
)

// TestMain lets the test's binary stand in for the ralph in a container.
func TestMain(m *testing.M) {
	if len(os.Args) != 3 || os.Args[1] != "sandbox" {
		os.Exit(m.Run())
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := sandbox.Guest(ctx, os.Args[2], os.Stdin, os.Stdout, os.Stderr)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// place sets where a loop's containers run.
type place func(*sandbox.Options)

func open(t *testing.T, root, stateDir string, settings config.Settings, at place) *sandbox.Sandbox {
	t.Helper()
	options := sandbox.Options{
		Project: root, StateDir: stateDir, Settings: settings, LookupEnv: func(string) (string, bool) {
			return "", false
		},
	}
	at(&options)
	s, err := sandbox.Open(t.Context(), options)
	storetest.Must(t, err)
	t.Cleanup(s.Close)
	return s
}

// attach gives a loop its sandbox, as a new process would.
func attach(t *testing.T, l *storetest.Loop, at place) *sandbox.Run {
	t.Helper()
	s := open(t, l.Project.Root, l.Project.Dir(), config.Settings{}, at)
	_, run, err := s.Attach(t.Context(), l.Loop, sandbox.Needs{})
	t.Cleanup(func() { storetest.Must(t, run.Close(t.Context())) })
	storetest.Must(t, err)
	return run
}

func TestContainerIsAWorkspace(t *testing.T) {
	self, err := os.Executable()
	storetest.Must(t, err)
	runSuite(t, func(o *sandbox.Options) {
		o.Driver = &sandboxtest.Local{Dir: filepath.Join(o.StateDir, "engine"), Binary: self}
	})
}

func runSuite(t *testing.T, at place) {
	t.Setenv("GORACE", "atexit_sleep_ms=0")
	workspacetest.Run(t, workspacetest.Kind{
		Name: loop.Container,
		Start: func(t *testing.T, p *storetest.Project) *storetest.Loop {
			d, err := p.Draft(draft.Request{Sandboxed: true})
			storetest.Must(t, err)
			d.Settings.Sandbox.Network = "none"
			project := p.Open()
			started, err := open(t, project.Root, project.Dir(), d.Settings, at).Take(t.Context(), project, d, true)
			storetest.Must(t, err)
			l := p.Drive(started)
			attach(t, l, at)
			return l
		},
		NewProvider: func(t *testing.T, l *storetest.Loop) workspace.Provider {
			return worktree.NewProvider(l.Loop.Loop, l.Trusted, attach(t, l, at))
		},
	})
}
