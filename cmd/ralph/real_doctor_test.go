//go:build real

package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"ralph/cmd/ralph/internal/setup"
	"ralph/scripts/modelserver"
)

func TestRealDoctorAsksClaude(t *testing.T) {
	home := modelserver.NewHome(t)
	home.Connect("claude", modelserver.Start(t))
	bin := t.TempDir() // It holds no other agent, which doctor would run too.
	installed := filepath.Join(modelserver.Cache(), "bin", "claude")
	if err := os.Symlink(installed, filepath.Join(bin, "claude")); err != nil {
		t.Fatal(err)
	}
	home.Set("PATH="+bin, "ANTHROPIC_API_KEY=", "RALPH_NO_INHIBIT_SLEEP=1",
		"DOCKER_HOST=unix://"+filepath.Join(bin, "no-engine"))
	examine := func(name string, status setup.Status, detail string) {
		t.Helper()
		cmd := exec.Command("ralph", "doctor", "--json")
		cmd.Dir, cmd.Env = t.TempDir(), home.Env
		out, _ := cmd.Output()
		var result struct{ Checks []setup.Check }
		if json.Unmarshal(out, &result) != nil || !slices.ContainsFunc(result.Checks, func(c setup.Check) bool {
			return c.Name == name && c.Status == status && strings.Contains(c.Detail, detail)
		}) {
			t.Errorf("want %s: %s, %q in %s", name, status, detail, out)
		}
	}
	examine("claude", setup.OK, "Claude Code")
	examine("claude service", setup.OK, "answers")
	examine("claude login", setup.Failure, "not logged in")
	home.Write(".claude/settings.json", `{"env": {"ANTHROPIC_API_KEY": "dummy"}}`)
	examine("claude login", setup.OK, "logged in")
}
