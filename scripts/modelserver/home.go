package modelserver

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// piRetry is a setting that shortens pi's waits between retries, which would otherwise take 14 seconds in all.
const piRetry = `"retry":{"baseDelayMs":100}`

// Home is an empty home folder and an environment built from nothing, in which
// agent CLIs find a scripted model and no real credential.
type Home struct {
	Dir string
	// Env is the whole environment. Its PATH has the pinned CLIs, git and the system's programs.
	Env []string

	t testing.TB
}

// Cache returns the folder into which scripts/install-agents.sh installs the agent CLIs.
func Cache() string {
	home, _ := os.UserHomeDir()
	return cmp.Or(os.Getenv("RALPH_TEST_CACHE"), filepath.Join(home, ".cache", "ralph-test"))
}

// NewHome makes a home that lasts as long as the test.
func NewHome(t testing.TB) *Home {
	t.Helper()
	git, err := exec.LookPath("git")
	if err != nil {
		t.Fatal(err)
	}
	// TMPDIR is a folder of its own, because Codex refuses a home that lies inside TMPDIR.
	h := &Home{t: t, Dir: t.TempDir()}
	h.Set("HOME="+h.Dir, "TMPDIR="+t.TempDir(), "SHELL=/bin/sh", "LANG=C.UTF-8", "GIT_CONFIG_NOSYSTEM=1",
		"PATH="+filepath.Join(Cache(), "bin")+":"+filepath.Dir(git)+":/usr/bin:/bin")
	h.Write(".gitconfig", "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n")
	return h
}

// Set adds or replaces variables, each given as NAME=value.
func (h *Home) Set(variables ...string) {
	for _, variable := range variables {
		name, _, _ := strings.Cut(variable, "=")
		h.unset(name)
		h.Env = append(h.Env, variable)
	}
}

// AddProgram finds a program on this machine, and adds its folder to the end of the home's PATH.
func (h *Home) AddProgram(name string) {
	h.t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		h.t.Fatal(err)
	}
	i := slices.IndexFunc(h.Env, func(variable string) bool { return strings.HasPrefix(variable, "PATH=") })
	h.Env[i] += ":" + filepath.Dir(path)
}

func (h *Home) unset(name string) {
	h.Env = slices.DeleteFunc(h.Env, func(variable string) bool { return strings.HasPrefix(variable, name+"=") })
}

// Write writes a file in the home folder.
func (h *Home) Write(name, content string) {
	h.t.Helper()
	path := filepath.Join(h.Dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		h.t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		h.t.Fatal(err)
	}
}

// requireCLI skips the test if the backend's CLI is not installed. If the variable CI is "true", the test fails.
func (h *Home) requireCLI(backend string) {
	h.t.Helper()
	if _, err := os.Stat(filepath.Join(Cache(), "bin", backend)); err != nil {
		if os.Getenv("CI") == "true" {
			h.t.Fatalf("%s is not installed: run scripts/install-agents.sh", backend)
		}
		h.t.Skipf("%s is not installed: run scripts/install-agents.sh", backend)
	}
}

// Connect makes the scripted model s the default model of the backend's CLI. If that CLI is not installed, the test is
// skipped, or fails in CI.
func (h *Home) Connect(backend string, s *Server) {
	h.t.Helper()
	h.requireCLI(backend)
	url := s.URL(backend)
	switch backend {
	case "claude":
		h.Set("ANTHROPIC_BASE_URL="+url, "ANTHROPIC_API_KEY=dummy", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1")
	case "codex":
		// Codex gets no access to /tmp, because its sandbox makes .git, .codex and .agents in each folder that it may
		// write to, and can leave them there.
		h.Write(".codex/config.toml", fill(`model_provider = "scripted"
sandbox_workspace_write.exclude_slash_tmp = true
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false
model_providers.scripted = { name = "scripted", base_url = %s, wire_api = "responses", request_max_retries = 0 }
`, url+"/v1"))
	case "gemini":
		h.Set("GOOGLE_GEMINI_BASE_URL="+url, "GEMINI_API_KEY=dummy", "GEMINI_MODEL=gemini-2.5-pro",
			"GEMINI_CLI_NO_RELAUNCH=true")
		h.Write(".gemini/settings.json", `{"security":{"auth":{"selectedType":"gemini-api-key"}},`+
			`"privacy":{"usageStatisticsEnabled":false},`+
			`"general":{"enableAutoUpdate":false,"enableAutoUpdateNotification":false}}`)
	case "copilot":
		// Copilot unpacks itself into its cache folder. All tests share one such folder, so that this happens once.
		h.Set("COPILOT_OFFLINE=true", "COPILOT_PROVIDER_BASE_URL="+url+"/v1", "COPILOT_PROVIDER_API_KEY=dummy",
			"COPILOT_MODEL=m",
			"XDG_CACHE_HOME="+filepath.Join(Cache(), "xdg"))
	case "pi":
		h.Set("PI_OFFLINE=1")
		h.Write(".pi/agent/settings.json", `{"defaultProvider":"scripted","defaultModel":"m",`+piRetry+`}`)
		h.Write(".pi/agent/models.json", fill(`{"providers":{"scripted":{"baseUrl":%s,`+
			`"api":"openai-completions","apiKey":"dummy",`+
			`"models":[{"id":"m","cost":{"input":3,"output":15,"cacheRead":0.3,"cacheWrite":0}}]}}}`, url+"/v1"))
	case "opencode":
		h.Set("OPENCODE_DISABLE_MODELS_FETCH=1", "OPENCODE_DISABLE_AUTOUPDATE=1", "OPENCODE_DISABLE_LSP_DOWNLOAD=1",
			"npm_config_offline=true")
		h.Write(".config/opencode/opencode.json", fill(`{"model":"scripted/m",`+
			`"provider":{"scripted":{"npm":"@ai-sdk/openai-compatible",`+
			`"options":{"baseURL":%s,"apiKey":"dummy"},"models":{"m":{"cost":{"input":3,"output":15}}}}}}`, url+"/v1"))
	case "amp":
		// Amp calls its model through its own service, which the scripted model does not imitate.
		h.Set("AMP_URL="+url, "AMP_API_KEY=dummy", "AMP_SKIP_UPDATE_CHECK=1")
	default:
		h.t.Fatalf("no scripted model for %s", backend)
	}
}

// Subscribe gives Claude Code a subscription's token in place of its API key. Call it after [Home.Connect].
func (h *Home) Subscribe() {
	h.unset("ANTHROPIC_API_KEY")
	h.Set("CLAUDE_CODE_OAUTH_TOKEN=dummy")
}
