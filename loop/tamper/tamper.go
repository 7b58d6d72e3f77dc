// Package tamper finds the changes that may weaken a gate: tests that are
// deleted, skipped or emptied, and edits to what runs them. It reads text and
// runs nothing. A concern is a reason to ask the critic, not a verdict.
package tamper

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing/fstest"

	"ralph/loop"
	"ralph/loop/gate"
	"ralph/loop/textfile"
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

// Watches reports whether a change to the file at path can be a concern.
func Watches(path string) bool {
	return !isForeign(path) && (languageOf(path) != nil || settingsOf(path) != nil || DefinesGates(path) || isNestedModule(path))
}

// isForeign reports whether a file is data for tests, or somebody else's.
func isForeign(path string) bool {
	return slices.ContainsFunc(strings.Split(path, "/"), func(dir string) bool {
		return slices.Contains([]string{"testdata", "vendor", "node_modules", ".venv", "venv", "site-packages", ".ralph"}, dir)
	})
}

// Concerns returns one sentence for each way in which changes may weaken gates.
// It takes all the changes at once, so that it can tell a move from a deletion.
func Concerns(changes []Change, gates []loop.Gate) []string {
	var concerns []string
	var suites []*suiteChange
	for _, c := range slices.SortedFunc(slices.Values(changes), func(a, b Change) int { return strings.Compare(a.Path, b.Path) }) {
		if !Watches(c.Path) || bytes.Equal(c.Before, c.After) {
			continue
		}
		if max(len(c.Before), len(c.After)) > maxFile {
			if c.Before != nil {
				concerns = append(concerns, c.Path+" changed, and is too large to compare")
			}
			continue
		}
		if lang := languageOf(c.Path); lang != nil {
			before := lang().read(c.Path, textfile.Plain(c.Before))
			after := lang().read(c.Path, textfile.Plain(c.After))
			suites = append(suites, &suiteChange{Change: c, before: before, after: after})
		}
		concerns = append(append(concerns, definitionConcerns(c, gates)...), settingsConcerns(c)...)
	}
	return append(concerns, testConcerns(suites)...)
}

// Alters reports whether changes to files of code have made a gate another check than it was: they have changed what it
// runs, a runner's settings, or a test that shares its file with the code.
func Alters(changes []Change, g loop.Gate) bool {
	return slices.ContainsFunc(changes, func(c Change) bool {
		if DefinesGates(c.Path) {
			before := gate.Definitions(fstest.MapFS{c.Path: {Data: c.Before}}, []loop.Gate{g})
			after := gate.Definitions(fstest.MapFS{c.Path: {Data: c.After}}, []loop.Gate{g})
			if !maps.Equal(before, after) {
				return true
			}
		}
		return len(settingsConcerns(c)) > 0 || len(editedTests(c)) > 0
	})
}

// editedTests names the tests of a file that were there before a change, and that it has rewritten or removed.
func editedTests(c Change) []string {
	lang := languageOf(c.Path)
	if lang == nil {
		return nil
	}
	after := lang().read(c.Path, textfile.Plain(c.After))
	var names []string
	for _, was := range lang().read(c.Path, textfile.Plain(c.Before)).tests {
		isSame := func(now *test) bool { return now.name == was.name && slices.Equal(now.body, was.body) }
		if !slices.ContainsFunc(after.tests, isSame) {
			names = append(names, was.name)
		}
	}
	return names
}

func squeeze(text string) string { return strings.Join(strings.Fields(text), " ") }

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
