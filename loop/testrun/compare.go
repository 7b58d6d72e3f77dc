package testrun

import (
	"maps"
	"slices"
	"strings"
)

// A Difference names the tests whose outcome differs between two runs of a gate. Each list is sorted. If a test is
// fixed or broken together with a subtest, only the subtest is named. If a test is gone together with its subtests,
// only the parent test is named.
type Difference struct {
	// Fixed holds the tests that failed or were not built in the earlier run, and pass in the later run. If the later
	// run names only its failures, any test that is not among them counts as passing. A deleted test then looks fixed
	// too, and only the lower number of tests reveals it.
	Fixed []string `json:"fixed,omitempty"`
	// Broken holds the tests that fail or do not build in the later run, but did not do so in the earlier run. That
	// includes a new test that fails, but not a test that the earlier run could not build or did not reach.
	Broken []string `json:"broken,omitempty"`
	// Gone holds the tests that passed in the earlier run, and are skipped or missing in the later run. A missing test
	// is left out if its file was not built, or if the run stopped before it. Gone is empty unless both runs name all
	// their passing tests.
	Gone []string `json:"gone,omitempty"`
}

// Compare finds the tests whose outcome has changed from one run to the next. It names only what the reports prove. For
// example, if the earlier report does not name all its failures, a test is Broken only if it is known to have passed.
func Compare(before, after Report) Difference {
	was := indexOf(before)
	now := indexOf(after)
	fixed, broken, gone := map[string]Test{}, map[string]Test{}, map[string]Test{}

	for name, is := range now.byName {
		old, known := was.byName[name]
		switch {
		case is.failed > old.failed:
			if old.passed > 0 || before.NamesFailures && (known || !was.mayHaveFailedUnseen(is.Test)) {
				broken[name] = is.Test
			}
		case is.failed < old.failed && is.passed > old.passed:
			fixed[name] = is.Test
		case !known && is.passed > 0 && was.isInRepairedFile(now, is.Test):
			fixed[name] = is.Test
		}
	}

	for name, old := range was.byName {
		is, known := now.byName[name]
		if !known && (now.isInUnbuiltFile(old.Test) || now.stoppedBefore(old.Test)) {
			continue
		}
		namesOnlyFailures := after.NamesFailures && !after.NamesPasses
		unnamedPass := namesOnlyFailures && is.skipped <= old.skipped && is.failed < old.failed
		if unnamedPass && (old.Outcome != Unbuilt || !now.failing[scopeOf(old.Test)]) {
			fixed[name] = old.Test
		}
		lostPasses := old.passed - is.passed - max(is.failed-old.failed, 0)
		if before.NamesPasses && after.NamesPasses && lostPasses > 0 {
			gone[name] = old.Test
		}
	}
	return Difference{Fixed: innermostNames(fixed), Broken: innermostNames(broken), Gone: outermostNames(gone)}
}

// sameName counts the results of one run that have the same name. The embedded Test is the last of those results.
type sameName struct {
	Test
	passed, failed, skipped int
}

// An index holds the results of a run by test name, and by the file or package that the tests are in.
type index struct {
	byName  map[string]sameName
	runners []Runner
	// reached holds the files and packages that have any result.
	reached map[Scope]bool
	// failing holds the files and packages that have a failed test. It also has an entry with an empty Place for each
	// test runner that has reported any failed test.
	failing map[Scope]bool
	// unbuilt holds the files and packages that did not build. stopped holds those in which a test runner gave up
	// early.
	unbuilt, stopped map[Scope]bool
	// unbuiltCount holds the number of Unbuilt results of each test runner.
	unbuiltCount map[Runner]int
}

func scopeOf(test Test) Scope { return Scope{test.Runner, test.Place} }

func indexOf(report Report) index {
	x := index{
		byName:       make(map[string]sameName, len(report.Tests)),
		runners:      report.Runners,
		reached:      map[Scope]bool{},
		failing:      map[Scope]bool{},
		unbuilt:      map[Scope]bool{},
		stopped:      map[Scope]bool{},
		unbuiltCount: map[Runner]int{},
	}
	for _, scope := range report.Stopped {
		x.stopped[scope] = true
	}
	for _, test := range report.Tests {
		same := x.byName[test.Name]
		same.Test = test
		switch test.Outcome {
		case Passed:
			same.passed++
		case Skipped:
			same.skipped++
		case Failed:
			same.failed++
			x.failing[scopeOf(test)] = true
			x.failing[Scope{Runner: test.Runner}] = true
		case Unbuilt:
			same.failed = 1
			x.unbuilt[scopeOf(test)] = true
			x.unbuiltCount[test.Runner]++
		}
		x.byName[test.Name] = same
		x.reached[scopeOf(test)] = test.Place != ""
	}
	return x
}

// mayHaveFailedUnseen reports whether the run x, which has no result for the given test, could have missed a failure of
// that test. That is possible if the test was not built, or if the run stopped before it. Stopping early cannot hide a
// build failure, because a test runner loads all its files first.
func (x index) mayHaveFailedUnseen(test Test) bool {
	if test.Outcome == Unbuilt {
		return x.unbuilt[Scope{Runner: test.Runner}] || x.neverRan(test.Runner)
	}
	return x.isInUnbuiltFile(test) || x.stoppedBefore(test)
}

// isInUnbuiltFile reports whether a test may be missing from the run because its file was not built.
func (x index) isInUnbuiltFile(test Test) bool {
	if test.Place == "" {
		return x.unbuiltCount[test.Runner] > 0
	}
	return x.unbuilt[Scope{Runner: test.Runner}] || within(test, x.unbuilt)
}

// isInRepairedFile reports whether a test may be in a file that failed to build in the earlier run x, but builds in the
// run `later`. If the test's file is unknown, that requires `later` to have fewer build failures than x.
func (x index) isInRepairedFile(later index, test Test) bool {
	return x.isInUnbuiltFile(test) &&
		(test.Place != "" || x.unbuiltCount[test.Runner] > later.unbuiltCount[test.Runner])
}

// stoppedBefore reports whether the run may have ended before it reached a test.
func (x index) stoppedBefore(test Test) bool {
	return x.neverRan(test.Runner) || within(test, x.stopped) ||
		x.stopped[Scope{Runner: test.Runner}] && !x.reached[scopeOf(test)]
}

// neverRan reports whether the gate seems to have ended before it started the given test runner, because another test
// runner failed first. That happens in a command such as "go test && npm test".
func (x index) neverRan(runner Runner) bool {
	return len(x.runners) > 0 && !slices.Contains(x.runners, runner) && len(x.failing)+len(x.unbuilt) > 0
}

// within reports whether a test is in one of the scopes. A scope may be the test's file or package, a group that
// contains the test, or a Python or Java package or folder that contains the test's file.
func within(test Test, scopes map[Scope]bool) bool {
	if len(scopes) == 0 {
		return false
	}
	places := append(parents(test), test.Place)
	if test.Runner == Pytest || test.Runner == Unittest || test.Runner == JUnit {
		for i, c := range test.Place {
			if c == '/' || c == '.' {
				places = append(places, test.Place[:i], test.Place[i+1:])
			}
		}
	}
	has := func(place string) bool { return place != "" && scopes[Scope{test.Runner, place}] }
	return slices.ContainsFunc(places, has)
}

// parents returns the names of the groups and tests that contain a test, innermost first.
func parents(test Test) []string {
	separator, start := groupSeparator, 0
	if test.Runner == Go {
		separator, start = "/", strings.LastIndexByte(test.Name, ' ')+1
	}
	var names []string
	for name := test.Name; ; {
		end := strings.LastIndex(name, separator)
		if end <= start {
			return names
		}
		name = name[:end]
		names = append(names, name)
	}
}

// innermostNames returns the sorted names of the tests, without any test that has one of its subtests in the map.
func innermostNames(tests map[string]Test) []string {
	kept := maps.Clone(tests)
	for _, test := range tests {
		for _, parent := range parents(test) {
			delete(kept, parent)
		}
	}
	return slices.Sorted(maps.Keys(kept))
}

// outermostNames returns the sorted names of the tests, without any test that has one of its parents in the map.
func outermostNames(tests map[string]Test) []string {
	var names []string
	for name, test := range tests {
		if !slices.ContainsFunc(parents(test), func(parent string) bool { return tests[parent].Name != "" }) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
