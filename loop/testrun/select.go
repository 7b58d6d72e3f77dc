package testrun

import (
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// A Selection makes a gate run fewer tests, with its command unchanged. The zero value runs them all.
type Selection struct {
	// Leave holds the case files to delete from the checkout for this run. Their folders must stay.
	Leave []string
	// Env is to be added to the gate's environment.
	Env []string
}

var (
	// minds matches a step that fails when files are missing, and so may keep the tests from running.
	minds = pattern(`\bgit +(?:diff|status|ls-files)\b|\bmod +tidy\b|` +
		`\b(?:knip|depcheck|deptry|vulture|check-manifest)\b`)
	// fansOut matches what calls one runner in several folders.
	fansOut = pattern(`--workspaces?\b|\s-ws\b|--recursive\b.*\b(?:run|test)\b|` +
		`\b(?:pnpm|yarn)\b.*\s(?:-r|--filter|workspaces)\b|` +
		`\b(?:turbo|lerna|nx|for|xargs|find|tox|nox|cd)\s|--prefix\b|\s-C\s`)
	scriptRunner = pattern(`(?m)(?:^|[\s/])(?:jest|vitest|_?mocha|tape?|ava|--test)(?:\s|$)`)
	pythonRunner = pattern(`(?m)(?:^|[\s/])(?:py\.?test|unittest)(?:\s|$)`)
)

// Select narrows a gate to the concerned case files. Paths are from the gate's folder, which fsys is.
// It keeps each case file that a kept file or the gate names, and one for each place where a runner might
// otherwise find no tests and fail. A gate that demands a level of coverage may be red for the selection,
// and a test that depends on another without naming it may fail, so only a test's own result tells.
func Select(fsys fs.FS, judging, concerned []string, gateText string, environ []string) Selection {
	if len(concerned) == 0 || minds().MatchString(gateText) {
		return Selection{}
	}
	s := newSelector(fsys, judging)
	for _, file := range concerned {
		s.keep(file)
	}
	s.keepNamedBy(gateText)
	s.keepOnePerFolder(concerned, gateText)
	s.keepOnePerArgument(gateText)
	s.keepReferred(concerned)
	return Selection{
		Leave: slices.Sorted(maps.Keys(s.spare)),
		Env:   goFilter(fsys, s.cases, concerned, gateText, environ),
	}
}

// A selector begins with every case file to spare, and keeps one after another.
type selector struct {
	fsys fs.FS
	// cases is sorted, and others has the rest of the judging files.
	cases, others []string
	spare         map[string]bool
	// byStem has the case files by their name without its extension, and packages those of Go by their folder.
	byStem, packages map[string][]string
	// unread has the files that stay, and whose references are yet to be followed.
	unread []string
}

func newSelector(fsys fs.FS, judging []string) *selector {
	s := &selector{fsys: fsys, spare: map[string]bool{}, byStem: map[string][]string{}, packages: map[string][]string{}}
	for _, file := range slices.Sorted(slices.Values(judging)) {
		if !IsCase(file) {
			s.others = append(s.others, file)
			continue
		}
		s.cases = append(s.cases, file)
		s.spare[file] = true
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
	case !s.spare[file]:
	case isGo(file):
		// The files of a package are compiled together, and no other package can refer to them.
		for _, sibling := range s.packages[path.Dir(file)] {
			delete(s.spare, sibling)
		}
	default:
		delete(s.spare, file)
		s.unread = append(s.unread, file)
	}
}

// keepOneOf keeps the first of the files, unless one is kept already.
func (s *selector) keepOneOf(files []string) {
	if len(files) > 0 && !slices.ContainsFunc(files, func(file string) bool { return !s.spare[file] }) {
		s.keep(files[0])
	}
}

// keepOnePerFolder leaves something to find for every call of a runner, unless there is plainly only one call.
// Go and cargo need no tests to pass.
func (s *selector) keepOnePerFolder(concerned []string, gateText string) {
	oneCall := map[string]bool{".go": true, ".rs": true}
	if !fansOut().MatchString(gateText) {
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
			// A runner may be set to take only "*.unit.test.js".
			_, kind, _ := strings.Cut(path.Base(file), ".")
			group := path.Dir(file) + "/*." + kind
			groups[group] = append(groups[group], file)
		}
	}
	for _, files := range groups {
		s.keepOneOf(files)
	}
}

// language returns an extension that stands for all of a language's.
func language(file string) string {
	if isScript(file) {
		return ".js"
	}
	return path.Ext(file)
}

// keepOnePerArgument leaves something to find in each folder and for each glob that the gate names.
func (s *selector) keepOnePerArgument(gateText string) {
	parts := func(r rune) bool { return strings.ContainsRune(" \t\n\"'=;&|()", r) }
	arguments := setOf(strings.FieldsFunc(gateText, parts))
	for _, argument := range slices.Sorted(maps.Keys(arguments)) {
		folder, below := strings.CutSuffix(argument, "/...")
		if folder = path.Clean(folder); folder == "." && below {
			continue
		}
		isGlob := strings.ContainsAny(folder, "*?{[") && doublestar.ValidatePattern(folder)
		direct, deeper := map[string][]string{}, map[string][]string{}
		for _, file := range s.cases {
			switch dir := path.Dir(file); {
			case isGlob && doublestar.MatchUnvalidated("**/"+folder, file):
				direct[language(file)] = append(direct[language(file)], file)
			case isGo(file) && !strings.Contains(argument, "."):
			case endsWith(dir, folder):
				direct[dir+language(file)] = append(direct[dir+language(file)], file)
			case strings.Contains("/"+dir, "/"+folder+"/"):
				deeper[language(file)] = append(deeper[language(file)], file)
			}
		}
		for _, files := range direct {
			s.keepOneOf(files)
		}
		for _, files := range deeper {
			if len(direct) == 0 {
				s.keepOneOf(files)
			}
		}
	}
}
