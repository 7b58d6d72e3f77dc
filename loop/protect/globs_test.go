package protect_test

import (
	"slices"
	"strings"
	"testing"

	"ralph/loop/protect"
	"ralph/loop/store/storetest"
)

func TestGlobsMatchWhatGitIgnores(t *testing.T) {
	files := []string{
		"Makefile", "a.go", "a_test.go", "ci/run.sh", "ci/deep/run.sh", "docs/a b.md", "src/Makefile", "src/ci/run.sh",
		"src/x/a_test.go", "tests/a1.py", "tests/ab.py", "tests/data/a1.py", ".github/workflows/ci.yml", "odd/[a].go",
	}
	p := storetest.New(t, "true")
	for _, patterns := range []string{
		"Makefile", "/Makefile", "ci", "ci/", "/ci", "ci/*.sh", "ci/**", "**/ci/run.sh", "src/**/a_test.go",
		"*_test.go", "tests/a?.py", "tests/a[0-9].py", "tests/a[!0-9].py", ".github", "*.yml", "docs/a b.md", "*",
		"*.go\n!*_test.go", "*.go\n!*_test.go\n/a_test.go", protect.Exactly("odd/[a].go"),
	} {
		ignored := p.Sh("cat >.gitignore <<'END'\n" + patterns + "\nEND\n" +
			"git check-ignore --no-index --stdin <<'END' || true\n" + strings.Join(files, "\n") + "\nEND\n")
		matches := protect.Globs(strings.Split(patterns, "\n"))
		matched := slices.DeleteFunc(slices.Clone(files), func(name string) bool { return !matches(name) })
		storetest.Equal(t, patterns, strings.Join(matched, "\n"), strings.TrimSpace(ignored))
	}
}
