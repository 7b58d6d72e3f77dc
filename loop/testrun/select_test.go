package testrun_test

import (
	"io/fs"
	"maps"
	"slices"
	"strings"
	"testing"

	"ralph/loop/testrun"
)

// watched is a file system that records which files are opened.
type watched struct {
	fs.FS
	opened map[string]bool
}

func (w watched) Open(name string) (fs.File, error) {
	w.opened[name] = true
	return w.FS.Open(name)
}

func TestSelect(t *testing.T) {
	type files = map[string]string
	goFiles := files{
		"a/a_test.go": "func TestA(t *T) {}\nfunc ExampleA() {}", "a/b_test.go": "func TestB(t *T) {}",
		"a/suite_test.go": "func (s *S) TestC() {}", "b/b_test.go": "", "e2e/e_test.go": "",
	}
	for _, c := range []struct {
		name, gate, concerned string
		files                 files
		remove, env           string
	}{
		{
			"Go", "go test ./...", "a/a_test.go", goFiles, "b/b_test.go e2e/e_test.go",
			"GOFLAGS=-x -test.run=^(ExampleA|TestA)$",
		},
		{
			"a Go suite, and a package that is named", "go test ./a ./e2e", "a/suite_test.go", goFiles,
			"b/b_test.go", "GOFLAGS=-x -test.run=^(ExampleA|TestA|TestB)$",
		},
		{
			"Go with flags of its own", "GOFLAGS=-race go test ./...", "a/a_test.go", goFiles,
			"b/b_test.go e2e/e_test.go", "",
		},
		{"a gate that needs all files", "git diff --exit-code && go test ./...", "a/a_test.go", goFiles, "", ""},
		{"nothing is concerned", "go test ./...", "", goFiles, "", ""},
		{"scripts that load each other", "mocha", "test/a.js", files{
			"test/a.js":      "require('./b'); require('../lib/app'); get('/app')",
			"test/b.js":      "import c from './deep/c.js'",
			"test/deep/c.ts": "", "test/support/x.js": "fork(join(__dirname, '..', 'd.js'))", "test/d.js": "",
			"test/app.js": "require('./e')", "test/e.js": "", "test/f.js": "", "package.json": `{"require": "test/f"}`,
		}, "test/app.js test/e.js", ""},
		{"folders, globs and files in the gate", "node --test test/ test/b/ c/*.test.js test/z.js", "test/a.js", files{
			"test/a.js": "", "test/y.js": "", "test/z.js": "", "test/b/1.js": "", "test/b/2.js": "",
			"c/1.test.js": "", "c/2.test.js": "", "d/1.test.js": "",
		}, "c/2.test.js d/1.test.js test/b/2.js test/y.js", ""},
		{"every runner finds a test", "pytest && npm test --workspaces\njest", "a/2.test.js", files{
			"a/1.test.js": "", "a/2.test.js": "", "b/1.test.js": "", "b/2.test.js": "", "t/test_1.py": "",
			"t/test_2.py": "",
		}, "a/1.test.js b/2.test.js t/test_2.py", ""},
		{"Python's imports", "pytest", "tests/test_a.py", files{
			"tests/test_a.py": "from .test_b import Base", "tests/test_b.py": "", "tests/test_bb.py": "",
			"tests/__init__.py": "",
			"conftest.py":       "pytest_plugins = ['tests.test_c']", "tests/test_c.py": "",
			"pkg/sub/api.py": "from pkg.test_client import Client", "pkg/test_client.py": "", "pkg/test_d.py": "",
		}, "pkg/test_d.py tests/test_bb.py", ""},
		{"Cargo's targets", "cargo test --test named", "tests/a.rs", files{
			"tests/a.rs": "", "tests/named.rs": "", "tests/listed.rs": "", "tests/b.rs": "",
			"Cargo.toml": `name = "listed"`,
		}, "tests/b.rs", ""},
	} {
		judging := slices.DeleteFunc(slices.Collect(maps.Keys(c.files)), func(file string) bool {
			return !testrun.IsTestFile(file)
		})
		fsys := watched{filesOf(c.files), map[string]bool{}}
		got := testrun.Select(fsys, judging, strings.Fields(c.concerned), c.gate, []string{"GOFLAGS=-x"})
		if strings.Join(got.Remove, " ") != c.remove || strings.Join(got.Env, " ") != c.env {
			t.Errorf("%s: got %q", c.name, got)
		}
		if slices.ContainsFunc(got.Remove, func(file string) bool { return fsys.opened[file] }) {
			t.Errorf("%s: a file that is left out was read: %v", c.name, fsys.opened)
		}
	}
}

func TestFilesOf(t *testing.T) {
	judging := strings.Fields(`a_test.go b/a_test.go b/b_test.go mod/c/c_test.go web/src/a.test.js test/support/x.js
		tests/test_a.py src/test/java/p/ATest.java`)
	for _, c := range []struct {
		runner      testrun.Runner
		place, want string
	}{
		{testrun.Go, ".", "a_test.go"},
		{testrun.Go, "./b", "b/a_test.go b/b_test.go"},
		{testrun.Go, "example.com/mod/c", "mod/c/c_test.go"},
		{testrun.Go, "example.com/other", ""},
		{testrun.Jest, "./src/a.test.js", "web/src/a.test.js"},
		{testrun.Mocha, "test/support/x.js", ""},
		{testrun.Mocha, "", ""},
		{testrun.Unittest, "test_a", "tests/test_a.py"},
		{testrun.JUnit, "tests.test_a.TestB", "tests/test_a.py"},
		{testrun.JUnit, "p.ATest$Inner", "src/test/java/p/ATest.java"},
	} {
		// A failed parent with no place must not stop its subtest from being placed.
		failed := []testrun.Test{{Name: "a > b", Place: c.place, Runner: c.runner}}
		if c.runner != testrun.Go {
			failed = append(failed, testrun.Test{Name: "a", Runner: c.runner})
		}
		if files, ok := testrun.FilesOf(failed, judging); strings.Join(files, " ") != c.want || ok != (c.want != "") {
			t.Errorf("%s %q: got %q, %t", c.runner, c.place, files, ok)
		}
	}
}
