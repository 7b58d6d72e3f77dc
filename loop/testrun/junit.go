package testrun

import (
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/joshdk/go-junit"
)

// JUnit is any test runner that writes JUnit XML files.
const JUnit Runner = "junit"

const (
	// maxMentioned limits how many paths of XML files are taken from a gate's output.
	maxMentioned = 100
	// maxFolders limits how many folders are searched for JUnit reports, and maxDepth limits how deep the search goes.
	maxFolders = 500
	maxDepth   = 3
)

// wordsOf splits a command or a line of output into words that may be paths.
func wordsOf(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \t\n\"'`=:;,()<>|&", r) })
}

func xmlPaths(text string) (paths []string) {
	for _, word := range wordsOf(text) {
		if strings.HasSuffix(word, ".xml") && len(word) < maxNameSize && len(paths) < maxMentioned {
			paths = append(paths, strings.Clone(path.Clean(word)))
		}
	}
	return paths
}

// addJUnitReports finds the JUnit XML reports that a gate has written, and adds their tests to the collector. The
// parameter `mentioned` holds the XML files that the gate's output has named.
//
// If ralph has already read test results from the gate's output, the XML reports probably repeat them. They are then
// used only to detect missed failures. The reports of Maven and Gradle are always added, because ralph does not parse
// the output of those programs.
func addJUnitReports(c *collector, gate Gate, mentioned []string) {
	search := junitSearch{fsys: gate.Files}
	search.module(".", 0)
	named := append(xmlPaths(c.relative(gate.Text)), mentioned...)
	others := slices.DeleteFunc(append(search.others, named...), func(file string) bool {
		return slices.Contains(search.buildReports, file)
	})

	switch reports, found := readReports(gate, others); {
	case !found:
	case !c.hasRuns:
		c.add(reports)
	case reports.failed > results(c.sum.Tests).count(Failed, Unbuilt)+c.sum.Skipped:
		c.add(run{incomplete: true})
	}
	if reports, found := readReports(gate, search.buildReports); found {
		c.add(reports)
	}
}

// readReports reads JUnit files, and returns all their results as one run. The result `found` is false if none of the
// files is a report that the gate has written.
func readReports(gate Gate, files []string) (all run, found bool) {
	all = run{runner: JUnit, counted: true}
	slices.Sort(files)
	for _, file := range slices.Compact(files) {
		if !isWrittenBy(gate, file) {
			continue
		}
		text := readFile(gate.Files, file)
		if !strings.Contains(text, "<testsuite") {
			all.incomplete = all.incomplete || text == ""
			continue
		}
		found = true

		// <testsuites> is renamed to <testsuite>, because the JUnit library overlooks tests that are directly inside
		// <testsuites>. node:test puts some tests there.
		text = strings.NewReplacer("<testsuites", "<testsuite", "</testsuites", "</testsuite").Replace(text)
		suites, err := junit.Ingest([]byte(text))
		all.incomplete = all.incomplete || err != nil
		for _, suite := range suites {
			addSuite(&all, suite, "")
		}
	}
	all.ran = all.passed + all.failed - all.tests.count(Unbuilt)
	return all, found
}

// isWrittenBy reports whether a file has been modified since the gate started.
func isWrittenBy(gate Gate, file string) bool {
	info, err := fs.Stat(gate.Files, file)
	if err != nil {
		return false
	}
	started := gate.Started
	if info.ModTime().Nanosecond() == 0 {
		// The start time is rounded down, because some file systems store times only in whole seconds.
		started = started.Truncate(time.Second)
	}
	return !info.ModTime().Before(started)
}

// addSuite adds the tests of a JUnit suite and its nested suites to r. Each test's name is prefixed with its class
// name. If the class name is empty or just "test", the prefix is `groups` instead, which holds the names of the
// enclosing suites.
func addSuite(r *run, suite junit.Suite, groups string) {
	for _, test := range suite.Tests {
		name := test.Classname + groupSeparator + test.Name
		place := test.Classname
		switch test.Classname {
		case "", "test":
			name, place = groups+test.Name, ""
		case test.Name:
			name = test.Name
		}

		outcome := Failed
		switch {
		case test.Status == junit.StatusPassed:
			outcome = Passed
		case test.Status == junit.StatusSkipped:
			outcome = Skipped
		case test.Message == "collection failure", name == test.Name && isScript(name):
			outcome = Unbuilt
			name, place = test.Name, test.Name
		}
		if file := test.Properties["file"]; file != "" {
			place = file
		}
		r.tests.add(name, place, outcome)
		r.tally(outcome)
	}
	for _, inner := range suite.Suites {
		addSuite(r, inner, shorten(groups+inner.Name)+groupSeparator)
	}
}
