package testrun

import (
	"io/fs"
	"path"
	"slices"
	"strings"
)

// maxFilter bounds the pattern, since it has to fit into the environment.
const maxFilter = 16 << 10

var (
	goTestFunc = pattern(`(?m)^func +((?:Test|Example|Fuzz)[\pL\pN_]*) *\(`)
	// goIndirect matches tests that a function in another file runs, as with testify's suites or Ginkgo.
	goIndirect = pattern(`(?m)^func +\([^)]*\) *Test|^func +(?:init|TestMain)\(|^var +_ += `)
	goRunFlag  = pattern(`(?:^|\s)--?(?:test\.)?run[\s=]`)
)

// goFilter returns the variable that makes go test run only the tests of the concerned files.
func goFilter(fsys fs.FS, cases, concerned []string, gateText string, environ []string) []string {
	if !slices.ContainsFunc(concerned, isGo) || !goTestCall().MatchString(gateText) {
		return nil
	}
	// A Makefile may put the variable on a command line, in a rule that the gate's text does not show.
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
		// The variable would also reach a go test that these tests run.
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

// goSources returns the text of the concerned files. One that serves the others of its package brings them all.
func goSources(fsys fs.FS, cases, concerned []string) (sources []string) {
	whole := map[string]bool{}
	for _, file := range concerned {
		if !isGo(file) {
			continue
		}
		text := readFile(fsys, file)
		sources = append(sources, text)
		if !goTestFunc().MatchString(text) || goIndirect().MatchString(text) {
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
