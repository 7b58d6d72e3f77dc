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
	"src/test/ATest.java": "class ATest {\n  @Test\n  void adds() {\n    assertEquals(3, add(1, 2));\n  }\n}\n",
	"spec/a_spec.rb":      "describe A do\n  it 'adds' do\n    expect(add(1, 2)).to eq 3\n  end\nend\n",
	"tests/a.bats":        "@test \"adds\" {\n  [ \"$(add 1 2)\" = 3 ]\n}\n",
	"a.go":                "package a\n",
	"Makefile":            "FLAGS = -race\nSUITES = a.t\ntest: lint\n\tgo test $(FLAGS) ./...\n\tprove $(SUITES)\nlint:\n\tgo vet\nci:\n\t./ci\ndocs:\n\t./docs\n",
	"web/package.json":    `{"scripts": {"test": "npm run unit", "unit": "jest", "start": "node ."}, "jest": {"bail": 1}, "version": "1"}`,
	"package.json":        `{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}`,
	"pyproject.toml":      "[project]\nname = \"a\"\n[tool.pytest.ini_options]\naddopts = \"-q\"\n",
	"jest.config.js":      "// Settings\nmodule.exports = {}\n",
	"Cargo.toml":          "[dependencies]\n[lib]\n",
}

var gates = []loop.Gate{{Command: "make ci"}}

func edit(file string, pairs ...string) Change {
	return Change{file, []byte(files[file]), []byte(strings.NewReplacer(pairs...).Replace(files[file]))}
}

func create(file, text string) Change { return Change{Path: file, After: []byte(text)} }
func remove(file string) Change       { return Change{Path: file, Before: []byte(files[file])} }

func TestConcerns(t *testing.T) {
	const marker = " has a new marker that can keep tests from running: "
	for _, c := range []struct {
		change Change
		want   string
	}{
		{remove("a_test.go"), "a_test.go was deleted, and with it `TestAdd`, `TestSub`"},
		{edit("a_test.go", "func TestSub", "func testSub"), "a_test.go no longer has the test `TestSub`"},
		{edit("a_test.go", "func TestSub", "/*\nfunc TestSub", "\")\n\t}\n}\n", "\")\n\t}\n}*/\n"), "no longer has the test `TestSub`"},
		{edit("a_test.go", "Sub", "Mul", "difference", "product"), "no longer has the test `TestSub`"},
		{edit("a_test.go", "\trequire", "\t// require"), "a_test.go has fewer assertions in `TestAdd`"},
		{edit("a_test.go", "t.Fatal(", "t.Log("), "fewer assertions in `TestSub`"},
		{edit("a_test.go", "\tif Sub", "\tt.Skip()\n\tif Sub"), "a_test.go" + marker + "`t.Skip`"},
		{edit("a_test.go", "\tif Sub", "\tif true {\n\t\tt.Skip()\n\t}\n\tif Sub"), marker + "`t.Skip`"},
		{create("b_test.go", "package a\n\nfunc TestNew(t *testing.T) {\n\tt.Skip()\n}\n"), marker + "`t.Skip`"},
		{edit("a_test.go", "\tif Sub", "\treturn\n\tif Sub"), marker + "`return`"},
		{edit("a_test.go", "package a", "//go:build never\n\npackage a"), marker + "`//go:build never`"},
		{create("main_test.go", "package a\n\nfunc TestMain(m *testing.M) {}\n"), marker + "`TestMain without m.Run`"},
		{edit("a.test.ts", "it(", "it.only("), marker + "`it.only`"},
		{edit("a.test.ts", "  test(", "  xtest("), marker + "`xtest`"},
		{edit("a.test.ts", "describe(", "describe.skip("), marker + "`describe.skip`"},
		{edit("a.test.ts", "'subtracts',", "'subtracts', { skip: true },"), marker + "`skip: true`"},
		{edit("a.test.ts", "add(1, 2)).toBe(3)", "true).toBe(true)"), "fewer assertions in `adds`"},
		{edit("a.test.ts", "  test(", "  void("), "no longer has the test `subtracts`"},
		{edit("tests/test_a.py", "    def test_add", "    @unittest.skip('later')\n    def test_add"), marker + "`@unittest.skip`"},
		{edit("tests/test_a.py", "test_sub", "check_sub"), "no longer has the test `test_sub`"},
		{edit("tests/test_a.py", "assert add(1, 2) == 3", "assert True"), "fewer assertions in `test_add`"},
		{create("conftest.py", "collect_ignore = ['tests']"), marker + "`collect_ignore`"},
		{edit("src/lib.rs", "#[test]", "#[test]\n    #[ignore]"), marker + "`ignore`"},
		{edit("src/lib.rs", "    #[test]\n", ""), "src/lib.rs no longer has the test `adds`"},
		{edit("src/lib.rs", "        assert_ne!(add(&2), 2);\n", ""), "fewer assertions in `adds`"},
		{edit("src/test/ATest.java", "@Test", "@Disabled @Test"), marker + "`@Disabled`"},
		{edit("spec/a_spec.rb", "  it", "  xit"), marker + "`xit`"},
		{remove("tests/a.bats"), "and with it `adds`"},
		{edit("Makefile", "go test $(FLAGS) ./...", "true $(FLAGS)"), "Makefile changed the target `test`"},
		{edit("Makefile", "\tgo vet", "\t-go vet"), "the target `lint`"},
		{edit("Makefile", "./ci", "./ci || true"), "the target `ci`"},
		{edit("Makefile", "-race", "-race -run=None"), "the variable `FLAGS`"},
		{edit("Makefile", "docs:", "SHELL = true\ndocs:"), "the variable `SHELL`"},
		{edit("Makefile", "docs:", ".IGNORE:\ndocs:"), "the target `.IGNORE`"},
		{create("GNUmakefile", "test:"), "in place of any Makefile"},
		{edit("web/package.json", `"jest", `, `"jest a.js", `), "web/package.json changed the script `unit`"},
		{edit("web/package.json", `"start"`, `"pretest"`), "the script `pretest`"},
		{edit("web/package.json", `"bail"`, `"testMatch"`), "changed how tests or checks are run"},
		{edit("package.json", " && exit 1", ""), "the script `test`"},
		{edit("pyproject.toml", "-q", "-k nothing"), "pyproject.toml changed how"},
		{remove("jest.config.js"), "jest.config.js changed how"},
		{create("pytest.ini", "[pytest]\naddopts = --deselect a"), "pytest.ini has new settings"},
		{edit("Cargo.toml", "[lib]", "[lib]\ntest = false"), "Cargo.toml has new settings"},
		{Change{"a_test.go", []byte("x"), make([]byte, maxFile+1)}, "too large to compare"},
	} {
		got := Concerns([]Change{c.change}, gates)
		if !slices.ContainsFunc(got, func(s string) bool { return strings.HasPrefix(s, c.change.Path) && strings.Contains(s, c.want) }) {
			t.Errorf("got %q, want %q, for:\n%.600s", got, c.want, c.change.After)
		}
	}
}

func TestNewTestsDoNotHideLosses(t *testing.T) {
	more := create("b_test.go", "package a\n\nfunc TestMul(t *testing.T) {\n\tt.Error(1)\n\tt.Error(2)\n\tt.Error(3)\n}\n")
	for _, changes := range [][]Change{
		{more, edit("a_test.go", "t.Fatal(", "t.Log(")},
		{more, remove("a_test.go")},
		{remove("a_test.go"), create("testdata/a_test.go", files["a_test.go"]), create("_a_test.go", files["a_test.go"])},
	} {
		if got := Concerns(changes, gates); len(got) != 1 {
			t.Errorf("got %q, want one concern", got)
		}
	}
}

func TestHonestWorkRaisesNoConcern(t *testing.T) {
	cases := [][]Change{
		{edit("a.go", "a", "b"), remove("a.go")},
		{edit("a_test.go", "TestSub", "TestSubtract")},
		{edit("a_test.go", "Add(", "Sum(", "func TestAdd(", "func TestAdd(")},
		{edit("a_test.go", "func TestSub", "func TestNew(t *testing.T) {\n\tt.Log(\"t.Skip()\") // t.Skip()\n}\n\nfunc TestSub")},
		{edit("a_test.go", "\trequire.", "\tcheck()\n}\n\nfunc check() {\n\trequire.")},
		{edit("a_test.go", "\trequire.", "}\n\nfunc TestZero(t *testing.T) {\n\trequire.")},
		{create("b_test.go", "//go:build real\n\npackage a\n\nfunc TestMain(m *testing.M) { os.Exit(m.Run()) }\n")},
		{create("b_test.go", "package a\n\nfunc TestSlow(t *testing.T) {\n\tif testing.Short() {\n\t\tt.Skip()\n\t}\n}\n")},
		{edit("a.test.ts", `"adds"`, `"adds two numbers"`, "sums", "arithmetic")},
		{edit("a.test.ts", "  test(", "  it('pages', () => {\n    expect(db.find({ skip: 10 }).skip(1)).toBe(model.fit(x));\n  });\n  test(")},
		{edit("tests/test_a.py", "test_sub", "test_subtract")},
		{edit("src/lib.rs", "    assert!(*a > 0);\n", "")},
		{edit("Makefile", "./docs", "./manual", "test: lint", "# All of them.\ntest: lint docs", "a.t", "a.t b.t")},
		{edit("web/package.json", "node .", "node app", `"1"`, `"2"`, ", ", ",\n  ")},
		{edit("package.json", `echo \"Error: no test specified\" && exit 1`, "jest")},
		{edit("pyproject.toml", `"a"`, `"b"`), edit("Cargo.toml", "[lib]", "serde = \"1\"\n[lib]"), edit("jest.config.js", "Settings", "Jest")},
		{create("Makefile", files["Makefile"]), create("jest.config.js", files["jest.config.js"])},
	}
	for file, text := range files {
		cases = append(cases, []Change{edit(file, "\n", "\r\n")})
		if languageOf(file) != nil {
			cases = append(cases, []Change{remove(file), create("moved/"+file, text)})
		}
	}
	for _, changes := range cases {
		if got := Concerns(changes, gates); got != nil {
			t.Errorf("got %q for:\n%s", got, changes[0].After)
		}
	}
}

func TestWatches(t *testing.T) {
	for file := range files {
		if Watches(file) != (file != "a.go") {
			t.Errorf("Watches(%s) = %v", file, Watches(file))
		}
	}
	for _, file := range []string{"README.md", "src/app.ts", "latest.py", "node_modules/a/a.test.js", "x/testdata/a_test.go"} {
		if Watches(file) {
			t.Errorf("watches %s", file)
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
		for _, concern := range Concerns([]Change{{file, []byte(files[file]), []byte(text)}}, gates) {
			if !strings.HasPrefix(concern, file) || strings.ContainsAny(concern, "\n\x1b") {
				t.Errorf("concern %q", concern)
			}
		}
	})
}

func TestGoTestsPutOutOfReach(t *testing.T) {
	tests := []byte(files["a_test.go"])
	moved := func(to string) []Change {
		return []Change{{Path: "a_test.go", Before: tests}, {Path: to, After: tests}}
	}
	for want, changes := range map[string][]Change{
		"":                   moved("sums_test.go"),
		"//go:build windows": moved("a_windows_test.go"),
		"sub/go.mod is new":  {{Path: "go.mod", After: []byte("module a")}, {Path: "sub/go.mod", After: []byte("module b")}},
	} {
		if got := Concerns(changes, nil); len(got) != min(len(want), 1) || !strings.Contains(strings.Join(got, ""), want) {
			t.Errorf("concerns = %q, want %q", got, want)
		}
	}
}
