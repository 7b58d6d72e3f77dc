package testrun

import (
	"maps"
	"path"
	"slices"
	"strings"
)

// FilesOf returns the case files that hold the tests, for a run of only those. It reports false if one cannot
// be placed. The paths of the judging files are from the gate's folder. Where several fit, it returns them all.
func FilesOf(failed []Test, judging []string) (files []string, ok bool) {
	cases := slices.DeleteFunc(slices.Clone(judging), func(file string) bool { return !IsCase(file) })
	byName := map[string]Test{}
	for _, test := range failed {
		byName[test.Name] = test
	}
	leaf := setOf(leaves(byName))
	found, placed := map[string]bool{}, map[Scope]bool{}
	for _, test := range failed {
		if !leaf[test.Name] || placed[scopeOf(test)] {
			continue
		}
		holders := holdersOf(test, cases)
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

// holdersOf matches the ends of paths, since a gate may change its folder before it calls a runner.
func holdersOf(test Test, cases []string) []string {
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
	// The place is a module, or a class that may have a name of its own within one.
	class, _, _ := strings.Cut(place, "$")
	module := strings.ReplaceAll(class, ".", "/")
	files = where(func(file string) bool { return endsWith(withoutExt(file), module) })
	if len(files) > 0 || test.Runner != JUnit {
		return files
	}
	return where(func(file string) bool { return endsWith(file, path.Dir(module)+".py") })
}

// endsWith reports whether the last elements of a path are those of end.
func endsWith(file, end string) bool { return file == end || strings.HasSuffix(file, "/"+end) }

func withoutExt(file string) string { return strings.TrimSuffix(file, path.Ext(file)) }

func isGo(file string) bool { return strings.HasSuffix(file, ".go") }
