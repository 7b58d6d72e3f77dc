//go:build unix

package agent

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"ralph/loop"
)

func TestWorkspaceAllowsTheProjectsToolchains(t *testing.T) {
	const scripts = `{"scripts":{"lint:fix":"","deploy":"","deploy:test":"","test:*":"","test:a) b":""}}`
	for _, c := range []struct{ file, gate, allowed, refused string }{
		{"go.mod", "true", "go build,go vet,gofmt,go get", "go,go install,npm install"},
		{"notes.txt", "go test ./...", "go mod", "cargo build"},
		{"web/package.json", "true", "npm install,npm run lint", "npm run,npm publish,npx"},
		{"package.json", "true", "npm run lint:fix", "npm run deploy:test,npm run test:*,npm run test:a) b,yarn add"},
		{"uv.lock", "true", "uv add,uv run ruff", "uv run,uv publish,pip install"},
		{"node_modules/go.mod", "true", "git status", "go build,git push"},
	} {
		req := Request{Agent: loop.Agent{Backend: "claude"}, Dir: t.TempDir(), Gates: []string{c.gate}}
		write(t, filepath.Join(req.Dir, c.file), scripts)
		commands := ShellFor(req).Commands
		argv, _ := Argv(req)
		for command := range strings.SplitSeq(c.allowed, ",") {
			if !slices.Contains(commands, command) || !strings.Contains(argv[len(argv)-1], "Bash("+command+" *)") {
				t.Errorf("with %s, %s is not allowed", c.file, command)
			}
		}
		for command := range strings.SplitSeq(c.refused, ",") {
			if slices.Contains(commands, command) {
				t.Errorf("with %s, %s is allowed", c.file, command)
			}
		}
	}
}

func TestACommandGetsTimeButEndsBeforeAStall(t *testing.T) {
	for _, c := range []struct {
		stall, gateTime time.Duration
		own, want       string
	}{
		{want: "600000"},
		{gateTime: 20 * time.Minute, want: "2400000"},
		{stall: 3 * time.Minute, gateTime: 20 * time.Minute, want: "120000"},
		{own: "5000", want: "5000"},
	} {
		t.Setenv("BASH_DEFAULT_TIMEOUT_MS", c.own)
		req := standIn(t, "claude", `printf %s "$BASH_DEFAULT_TIMEOUT_MS" >timeout; stream`)
		req.Stall = c.stall
		req.GateTime = c.gateTime
		Run(t.Context(), req)
		if got := string(readSmall(filepath.Join(req.Dir, "timeout"))); got != c.want {
			t.Errorf("%+v: the time-out is %s ms", c, got)
		}
	}
}

func TestADenialNamesTheFlagsThatAllowIt(t *testing.T) {
	for call, want := range map[string]string{
		`"Bash","tool_input":{"command":"git status && docker compose up -d | tee -a log"}`: `--allow-tool ` +
			`'Bash(docker compose *)' --allow-tool 'Bash(tee *)'`,
		`"Bash","tool_input":{"command":"npm run deploy"}`:               `--allow-tool 'Bash(npm run deploy *)'`,
		`"Bash","tool_input":{"command":"curl https://example.com"}`:     `--allow-tool 'Bash(curl *)'`,
		`"WebFetch","tool_input":{"url":"https://example.com/docs?a=b"}`: `--allow-url 'https://example.com'`,
		`"Write","tool_input":{"file_path":"/etc/hosts"}`:                ``,
	} {
		denial := `{"tool_name":` + call + `}`
		req := standIn(t, "claude", `echo '{"type":"result","permission_denials":[`+denial+`,`+denial+`]}'`)
		req.Permissions.Access = loop.AccessWorkspace
		if got := Run(t.Context(), req).Denials; len(got) != 1 || got[0].Flags != want {
			t.Errorf("%s: denials = %v, want the flags %s", call, got, want)
		}
	}
}

func TestCodexMayWriteToUvsCache(t *testing.T) {
	req := standIn(t, "codex", "")
	req.Permissions.Access = loop.AccessWorkspace
	t.Setenv("UV_CACHE_DIR", "")
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	write(t, filepath.Join(os.Getenv("XDG_CACHE_HOME"), "uv", "file"), "")
	if argv, _ := Argv(req); !slices.Contains(argv, filepath.Join(os.Getenv("XDG_CACHE_HOME"), "uv")) {
		t.Errorf("argv = %q", argv)
	}
}
