// Package testrun reads what test runners say, by test name. It also knows which
// files are tests, and how to make a gate run only some of them. It runs nothing.
package testrun

import "slices"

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
}

// With returns the names of the tests with an outcome, sorted and each once.
func (r Report) With(o Outcome) []string {
	var names []string
	for _, test := range r.Tests {
		if test.Outcome == o {
			names = append(names, test.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Failures returns the results that are Failed or Unbuilt.
func (r Report) Failures() []Test {
	var failures []Test
	for _, test := range r.Tests {
		if test.Outcome == Failed || test.Outcome == Unbuilt {
			failures = append(failures, test)
		}
	}
	return failures
}
