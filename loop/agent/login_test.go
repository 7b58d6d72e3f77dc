//go:build unix

package agent

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestCopilotsSettingsAloneAreNoLogin(t *testing.T) {
	for content, want := range map[string]bool{
		`{"firstLaunchAt": "2027-01-02T12:45:21.045Z"}`:       false,
		`{"loggedInUsers": [], "copilotTokens": {}}`:          false,
		`{"loggedInUsers": [{"login": "someone"}]}`:           true,
		`{"copilotTokens": {"example.com:someone": "dummy"}}`: true,
	} {
		home := t.TempDir()
		write(t, filepath.Join(home, ".copilot/config.json"), "// This file is managed automatically.\n"+content)
		if got := copilot().Login.Stored(home, func(string) string { return "" }); got != want {
			t.Errorf("%s is a login: %v", content, got)
		}
	}
}

func TestTheLoginFixNamesTheVariableInUse(t *testing.T) {
	t.Setenv("COPILOT_GITHUB_TOKEN", "")
	for key, want := range map[string]string{"": "COPILOT_GITHUB_TOKEN", "dummy": "COPILOT_PROVIDER_API_KEY"} {
		t.Setenv("COPILOT_PROVIDER_API_KEY", key)
		if fix := copilot().loginFix(); !strings.HasSuffix(fix, want) {
			t.Errorf("the fix is %q, want %s", fix, want)
		}
	}
}
