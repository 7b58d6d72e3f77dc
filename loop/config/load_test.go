package config

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"ralph/loop"
)

// given is the sources of one Load. In files, "~/" is the user's folder.
type given struct {
	files map[string]string
	env   map[string]string
	args  []string
}

func project(text string) given  { return given{files: map[string]string{ProjectFile: text}} }
func flags(args ...string) given { return given{args: args} }

func (g given) with(args ...string) given { g.args = args; return g }

func (g given) load(t testing.TB) (Settings, error) {
	t.Helper()
	dir, user := t.TempDir(), t.TempDir()
	t.Chdir(dir)
	for name, text := range g.files {
		path := filepath.Join(dir, name)
		if name, ok := strings.CutPrefix(name, "~/"); ok {
			path = filepath.Join(user, name)
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	set := pflag.NewFlagSet("run", pflag.ContinueOnError)
	AddFlags(set)
	args := slices.Clone(g.args)
	for i := range args {
		args[i] = strings.Replace(args[i], "$USER_DIR", user, 1)
	}
	if err := set.Parse(args); err != nil {
		t.Fatal(err)
	}
	return Load(Sources{Dir: dir, Flags: set, Getenv: func(name string) string {
		return cmp.Or(g.env[name], map[string]string{"RALPH_CONFIG_DIR": user, "HOME": "/home/me"}[name])
	}})
}

func (g given) must(t testing.TB) Settings {
	t.Helper()
	s, err := g.load(t)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func TestDefaults(t *testing.T) {
	s := given{}.must(t)
	equal(t, "contract", s.Contract, loop.Contract{
		Limits: loop.Limits{
			Iterations: 20, MinIterations: 1, Time: 12 * time.Hour, Retries: 5, IterationTimeout: 2 * time.Hour,
			NetworkRetry: 5 * time.Second, NetworkMax: 300 * time.Second,
		},
		Promise: loop.Promise{Text: "DONE"}, Critic: loop.CriticAuto, Agents: []loop.Agent{{}},
		Permissions: loop.Permissions{Access: loop.AccessWorkspace}, SCM: loop.SCM{Commit: true},
		Parallel: loop.Parallel{Workers: 1}, Style: loop.PromptStyle{OutputChars: 5000},
	})
	equal(t, "origin", s.Origin(KeyIterations), "default")
	equal(t, "files", s.Files, []string{
		"ralph.toml", "ralph.local.toml", ".ralph/settings.json", ".ralph/settings.local.json",
		".ralph-mode-config/mcp-config.json",
	})
}

func TestPrecedence(t *testing.T) {
	g := given{
		files: map[string]string{"~/config.toml": "limits.iterations = 1", ProjectFile: "limits.iterations = 2",
			LocalFile: "limits.iterations = 3"},
		env:  map[string]string{"RALPH_MAX_ITERATIONS": "4"},
		args: []string{"--iterations", "0"},
	}
	for _, step := range []struct {
		want   int
		origin string
		drop   func()
	}{
		{0, "--max-iterations", func() { g.args = nil }},
		{4, "RALPH_MAX_ITERATIONS", func() { g.env["RALPH_LOOP_ID"] = "what an outer loop tells its agent" }},
		{3, LocalFile, func() { delete(g.files, LocalFile) }},
		{2, ProjectFile, func() { delete(g.files, ProjectFile) }},
		{1, "config.toml", func() {}},
	} {
		s := g.must(t)
		equal(t, "iterations", s.Contract.Limits.Iterations, step.want)
		equal(t, "origin", filepath.Base(s.Origin(KeyIterations)), step.origin)
		step.drop()
	}
}

func TestFlags(t *testing.T) {
	s := flags("--provider", "Claude", "-m", "opus", "--fallback", "codex,opencode:ollama/qwen:7b", "--agent-arg=--x",
		"-n", "7",
		"--max-time", "90", "--max-cost", "2.5", "--sleep", "1.5", "-c", "<promise>ALL  DONE</promise>", "--gate",
		"echo a,b", "--gate", "make",
		"--no-commit", "--no-stream", "--no-metrics=false", "--no-network-check", "--allow-all", "--protect",
		"{a,b}/**",
		"--bind", "--share", "gh,SSH", "--mount", "~/data:/data").must(t)
	c := s.Contract
	equal(t, "agents", c.Agents, []loop.Agent{
		{Backend: "claude", Model: "opus", Args: []string{"--x"}}, {Backend: "codex"},
		{Backend: "opencode", Model: "ollama/qwen:7b"},
	})
	equal(t, "limits", []any{c.Limits.Iterations, c.Limits.Time, c.Limits.CostUSD, c.Limits.Sleep},
		[]any{7, 90 * time.Second, 2.5, 1500 * time.Millisecond})
	equal(t, "promise", c.Promise, loop.Promise{Text: "ALL DONE"})
	equal(t, "gates", c.Gates, []loop.Gate{{Command: "echo a,b"}, {Command: "make"}})
	equal(t, "switches", []bool{c.SCM.Commit, s.Output.Stream, s.Output.Metrics, s.NetworkCheck},
		[]bool{false, false, true, false})
	equal(t, "access", c.Permissions.Access, loop.AccessFull)
	equal(t, "protect", c.Protect, []string{"{a,b}/**"})
	equal(t, "sandbox", s.Sandbox, Sandbox{
		Enabled: true, Bind: true, Network: "allowlist", Engine: EngineDocker, Kubernetes: defaultKubernetes(),
		Share: []string{"gh", "ssh"}, Mounts: []string{"/home/me/data:/data"},
	})
}

func TestVariables(t *testing.T) {
	s := given{env: map[string]string{"RALPH_GATE": "make lint\r\nmake test\n", "RALPH_NO_COMMIT": "1",
		"RALPH_PROVIDER": "pi", "RALPH_MODEL": ""}}.must(t)
	equal(t, "gates", s.Contract.Gates, []loop.Gate{{Command: "make lint"}, {Command: "make test"}})
	equal(t, "commit", s.Contract.SCM.Commit, false)
	equal(t, "agent", s.Contract.Agents, []loop.Agent{{Backend: "pi"}})
}

func TestFillFromEnv(t *testing.T) {
	set := pflag.NewFlagSet("run", pflag.ContinueOnError)
	AddFlags(set)
	dry, tasks, mode := set.Bool("dry-run", false, ""), set.String("tasks", "", ""), set.String("mode", "", "")
	env := map[string]string{"RALPH_DRY_RUN": "1", "RALPH_TASKS": "b.md", "RALPH_MODEL": "x", "RALPH_LOOP_ID": "outer",
		"RALPH_MODE": "batch"}
	getenv := func(name string) string { return env[name] }
	if err := cmp.Or(set.Parse([]string{"--tasks", "a.md"}), FillFromEnv(set, getenv)); err != nil {
		t.Fatal(err)
	}
	equal(t, "flags", []any{*dry, *tasks, *mode, set.Changed("model")}, []any{true, "a.md", "", false})

	set.Bool("once", false, "")
	env["RALPH_ONCE"] = "perhaps"
	if err := FillFromEnv(set, getenv); err == nil || !strings.HasPrefix(err.Error(), "RALPH_ONCE: ") {
		t.Errorf("error = %v", err)
	}
}

func TestLayersCombine(t *testing.T) {
	g := given{files: map[string]string{
		"~/config.toml": "permissions.denyTools = ['rm']\n[services.db]\nport = 1\n[services.api]\nport = 2\n" +
			"optional = true",
		ProjectFile: "gate = ['make lint']\ntest.command = 'make test'\nloop.protect = ['a']\npermissions.denyTools " +
			"= []\n" +
			"scm = {push = true, tasks = ['commit', 'push', 'gc']}\n[services.api]\nport = 3",
	}}
	s := g.with("--protect", "!a").must(t)
	equal(t, "gates", s.Contract.Gates, []loop.Gate{{Command: "make lint"}, {Command: "make test"}})
	equal(t, "protect", s.Contract.Protect, []string{"a", "!a"})
	equal(t, "a project cannot lift the user's rule", s.Contract.Permissions.DenyTools, []string{"rm"})
	db, api := s.Services[0], s.Services[1]
	equal(t, "services", []any{len(s.Services), db.Port, s.FromProject(db.Key()), api.Port, api.Optional,
		s.FromProject(api.Key())}, []any{2, 1, false, 3, false, true})

	equal(t, "--gate", g.with("--gate", "x").must(t).Contract.Gates, []loop.Gate{{Command: "x"}})
	s = g.with("--no-gate", "--skip-push", "--no-commit").must(t)
	equal(t, "--no-gate", []any{s.NoGate, len(s.Contract.Gates)}, []any{true, 0})
	equal(t, "scm", s.Contract.SCM, loop.SCM{Command: "git", Tasks: []string{"gc"}})
	equal(t, "push = false", project("scm.push = false").must(t).SkipPush, true)
	equal(t, "--gate over noGate", project("loop.noGate = true").with("--gate", "x").must(t).NoGate, false)
}

func TestAnotherAgentInheritsNothingMeantForTheFirst(t *testing.T) {
	claude := project("[agent]\nbackend = 'claude'\nmodel = 'sonnet'\nargs = ['--x']")
	script := project("agent.command = './agent.sh'")
	for _, c := range []struct {
		given given
		want  loop.Agent
	}{
		{claude.with("-b", "claude"), loop.Agent{Backend: "claude", Model: "sonnet", Args: []string{"--x"}}},
		{claude.with("-b", "codex"), loop.Agent{Backend: "codex"}},
		{claude.with("-b", "codex", "-m", "big"), loop.Agent{Backend: "codex", Model: "big"}},
		{claude.with("--agent-command", "cat"), loop.Agent{Backend: "command", Command: "cat"}},
		{script, loop.Agent{Backend: "command", Command: "./agent.sh"}},
		{script.with("-b", "pi"), loop.Agent{Backend: "pi"}},
		{project("agent.model = 'm'").with("-b", "pi"), loop.Agent{Backend: "pi", Model: "m"}},
	} {
		equal(t, strings.Join(c.given.args, " "), c.given.must(t).Contract.Agents[0], c.want)
	}
}

func TestLimitsOverTakesOnlyWhatIsGivenAnew(t *testing.T) {
	s := project("limits.time = '1h'").with("-n", "0", "--max-cost", "0.1", "--sleep", "1h0m10s").must(t)
	equal(t, "limits", s.LimitsOver(loop.Limits{Iterations: 5, Time: time.Minute, Tokens: 9}),
		loop.Limits{Time: time.Minute, Tokens: 9, CostUSD: 0.1, Sleep: time.Hour + 10*time.Second})
}

func TestReviewPrompts(t *testing.T) {
	var names []string
	for _, p := range project("reviews.reviewAfter = 2").must(t).Contract.Reviews.Prompts {
		names = append(names, p.Name)
	}
	equal(t, "default passes", names, []string{"correctness", "architecture", "security", "code health"})
	equal(t, "no passes", project("reviews = {reviewAfter = 2, prompts = []}").must(t).Contract.Reviews, loop.Reviews{})
}

const everything = `
[agent]
backend = "claude" # comment
[limits]
time = "8h"
tokens = 1_000_000
[[gate]]
command = "make lint"
hint = """
Change no
behaviour."""
failAction = "PREPEND"
timeout = 600
[[gate]]
command = "make test"
[project]
workingDirectory = "./web/"
[prd]
path = "prd.json"
[services.api]
health = "http://localhost:3000/health"
start = "npm run dev"
[hooks]
on-exit = "say done"
[mcpServers.docs]
url = "https://${HOST:-docs.example.com}/mcp"
[mcpServers.docs.headers]
Authorization = "Bearer $TOKEN, $$5 $0 ${1} $@"
`

func TestFileAsPeopleSaveIt(t *testing.T) {
	want := project(everything).must(t)
	equal(t, "gates", want.Contract.Gates, []loop.Gate{
		{Command: "make lint", Hint: "Change no\nbehaviour.", FailAction: loop.Prepend, Timeout: 10 * time.Minute},
		{Command: "make test"},
	})
	equal(t, "values", []any{want.Contract.Goal.Dir, want.Contract.Limits.Tokens, want.Hooks.OnExit},
		[]any{"web", int64(1e6), "say done"})
	utf16 := "\xff\xfe" + strings.Join(strings.Split(everything, ""), "\x00") + "\x00"
	for name, text := range map[string]string{
		"BOM and CRLF": "\ufeff" + strings.ReplaceAll(everything, "\n", "\r\n"),
		"UTF-16":       utf16,
		"tabs":         strings.ReplaceAll(everything, " = ", "\t=\t"),
		"case": strings.NewReplacer("[limits]", "[Limits]", "failAction", "failaction", "PREPEND", "prepend",
			"8h", "8H").Replace(everything),
	} {
		equal(t, name, project(text).must(t), want)
	}
}

func TestJSONRoundTrip(t *testing.T) {
	want := project(everything).with("--sandbox", "--share", "gh").must(t)
	var got Settings
	data, err := json.Marshal(want)
	if err := cmp.Or(err, json.Unmarshal(data, &got)); err != nil {
		t.Fatal(err)
	}
	equal(t, "settings", got, want)
}

func TestServerVariablesExpandOnlyWhenAsked(t *testing.T) {
	g := project(everything)
	g.env = map[string]string{"TOKEN": "secret"}
	server := g.must(t).MCPServers[0]
	equal(t, "expanded", server.Expand(func(name string) string { return g.env[name] }), MCPServer{
		Name: "docs", Type: "http", URL: "https://docs.example.com/mcp",
		Headers: map[string]string{"Authorization": "Bearer secret, $5 $0 ${1} $@"},
	})
	equal(t, "loaded", server.Headers["Authorization"], "Bearer $TOKEN, $$5 $0 ${1} $@")
}

func TestRalphCLISettings(t *testing.T) {
	g := given{files: map[string]string{
		cliFile: `{"maximumIterations": 7, "completionResponse": "FINISHED", "outputTruncateChars": 99,
			"streamAgentOutput": false,
			"includeIterationCountInPrompt": false, "agent": {"command": "/opt/bin/claude", "flags": ["--model opus"]},
			"guardrails": [{"command": "make", "failAction": "REPLACE", "hint": "h"}], "scm": {"command": "jj",
			"tasks": ["commit", "push"]},
			"reviews": {"reviewAfter": 3, "guardrailRetryLimit": 1, "prompts": [{"name": "n", "prompt": "p"}]}}`,
		CLILocalFile: `{"maximumIterations": 8.0, "guardrails": null, "agent": {"flags": ["--append 'two words'"]}}`,
	}}
	s := g.must(t)
	c := s.Contract
	equal(t, "iterations", []any{c.Limits.Iterations, s.Origin(KeyIterations), s.Output.Stream},
		[]any{8, CLILocalFile, false})
	equal(t, "promise", c.Promise, loop.Promise{Text: "FINISHED", Bare: true})
	equal(t, "style", c.Style, loop.PromptStyle{OutputChars: 99, HideIteration: true})
	equal(t, "agent", c.Agents[0],
		loop.Agent{Backend: "claude", Command: "/opt/bin/claude", Args: []string{"--append", "two words"}})
	equal(t, "gates", c.Gates, []loop.Gate{{Command: "make", FailAction: loop.Replace, Hint: "h"}})
	equal(t, "scm", c.SCM, loop.SCM{Commit: true, Command: "jj", Tasks: []string{"commit", "push"}})
	equal(t, "reviews", c.Reviews,
		loop.Reviews{After: 3, RetryLimit: 1, Prompts: []loop.ReviewPrompt{{Name: "n", Prompt: "p"}}})

	g.files[CLILocalFile] = `{"agent": {"command": "./my-agent"}}`
	equal(t, "any other agent", g.must(t).Contract.Agents[0],
		loop.Agent{Backend: "command", Command: "./my-agent --model opus"})
	g.files[ProjectFile] = ""
	equal(t, "beside a ralph.toml", g.must(t).Read, []string{ProjectFile})
}

func BenchmarkLoad(b *testing.B) {
	project(everything).must(b)
	for b.Loop() {
		if _, err := Load(Sources{Dir: "."}); err != nil {
			b.Fatal(err)
		}
	}
}

func TestWordsForSwitchesAndDays(t *testing.T) {
	s := given{env: map[string]string{"RALPH_NO_COMMIT": "Yes", "RALPH_NO_STREAM": "off", "RALPH_NOTIFY": "on",
		"RALPH_MAX_TIME": "1.5d"}}.must(t)
	equal(t, "settings", []any{s.Contract.SCM.Commit, s.Output.Stream, s.Notify.Desktop, s.Contract.Limits.Time},
		[]any{false, true, true, 36 * time.Hour})
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	dry := set.Bool("dry-run", false, "")
	if err := FillFromEnv(set, func(name string) string {
		return map[string]string{"RALPH_DRY_RUN": "yes"}[name]
	}); err != nil || !*dry {
		t.Errorf("RALPH_DRY_RUN=yes gives %v, %v", *dry, err)
	}
}
