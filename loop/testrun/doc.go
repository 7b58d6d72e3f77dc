// Package testrun reads the output of test runners, and reports the result of each test by name. It also knows which
// files are tests, and how to make a gate run only some of them. The package never starts a program.
//
// A [Reader] gives the lines of a gate's output to one parser for each test runner. When a parser reaches its test
// runner's summary, it adds what it has found to a shared collector, which builds the [Report].
//
// # Adding a test runner
//
// A new test runner is one file in this package and one line in the table in runners.go. The file declares a [Runner]
// constant and a type that implements the parser interface. vitest.go is a short example. Add a sample of the test
// runner's output to testdata/recorded, and the project that produced the output to testdata/projects.
package testrun
