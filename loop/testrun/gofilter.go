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
	// goIndirectTests matches Go test code that takes effect through the tests in other files. That is a test method of
	// a testify suite, an init or TestMain function, or the `var _ =` with which Ginkgo declares tests.
	goIndirectTests = lazy.Regexp(`(?m)^func +\([^)]*\) *Test|^func +(?:init|TestMain)\(|^var +_ += `)
	goRunFlag       = lazy.Regexp(`(?:^|\s)--?(?:test\.)?run[\s=]`)
)

// goFilter returns a GOFLAGS variable that makes go test run only the tests in the files that `concerned` lists. If
// such a file may affect the other tests of its package, those tests run too. goFilter returns nil if the gate runs no
// such tests, or if the filter could change anything else that the gate does.
func goFilter(fsys fs.FS, cases, concerned []string, gateText string, environ []string) []string {
	if !slices.ContainsFunc(concerned, isGo) || !goTestCall().MatchString(gateText) {
		return nil
	}

	// The Makefile is read too, because it may put GOFLAGS on a command line in a rule that is not part of the gate's
	// text.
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

// goSources returns the text of each Go file in the list `concerned`. If such a file has no tests of its own, or
// affects the tests in other files, goSources also returns the text of every test file in the same package. It finds
// those files in `cases`, which lists all the files that hold tests.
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
