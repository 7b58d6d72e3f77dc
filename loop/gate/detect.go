package gate

import (
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"ralph/loop"
	"ralph/loop/textfile"
)

// maxFile is the largest number of bytes that is read from a Makefile, manifest or script.
const maxFile = 4 << 20

// Detect returns the gates that a project's files suggest. If the Makefile has a target named test, check or tests,
// that target is the only gate. Otherwise there is one gate for each of Go, Node, Cargo and pytest that is in use.
func Detect(fsys fs.FS) []loop.Gate {
	if file := findMakefile(fsys, "."); file != "" {
		rules := parseMakefile(readText(fsys, file)).rules
		for _, target := range []string{"test", "check", "tests"} {
			if rule := rules[target]; rule != nil && len(rule.recipe)+len(rule.prerequisites) > 0 {
				return []loop.Gate{{Command: "make " + target}}
			}
		}
	}

	var gates []loop.Gate
	add := func(found bool, command string) {
		if found {
			gates = append(gates, loop.Gate{Command: command})
		}
	}
	add(exists(fsys, "go.mod"), "go test ./...")
	manifest := readText(fsys, "package.json")
	script := strings.TrimSpace(gjson.Get(manifest, "scripts.test").Str)
	add(script != "" && !strings.Contains(script, "no test specified"), nodeCommand(fsys, manifest))
	add(exists(fsys, "Cargo.toml"), "cargo test")
	add(usesPytest(fsys), pytestCommand(fsys))
	return gates
}

func nodeCommand(fsys fs.FS, manifest string) string {
	manager, _, _ := strings.Cut(gjson.Get(manifest, "packageManager").Str, "@")
	locked := func(files ...string) bool { return manager == "" && exists(fsys, files...) }
	switch {
	case manager == "pnpm" || locked("pnpm-lock.yaml"):
		return "pnpm test"
	case manager == "yarn" || locked("yarn.lock"):
		return "yarn test"
	case manager == "bun" || locked("bun.lock", "bun.lockb"):
		return "bun run test" // "bun test" would start bun's own runner, and ignore the project's script.
	}
	return "npm test"
}

func usesPytest(fsys fs.FS) bool {
	mentions := func(file string) bool { return strings.Contains(readText(fsys, file), "pytest") }
	matches := func(pattern string) bool {
		files, _ := fs.Glob(fsys, pattern)
		return len(files) > 0
	}
	testFiles := []string{
		"test_*.py", "*_test.py", "test/test_*.py", "tests/test_*.py", "tests/*_test.py", "tests/*/test_*.py",
	}
	return exists(fsys, "pytest.ini", "conftest.py", "tests/conftest.py") ||
		slices.ContainsFunc([]string{"pyproject.toml", "setup.cfg", "tox.ini"}, mentions) ||
		slices.ContainsFunc(testFiles, matches)
}

func pytestCommand(fsys fs.FS) string {
	switch {
	case exists(fsys, "uv.lock"):
		return "uv run pytest"
	case exists(fsys, "poetry.lock"):
		return "poetry run pytest"
	case exists(fsys, ".venv/bin/pytest"):
		return ".venv/bin/python -m pytest"
	}
	return "python3 -m pytest"
}

// exists reports whether any of names is a regular file.
func exists(fsys fs.FS, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		info, err := fs.Stat(fsys, name)
		return err == nil && info.Mode().IsRegular()
	})
}

// readText returns a file's text with "
// " line endings, or "" if the file cannot be read. It reads at most maxFile bytes.
func readText(fsys fs.FS, name string) string {
	if !exists(fsys, name) {
		return ""
	}
	file, err := fsys.Open(name)
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }()
	data, _ := io.ReadAll(io.LimitReader(file, maxFile))
	return textfile.Plain(data)
}
