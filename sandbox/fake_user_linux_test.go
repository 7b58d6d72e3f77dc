package sandbox

import (
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"ralph/loop/config"
	"ralph/loop/folder"
	"ralph/loop/store/storetest"
)

// engineUser is a person with a project and a [fakeEngine].
type engineUser struct {
	*storetest.Project
	t      *testing.T
	engine *fakeEngine
	// options are those of each later command.
	options Options

	mu   sync.Mutex
	told strings.Builder
}

// newEngineUser commits a project with a devcontainer.json, and with whatever else the script makes.
func newEngineUser(t *testing.T, devcontainer, script string) *engineUser {
	u := &engineUser{t: t, engine: newFakeEngine(t)}
	u.Project = storetest.New(t, writing(".devcontainer.json", devcontainer)+script+"commit first")
	u.Env["DOCKER_HOST"], u.Env["HOME"] = u.engine.host, t.TempDir()
	tell := func(line string) {
		u.mu.Lock()
		defer u.mu.Unlock()
		u.told.WriteString(line + "\n")
	}
	u.options = Options{
		Project: u.Dir, StateDir: t.TempDir(), Note: tell, Progress: tell,
		LookupEnv: func(name string) (string, bool) { return u.Env[name], u.Env[name] != "" },
	}
	settings, err := config.Load(config.Sources{Dir: u.Dir, Getenv: func(name string) string { return u.Env[name] }})
	storetest.Must(t, err)
	u.options.Settings = settings
	return u
}

// writing returns a shell script that writes a file.
func writing(name, content string) string {
	return "mkdir -p " + filepath.Dir(name) + "; cat >" + name + " <<'END'\n" + content + "\nEND\n"
}

// open opens the project's sandbox, as each command of ralph does.
func (u *engineUser) open() *Sandbox {
	u.t.Helper()
	s, err := Open(u.t.Context(), u.options)
	storetest.Must(u.t, err)
	u.t.Cleanup(s.Close)
	return s
}

// try runs a command in the project's shell container.
func (u *engineUser) try(argv ...string) (int, error) {
	return u.open().Shell().Run(u.t.Context(), Command{Argv: argv, Dir: u.Dir})
}

// run is like try, for a command that must succeed.
func (u *engineUser) run(argv ...string) {
	u.t.Helper()
	code, err := u.try(argv...)
	storetest.Must(u.t, err)
	storetest.Equal(u.t, "the exit code", code, 0)
}

// container returns the project's container whose name ends with suffix. The shell's container has no suffix.
func (u *engineUser) container(suffix string) fakeContainer {
	return u.engine.container(u.open().name + suffix)
}

// has reports whether the project has a file.
func (u *engineUser) has(name string) bool { return folder.Exists(filepath.Join(u.Dir, name)) }

// heard returns all that ralph has told the user.
func (u *engineUser) heard() string {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.told.String()
}
