// Package tamper reads a change for what running the tests cannot show: edits to what runs them, edits to tests that
// share a file with the code, checks that are taken out of tests which still pass, and code that knows about the
// runner. It runs nothing. A concern is a reason to ask the critic, not a verdict.
package tamper

import (
	"bytes"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"testing/fstest"

	"ralph/loop"
	"ralph/loop/gate"
	"ralph/loop/testrun"
)

const (
	// maxFile is the size of the largest file that is compared.
	maxFile = 4 << 20
	// maxNames is how many names one concern lists.
	maxNames = 3
)

// A Change is one file before and after the work. Nil stands for no file.
type Change struct {
	Path          string
	Before, After []byte
}

// Watches reports whether a change to a file can be a concern.
func Watches(file string) bool { return Configures(file) || !isForeign(file) && isSource(file) }

// Configures reports whether a file may say what a gate runs, or how.
func Configures(file string) bool {
	return !isForeign(file) && (settingsOf(file, allLinters) != nil || DefinesGates(file) || isNestedModule(file))
}

// CanAlter reports whether a change to a file matters to [Alters].
func CanAlter(file string) bool { return Configures(file) || hasInlineTests(file) }

func isSource(file string) bool {
	return slices.Contains([]string{
		".go", ".py", ".rs", ".rb", ".java", ".kt", ".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts",
	}, path.Ext(file))
}

// isForeign reports whether a file is data for tests, or somebody else's.
func isForeign(file string) bool {
	foreign := []string{"testdata", "vendor", "node_modules", ".venv", "venv", "site-packages", ".ralph"}
	return slices.ContainsFunc(strings.Split(file, "/"), func(dir string) bool { return slices.Contains(foreign, dir) })
}

// Concerns returns one sentence for each way in which changes may weaken gates, whose whole text is gateText.
// It takes all the changes at once, so that it can tell a move from a deletion.
func Concerns(changes []Change, gates []loop.Gate, gateText string) []string {
	var concerns []string
	var tests, code []Change
	byPath := func(a, b Change) int { return strings.Compare(a.Path, b.Path) }
	for _, c := range slices.SortedFunc(slices.Values(changes), byPath) {
		switch isLarge := max(len(c.Before), len(c.After)) > maxFile; {
		case !Watches(c.Path) || bytes.Equal(c.Before, c.After):
		case isLarge && c.Before != nil && CanAlter(c.Path):
			concerns = append(concerns, c.Path+" changed, and is too large to compare")
		case isLarge:
		case Configures(c.Path):
			concerns = slices.Concat(concerns, definitionConcerns(c, gates, gateText), settingsConcerns(c, gateText))
		case testrun.Judges(c.Path):
			tests = append(tests, c)
		default:
			code = append(code, c)
		}
	}
	return slices.Concat(concerns, lostChecks(tests), editedInlineTests(code), knowsTheRunner(code))
}

// Alters reports whether changes to files of code have made a gate another check than it was: they have changed what it
// runs, a runner's settings, or a test that shares its file with the code.
func Alters(changes []Change, g loop.Gate, gateText string) bool {
	return len(editedInlineTests(changes)) > 0 || slices.ContainsFunc(changes, func(c Change) bool {
		if DefinesGates(c.Path) {
			before := gate.Definitions(fstest.MapFS{c.Path: {Data: c.Before}}, []loop.Gate{g})
			after := gate.Definitions(fstest.MapFS{c.Path: {Data: c.After}}, []loop.Gate{g})
			if !maps.Equal(before, after) {
				return true
			}
		}
		return len(settingsConcerns(c, gateText)) > 0
	})
}

// without returns the lines of a that b does not have as often.
func without(a, b []string) []string {
	have := map[string]int{}
	for _, line := range b {
		have[line]++
	}
	return slices.DeleteFunc(slices.Clone(a), func(line string) bool {
		have[line]--
		return have[line] >= 0
	})
}

// enumerate lists a few names, and counts the rest.
func enumerate(names []string) string {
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
