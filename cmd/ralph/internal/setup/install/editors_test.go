package install

import "testing"

func TestZedOnMacOSIgnoresTheConfigVariable(t *testing.T) {
	m := newMachine(t)
	m.env["XDG_CONFIG_HOME"] = m.path("elsewhere")
	for system, want := range map[string]string{"darwin": ".config/zed", "linux": "elsewhere/zed"} {
		if got := zedFolder(newSite(m.Options), system); got != m.path(want) {
			t.Errorf("on %s the folder is %s, want %s", system, got, want)
		}
	}
}
