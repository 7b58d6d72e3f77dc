//go:build real && unix

package testrun_test

import (
	"bytes"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/charmbracelet/x/ansi"
	"github.com/rogpeppe/go-internal/txtar"

	"ralph/loop"
	"ralph/loop/gate"
	"ralph/loop/testrun"
)

var suiteSize = flag.Int("select.files", 8, "how many test files the projects of TestRealSelect have")

var runnersPath = sync.OnceValues(func() ([]byte, error) {
	return exec.Command("../../scripts/install-runners.sh").Output()
})

// A project is a folder in which the real runners can be run.
type project struct {
	*testing.T
	dir string
	env []string
}

func newProject(t *testing.T, files map[string]string, command string) project {
	tools, err := runnersPath()
	if err != nil {
		t.Fatalf("install the test runners: %v", err)
	}
	for _, program := range []string{"cargo", "prove"} {
		if _, err := exec.LookPath(program); err != nil && strings.Contains(command, program) {
			t.Skipf("%s is not installed", program)
		}
	}
	bin, _, _ := strings.Cut(string(tools), ":")
	p := project{T: t, dir: t.TempDir(), env: []string{
		"PATH=" + strings.TrimSpace(string(tools)) + ":" + os.Getenv("PATH"), "NODE_PATH=" + filepath.Dir(bin),
		"GOFLAGS=", "GOENV=off", "PYTEST_ADDOPTS=", "MAKEFLAGS=", "MAKELEVEL=", "npm_config_update_notifier=false",
		// Some runners print less when these variables tell them that a coding agent is reading.
		"CLAUDECODE=", "CLAUDE_CODE=", "AI_AGENT=",
	}}
	if err := os.CopyFS(p.dir, filesOf(files)); err != nil {
		t.Fatal(err)
	}
	return p
}

func (p project) text(command string) string {
	return gate.Text(os.DirFS(p.dir), loop.Gate{Command: command})
}

// run runs a gate as ralph does. If text is empty, no runner is asked to name its tests.
func (p project) run(command, text string, env ...string) (loop.GateResult, testrun.Report, string) {
	var log bytes.Buffer
	result, report := gate.Run(p.Context(), loop.Gate{Command: command}, gate.Options{
		Dir: p.dir, Files: os.DirFS(p.dir), Text: text, Env: slices.Concat(p.env, env), Log: &log, OutputChars: 1 << 20,
	})
	return result, report, log.String()
}

// scrub removes local paths, colours and most stack frames from an output, so that it can be recorded.
func (p project) scrub(output string) string {
	output = strings.ReplaceAll(ansi.Strip(output), p.dir, recordedDir)
	output = regexp.MustCompile(`(?m)^.*(node:internal|node_modules|node:async_hooks).*\n`).ReplaceAllString(output, "")
	output = regexp.MustCompile(`'/\S*\.\.\.`).ReplaceAllString(output, "'/proj...")
	output = regexp.MustCompile(` \(@INC .*`).ReplaceAllString(output, "")
	folders := regexp.MustCompile(`(?m)(^|[ "(])/(?:root|home|usr|opt|tmp|var)/[^ "\n]*/`)
	return folders.ReplaceAllString(output, "$1/tools/")
}

func TestRealRunners(t *testing.T) {
	for _, r := range recordings(t) {
		t.Run(r.name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, projectFiles(t, r.project), r.command)
			_, report, output := p.run(r.command, p.text(r.command))
			got := describe(report)
			if os.Getenv("UPDATE") != "" {
				data := txtar.Format(&txtar.Archive{Comment: []byte(r.command), Files: []txtar.File{
					{Name: "report", Data: []byte(got)}, {Name: "output", Data: []byte(p.scrub(output))},
				}})
				if err := os.WriteFile(r.file, data, 0o644); err != nil {
					t.Fatal(err)
				}
			} else if got != r.report {
				t.Errorf("got\n%swant\n%sfrom\n%s", got, r.report, output)
			}
		})
	}
}

func TestRealAskingKeepsTheVerdictAndAddsNoNoise(t *testing.T) {
	for _, name := range []string{"go", "pytest"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, projectFiles(t, name), "make test")
			plain, passive, _ := p.run("make test", "")
			asked, named, _ := p.run("make test", p.text("make test"))
			if passive.NamesPasses || !named.NamesPasses || plain.ExitCode != asked.ExitCode {
				t.Errorf("exit %d, %s; asked: exit %d, %s", plain.ExitCode, headline(passive), asked.ExitCode,
					headline(named))
			}
			if strings.Count(asked.Output, "\n") > strings.Count(plain.Output, "\n") ||
				!strings.Contains(asked.Output, " 4\n") {
				t.Errorf("got\n%s\nfor\n%s", asked.Output, plain.Output)
			}
		})
	}
}

func TestRealAMakefileThatPassesOnGoFlagsStaysGreen(t *testing.T) {
	p := newProject(t, map[string]string{
		"go.mod": "module x\n", "x_test.go": "package x\n", "x.go": "package x\n",
		"Makefile": "test: x.a\n\tgo test ./...\nx.a:\n\tgo build $(GOFLAGS) .\n",
	}, "make test")
	if result, _, output := p.run("make test", p.text("make test")); !result.Passed {
		t.Error(output)
	}
}

func TestRealJUnitFiles(t *testing.T) {
	for _, c := range []struct{ project, command, headline, failed, unbuilt string }{
		{
			"pytest", "pytest --continue-on-collection-errors --junitxml=out/j.xml >/dev/null",
			"ran 5, skipped 2", "tests.test_a > test_fails", "tests.test_broken",
		},
		{
			"vitest", "vitest run --globals --reporter=junit --outputFile=reports/a.xml",
			"ran 5, skipped 1", "src/a.test.js > sums > inner > fails", "src/broken.test.js",
		},
		{
			"node", "node --test --test-reporter=junit --test-reporter-destination=junit.xml",
			"ran 6, skipped 1", "sums > inner > fails", "test/broken.test.js",
		},
	} {
		t.Run(c.project, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, projectFiles(t, c.project), c.command)
			_, report, _ := p.run(c.command, p.text(c.command))
			if headline(report) != c.headline+", names passes, names failures" ||
				!slices.Contains(report.With(testrun.Failed), c.failed) ||
				!slices.Contains(report.With(testrun.Unbuilt), c.unbuilt) {
				t.Error(describe(report))
			}
			if _, stale, _ := p.run("true", p.text(c.command)); len(stale.Tests) > 0 {
				t.Errorf("an earlier run's file was read: %s", describe(stale))
			}
		})
	}
}

// A suite is a project with many test files. File 7 fails, and needs file 3. In the file name and the texts, N stands
// for a file's number.
type suite struct {
	name, command, file string
	passing, failing    string
	others              map[string]string
	// ran is how many tests the selection runs.
	ran int
}

func suites() []suite {
	script := func(name, command, file, head string) suite {
		return suite{
			name: name, command: "npm test", file: file, ran: 2,
			passing: head + "it('tN', () => {})\n",
			failing: head + "require('./f3" + strings.TrimPrefix(filepath.Base(file), "fN") +
				"')\nit('t7', () => { throw Error() })\n",
			others: map[string]string{"package.json": `{"scripts": {"test": "` + command + `"}}`},
		}
	}
	jest := script("jest", "jest", "src/fN.test.js", "")
	vitest := script("vitest", "vitest run --globals", "src/fN.test.js", "")
	node := script("node", "node --test", "test/fN.js", "const { it } = require('node:test')\n")
	jest.ran, vitest.ran, node.ran = 3, 3, 3
	return []suite{jest, vitest, node, script("mocha", "mocha test/", "test/fN.js", ""), {
		name: "go", command: "go test ./...", file: "pN/a_test.go", ran: 1,
		passing: "package p\nimport \"testing\"\nfunc TestA(t *testing.T) {}\n",
		failing: "package p\nimport \"testing\"\nfunc TestA(t *testing.T) { t.Error(help) }\n",
		others: map[string]string{
			"go.mod":       "module x\n",
			"p7/b_test.go": "package p\nimport \"testing\"\nconst help = 1\nfunc TestB(t *testing.T) {}\n",
		},
	}, {
		name: "pytest", command: "pytest", file: "tests/test_fN.py", ran: 2,
		passing: "def test_a(): pass\n", failing: "import test_f3\ndef test_a(): assert False\n",
	}, {
		name: "unittest", command: "python3 -m unittest", file: "tests/test_fN.py", ran: 2,
		passing: "import unittest\nclass A(unittest.TestCase):\n  def test_a(self): pass\n",
		failing: "import unittest\nfrom . import test_f3\n" +
			"class A(unittest.TestCase):\n  def test_a(self): self.fail()\n",
		others: map[string]string{"tests/__init__.py": ""},
	}, {
		name: "cargo", command: "cargo test --no-fail-fast", file: "tests/fN.rs", ran: 3,
		passing: "#[test]\nfn a() {}\n", failing: "mod f3;\n#[test]\nfn a() { panic!() }\n",
		others: map[string]string{"Cargo.toml": "[package]\nname = \"x\"\nedition = \"2021\"\n", "src/lib.rs": ""},
	}}
}

// TestRealSelect runs a failing test again with only the files that it needs. With -v it logs how long each run took.
func TestRealSelect(t *testing.T) {
	for _, s := range suites() {
		t.Run(s.name, func(t *testing.T) {
			files := map[string]string{}
			for i := range *suiteSize {
				numbered := strings.NewReplacer("N", fmt.Sprint(i))
				files[numbered.Replace(s.file)] = numbered.Replace(s.passing)
			}
			files[strings.Replace(s.file, "N", "7", 1)] = s.failing
			maps.Copy(files, s.others)
			judging := slices.DeleteFunc(slices.Collect(maps.Keys(files)), func(f string) bool {
				return !testrun.IsTestFile(f)
			})

			p := newProject(t, files, s.command)
			whole, all, _ := p.run(s.command, p.text(s.command))
			concerned, ok := testrun.FilesOf(all.Failures(), judging)
			if !ok || !slices.Contains(concerned, strings.Replace(s.file, "N", "7", 1)) {
				t.Fatalf("placed in %q:\n%s", concerned, describe(all))
			}

			p = newProject(t, files, s.command)
			selection := testrun.Select(os.DirFS(p.dir), judging, concerned[:1], p.text(s.command), p.env)
			for _, file := range selection.Remove {
				if err := os.Remove(filepath.Join(p.dir, file)); err != nil {
					t.Fatal(err)
				}
			}
			part, some, output := p.run(s.command, p.text(s.command), selection.Env...)
			if !slices.Equal(some.With(testrun.Failed), all.With(testrun.Failed)) || some.Ran == nil ||
				*some.Ran != s.ran {
				t.Errorf("%s%s", describe(some), output)
			}
			t.Logf("%d files: %s, selected: %s", *suiteSize, whole.Wall, part.Wall)
		})
	}
}
