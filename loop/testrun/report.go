package testrun

import (
	"maps"
	"slices"
)

// An Outcome is the result of a test.
type Outcome string

// These are the outcomes that a test can have.
const (
	Passed  Outcome = "passed"
	Failed  Outcome = "failed"
	Skipped Outcome = "skipped"
	// Unbuilt is the outcome of a file or package that did not compile, import or load, so that its tests never ran.
	Unbuilt Outcome = "unbuilt"
)

func (o Outcome) isFailure() bool { return o == Failed || o == Unbuilt }

// A Runner is a program that runs tests, or an output format that several such programs write. The constant for each
// test runner is declared next to its parser.
type Runner string

// A Test is one result. Two tests of a run may have the same name.
type Test struct {
	// Name identifies the test from one run to the next. It does not depend on the checkout's folder, timings, order,
	// line numbers or other files.
	Name string `json:"name"`
	// Place is the test's file or package, if the test runner prints it. An Unbuilt result with no place means that
	// none of that test runner's tests could be built.
	Place   string  `json:"place,omitempty"`
	Outcome Outcome `json:"outcome"`
	Runner  Runner  `json:"runner,omitempty"`
}

// A Report holds what the test runners in one run of a gate have printed. The zero value means that nothing is known.
type Report struct {
	Tests []Test `json:"tests,omitempty"`
	// Ran counts the tests that passed or failed. It is nil unless the output gives a number, or says that none ran.
	Ran     *int `json:"ran,omitempty"`
	Skipped int  `json:"skipped,omitempty"`
	// NamesPasses reports that Tests includes every test that passed.
	NamesPasses bool `json:"names_passes,omitempty"`
	// NamesFailures reports that a test runner was recognised, and that Tests includes every failure that the test
	// runner counted. The gate may still fail for another reason, such as a linter that it also runs.
	NamesFailures bool `json:"names_failures,omitempty"`
	// Runners lists the test runners whose output was recognised.
	Runners []Runner `json:"runners,omitempty"`
	// Stopped lists the files, packages or groups in which a test runner gave up after a failure or a crash. A test
	// that is missing from such a place may still exist.
	Stopped []Scope `json:"stopped,omitempty"`
}

// A Scope is a file, package or group of the tests of one test runner. In [Report.Stopped], a Scope with no Place
// stands for all the tests that the test runner did not reach.
type Scope struct {
	Runner Runner `json:"runner"`
	Place  string `json:"place,omitempty"`
}

// With returns the sorted names of the tests that have the given outcome, without duplicates. If a test failed together
// with one of its subtests, only the subtest is named.
func (r Report) With(o Outcome) []string {
	tests := map[string]Test{}
	for _, test := range r.Tests {
		if test.Outcome == o {
			tests[test.Name] = test
		}
	}
	if o == Failed {
		return innermostNames(tests)
	}
	return slices.Sorted(maps.Keys(tests))
}

// Failures returns the results that are Failed or Unbuilt.
func (r Report) Failures() []Test {
	var failures []Test
	for _, test := range r.Tests {
		if test.Outcome.isFailure() {
			failures = append(failures, test)
		}
	}
	return failures
}
