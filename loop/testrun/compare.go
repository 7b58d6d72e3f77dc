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
	// file was not built before does not.
	Broken []string `json:"broken,omitempty"`
	// Gone tests passed, and are now skipped, or absent although their file was built.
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
			hidden := !known && is.Outcome != Unbuilt && was.hides(is.Test)
			if old.passed > 0 || before.NamesFailures && !hidden && !was.hidesAll(is.Runner) {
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
		if !known && now.hides(old.Test) {
			continue
		}
		unnamedPass := after.NamesFailures && !after.NamesPasses && is.skipped <= old.skipped && is.red < old.red
		if unnamedPass && (old.Outcome != Unbuilt || !now.failsIn(old.Test)) {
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

type place struct {
	runner Runner
	name   string
}

// An index has the results of a run by name.
type index struct {
	byName map[string]namesakes
	// unbuilt and failing hold the places with such a result, and troubled the runners with any unbuilt one.
	unbuilt, failing map[place]bool
	troubled         map[Runner]int
}

func indexOf(report Report) index {
	x := index{
		byName:  make(map[string]namesakes, len(report.Tests)),
		unbuilt: map[place]bool{}, failing: map[place]bool{}, troubled: map[Runner]int{},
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
			x.failing[place{test.Runner, test.Place}] = true
			x.failing[place{test.Runner, ""}] = true
		case Unbuilt:
			same.red = 1
			x.unbuilt[place{test.Runner, test.Place}] = true
			x.troubled[test.Runner]++
		}
		x.byName[test.Name] = same
	}
	return x
}

// hidesAll reports whether a runner built nothing at all.
func (x index) hidesAll(runner Runner) bool { return x.unbuilt[place{runner, ""}] }

// hides reports whether a test may be absent from the run because its file was not built.
func (x index) hides(test Test) bool {
	if test.Place == "" {
		return x.troubled[test.Runner] > 0
	}
	return x.hidesAll(test.Runner) || x.unbuilt[place{test.Runner, test.Place}]
}

// hidesUntil reports whether a test may be in a file that was not built in this run, and is in the later one.
func (x index) hidesUntil(later index, test Test) bool {
	return x.hides(test) && (test.Place != "" || x.troubled[test.Runner] > later.troubled[test.Runner])
}

func (x index) failsIn(file Test) bool { return x.failing[place{file.Runner, file.Place}] }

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
