package main

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestSandboxedLoops runs the transcripts of sandboxed loops with containers that are local processes.
func TestSandboxedLoops(t *testing.T) { runWithLocalContainers(t, "loops") }

// TestDisposableContainers runs the transcripts of containers that are lost or scarce, as pods are.
func TestDisposableContainers(t *testing.T) { runWithLocalContainers(t, "disposable") }

func runWithLocalContainers(t *testing.T, folder string) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("a container's ralph runs only on Linux")
	}
	runSandboxedLoops(t, folder, false, func(env *testscript.Env) error {
		// With a network, each set-up would ask this machine's package managers for their hosts.
		env.Vars = append(env.Vars, "CONTAINERS="+filepath.Join(env.WorkDir, "engine"), "RALPH_NETWORK=none")
		return writePrograms(env, map[string]string{
			"boxes":  `ls "$CONTAINERS/containers" 2>/dev/null || true`,
			"inside": `cd "$CONTAINERS"/containers/*-"$1"/work && shift && exec "$@"`,
			"killbox": `box=$(echo "$CONTAINERS"/containers/*-"$1")
kill -9 $(cat "$box/pid") $(grep -lzxF "CONTAINER=$box" /proc/[0-9]*/environ 2>/dev/null | cut -d/ -f3) 2>/dev/null
true`,
			"dropboxes": `rm -rf "$CONTAINERS"`,
		})
	})
}

// runSandboxedLoops runs the transcripts in a folder of testdata/sandbox. They have the commands of TestScripts, the
// condition [docker], and these programs, which setUp must write:
//
//	boxes                 list the project's containers
//	inside NAME COMMAND   run a command in the workspace of the container whose name ends with -NAME
//	killbox NAME          kill everything in that container
//	dropboxes             remove all of the project's containers and images
func runSandboxedLoops(t *testing.T, folder string, isDocker bool, setUp func(*testscript.Env) error) {
	t.Helper()
	testscript.Run(t, testscript.Params{
		Files: scenarios(t, "testdata/sandbox/"+folder),
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"project": project, "exits": exits,
			"await": await},
		Condition: func(name string) (bool, error) { return name == "docker" && isDocker, nil },
		Setup: func(env *testscript.Env) error {
			if err := isolate(env); err != nil {
				return err
			}
			env.Vars = append(env.Vars, "RALPH_CRITIC=never")
			return setUp(env)
		},
	})
}

func writePrograms(env *testscript.Env, programs map[string]string) error {
	for name, text := range programs {
		if err := os.WriteFile(filepath.Join(env.WorkDir, "bin", name),
			[]byte("#!/bin/sh\n"+text+"\n"), 0o755); err != nil {
			return err
		}
	}
	return nil
}
