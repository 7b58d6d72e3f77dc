// Package testrun reads what test runners say, by test name. It also knows which
// files are tests, and how to make a gate run only some of them. It runs nothing.
package testrun

import (
	"maps"
	"slices"
)

// An Outcome is what became of a test.
type Outcome string

// The outcomes.
const (
	Passed  Outcome = "passed"
	Failed  Outcome = "failed"
	Skipped Outcome = "skipped"
	// Unbuilt is a file or package that did not compile, import or load, so that its tests never ran.
	Unbuilt Outcome = "unbuilt"
)

func (o Outcome) red() bool { return o == Failed || o == Unbuilt }

// A Runner is a program that runs tests, or a format that several of them write.
type Runner string

// The runners whose tests are read by name.
const (
	Go       Runner = "go"
	Pytest   Runner = "pytest"
	Unittest Runner = "unittest"
	Node     Runner = "node"
	Jest     Runner = "jest"
	Vitest   Runner = "vitest"
	Mocha    Runner = "mocha"
	Cargo    Runner = "cargo"
	TAP      Runner = "tap"
	Prove    Runner = "prove"
	JUnit    Runner = "junit"
)

// A Test is one result. Two tests of a run may have the same name.
type Test struct {
	// Name does not depend on the checkout's folder, on timings, order or line numbers, or on other files.
	Name string `json:"name"`
	// Place is the file or package, if the runner tells. An Unbuilt result without one stands for the whole run.
	Place   string  `json:"place,omitempty"`
	Outcome Outcome `json:"outcome"`
	Runner  Runner  `json:"runner,omitempty"`
}

// A Report is what the runners of one gate said. The zero value is a gate that is a black box.
type Report struct {
	Tests []Test `json:"tests,omitempty"`
	// Ran counts the tests that passed or failed. It is nil unless the output gives a number, or says that none ran.
	Ran     *int `json:"ran,omitempty"`
	Skipped int  `json:"skipped,omitempty"`
	// NamesPasses is set if Tests has every test that passed.
	NamesPasses bool `json:"names_passes,omitempty"`
	// NamesFailures is set if a runner was recognised, and Tests has every failure that it counted.
	// The gate may still be red for another reason, such as a linter that it also runs.
	NamesFailures bool `json:"names_failures,omitempty"`
	// Runners are those that were recognised.
	Runners []Runner `json:"runners,omitempty"`
	// Stopped says where a runner gave up after a failure or a crash, so that an absent test tells nothing.
	Stopped []Scope `json:"stopped,omitempty"`
}

// A Scope is a place or a group of a runner's tests. Without a Place it is all that the run did not get to.
type Scope struct {
	Runner Runner `json:"runner"`
	Place  string `json:"place,omitempty"`
}

// With returns the names of the tests with an outcome, sorted and each once.
// A test that failed along with one of its subtests is named only by the subtest.
func (r Report) With(o Outcome) []string {
	tests := map[string]Test{}
	for _, test := range r.Tests {
		if test.Outcome == o {
			tests[test.Name] = test
		}
	}
	if o == Failed {
		return leaves(tests)
	}
	return slices.Sorted(maps.Keys(tests))
}

// Failures returns the results that are Failed or Unbuilt.
func (r Report) Failures() []Test {
	var failures []Test
	for _, test := range r.Tests {
		if test.Outcome.red() {
			failures = append(failures, test)
		}
	}
	return failures
}
