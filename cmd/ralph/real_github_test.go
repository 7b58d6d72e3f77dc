//go:build real && unix

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"ralph/loop/github/githubtest"
)

// githubProgram returns the path of the real gh or actionlint.
func githubProgram(t *testing.T, name string) string {
	t.Helper()
	install := exec.Command("../../scripts/install-github.sh")
	install.Stderr = os.Stderr
	dir, err := install.Output()
	if err != nil {
		t.Fatal(err)
	}
	return filepath.Join(strings.TrimSpace(string(dir)), name)
}

// TestRealGitHub runs the transcripts in testdata/github with the real gh, against the mock. The user is "author".
// They have the commands of TestScripts, and these programs:
//
//	host REMOTE OWNER    make the repository OWNER/shop with all of the project's branches, and add it as a remote
//	gh-as LOGIN ARGS     run gh as someone else
//	fault KIND PATTERN   make the next request that matches go wrong
func TestRealGitHub(t *testing.T) {
	gh := githubProgram(t, "gh")
	testscript.Run(t, testscript.Params{
		Dir: "testdata/github",
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"project": project, "exits": exits, "await": await,
		},
		Setup: func(env *testscript.Env) error {
			if err := isolate(env); err != nil {
				return err
			}
			server := githubtest.Start(filepath.Join(env.WorkDir, "github"))
			env.Defer(server.Close)
			env.Vars = append(env.Vars, server.Env("author")...)
			env.Vars = append(env.Vars, "RALPH_CRITIC=never", "RALPH_NETWORK_RETRY=10ms", "RALPH_RATE_LIMIT_WAIT=10ms")
			if err := os.Symlink(gh, filepath.Join(env.WorkDir, "bin", "gh")); err != nil {
				return err
			}
			return writePrograms(env, map[string]string{
				"host": `git clone -q --bare . "$WORK/github/$2/shop.git" &&
git -C "$WORK/github/$2/shop.git" symbolic-ref HEAD refs/heads/main &&
git remote add -f "$1" "http://$GH_HOST/$2/shop.git"`,
				"gh-as": `export GH_TOKEN=$1; shift; exec gh "$@"`,
				"fault": `exec gh api --silent mock/faults -f kind="$1" -f on="$2"`,
			})
		},
	})
}
