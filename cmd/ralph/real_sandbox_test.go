//go:build real && unix

package main

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestRealSandbox needs the engines and images of scripts/test-engine.sh.
func TestRealSandbox(t *testing.T) {
	if os.Getenv("RALPH_TEST_BUILD_HOST") == "" {
		if os.Getenv("CI") == "true" {
			t.Fatal("run this through scripts/test-engine.sh")
		}
		t.Skip("run this through scripts/test-engine.sh")
	}
	bin := buildStatic(t)
	for name, test := range map[string]func(*testing.T, string){
		"loops": sandboxLoops, "scripts": sandboxScripts, "pulls": sandboxPulls,
		"terminal": sandboxTerminal, "registry": sandboxRegistry, "denied": sandboxSocketDenied,
		"claude": sandboxClaude,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, bin)
		})
	}
}

// buildStatic returns a folder with ralph. The test binary may need a C library, which a container need not have.
func buildStatic(t *testing.T) string {
	t.Helper()
	bin := t.TempDir()
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", bin+"/", ".")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return bin
}

// sandboxScripts runs the transcripts in testdata/sandbox. They have the commands of TestScripts, and:
//
//	listen   serve "hello" on 127.0.0.1:$PORT and on $LISTENER_SOCKET; a request creates $WORK/reached
//
// $UNSHARED is a folder that the test engine cannot see.
func sandboxScripts(t *testing.T, bin string) {
	testscript.Run(t, testscript.Params{
		Files: scenarios(t, "testdata/sandbox"),
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"project": project, "exits": exits,
			"await": await, "listen": listenOnHost},
		Setup: func(env *testscript.Env) error {
			if err := isolate(env); err != nil {
				return err
			}
			return useEngine(env, bin)
		},
	})
}

// sandboxLoops runs the transcripts of TestSandboxedLoops with real containers.
func sandboxLoops(t *testing.T, bin string) {
	runSandboxedLoops(t, "loops", true, func(env *testscript.Env) error {
		const named = `docker ps -q --filter "label=ralph.project=$WORK/p" --filter "name=-$1\$"`
		err := writePrograms(env, map[string]string{
			"boxes":     `docker ps -a --format "{{.Names}}" --filter "label=ralph.project=$WORK/p"`,
			"inside":    `box=$(` + named + `) && shift && exec docker exec -w /workspaces/p "$box" "$@"`,
			"killbox":   `docker kill $(` + named + `)`,
			"dropboxes": `ralph sandbox clean`,
		})
		return cmp.Or(err, useEngine(env, bin))
	})
}

// useEngine gives a transcript the test engine and the ralph in bin, and removes what it leaves there.
func useEngine(env *testscript.Env, bin string) error {
	unshared, err := os.MkdirTemp(cmp.Or(os.Getenv("RALPH_TEST_UNSHARED"), env.WorkDir), "")
	if err != nil {
		return err
	}
	env.Vars = append(slices.DeleteFunc(env.Vars, func(v string) bool { return strings.HasPrefix(v, "GIT_AUTHOR") }),
		"PATH="+bin+":"+env.Getenv("PATH"), "DOCKER_HOST="+os.Getenv("DOCKER_HOST"), "UNSHARED="+unshared,
		"RALPH_CRITIC=never")
	env.Defer(func() {
		_ = sandboxUser{bin, env.WorkDir + "/p", env.Vars}.command("cancel").Run()
		_ = sandboxUser{bin, env.WorkDir + "/p", env.Vars}.command("sandbox", "clean", "--force").Run()
		_ = os.RemoveAll(unshared)
	})
	return os.WriteFile(env.WorkDir+"/home/.gitconfig",
		[]byte("[user]\nname = Host User\nemail = user@example.invalid\n"), 0o600)
}

func listenOnHost(ts *testscript.TestScript, _ bool, _ []string) {
	reached := ts.Getenv("WORK") + "/reached"
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_ = os.WriteFile(reached, nil, 0o600)
		_, _ = fmt.Fprintln(w, "hello")
	})}
	ts.Defer(func() { _ = server.Close() })
	tcp, err := net.Listen("tcp", "127.0.0.1:0")
	ts.Check(err)
	unix, err := net.Listen("unix", ts.Getenv("WORK")+"/s")
	ts.Check(err)
	go func() { _ = server.Serve(tcp) }()
	go func() { _ = server.Serve(unix) }()
	ts.Setenv("PORT", fmt.Sprint(tcp.Addr().(*net.TCPAddr).Port))
	ts.Setenv("LISTENER_SOCKET", unix.Addr().String())
}

// sandboxUser runs ralph in a project, with nothing of the developer's.
type sandboxUser struct {
	bin, dir string
	env      []string
}

// newSandboxUser commits files, which are names and contents in turn, in a new project.
func newSandboxUser(t *testing.T, bin, engine string, files ...string) sandboxUser {
	t.Helper()
	home := t.TempDir()
	u := sandboxUser{bin, filepath.Join(home, "p"), []string{
		"HOME=" + home, "DOCKER_HOST=" + engine, "RALPH_NO_INHIBIT_SLEEP=1", "RALPH_AGENT_COMMAND=true",
		"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1",
	}}
	for pair := range slices.Chunk(files, 2) {
		name := filepath.Join(u.dir, pair[0])
		if err := cmp.Or(os.MkdirAll(filepath.Dir(name), 0o755),
			os.WriteFile(name, []byte(pair[1]), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	u.shell(t, "git init -q; git add .; git -c user.name=User -c user.email=user@example.invalid commit -qm first")
	t.Cleanup(func() { _ = u.command("sandbox", "clean", "--force").Run() })
	return u
}

func (u sandboxUser) command(args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(u.bin, "ralph"), args...)
	cmd.Dir, cmd.Env = u.dir, u.env
	return cmd
}

func (u sandboxUser) shell(t *testing.T, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", "PATH=$0:$PATH; "+script, u.bin)
	cmd.Dir, cmd.Env = u.dir, u.env
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}
