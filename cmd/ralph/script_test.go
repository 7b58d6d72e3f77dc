package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"ralph/cmd/ralph/internal/cli"
	"ralph/loop/agent"
	"ralph/sandbox/sandboxtest"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"ralph": ralphUnderTest}) }

// ralphUnderTest is ralph. If $CONTAINERS names a folder, the containers of its loops are local processes there.
// With $ROOM they are disposable, and there can be only that many.
func ralphUnderTest() {
	dir := os.Getenv("CONTAINERS")
	if dir == "" {
		main()
	}
	self, _ := os.Executable()
	room, _ := strconv.Atoi(os.Getenv("ROOM"))
	os.Exit(cli.Main(version, &sandboxtest.Local{Dir: dir, Binary: self, Room: room}))
}

// TestScripts runs the transcripts in testdata/script. Beside testscript's own commands they have:
//
//	project              make the folder p a repository with one commit, and enter it
//	exits CODE COMMAND   run a command that must exit with CODE
//	await SHELL          wait until a shell command succeeds
//	gone FILE            fail if a process whose id is in FILE is still running
//
// $AGENT is the flag that runs $WORK/agent.sh as the agent. No agent CLI is on the PATH.
func TestScripts(t *testing.T) {
	t.Parallel()
	testscript.Run(t, testscript.Params{
		Files: scenarios(t, "testdata/script"), RequireUniqueNames: true, Setup: isolate,
		Condition: func(name string) (bool, error) {
			if name != "container" {
				return false, errors.New("unknown condition " + name)
			}
			_, docker := os.Stat("/.dockerenv")
			_, podman := os.Stat("/run/.containerenv")
			return docker == nil || podman == nil, nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"project": project, "exits": exits, "await": await, "gone": gone,
		},
	})
}

func isolate(env *testscript.Env) error {
	bin := filepath.Join(env.WorkDir, "bin")
	docs, _ := filepath.Abs("../../docs")
	git, err := exec.LookPath("git")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(bin, 0o755); err != nil {
		return err
	}
	if err := os.Symlink(git, filepath.Join(bin, "git")); err != nil {
		return err
	}
	dirs := slices.DeleteFunc(filepath.SplitList(env.Getenv("PATH")), func(dir string) bool {
		return slices.ContainsFunc(agent.Backends(), func(backend agent.Backend) bool {
			_, err := os.Stat(filepath.Join(dir, backend.Program))
			return err == nil
		})
	})
	env.Vars = append(env.Vars,
		"PATH="+strings.Join(append([]string{bin}, dirs...), string(os.PathListSeparator)),
		"HOME="+filepath.Join(env.WorkDir, "home"), "RALPH_STATE_DIR="+filepath.Join(env.WorkDir, "state"),
		"RALPH_NO_INHIBIT_SLEEP=1", "DOCKER_HOST=unix://"+filepath.Join(env.WorkDir, "no-engine.sock"),
		"DOCS="+docs, "AGENT=--agent-command=sh "+filepath.Join(env.WorkDir, "agent.sh"),
		"GIT_CONFIG_NOSYSTEM=1", "GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.invalid",
		"GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.invalid",
		// The race detector otherwise holds each process for a second as it exits.
		"GORACE=atexit_sleep_ms=0",
		// Most runs of ralph here are so short that they then need no garbage collection.
		"GOGC=400",
	)
	return os.MkdirAll(filepath.Join(env.WorkDir, "home"), 0o755)
}

// coverage returns the variable that makes a ralph which a test starts add to the test's coverage.
func coverage() string { return "GOCOVERDIR=" + os.Getenv("GOCOVERDIR") }

func project(ts *testscript.TestScript, _ bool, _ []string) {
	dir := filepath.Join(ts.Getenv("WORK"), "p")
	ts.Check(os.MkdirAll(dir, 0o755))
	ts.Check(ts.Chdir(dir))
	ts.Check(ts.Exec("sh", "-c", "git init -q -b main && git add -A && git commit -q --allow-empty -m init"))
}

func exits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	var exit *exec.ExitError
	if err := ts.Exec(args[1], args[2:]...); errors.As(err, &exit) {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

func await(ts *testscript.TestScript, _ bool, args []string) {
	deadline := time.Now().Add(2 * time.Minute)
	for ts.Exec("sh", "-c", args[0]) != nil {
		if time.Now().After(deadline) {
			ts.Fatalf("still not true: %s", args[0])
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func gone(ts *testscript.TestScript, _ bool, args []string) {
	pids := strings.Fields(ts.ReadFile(args[0]))
	if len(pids) == 0 {
		ts.Fatalf("%s names no process", args[0])
	}
	for _, pid := range pids {
		if running(pid) {
			ts.Fatalf("process %s is still running", pid)
		}
	}
}

// running reports whether a process exists and is no zombie.
func running(pid string) bool {
	if stat, err := os.ReadFile("/proc/" + pid + "/stat"); err == nil {
		return !strings.Contains(string(stat), ") Z ")
	}
	state, _ := exec.Command("ps", "-o", "stat=", "-p", pid).Output()
	return len(state) > 0 && state[0] != 'Z'
}
