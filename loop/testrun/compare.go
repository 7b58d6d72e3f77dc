package testrun

import (
	"maps"
	"slices"
	"strings"
)

// A Difference names the tests whose outcome differs between two runs. Each list is sorted.
// A test that is fixed or broken along with one of its subtests is named only by the subtest,
// and subtests that are gone with their parent only by the parent.
type Difference struct {
	// Fixed tests failed or were not built, and now pass. Where passes are not named, they are no longer
	// among the failures, which is also true of a test that was deleted: only the counts tell these apart.
	Fixed []string `json:"fixed,omitempty"`
	// Broken tests fail or are not built, and were not so before. A new test counts. One whose
	// file was not built before does not, nor one that the earlier run stopped short of.
	Broken []string `json:"broken,omitempty"`
	// Gone tests passed, and are now skipped, or absent although their file was built and the run came to it.
	Gone []string `json:"gone,omitempty"`
}

// Compare says what changed from one run to the next. It names only what the reports show:
// unless the earlier one names its failures, a test is Broken only if it is known to have passed.
func Compare(before, after Report) Difference {
	was, now := indexOf(before), indexOf(after)
	fixed, broken, gone := map[string]Test{}, map[string]Test{}, map[string]Test{}
	for name, is := range now.byName {
		old, known := was.byName[name]
		switch {
		case is.red > old.red:
			if old.passed > 0 || before.NamesFailures && (known || !was.excuses(is.Test)) {
				broken[name] = is.Test
			}
		case is.red < old.red && is.passed > old.passed:
			fixed[name] = is.Test
		case !known && is.passed > 0 && was.hidesUntil(now, is.Test):
			fixed[name] = is.Test
		}
	}
	for name, old := range was.byName {
		is, known := now.byName[name]
		if !known && (now.hides(old.Test) || now.missed(old.Test)) {
			continue
		}
		unnamedPass := after.NamesFailures && !after.NamesPasses && is.skipped <= old.skipped && is.red < old.red
		if unnamedPass && (old.Outcome != Unbuilt || !now.failing[scopeOf(old.Test)]) {
			fixed[name] = old.Test
		}
		lost := old.passed - is.passed - max(is.red-old.red, 0)
		if before.NamesPasses && after.NamesPasses && lost > 0 {
			gone[name] = old.Test
		}
	}
	return Difference{Fixed: leaves(fixed), Broken: leaves(broken), Gone: tops(gone)}
}

// namesakes are the results of one run that share a name.
type namesakes struct {
	Test
	passed, red, skipped int
}

// An index has the results of a run by name and by place.
type index struct {
	byName  map[string]namesakes
	runners []Runner
	// reached has the places with any result. Failing also has the runner of each, with no place.
	reached, failing, unbuilt, stopped map[Scope]bool
	// troubled counts the Unbuilt results of each runner.
	troubled map[Runner]int
}

func scopeOf(test Test) Scope { return Scope{test.Runner, test.Place} }

func indexOf(report Report) index {
	x := index{
		byName: make(map[string]namesakes, len(report.Tests)), runners: report.Runners, troubled: map[Runner]int{},
		reached: map[Scope]bool{}, failing: map[Scope]bool{}, unbuilt: map[Scope]bool{}, stopped: map[Scope]bool{},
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
			same.red++
			x.failing[scopeOf(test)] = true
			x.failing[Scope{Runner: test.Runner}] = true
		case Unbuilt:
			same.red = 1
			x.unbuilt[scopeOf(test)] = true
			x.troubled[test.Runner]++
		}
		x.byName[test.Name] = same
		x.reached[scopeOf(test)] = test.Place != ""
	}
	return x
}

// excuses reports whether a result that the run lacks could have been red in it, unseen.
// Every file is loaded before a runner can stop early, so one that is not built is never missed for that.
func (x index) excuses(test Test) bool {
	if test.Outcome == Unbuilt {
		return x.unbuilt[Scope{Runner: test.Runner}] || x.neverRan(test.Runner)
	}
	return x.hides(test) || x.missed(test)
}

// hides reports whether a test may be absent from the run because its file was not built.
func (x index) hides(test Test) bool {
	if test.Place == "" {
		return x.troubled[test.Runner] > 0
	}
	return x.unbuilt[Scope{Runner: test.Runner}] || within(test, x.unbuilt)
}

// hidesUntil reports whether a test may be in a file that was not built in this run, and is in the later one.
func (x index) hidesUntil(later index, test Test) bool {
	return x.hides(test) && (test.Place != "" || x.troubled[test.Runner] > later.troubled[test.Runner])
}

// missed reports whether the run may have ended before it came to a test.
func (x index) missed(test Test) bool {
	return x.neverRan(test.Runner) || within(test, x.stopped) ||
		x.stopped[Scope{Runner: test.Runner}] && !x.reached[scopeOf(test)]
}

// neverRan reports whether the gate seems to have ended at another runner's failure, as in "a && b".
func (x index) neverRan(runner Runner) bool {
	return len(x.runners) > 0 && !slices.Contains(x.runners, runner) && len(x.failing)+len(x.unbuilt) > 0
}

// within reports whether one of the scopes has a test: its place, one of its groups, or a Python package above it.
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

// parents returns the names of the tests that a test is a part of.
func parents(test Test) []string {
	separator, start := nesting, 0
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

// leaves returns the names of the tests that have no subtest among them.
func leaves(tests map[string]Test) []string {
	kept := maps.Clone(tests)
	for _, test := range tests {
		for _, parent := range parents(test) {
			delete(kept, parent)
		}
	}
	return slices.Sorted(maps.Keys(kept))
}

// tops returns the names of the tests that have no parent among them.
func tops(tests map[string]Test) []string {
	var names []string
	for name, test := range tests {
		if !slices.ContainsFunc(parents(test), func(parent string) bool { return tests[parent].Name != "" }) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
