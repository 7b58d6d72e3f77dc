package testrun

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"ralph/loop/lazy"
)

// maxFilter limits the length of the -run pattern, which has to fit into an environment variable.
const maxFilter = 16 << 10

var (
	goTestFunc = lazy.Regexp(`(?m)^func +((?:Test|Example|Fuzz)[\pL\pN_]*) *\(`)
	// goIndirectTests matches Go test code that may be run by the tests of other files in its package. It matches a
	// test method of a testify suite, an init or TestMain function, and the `var _ =` with which Ginkgo declares tests.
	goIndirectTests = lazy.Regexp(`(?m)^func +\([^)]*\) *Test|^func +(?:init|TestMain)\(|^var +_ += `)
	goRunFlag       = lazy.Regexp(`(?:^|\s)--?(?:test\.)?run[\s=]`)
)

// goFilter returns a GOFLAGS setting that limits go test to the tests in the files `concerned`. If one of those files
// may affect the other tests of its package, the whole package's tests are included. goFilter returns nil if there are
// no Go tests to select, or if the setting could have other effects on the gate.
func goFilter(fsys fs.FS, cases, concerned []string, gateText string, environ []string) []string {
	if !slices.ContainsFunc(concerned, isGo) || !goTestCall().MatchString(gateText) {
		return nil
	}

	// No filter is safe if the gate uses GOFLAGS itself. gateText may not show every rule that make will run, so the
	// whole Makefile is checked too.
	makefile := ""
	if strings.Contains(gateText, "make") {
		makefile = readFile(fsys, "Makefile") + readFile(fsys, "GNUmakefile") + readFile(fsys, "makefile")
	}
	flags := userGoFlags(environ)
	if contains(gateText+makefile, goFlags) || contains("\n"+makefile, "\ninclude ", "\n-include ") ||
		goRunFlag().MatchString(flags) {
		return nil
	}

	var names []string
	for _, file := range goSources(fsys, cases, concerned) {
		// No filter is used if a test runs go test itself, because that command would inherit the filter.
		if contains(file, `"go", "test"`, `"go test`, "`go test") {
			return nil
		}
		for _, match := range goTestFunc().FindAllStringSubmatch(file, -1) {
			names = append(names, match[1])
		}
	}

	slices.Sort(names)
	filter := strings.Join(slices.Compact(names), "|")
	if filter == "" || len(filter) > maxFilter {
		return nil
	}
	return []string{goFlags + "=" + strings.TrimSpace(flags+" -test.run=^("+filter+")$")}
}

// goSources returns the source code of the Go files in `concerned`. Such a file may be a helper with no tests, or may
// affect the tests of other files. In that case goSources adds the source code of all the files in `cases` that are in
// the same package.
func goSources(fsys fs.FS, cases, concerned []string) (sources []string) {
	whole := map[string]bool{}
	for _, file := range concerned {
		if !isGo(file) {
			continue
		}
		text := readFile(fsys, file)
		sources = append(sources, text)
		if !goTestFunc().MatchString(text) || goIndirectTests().MatchString(text) {
			whole[path.Dir(file)] = true
		}
	}
	for _, file := range cases {
		if isGo(file) && whole[path.Dir(file)] {
			sources = append(sources, readFile(fsys, file))
		}
	}
	return sources
}
