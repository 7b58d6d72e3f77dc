package testrun

import (
	"maps"
	"path"
	"slices"
	"strings"
)

// FilesOf returns the test files that contain the failed tests, so that only those files need to run again. It chooses
// among the [Case] files in `judging`, whose paths are relative to the gate's folder. If several files may contain a
// test, it returns all of them. It reports false if `failed` is empty, or if it finds no file for one of the tests.
func FilesOf(failed []Test, judging []string) (files []string, ok bool) {
	cases := slices.DeleteFunc(slices.Clone(judging), func(file string) bool { return !IsCase(file) })
	byName := map[string]Test{}
	for _, test := range failed {
		byName[test.Name] = test
	}
	innermost := setOf(innermostNames(byName))

	found := map[string]bool{}
	placed := map[Scope]bool{}
	for _, test := range failed {
		if !innermost[test.Name] || placed[scopeOf(test)] {
			continue
		}
		holders := filesHolding(test, cases)
		if len(holders) == 0 {
			return nil, false
		}
		placed[scopeOf(test)] = true
		maps.Copy(found, setOf(holders))
	}
	return slices.Sorted(maps.Keys(found)), len(found) > 0
}

func setOf(names []string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}

// filesHolding returns those of the test files in `cases` that may contain the given test. It compares only the ends of
// paths, because a gate may change to another folder before it calls a test runner.
func filesHolding(test Test, cases []string) []string {
	where := func(holds func(file string) bool) []string {
		return slices.DeleteFunc(slices.Clone(cases), func(file string) bool { return !holds(file) })
	}
	place := path.Clean(strings.ReplaceAll(test.Place, `\`, "/"))
	switch {
	case test.Place == "":
		return nil
	case test.Runner == Go:
		return where(func(file string) bool {
			if strings.HasPrefix(test.Place, ".") {
				return isGo(file) && path.Dir(file) == place
			}
			return isGo(file) && endsWith(place, path.Dir(file))
		})
	}
	files := where(func(file string) bool { return endsWith(file, place) })
	if len(files) > 0 || test.Runner != Unittest && test.Runner != JUnit {
		return files
	}

	// unittest and JUnit give a dotted module or class name instead of a file, so that name is turned into a path.
	class, _, _ := strings.Cut(place, "$")
	module := strings.ReplaceAll(class, ".", "/")
	files = where(func(file string) bool { return endsWith(withoutExt(file), module) })
	if len(files) > 0 || test.Runner != JUnit {
		return files
	}
	// No file has matched, so the search is repeated without the last part of the dotted name. pytest's JUnit reports
	// append the name of the class to the name of its module.
	return where(func(file string) bool { return endsWith(file, path.Dir(module)+".py") })
}
