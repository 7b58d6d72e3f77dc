//go:build real && unix

package main

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"go.yaml.in/yaml/v3"

	"ralph/loop/github/githubtest"
)

var sweep = flag.Bool("github.sweep", false, "also kill ralph after calls of gh that only read")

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
//	api LOGIN VERB PATH FIELDS   make a request about the project as someone, with the fields of `gh api -F`
//	killing COMMAND      run ralph again and again until it ends by itself, and print how often it was killed:
//	                     right after each write to GitHub, and with -github.sweep in its Nth run after N calls of gh
//	workflow             write the manual's workflow to $WORK/ralph.yml, and each of its scripts to $WORK/ID.sh
func TestRealGitHub(t *testing.T) {
	gh, actionlint := githubProgram(t, "gh"), githubProgram(t, "actionlint")
	testscript.Run(t, testscript.Params{
		Files: scenarios(t, "testdata/github"),
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"project": project, "exits": exits, "await": await, "workflow": workflow,
		},
		Setup: func(env *testscript.Env) error {
			if err := isolate(env); err != nil {
				return err
			}
			server := githubtest.Start(filepath.Join(env.WorkDir, "github"))
			env.Defer(server.Close)
			env.Vars = append(env.Vars, server.Env("author")...)
			env.Setenv("ACTIONLINT", actionlint)
			env.Setenv("SWEEP", strconv.FormatBool(*sweep))
			// The containers of sandboxed loops are local processes.
			env.Vars = append(env.Vars, "CONTAINERS="+filepath.Join(env.WorkDir, "engine"), "RALPH_NETWORK=none")
			env.Vars = append(env.Vars, "RALPH_CRITIC=never", "RALPH_NETWORK_RETRY=10ms", "RALPH_RATE_LIMIT_WAIT=10ms")
			if err := os.Symlink(gh, filepath.Join(env.WorkDir, "bin", "gh")); err != nil {
				return err
			}
			return writePrograms(env, map[string]string{
				"host": `git clone -q --bare . "$WORK/github/$2/shop.git" &&
git -C "$WORK/github/$2/shop.git" symbolic-ref HEAD refs/heads/main &&
git remote add -f "$1" "http://$GH_HOST/$2/shop.git"`,
				"gh-as": `export GH_TOKEN=$1; shift; exec gh "$@"`,
				"api": `login=$1 verb=$2 path=$3; shift 3; for field; do set -- "$@" -F "$field"; shift; done
GH_TOKEN=$login exec gh api -X "$verb" "repos/team/shop/$path" "$@"`,
				"killing": killing,
				"fault":   `exec gh api --silent mock/faults -f kind="$1" -f on="$2"`,
			})
		},
	})
}

func workflow(ts *testscript.TestScript, _ bool, _ []string) {
	_, text, _ := strings.Cut(ts.ReadFile(filepath.Join(ts.Getenv("DOCS"), "github.md")), "```yaml\n")
	text, _, _ = strings.Cut(text, "```")
	write := func(name, text string) {
		ts.Check(os.WriteFile(filepath.Join(ts.Getenv("WORK"), name), []byte(text), 0o644))
	}
	write("ralph.yml", text)
	var parsed struct {
		Jobs map[string]struct{ Steps []struct{ ID, Run string } }
	}
	ts.Check(yaml.Unmarshal([]byte(text), &parsed))
	for _, step := range parsed.Jobs["ralph"].Steps {
		write(step.ID+".sh", step.Run)
	}
}

const killing = `mkdir -p "$WORK/killer"
cat >"$WORK/killer/gh" <<'END'
#!/bin/sh
"$WORK/bin/gh" "$@"
code=$?
echo >>"$WORK/killer/calls"
case "$* call $(($(wc -l <"$WORK/killer/calls"))) true" in
"pr create"* | *"POST repos/"* | *PATCH* | *" call $RUN $SWEEP") kill -9 $PPID ;;
esac
exit $code
END
chmod +x "$WORK/killer/gh"
for run in $(seq 60); do
	: >"$WORK/killer/calls"
	RUN=$run PATH=$WORK/killer:$PATH "$@"
	code=$?
	[ $code = 137 ] || break
done
echo "killed $((run - 1)) times"
exit $code`
