package testrun

import "io/fs"

// A Selection makes a gate run fewer tests, with its command unchanged.
type Selection struct {
	// Leave holds the case files to delete from the checkout for this run.
	Leave []string
	// Env is to be added to the gate's environment.
	Env []string
}

// Select narrows a gate to the concerned case files, as far as that is safe.
func Select(_ fs.FS, _, _ []string, _ string, _ []string) Selection { return Selection{} }

// FilesOf returns the case files that hold the tests. It reports false if one cannot be placed.
func FilesOf(_ []Test, _ []string) (files []string, ok bool) { return nil, false }

// Env returns the variables that make a gate's runners name every test.
func Env(_ string, _ []string) []string { return nil }
