package config

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"ralph/loop"
)

func cli(text string) given { return given{files: map[string]string{cliFile: text}} }

func TestErrorsNameThePlaceAndTheFix(t *testing.T) {
	for _, c := range []struct {
		given given
		want  string
	}{
		{project("[limits]\n\niteratons = 3"),
			`ralph.toml:3: unknown key "limits.iteratons"; the nearest valid key is limits.iterations`},
		{project("[limits]\nmax_iterations = 3"),
			`ralph.toml:2: unknown key "limits.max_iterations"; the nearest valid key is limits.iterations`},
		{project("[limits]\nmodel = 'x'"),
			`ralph.toml:2: unknown key "limits.model"; the nearest valid key is agent.model`},
		{project("model = 'x'"), `ralph.toml:1: unknown key "model"; the nearest valid key is agent.model`},
		{project("# a\n[limit]\ntime = 1"), `ralph.toml:2: unknown key "limit"; the nearest valid key is limits`},
		{project("[[gate]]\ncommand = 'a'\n[[gate]]\ncomand = 'b'"),
			`ralph.toml:4: gate: unknown key "comand"; the nearest valid key is command`},
		{project("[services.a]\nhelth = 'x'"),
			`ralph.toml:2: services: a: unknown key "helth"; the nearest valid key is health`},
		{project("agent = 'claude'"),
			`ralph.toml:1: agent must be a table, not a string; it holds keys such as agent.backend`},
		{project("[event_loop]\nprompt_file = 'x'\n[adapters]"),
			`(no key here is ralph's: if the file is another tool's, leave it and name one for ralph with --config)`},
		{project("a = 1\n[limits\n"), `ralph.toml:2: not valid TOML: `},
		{project("[limits]\ntime = 1\ntime = 2"), `ralph.toml:3: not valid TOML: `},
		{project("\nagent.model =\u00a0'x'"), `the line has a no-break space, so type its spaces again`},
		{project("agent.model = “x”"), `the line has curly quotes, so type straight ones`},
		{project("# caf\xe9"), `save the file as UTF-8`},
		{cli("{\n“agent”: {}}"), `the line has curly quotes, so type straight ones`},
		{project("test.command = 'make\u00a0test'"), `test.command: "make\u00a0test" has a no-break space`},
		{project(strings.Repeat("#", maxFile+1)), `read ralph.toml: larger than 256 KiB`},
		{given{files: map[string]string{"ralph.toml/x": ""}}, `read ralph.toml: not a regular file`},
		{flags("--config", "gone.toml"), `read gone.toml: no such file`},

		{project("limits.iterations = -1"),
			`ralph.toml:1: limits.iterations: must be a whole number, 0 or more, not "-1"`},
		{project("limits.iterations = '3'"), `must be a whole number, 0 or more, not the string "3"`},
		{project("limits.iterations = 2.5"), `must be a whole number`},
		{project("limits.costUsd = nan"), `limits.costUsd: must be a number, 0 or more`},
		{project("limits.time = '1 day'"), `limits.time: must be a duration such as 90s, 10m or 8h, not "1 day"`},
		{project("limits.time = 08:00:00"), `not a date`},
		{project("[[gate]]\nhint = 'h'"), `ralph.toml:1: gate: needs a command`},
		{project("[[gate]]\ncommand = 'a'\nfailAction = 'x'"),
			`ralph.toml:3: gate: failAction: must be one of APPEND, PREPEND, REPLACE, not "x"`},
		{project("loop.protect = [\n'a',\n'[b',\n]"), `ralph.toml:3: loop.protect: must be a glob`},
		{project("prd.progress = '../x'"), `prd.progress: must be a path inside the project`},
		{project("test.command = \"a\\u0000\""), `test.command: must be a command`},
		{project("[services.a]\noptional = true"), `services: a: needs start, health or port`},
		{project("[services.a]\nimageName = 'x'"), `need type = "docker"`},
		{project("[services.'../a']\nport = 1"), `may hold only letters`},
		{project("[[services]]\nport = 1"), `write each as a table, [services.NAME]`},
		{project("[mcpServers.a]\ncommand = 'x'\nurl = 'y'"), `needs either a command (stdio) or a url (http, sse)`},
		{project("[mcpServers.ralph]\ncommand = 'x'"), `taken by ralph's own server`},
		{cli("{\n\"maximumIteration\": 1}"),
			`.ralph/settings.json:2: unknown key "maximumIteration"; the nearest valid key is maximumIterations`},
		{cli("{\n\n\"maximumIterations\": true}"), `.ralph/settings.json:3: maximumIterations: must be a whole number`},
		{cli("{\n\"a\": 1,\n}"), `.ralph/settings.json:3: not valid JSON: `},
		{cli("[]"), `must hold a JSON object, not a list`},

		{flags("--max-time", "-5"), `--max-time: must be a duration`},
		{flags("--max-time", "1e30"), `--max-time: must be a duration`},
		{flags("--max-cost", "inf"), `--max-cost: must be a number`},
		{flags("--gate", " "), `--gate: must be a command, not " "`},
		{flags("-c", ""), `--completion-promise: must be a few words`},
		{flags("--parallel", "0"), `--parallel: must be a whole number from 1 to 64`},
		{flags("--branch=--force"), `--branch: must be a name`},
		{flags("--critic", "\x1b[2J"), `not "\x1b[2J"`},
		{flags("-g", strings.Repeat("x", maxText+1)), `--goal: is longer than 64 KiB`},
		{given{env: map[string]string{"RALPH_PUSH": "maybe"}}, `RALPH_PUSH: must be true or false, not "maybe"`},
		{project("limits.iterations = 2").with("--min-iterations", "3"),
			`--min-iterations (3) is above limits.iterations in ralph.toml (2)`},
		{flags("--network-retry", "9", "--network-max", "2"), `--network-retry (9s) is above --network-max (2s)`},
		{flags("--gate", "a", "--no-gate"), `--gate and --no-gate contradict each other`},
		{flags("--push", "--skip-push"), `--push and --skip-push contradict each other`},
		{flags("--pr", "--no-commit"), `--pr and --no-commit contradict each other`},
		{flags("-b", "pi", "--agent-command", "x"), `--backend and --agent-command contradict each other`},
		{flags("-b", "command"), `name the command with --agent-command`},
		{flags("--parallel", "2", "--no-commit"), `--no-commit rules out --parallel`},
		{flags("--network", "none"), `--network has no effect on the host; add --sandbox`},
		{flags("--bind", "--sandbox=false"), `--bind and --sandbox contradict each other`},
	} {
		if _, err := c.given.load(t); err == nil || !strings.Contains(err.Error(), c.want) ||
			strings.ContainsAny(err.Error(), "\n\x1b") {
			t.Errorf("\n got %v\nwant %s", err, c.want)
		}
	}
}

func TestWebhookIsNeverQuoted(t *testing.T) {
	if _, err := flags("--webhook", "example.com/s3cret").load(t); err == nil ||
		strings.Contains(err.Error(), "s3cret") {
		t.Errorf("error = %v", err)
	}
}

func TestPrivilegeComesFromTheUser(t *testing.T) {
	for _, line := range []string{
		"permissions.allowAll = true", "sandbox.bind = true", "sandbox.share = ['docker']",
		"sandbox.mounts = ['/:/host']",
		"sandbox.network = 'open'", "sandbox.allowHosts = ['example.com']", "sandbox.buildNetwork = 'host'",
		"sandbox.caCertificates = ['~/ca.pem']", "sandbox.memory = '64g'", "sandbox.cpus = 64", "sandbox.pids = 0",
		"Sandbox.SHARE = 'gh'",
	} {
		for _, g := range []given{
			project(line),
			{files: map[string]string{LocalFile: line}},
			{files: map[string]string{"ci/ralph.toml": line}, args: []string{"--config", "ci/ralph.toml"}},
		} {
			if _, err := g.load(t); err == nil || !strings.Contains(err.Error(), "put it in your own config.toml") {
				t.Errorf("%v: error = %v", g.files, err)
			}
		}
		given{files: map[string]string{"~/config.toml": line}}.must(t)
		given{files: map[string]string{"~/mine.toml": line}, args: []string{"--config", "$USER_DIR/mine.toml"}}.must(t)
	}
}

func TestProjectMayNarrowTheSandboxButNotWidenIt(t *testing.T) {
	equal(t, "narrowed", project("sandbox = {enabled = true, network = 'none', bind = false}").must(t).Sandbox,
		Sandbox{Enabled: true, Network: "none", Engine: EngineDocker, Kubernetes: defaultKubernetes()})
	for _, line := range []string{"sandbox.enabled = false", "sandbox.network = 'public'"} {
		g := given{files: map[string]string{"~/config.toml": "sandbox = {enabled = true, network = 'allowlist'}",
			ProjectFile: line}}
		if _, err := g.load(t); err == nil || !strings.Contains(err.Error(), "may not grant this") {
			t.Errorf("%s: error = %v", line, err)
		}
	}
}

func TestNamedFileIsTheProjectsThroughALink(t *testing.T) {
	dir, link := t.TempDir(), filepath.Join(t.TempDir(), "link.toml")
	if err := cmp.Or(os.WriteFile(filepath.Join(dir, "ci.toml"), []byte("notify.webhook = 'http://example.com'"),
		0o644), os.Symlink(filepath.Join(dir, "ci.toml"), link)); err != nil {
		t.Fatal(err)
	}
	s, err := Load(Sources{Dir: dir, Getenv: func(name string) string {
		return map[string]string{"RALPH_CONFIG": link}[name]
	}})
	equal(t, "error, origin, protected file", []any{err, s.FromProject(KeyWebhook), s.Files[len(s.Files)-1]},
		[]any{nil, true, "ci.toml"})
}

func FuzzFiles(f *testing.F) {
	f.Add(everything)
	f.Add("a.b = [{c = 1}, [2]]\n[[x.y]]\n[x.y.z]\n[[x.y]]\n")
	f.Add(`{"agent": {"command": "claude", "flags": ["'"]}, "guardrails": [null, {"command": "x"}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		for _, read := range []func(*draft, []byte) error{(*draft).readTOML, (*draft).readCLISettings} {
			d := newDraft()
			d.source = Source{Name: ProjectFile, Layer: layerProject, Project: true}
			err := read(d, []byte(text))
			p, ok := errors.AsType[placedError](err)
			if err != nil && (!ok || p.offset > len(text) || strings.ContainsAny(err.Error(), "\n\x1b")) {
				t.Fatalf("error %q is not one line with a place", err)
			}
			if err == nil && (d.allowAll || d.Sandbox.Network == "open" || len(d.Sandbox.Share) > 0) {
				t.Fatalf("the project gained privilege: %+v", d)
			}
		}
	})
}

func TestAnOverrideIsCheckedAndKeptLikeItsFlag(t *testing.T) {
	from := Sources{Dir: t.TempDir(), Overrides: map[Key]string{KeyModel: "opus", KeyBackend: ""}}
	s, err := Load(from)
	equal(t, "error, model, flags to keep, backend",
		[]any{err, s.Contract.Agents[0].Model, s.Typed, s.IsDefault(KeyBackend)},
		[]any{nil, "opus", []Typed{{"model", "opus"}}, true})

	from.Overrides[KeyModel] = "--yolo"
	if _, err = Load(from); err == nil {
		t.Fatal("a flag was taken for a model")
	}
	equal(t, "the error in another front end's words",
		loop.Word(err, map[loop.Term]string{loop.TermModel: "`model`"}).Error(),
		"`model`: must be a name, not \"--yolo\"")
}
