package hooks

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

func bash(script string) toolCall {
	text, _ := json.Marshal(script)
	return toolCall{"Bash", `{"command":` + string(text) + `}`}
}

func TestDenyRules(t *testing.T) {
	for script, denied := range map[string]bool{
		"git push":                        true,
		"git status && git  push origin":  true,
		"X=1 env Y=2 /usr/bin/git 'push'": true,
		"git -C . --no-pager push":        true,
		`bash -lc "echo $(git push)"`:     true,
		"git push\nif":                    true,
		"git pushd":                       false,
		"git stash push":                  false,
		"echo 'git push' # git push":      false,
		"cat <<EOF\ngit push\nEOF":        false,
	} {
		for _, rule := range []string{
			"Bash(git push *)", "Bash(git push:*)", "shell(git push)", "run_shell_command(git push)",
		} {
			if got := bash(script).deniedBy(rule); got != denied {
				t.Errorf("%s on %q: got %v", rule, script, got)
			}
		}
	}
	for _, test := range []struct {
		rule   string
		tool   toolCall
		denied bool
	}{
		{"webfetch", toolCall{"WebFetch", `{}`}, true},
		{"write", toolCall{"replace", `{}`}, true},
		{"write", toolCall{"Read", `{}`}, false},
		{"mcp__db", toolCall{"mcp__db__drop", `{}`}, true},
		{"Read(./.env)", toolCall{"Read", `{"file_path":"/p/.env"}`}, true},
		{"Edit(docs/**)", toolCall{"create", `{"path":"/p/docs/a/b.md"}`}, true},
		{"Edit(docs/**)", toolCall{"create", `{"path":"/p/mydocs/b.md"}`}, false},
		{"shell(rm)", toolCall{"bash", `"{\"command\":\"rm x\"}"`}, true},
	} {
		if got := test.tool.deniedBy(test.rule); got != test.denied {
			t.Errorf("%s on %v: got %v", test.rule, test.tool, got)
		}
	}
}

func TestWrites(t *testing.T) {
	const patch = `{"command":"*** Begin Patch\n*** Update File: a\n*** Move to: b\n+*** Add File: c\n"}`
	const script = `cat a 2>&1 <b >"c d"; cp e f; sed -i s/x/y/ g; sed s/x/y/ h; rm -f i`
	for tool, want := range map[toolCall][]string{
		{"Write", `{"file_path":"a"}`}:              {"a"},
		{"Read", `{"file_path":"a"}`}:               nil,
		{"apply_patch", patch}:                      {"a", "b"},
		{"apply_patch", `"*** Delete File: a\r\n"`}: {"a"},
		bash(script):              {"c d", "f", "g", "i"},
		bash(`cd sub && rm a /b`): {"/b"},
	} {
		got := tool.writes()
		slices.Sort(got)
		if !slices.Equal(got, want) {
			t.Errorf("%v: got %q, want %q", tool, got, want)
		}
	}
}

func TestDeepNestingIsSurvived(t *testing.T) {
	if !bash("git push\n" + strings.Repeat("(", 1<<20)).deniedBy("shell(git push)") {
		t.Error("the first command was not seen")
	}
}

func FuzzShell(f *testing.F) {
	f.Add(`git -C . -c a=b; sh -c "cd x; rm y" > $(tee z) <<E`)
	f.Fuzz(func(t *testing.T, script string) {
		if !bash("git push\n" + script).deniedBy("shell(git push)") {
			t.Errorf("%q hides the command before it", script)
		}
	})
}
