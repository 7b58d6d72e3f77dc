// Package tamper looks in an agent's changes for ways of weakening the gates that running the tests cannot show:
//
//   - edits to the make targets, scripts and settings that run the tests
//   - edits to tests that are in the same file as the code
//   - assertions that were removed from tests which still pass
//   - product code that knows about the tests or their runner
//
// The package only reads text, and never runs a program. Each finding is called a concern. A concern is a reason to ask
// the critic, and does not refuse the agent's work by itself.
package tamper

import (
	"bytes"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"ralph/loop"
	"ralph/loop/testrun"
)

const (
	// maxFile is the size in bytes of the largest file that is compared.
	maxFile = 4 << 20
	// maxNames limits how many names, such as the names of tests, are listed in one message about possible tampering.
	maxNames = 3
)

// A Change holds a file's contents before and after the agent's work. The contents are nil if the file did not exist.
type Change struct {
	Path          string
	Before, After []byte
}

// MayConcern reports whether [Concerns] looks at changes to a file. Callers need not read any other file.
func MayConcern(file string) bool {
	return Configures(file) || !isDataOrDependency(file) && isSource(file)
}

// Configures reports whether a file may decide what a gate runs, or how. Examples are a Makefile and pytest.ini.
func Configures(file string) bool {
	if isDataOrDependency(file) {
		return false
	}
	return settingsReader(file, anyLinter) != nil || DefinesGates(file) || isNestedModule(file)
}

// MayAlterGate reports whether [AltersGate] looks at changes to a file. Callers need not read any other file.
func MayAlterGate(file string) bool { return Configures(file) || hasInlineTests(file) }

func isSource(file string) bool {
	return slices.Contains([]string{
		".go", ".py", ".rs", ".rb", ".java", ".kt", ".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts",
	}, path.Ext(file))
}

// isDataOrDependency reports whether a file is in a folder of test data, of third-party code, or of ralph's own files.
func isDataOrDependency(file string) bool {
	folders := []string{"testdata", "vendor", "node_modules", ".venv", "venv", "site-packages", ".ralph"}
	return slices.ContainsFunc(strings.Split(file, "/"), func(dir string) bool { return slices.Contains(folders, dir) })
}

// Concerns returns one sentence for each way in which the changes may weaken the gates. gateText is the result of
// [gate.Text] for those gates. All changes must be passed in one call, so that moved code is not taken for deleted.
func Concerns(changes []Change, gates []loop.Gate, gateText string) []string {
	var concerns []string
	var tests, code []Change
	byPath := func(a, b Change) int { return strings.Compare(a.Path, b.Path) }
	for _, c := range slices.SortedFunc(slices.Values(changes), byPath) {
		switch isLarge := max(len(c.Before), len(c.After)) > maxFile; {
		case !MayConcern(c.Path) || bytes.Equal(c.Before, c.After):
		case isLarge && c.Before != nil && MayAlterGate(c.Path):
			concerns = append(concerns, c.Path+" changed, and is too large to compare")
		case isLarge:
		case Configures(c.Path):
			concerns = slices.Concat(concerns, definitionConcerns(c, gates, gateText), settingsConcerns(c, gateText))
		case testrun.IsTestFile(c.Path):
			tests = append(tests, c)
		default:
			code = append(code, c)
		}
	}
	return slices.Concat(concerns, lostAssertions(tests), editedInlineTests(code), codeAboutTests(code))
}

// AltersGate reports whether the changes have made a gate check something other than it did before. That is so if they
// edit a make target or package.json script that the gate runs, the settings of a test runner or linter, or a test that
// is in the same file as the code.
func AltersGate(changes []Change, g loop.Gate, gateText string) bool {
	if len(editedInlineTests(changes)) > 0 {
		return true
	}
	gates := []loop.Gate{g}
	for _, c := range changes {
		if DefinesGates(c.Path) {
			before := definitionsIn(c.Path, c.Before, gates)
			after := definitionsIn(c.Path, c.After, gates)
			if !maps.Equal(before, after) {
				return true
			}
		}
		if len(settingsConcerns(c, gateText)) > 0 {
			return true
		}
	}
	return false
}

// subtract returns the elements of the slice `a` that the slice `b` lacks. Each element of `b` removes only one equal
// element, so taking one "x" from two leaves one.
func subtract(a, b []string) []string {
	have := map[string]int{}
	for _, line := range b {
		have[line]++
	}
	return slices.DeleteFunc(slices.Clone(a), func(line string) bool {
		have[line]--
		return have[line] >= 0
	})
}

// listNames returns the first maxNames of the sorted names in backticks, and says how many more there are.
func listNames(names []string) string {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	shown := make([]string, min(len(names), maxNames))
	for i := range shown {
		shown[i] = "`" + loop.Headline(names[i]) + "`"
	}
	if len(names) > maxNames {
		return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), len(names)-maxNames)
	}
	return strings.Join(shown, ", ")
}
