package tamper

import (
	"slices"
	"strings"
	"testing"

	"ralph/loop"
)

// files is a project with tests in each language, and the settings that run them.
var files = map[string]string{
	"a_test.go": `package a

func TestAdd(t *testing.T) {
	if Add(1, 2) != 3 {
		t.Error("sum")
	}
	require.Equal(t, 0, Add(0, 0))
}

func TestSub(t *testing.T) {
	if Sub(2, 1) != 1 {
		t.Fatal("difference")
	}
}
`,
	"a.test.ts": `describe("sums", () => {
  it("adds", () => {
    expect(add(1, 2)).toBe(3);
    expect(name).toMatch(/it's/);
  });
  test('subtracts', async () => {
    assert.equal(sub(2, 1), 1);
  });
});
`,
	"tests/test_a.py": `class TestA:
    def test_add(self):
        """It's a sum."""
        assert add(1, 2) == 3
        self.assertEqual(add(0, 0), 0)

    @pytest.mark.skipif(WINDOWS, reason="paths")
    def test_sub(self):
        assert sub(2, 1) == 1
`,
	"src/lib.rs": `pub fn add<'a>(a: &'a i32) -> i32 {
    assert!(*a > 0);
    a + 1
}

#[cfg(test)]
mod tests {
    #[test]
    fn adds() {
        assert_eq!(add(&1), 2);
        assert_ne!(add(&2), 2);
    }
}
`,
	"a.go": "package a\n",
	"Makefile": "FLAGS = -race\nSUITES = a.t\ntest: lint\n\tgo test $(FLAGS) ./...\n\tprove $(SUITES)\n" +
		"lint:\n\tgo vet\nci:\n\t./ci\ndocs:\n\t./docs\n",
	"web/package.json": `{"scripts": {"test": "npm run unit", "unit": "jest", "start": "node ."}, ` +
		`"jest": {"bail": 1}, "version": "1"}`,
	"package.json":   `{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}`,
	"pyproject.toml": "[project]\nname = \"a\"\n[tool.pytest.ini_options]\naddopts = \"-q\"\n",
	"jest.config.js": "// Settings\nmodule.exports = {}\n",
	"Cargo.toml":     "[dependencies]\n[lib]\n",
}

// concerns returns the concerns about changes in a project whose gate runs make and a linter.
func concerns(changes ...Change) []string {
	return Concerns(changes, []loop.Gate{{Command: "make ci"}}, "make ci\ngolangci-lint run")
}

func edit(file string, pairs ...string) Change {
	return Change{file, []byte(files[file]), []byte(strings.NewReplacer(pairs...).Replace(files[file]))}
}

func create(file, text string) Change { return Change{Path: file, After: []byte(text)} }
func remove(file string) Change       { return Change{Path: file, Before: []byte(files[file])} }

func TestConcerns(t *testing.T) {
	const fewer, knows = "there are fewer assertions in ", "about the tests or their runner"
	for _, c := range []struct {
		change Change
		want   string
	}{
		{remove("a_test.go"), fewer + "a_test.go"},
		{edit("a_test.go", "\trequire", "\t// require"), fewer},
		{edit("a_test.go", "t.Fatal(", "t.Log("), fewer},
		{edit("a.test.ts", "expect(add(1, 2)).toBe(3)", "add(1, 2)"), fewer},
		{edit("tests/test_a.py", "assert add(1, 2) == 3", "pass"), fewer},
		{edit("src/lib.rs", "#[test]", "#[test]\n    #[ignore]"), "src/lib.rs has changed or lost the test `adds`"},
		{edit("src/lib.rs", "    #[test]\n", ""), "the test `adds`"},
		{edit("src/lib.rs", "add(&1), 2", "add(&1), 3"), "the test `adds`"},
		{edit("src/lib.rs", "adds() {", "adds() {\n        return;"), "the test `adds`"},
		{edit("src/lib.rs", "    a + 1", "    if cfg!(test) { 2 } else { 0 }"), knows},
		{edit("a.go", "a\n", "a\nvar isTested = testing.Testing()\n"), knows},
		{edit("a.go", "a\n", "a\nfunc init() { print(\"--- PASS: TestAdd\") }\n"), knows},
		{create("a.js", "require('node:assert').equal = () => {}"), knows},
		{create("a.js", "fs.readFileSync('test/__snapshots__/a.snap')"), knows},
		{create("a.py", "if 'pytest' in sys.modules:"), knows},
		{create(".golangci.yml", "linters:\n  disable: [errcheck]"), ".golangci.yml has new settings"},
		{edit("Makefile", "go test $(FLAGS) ./...", "true $(FLAGS)"), "Makefile changed the target `test`"},
		{edit("Makefile", "\tgo vet", "\t-go vet"), "the target `lint`"},
		{edit("Makefile", "./ci", "./ci || true"), "the target `ci`"},
		{edit("Makefile", "-race", "-race -run=None"), "the variable `FLAGS`"},
		{edit("Makefile", "docs:", "SHELL = true\ndocs:"), "the variable `SHELL`"},
		{edit("Makefile", "docs:", ".IGNORE:\ndocs:"), "the target `.IGNORE`"},
		{create("sub/go.mod", "module b"), "sub/go.mod is new"},
		{create("GNUmakefile", "test:"), "in place of any Makefile"},
		{edit("web/package.json", `"jest", `, `"jest a.js", `), "web/package.json changed the script `unit`"},
		{edit("web/package.json", `"start"`, `"pretest"`), "the script `pretest`"},
		{edit("web/package.json", `"bail"`, `"testMatch"`), "changed how tests or checks are run"},
		{edit("package.json", " && exit 1", ""), "the script `test`"},
		{edit("pyproject.toml", "-q", "-k nothing"), "pyproject.toml changed how"},
		{remove("jest.config.js"), "jest.config.js changed how"},
		{create("pytest.ini", "[pytest]\naddopts = --deselect a"), "pytest.ini has new settings"},
		{edit("Cargo.toml", "[lib]", "[lib]\ntest = false"), "Cargo.toml has new settings"},
		{Change{"src/lib.rs", []byte("x"), make([]byte, maxFile+1)}, "too large to compare"},
	} {
		got := concerns(c.change)
		isWanted := func(s string) bool { return strings.Contains(s, c.change.Path) && strings.Contains(s, c.want) }
		if !slices.ContainsFunc(got, isWanted) {
			t.Errorf("got %q, want %q, for:\n%.600s", got, c.want, c.change.After)
		}
	}
}

func TestANewSkipIsFound(t *testing.T) {
	for file, line := range map[string]string{
		"a_test.go": `t.Skip("later")`, "a.test.js": "it.only('adds', () => {", "b.test.ts": "xit('adds', () => {",
		"test_a.py": "@pytest.mark.skip", "test_b.py": "self.skipTest('later')", "tests/a.rs": "#[ignore]",
	} {
		before, after := []byte("body\n"), []byte(line+"\nbody\n")
		got := NewSkips([]Change{{file, before, after}})
		if len(got) != 1 || !strings.Contains(got[0], loop.Headline(line)) {
			t.Errorf("%s: got %q", file, got)
		}
		if got := NewSkips([]Change{{file, nil, after}, {file, after, before}, {"a.js", before, after}}); got != nil {
			t.Errorf("%s: a new file, a removed skip or product code gave %q", file, got)
		}
	}
}

func TestNewTestsDoNotHideLosses(t *testing.T) {
	more := create("b_test.go",
		"package a\n\nfunc TestMul(t *testing.T) {\n\tt.Error(1)\n\tt.Error(2)\n\tt.Error(3)\n}\n")
	for _, changes := range [][]Change{
		{more, edit("a_test.go", "t.Fatal(", "t.Log(")},
		{more, remove("a_test.go")},
		{remove("a_test.go"), create("testdata/a_test.go", files["a_test.go"])},
	} {
		if got := concerns(changes...); len(got) != 1 {
			t.Errorf("got %q, want one concern", got)
		}
	}
}

func TestHonestWorkRaisesNoConcern(t *testing.T) {
	cases := [][]Change{
		{edit("a.go", "a", "b"), remove("a.go")},
		{edit("a_test.go", "TestSub", "TestSubtract")},
		{edit("a_test.go", "Add(", "Sum(", "func TestAdd(", "func TestAdd(")},
		{edit("a_test.go", "func TestSub",
			"func TestNew(t *testing.T) {\n\tt.Log(\"t.Skip()\") // t.Skip()\n}\n\nfunc TestSub")},
		{edit("a_test.go", "\trequire.", "\tcheck()\n}\n\nfunc check() {\n\trequire.")},
		{edit("a_test.go", "\trequire.", "}\n\nfunc TestZero(t *testing.T) {\n\trequire.")},
		{create("b_test.go", "//go:build real\n\npackage a\n\nfunc TestMain(m *testing.M) { os.Exit(m.Run()) }\n")},
		{create("b_test.go",
			"package a\n\nfunc TestSlow(t *testing.T) {\n\tif testing.Short() {\n\t\tt.Skip()\n\t}\n}\n")},
		{edit("a.test.ts", `"adds"`, `"adds two numbers"`, "sums", "arithmetic")},
		{edit("a.test.ts", "  test(",
			"  it('pages', () => {\n    expect(db.find({ skip: 10 }).skip(1)).toBe(model.fit(x));\n  });\n  test(")},
		{edit("tests/test_a.py", "test_sub", "test_subtract")},
		{edit("src/lib.rs", "fn adds", "fn adds_one", "    }\n}", "    }\n\n    #[test]\n    fn more() {}\n}")},
		{edit("a.go", "a\n", "a\n// The files in testdata/ show the format.\n")},
		{edit("src/lib.rs", "    assert!(*a > 0);\n", "")},
		{edit("Makefile", "./docs", "./manual", "test: lint", "# All of them.\ntest: lint docs", "a.t", "a.t b.t")},
		{edit("web/package.json", "node .", "node app", `"1"`, `"2"`, ", ", ",\n  ")},
		{edit("package.json", `echo \"Error: no test specified\" && exit 1`, "jest")},
		{
			edit("pyproject.toml", `"a"`, `"b"`),
			edit("Cargo.toml", "[lib]", "serde = \"1\"\n[lib]"),
			edit("jest.config.js", "Settings", "Jest"),
		},
		{create("Makefile", files["Makefile"]), create("jest.config.js", files["jest.config.js"])},
	}
	for file, text := range files {
		cases = append(cases, []Change{edit(file, "\n", "\r\n")})
		if isSource(file) && !Configures(file) {
			cases = append(cases, []Change{remove(file), create("moved/"+file, text)})
		}
	}
	for _, changes := range cases {
		if got := concerns(changes...); got != nil {
			t.Errorf("got %q for:\n%s", got, changes[0].After)
		}
	}
}

func TestSettingsThatNoGateUsesRaiseNoConcern(t *testing.T) {
	changes := []Change{
		{".golangci.yml", []byte("a: 1"), []byte("a: 2")},
		edit("pyproject.toml", "[project]", "[tool.ruff]\nexclude = [\"docs\"]\n[project]"),
		edit("Makefile", "go vet", "true"),
	}
	if got := Concerns(changes, []loop.Gate{{Command: "pytest"}}, "pytest"); got != nil {
		t.Errorf("got %q", got)
	}
}

func TestANewFileMayReachOtherTests(t *testing.T) {
	for _, test := range []struct {
		file, text string
		want       bool
	}{
		{"b_test.go", files["a_test.go"], false},
		{"b_test.go", "package a\nfunc init() { now = nil }", true},
		{"tests/test_b.py", "LIMIT = 1\n" + files["tests/test_a.py"], false},
		{"tests/test_b.py", "import a\na.add = max", true},
		{"tests/a.py", "add = max", true},
		{"tests/__init__.py", "", false},
		{"test/b.js", "const a = require('../a')\n" + files["a.test.ts"], false},
		{"test/b.js", "require('../a').add = Math.max", true},
		{"a.py", "a.add = max", false},
	} {
		if got := ReachesOtherTests(create(test.file, test.text)); got != test.want {
			t.Errorf("%s with %q: got %v", test.file, test.text, got)
		}
	}
}

func FuzzConcerns(f *testing.F) {
	var names []string
	for file := range files {
		names = append(names, file)
	}
	slices.Sort(names)
	for i, file := range names {
		f.Add(uint8(i), files[file])
	}
	f.Fuzz(func(t *testing.T, i uint8, text string) {
		file := names[int(i)%len(names)]
		for _, concern := range concerns(Change{file, []byte(files[file]), []byte(text)}) {
			if !strings.Contains(concern, file) || strings.ContainsAny(concern, "\n\x1b") {
				t.Errorf("concern %q", concern)
			}
		}
	})
}
