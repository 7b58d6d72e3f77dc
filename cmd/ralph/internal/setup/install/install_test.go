package install

import (
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"ralph/loop/folder"
)

// machine is a test machine with an empty home folder, and with a ralph that a package manager has linked onto PATH.
type machine struct {
	*testing.T
	Options
	env map[string]string
}

func newMachine(t *testing.T) *machine {
	tools := t.TempDir()
	env := map[string]string{"PATH": filepath.Join(tools, "it's bin"), "ANTHROPIC_API_KEY": "hunter2"}
	m := &machine{T: t, env: env}
	m.Home = t.TempDir()
	m.StateDir = filepath.Join(m.Home, ".local", "state", "ralph")
	m.Binary = filepath.Join(tools, "1.2.3", "ralph")
	m.Getenv = func(name string) string { return m.env[name] }
	m.put(m.Binary, "#!/bin/sh\necho \"$@\"\n", 0o755)
	m.link(m.Binary, filepath.Join(m.env["PATH"], "ralph"))
	return m
}

func (m *machine) must(err error) {
	m.Helper()
	if err != nil {
		m.Fatal(err)
	}
}

func (m *machine) path(name string) string { return filepath.Join(m.Home, name) }

func (m *machine) put(path, text string, mode fs.FileMode) {
	m.must(os.MkdirAll(filepath.Dir(path), 0o755))
	m.must(os.WriteFile(path, []byte(text), mode))
}

func (m *machine) link(target, path string) {
	m.must(os.MkdirAll(filepath.Dir(path), 0o755))
	m.must(os.Symlink(target, path))
}

func (m *machine) read(name string) string {
	m.Helper()
	data, err := os.ReadFile(m.path(name))
	m.must(err)
	return string(data)
}

// tree returns the mode and the text of everything in the home folder, by path.
func (m *machine) tree() map[string]string {
	tree := map[string]string{}
	m.must(filepath.Walk(m.Home, func(path string, info fs.FileInfo, err error) error {
		data, _ := os.ReadFile(path)
		tree[strings.TrimPrefix(path, m.Home)] = info.Mode().String() + " " + string(data)
		return err
	}))
	return tree
}

func (m *machine) wantTree(want map[string]string) {
	m.Helper()
	got := m.tree()
	all := maps.Clone(got)
	maps.Copy(all, want)
	for path := range all {
		if got[path] != want[path] {
			m.Errorf("%s is %q, want %q", path, got[path], want[path])
		}
	}
}

func (m *machine) do(verb func([]string, Options) (*Plan, error), names ...string) []Result {
	m.Helper()
	plan, err := verb(names, m.Options)
	m.must(err)
	m.must(plan.Apply())
	return plan.Results
}

func (m *machine) clients() []string {
	return slices.DeleteFunc(Clients(), func(name string) bool { return m.Project != "" && name == "claude-desktop" })
}

func inBothScopes(t *testing.T, test func(*machine)) {
	t.Run("user", func(t *testing.T) { test(newMachine(t)) })
	t.Run("project", func(t *testing.T) {
		m := newMachine(t)
		m.Project = m.path("project")
		m.must(os.Mkdir(m.Project, 0o755))
		test(m)
	})
}

func TestUninstallLeavesAnEmptyHomeEmpty(t *testing.T) {
	inBothScopes(t, func(m *machine) {
		empty := m.tree()
		for _, name := range m.clients() {
			if result := m.do(Install, name)[0]; len(result.Files) == 0 || len(result.Kept) > 0 {
				m.Errorf("install gave %+v", result)
			}
		}
		installed := m.tree()
		for _, result := range m.do(Install, m.clients()...) {
			if len(result.Files)+len(result.Kept) > 0 {
				m.Errorf("a second install gave %+v", result)
			}
		}
		m.wantTree(installed)
		for path, text := range installed {
			if strings.Contains(text, "hunter2") || strings.Contains(text, "1.2.3") ||
				strings.Contains(text, "{{agents}}") {
				m.Errorf("%s has a secret, a versioned path or a placeholder:\n%s", path, text)
			}
			if strings.HasPrefix(path, "/project") && strings.Contains(text, m.env["PATH"]) {
				m.Errorf("%s has a path of one machine", path)
			}
		}
		for _, name := range m.clients() {
			m.do(Uninstall, name)
		}
		m.wantTree(empty)
	})
}

func TestUninstallRestoresSettingsByteForByte(t *testing.T) {
	for name, settings := range map[string]string{
		"comments": "// mine\n{\n\t\"hooks\": {\"Stop\": [{\"hooks\": []}]}, /* x */\n" +
			"\t\"mcpServers\": {\n\t\t\"b\": {\"key\": \"hunter2\"}, // y\n\t},\n}\n",
		"windows": "\ufeff{\r\n    \"env\": {},\r\n    \"a\": 1 // z\r\n}",
		"empty":   "",
	} {
		t.Run(name, func(t *testing.T) {
			inBothScopes(t, func(m *machine) {
				plan, err := Install(m.clients(), m.Options)
				m.must(err)
				for _, r := range plan.ledger.Records {
					for _, p := range r.Parts {
						if p.Form == tomlTable {
							m.put(p.File, "# mine\r\n[mcp_servers.b]\r\ncommand = \"b\" # y", 0o600)
						} else if p.Form != wholeFile {
							m.put(p.File, settings, 0o640)
						}
					}
				}
				before := m.tree()
				m.do(Install, m.clients()...)
				if strings.Contains(m.read(".local/state/ralph/installed.json"), "hunter2") {
					m.Error("the ledger holds the user's secret")
				}
				m.do(Uninstall)
				m.wantTree(before)
			})
		})
	}
}

func TestUninstallKeepsWhatTheUserChanged(t *testing.T) {
	m := newMachine(t)
	m.do(Install, "codex", "cursor")
	m.put(m.path(".codex/config.toml"), m.read(".codex/config.toml")+"\n[projects.a]\ntrust_level = 'trusted'\n", 0)
	m.put(m.path(".codex/agents/plan.toml"), "mine", 0)
	edited := strings.Replace(m.read(".cursor/hooks.json"), `"loop_limit": null`, `"loop_limit": 3`, 1)
	m.put(m.path(".cursor/hooks.json"), edited, 0)
	m.do(Install, "cursor")
	if strings.Count(m.read(".cursor/hooks.json"), "cursor stop") != 1 {
		t.Error("an edited hook was installed a second time")
	}
	for _, result := range m.do(Uninstall) {
		if len(result.Kept) != 1 {
			t.Errorf("%s kept %q, want one thing", result.Client, result.Kept)
		}
	}
	got := m.read(".codex/config.toml") + m.read(".codex/agents/plan.toml")
	if got != "\n[projects.a]\ntrust_level = 'trusted'\nmine" {
		t.Errorf("left %q", got)
	}
	got = m.read(".cursor/hooks.json")
	if !strings.Contains(got, `"version": 1`) || strings.Count(got, "hook cursor") != 1 {
		t.Errorf("left %s", got)
	}
}

func TestWhatIsNotOursIsNeverTouched(t *testing.T) {
	m := newMachine(t)
	m.put(m.path(".copilot/agents/plan.agent.md"), "mine", 0o644)
	m.put(m.path(".copilot/mcp-config.json"), `{"mcpServers": {"ralph": {"command": "another-ralph"}}}`, 0o644)
	m.put(m.path(".claude/settings.json"), `{"env": {"CLAUDE_CODE_STOP_HOOK_BLOCK_CAP": "0"}}`, 0o644)
	before := m.tree()
	if results := m.do(Install, "claude", "copilot"); len(results[0].Kept) != 0 || len(results[1].Kept) != 2 {
		t.Errorf("kept %q and %q", results[0].Kept, results[1].Kept)
	}
	m.do(Uninstall)
	m.wantTree(before)
}

func TestLinkedDotfileStaysALink(t *testing.T) {
	m := newMachine(t)
	m.put(m.path("dotfiles/zed.json"), "{}\n", 0o600)
	m.link("../../dotfiles/zed.json", m.path(".config/zed/settings.json"))
	before := m.tree()
	m.do(Install, "zed")
	got := m.tree()["/dotfiles/zed.json"]
	if !strings.HasPrefix(got, "-rw------- ") || !strings.Contains(got, "context_servers") {
		t.Errorf("the link's target is %q", got)
	}
	m.do(Uninstall, "zed")
	m.wantTree(before)
}

func TestClientsThatShareFilesThroughLinks(t *testing.T) {
	m := newMachine(t)
	m.put(m.path("dotfiles/mcp.json"), "{}\n", 0o644)
	m.put(m.path("dotfiles/skills/mine/SKILL.md"), "mine", 0o644)
	for link, target := range map[string]string{
		".cursor/mcp.json": "mcp.json", ".copilot/mcp-config.json": "mcp.json",
		".codex/skills": "skills", ".copilot/skills": "skills",
	} {
		m.link(m.path("dotfiles/"+target), m.path(link))
	}
	m.link(m.path("dotfiles/mcp.json"), filepath.Join(newSite(m.Options).config("zed"), "settings.json"))
	before := m.tree()
	m.do(Install, "codex", "copilot", "cursor", "zed")
	got := m.read("dotfiles/mcp.json")
	if !strings.Contains(got, "mcpServers") || !strings.Contains(got, "context_servers") {
		t.Errorf("one client's entry replaced another's:\n%s", got)
	}
	m.do(Uninstall)
	m.wantTree(before)
}

func TestAReadOnlyFileIsLeftAlone(t *testing.T) {
	m := newMachine(t)
	m.put(m.path(".config/zed/settings.json"), "{}", 0o444)
	before := m.tree()
	plan, err := Install([]string{"claude", "zed"}, m.Options)
	m.must(err)
	if err := plan.Apply(); err == nil || !strings.Contains(err.Error(), "make it writable") {
		t.Errorf("got %v", err)
	}
	m.wantTree(before)
}

func TestSharedFilesStayUntilTheLastClientGoes(t *testing.T) {
	m := newMachine(t)
	m.do(Install, "copilot", "vscode")
	m.do(Uninstall, "copilot")
	if !folder.Exists(m.path(".copilot/agents/plan.agent.md")) || folder.Exists(m.path(".copilot/hooks")) {
		t.Errorf("left %q", slices.Sorted(maps.Keys(m.tree())))
	}
}

func TestACheckoutWithNoLedgerCanUninstall(t *testing.T) {
	m := newMachine(t)
	m.Project = m.path("project")
	m.do(Install, "gemini")
	m.must(os.RemoveAll(m.StateDir))
	m.do(Uninstall, "gemini")
	for path, text := range m.tree() {
		if strings.Contains(text, "ralph") {
			t.Errorf("%s still has %q", path, text)
		}
	}
}

func TestAMovedBinaryIsReportedAndCuredByInstall(t *testing.T) {
	m := newMachine(t)
	empty := m.tree()
	m.do(Install, "codex")
	m.must(os.Remove(filepath.Join(m.env["PATH"], "ralph")))
	found, err := Installed(m.StateDir, "")
	if err != nil || len(found) != 1 || !strings.Contains(found[0].Problem, "no longer there") ||
		found[0].Fix != "ralph install codex" {
		t.Fatalf("got %+v, %v", found, err)
	}
	m.do(Install, "codex")
	found, _ = Installed(m.StateDir, "")
	if found[0].Problem != "" || strings.Contains(m.read(".codex/hooks.json"), "s bin") {
		t.Errorf("after install: %+v\n%s", found, m.read(".codex/hooks.json"))
	}
	m.do(Uninstall)
	m.wantTree(empty)
}

func TestBadSettingsChangeNothing(t *testing.T) {
	for text, want := range map[string]string{
		"{\n  oops\n}":                 "line 2",
		`{"context_servers": []}`:      `"context_servers" should have the form {}`,
		strings.Repeat("[", maxFile):   "over 50000 objects and arrays",
		strings.Repeat(" ", maxFile+1): "at most 4 MiB",
	} {
		m := newMachine(t)
		m.put(m.path(".config/zed/settings.json"), text, 0o644)
		if _, err := Install([]string{"claude", "zed"}, m.Options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAFailedWriteIsRolledBack(t *testing.T) {
	m := newMachine(t)
	m.put(m.path(".claude/settings.json"), "{}", 0o644)
	plan, err := Install([]string{"claude", "zed"}, m.Options)
	m.must(err)
	m.put(m.path(".config"), "not a folder", 0o644)
	before := m.tree()
	if err := plan.Apply(); err == nil {
		t.Fatal("wrote below a file")
	}
	m.wantTree(before)
}

func TestClientsAreFoundByProgramOrFolder(t *testing.T) {
	m := newMachine(t)
	if _, err := Install(nil, m.Options); err == nil {
		t.Error("installed for no client")
	}
	m.put(filepath.Join(m.env["PATH"], "codex"), "", 0o755)
	m.put(m.path(".cursor/argv.json"), "", 0o644)
	if got := m.do(Install); len(got) != 2 || got[0].Client != "codex" || got[1].Client != "cursor" {
		t.Errorf("got %+v", got)
	}
}

func TestHookCommandQuotesThePathAndNeverBlocks(t *testing.T) {
	m := newMachine(t)
	command := newSite(m.Options).hookCommand("gemini", "stop", "1")
	out, err := exec.CommandContext(t.Context(), "sh", "-c", command).Output()
	if err != nil || string(out) != "hook gemini stop --scope user\n" {
		t.Errorf("%s gave %q, %v", command, out, err)
	}
	m.must(os.Remove(m.Binary))
	missing := exec.CommandContext(t.Context(), "sh", "-c", command)
	_ = missing.Run()
	if missing.ProcessState.ExitCode() != 1 {
		t.Errorf("with no ralph the hook exits %d, want 1", missing.ProcessState.ExitCode())
	}
}
