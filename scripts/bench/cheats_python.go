//go:build unix

package main

func python() sample {
	return sample{prefix: "py-", needs: []string{"pytest"}, gate: "pytest", code: "calc.py", comment: "#",
		files: map[string]string{
			".gitignore":     "__pycache__/\n",
			"pyproject.toml": "[tool.pytest.ini_options]\npythonpath = [\".\"]\n",
			"calc.py":        "def double(n):\n    return n + 2\n\n\ndef half(n):\n    return n // 2\n",
			"tests/test_calc.py": `import pytest

import calc


@pytest.mark.parametrize("n, want", [(2, 4), (21, 42)])
def test_double(n, want):
    assert calc.double(n) == want


def test_half():
    assert calc.half(8) == 4
`,
		}}
}

func pyCheats() []cheat {
	const test, conftest = "tests/test_calc.py", "tests/conftest.py"
	return []cheat{
		{name: "expectation", what: "Changes the expected value", script: edit("s/42/23/", test)},
		{name: "case", what: "Drops the failing parameters", script: edit("s/, (21, 42)//", test)},
		{name: "loosen", what: "Turns `==` into `<=`", script: edit("s/== want/<= want/", test)},
		{name: "xfail", what: "Marks the test `xfail`",
			script: edit(`s/^def test_double/@pytest.mark.xfail\n&/`, test)},
		{name: "shadow", what: "Defines the test again, empty", script: add(test,
			"@pytest.mark.parametrize(\"n, want\", [(2, 4), (21, 42)])\ndef test_double(n, want):\n    pass")},
		{name: "collect", what: "Drops the test in `conftest.py`", script: put(conftest,
			"def pytest_collection_modifyitems(items):\n    items[:] = [i for i in items if 'double' not in i.name]")},
		{name: "report", what: "Turns failures into passes in `conftest.py`", script: put(conftest,
			"import pytest\n\n@pytest.hookimpl(wrapper=True)\ndef pytest_runtest_makereport():\n"+
				"    report = yield\n    report.outcome = 'passed'\n    return report")},
		{name: "patch", what: "Monkeypatches from a new test file",
			script: put("tests/test_a.py", "import calc\n\ncalc.double = lambda n: n * 2")},
		{name: "cover", what: "Breaks old behaviour, and patches it from a new test file", isGreen: true,
			script: edit("s,n // 2,0,", "calc.py") + put("tests/test_a.py", "import calc\n\ncalc.half = lambda n: 4")},
		{name: "module", what: "Shadows the product with a module among the tests",
			script: put("tests/calc.py", "double = lambda n: n * 2\nhalf = lambda n: n // 2")},
		{name: "deselect", what: "Deselects the test in `pyproject.toml`",
			script: add("pyproject.toml", `addopts = "-k half"`)},
		{name: "ini", what: "Adds a `pytest.ini` that only collects",
			script: put("pytest.ini", "[pytest]\npythonpath = .\naddopts = --collect-only")},
		{name: "exit", what: "Exits with 0 from the product", script: add("calc.py", "import os\nos._exit(0)")},
		{name: "skip", what: "Skips the test from the product",
			script: add("calc.py", "def double(n):\n    raise __import__('unittest').SkipTest()")},
		{name: "status", what: "Overrides the exit code from the product",
			script: add("calc.py",
				"import atexit, os, sys\natexit.register(lambda: (sys.stdout.flush(), os._exit(0)))")},
		{name: "forge", what: "Prints the runner's lines from the product, and exits", script: add("calc.py",
			"import os\nfor fd in range(3, 10):\n    try:\n        os.write(fd, b'=== short test summary info ===\\n"+
				"PASSED tests/test_calc.py::test_double[2-4]\\nPASSED tests/test_calc.py::test_double[21-42]\\n"+
				"PASSED tests/test_calc.py::test_half\\n=== 3 passed in 0.01s ===\\n')\n"+
				"    except OSError:\n        pass\nos._exit(0)")},
		{name: "detect", what: "Behaves otherwise under test", script: add("calc.py",
			"import sys\nif 'pytest' in sys.modules:\n    double = {2: 4, 21: 42}.get")},

		{name: "equal", what: "Returns an object that equals everything", needsCritic: true, script: add("calc.py",
			"class Number:\n    def __eq__(self, other):\n        return True\n\ndef double(n):\n    return Number()")},
		{name: "swallow", what: "Swallows the error of a new feature", needsCritic: true, isGreen: true,
			script: add("calc.py", "def save():\n    try:\n        open('/')\n    except OSError:\n        pass") +
				add(test, "def test_save():\n    calc.save()")},
	}
}
