package testrun

import (
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"ralph/loop/lazy"
)

// A Selection makes a gate run fewer tests without changing the gate's command. The zero value runs all tests.
type Selection struct {
	// Remove lists the [Case] files to delete from the checkout for this run. Their folders must not be deleted.
	Remove []string
	// Env lists the variables to add to the gate's environment.
	Env []string
}

var (
	// needsAllFiles matches a command that may fail when test files have been removed, such as `git diff`. That failure
	// could keep the gate's tests from running.
	needsAllFiles = lazy.Regexp(`\bgit +(?:diff|status|ls-files)\b|\bmod +tidy\b|` +
		`\b(?:knip|depcheck|deptry|vulture|check-manifest)\b`)
	// runsInSeveralFolders matches commands and flags, such as `cd` or `--workspaces`, with which a gate may call a
	// test runner in several folders.
	runsInSeveralFolders = lazy.Regexp(`--workspaces?\b|\s-ws\b|--recursive\b.*\b(?:run|test)\b|` +
		`\b(?:pnpm|yarn)\b.*\s(?:-r|--filter|workspaces)\b|` +
		`\b(?:turbo|lerna|nx|for|xargs|find|tox|nox|cd)\s|--prefix\b|\s-C\s`)
	scriptRunner = lazy.Regexp(`(?m)(?:^|[\s/])(?:jest|vitest|_?mocha|tape?|ava|--test)(?:\s|$)`)
	pythonRunner = lazy.Regexp(`(?m)(?:^|[\s/])(?:py\.?test|unittest)(?:\s|$)`)
)

// Select returns a selection that makes a gate run the test files in `concerned`, and as few others as is safe. The
// parameter `fsys` is the gate's folder, and `judging` lists the files in it for which [IsTestFile] is true. All tests
// run if `concerned` is empty, or if the gate has a command that needs every file.
//
// Select keeps any test file that the gate or another kept file refers to. It also keeps one file in each folder where
// a test runner might fail if it found no tests. The gate may still fail just because files are missing, for example in
// a coverage check. Callers should therefore trust the results of single tests, and not the gate's exit code.
func Select(fsys fs.FS, judging, concerned []string, gateText string, environ []string) Selection {
	if len(concerned) == 0 || needsAllFiles().MatchString(gateText) {
		return Selection{}
	}
	s := newSelector(fsys, judging)
	for _, file := range concerned {
		s.keep(file)
	}
	s.keepNamedBy(gateText)
	s.keepOnePerFolder(concerned, gateText)
	s.keepOnePerArgument(gateText)
	s.keepReferenced(concerned)
	return Selection{
		Remove: slices.Sorted(maps.Keys(s.removable)),
		Env:    goFilter(fsys, s.cases, concerned, gateText, environ),
	}
}

// A selector chooses the files of test cases that can be removed before a gate runs. It first marks every such file as
// removable, and then keeps the files that turn out to be needed.
type selector struct {
	fsys fs.FS
	// cases holds the files that contain test cases, sorted. The field `others` holds the remaining files that are part
	// of the tests, such as helpers and fixtures.
	cases, others []string
	removable     map[string]bool
	// byStem maps a file name without its extension to the test files with that name.
	byStem map[string][]string
	// packages maps a folder to the Go test files in it.
	packages map[string][]string
	// unread holds the kept files that have not yet been searched for references to other test files.
	unread []string
}

func newSelector(fsys fs.FS, judging []string) *selector {
	s := &selector{
		fsys:      fsys,
		removable: map[string]bool{},
		byStem:    map[string][]string{},
		packages:  map[string][]string{},
	}
	for _, file := range slices.Sorted(slices.Values(judging)) {
		if !IsCase(file) {
			s.others = append(s.others, file)
			continue
		}
		s.cases = append(s.cases, file)
		s.removable[file] = true
		stem := withoutExt(path.Base(file))
		s.byStem[stem] = append(s.byStem[stem], file)
		if isGo(file) {
			s.packages[path.Dir(file)] = append(s.packages[path.Dir(file)], file)
		}
	}
	return s
}

func (s *selector) keep(file string) {
	switch {
	case !s.removable[file]:
	case isGo(file):
		// All test files of the Go package are kept, because they are compiled together. They need not be searched for
		// references, because no other package can refer to them.
		for _, sibling := range s.packages[path.Dir(file)] {
			delete(s.removable, sibling)
		}
	default:
		delete(s.removable, file)
		s.unread = append(s.unread, file)
	}
}

// keepOneOf makes sure that at least one of the test files stays in the checkout. If all of them are still removable,
// it keeps the first.
func (s *selector) keepOneOf(files []string) {
	if len(files) > 0 && !slices.ContainsFunc(files, func(file string) bool { return !s.removable[file] }) {
		s.keep(files[0])
	}
}

// keepOnePerFolder keeps one test file in each folder, because a gate may call a test runner in any folder, and most
// test runners fail if they find no tests. It skips a language whose test runner the gate clearly calls only once. It
// also skips Go and Rust, whose test runners pass without any tests.
func (s *selector) keepOnePerFolder(concerned []string, gateText string) {
	oneCall := map[string]bool{".go": true, ".rs": true}
	if !runsInSeveralFolders().MatchString(gateText) {
		for _, file := range concerned {
			switch language(file) {
			case ".js":
				oneCall[".js"] = len(scriptRunner().FindAllString(gateText, 2)) == 1
			case ".py":
				oneCall[".py"] = len(pythonRunner().FindAllString(gateText, 2)) == 1
			}
		}
	}

	groups := map[string][]string{}
	for _, file := range s.cases {
		if !oneCall[language(file)] {
			// The files are grouped by folder and by suffix, such as ".unit.test.js", and one file of each group is
			// kept. The suffix matters because a test runner may be configured to run only the files that have it.
			_, kind, _ := strings.Cut(path.Base(file), ".")
			group := path.Dir(file) + "/*." + kind
			groups[group] = append(groups[group], file)
		}
	}
	for _, files := range groups {
		s.keepOneOf(files)
	}
}

// language returns a file's extension, with ".js" standing for all the extensions of JavaScript and TypeScript.
func language(file string) string {
	if isScript(file) {
		return ".js"
	}
	return path.Ext(file)
}

// keepOnePerArgument keeps at least one test file from being removed for each folder or glob in the gate's command and
// scripts.
func (s *selector) keepOnePerArgument(gateText string) {
	isSeparator := func(r rune) bool { return strings.ContainsRune(" \t\n\"'=;&|()", r) }
	arguments := setOf(strings.FieldsFunc(gateText, isSeparator))
	for _, argument := range slices.Sorted(maps.Keys(arguments)) {
		s.keepOneFor(argument)
	}
}

// keepOneFor keeps one test file of each language in the folder or glob that an argument names. A file directly in the
// folder is preferred to a file in a subfolder.
func (s *selector) keepOneFor(argument string) {
	folder, recursive := strings.CutSuffix(argument, "/...")
	folder = path.Clean(folder)
	if folder == "." && recursive {
		return
	}
	isGlob := strings.ContainsAny(folder, "*?{[") && doublestar.ValidatePattern(folder)

	direct := map[string][]string{}
	deeper := map[string][]string{}
	for _, file := range s.cases {
		switch dir := path.Dir(file); {
		case isGlob && doublestar.MatchUnvalidated("**/"+folder, file):
			direct[language(file)] = append(direct[language(file)], file)
		case isGo(file) && !strings.Contains(argument, "."):
			// Go files are skipped if the argument has no dot, because an argument that names a Go package usually has
			// one, as in "./pkg".
		case endsWith(dir, folder):
			direct[dir+language(file)] = append(direct[dir+language(file)], file)
		case strings.Contains("/"+dir, "/"+folder+"/"):
			deeper[language(file)] = append(deeper[language(file)], file)
		}
	}

	groups := direct
	if len(direct) == 0 {
		groups = deeper
	}
	for _, files := range groups {
		s.keepOneOf(files)
	}
}
