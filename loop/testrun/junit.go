package testrun

import (
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/joshdk/go-junit"
)

const (
	// maxFileSize bounds a file that is read, maxMentioned the paths that are taken from the output,
	// and maxFolders the folders that are listed.
	maxFileSize  = 16 << 20
	maxMentioned = 100
	maxFolders   = 500
	maxDepth     = 3
)

// readFile returns the text of a regular file, or nothing if it is missing or too large.
func readFile(fsys fs.FS, name string) string {
	if fsys == nil {
		return ""
	}
	if info, err := fs.Stat(fsys, name); err != nil || !info.Mode().IsRegular() || info.Size() > maxFileSize {
		return ""
	}
	file, err := fsys.Open(name)
	if err != nil {
		return ""
	}
	defer file.Close()
	data, _ := io.ReadAll(io.LimitReader(file, maxFileSize))
	return string(data)
}

// wordsOf splits a command or a line of output into what may be paths.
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

// readJUnit adds the reports that the gate wrote. Where the output has named a runner, a report most likely
// repeats its tests, and only serves as a check. Maven's and Gradle's always count, since their output is not read.
func (r *Reader) readJUnit() {
	search := junitSearch{fsys: r.gate.Files}
	search.module(".", 0)
	named := append(xmlPaths(r.total.relative(r.gate.Text)), r.mentioned...)
	others := slices.DeleteFunc(append(search.others, named...), func(file string) bool {
		return slices.Contains(search.built, file)
	})
	switch files, ok := r.readReports(others); {
	case !ok:
	case !r.total.any:
		r.total.add(files)
	case files.failed > results(r.total.sum.Tests).count(Failed, Unbuilt)+r.total.sum.Skipped:
		r.total.add(run{lost: true})
	}
	if files, ok := r.readReports(search.built); ok {
		r.total.add(files)
	}
}

// readReports reports false if none of the files is a JUnit report of this run.
func (r *Reader) readReports(files []string) (all run, ok bool) {
	all = run{runner: JUnit, counted: true}
	slices.Sort(files)
	for _, file := range slices.Compact(files) {
		if !r.isNew(file) {
			continue
		}
		text := readFile(r.gate.Files, file)
		if !strings.Contains(text, "<testsuite") {
			all.lost = all.lost || text == ""
			continue
		}
		// The library overlooks a test that is directly in <testsuites>, where node:test puts some.
		suites, err := junit.Ingest([]byte(strings.NewReplacer(
			"<testsuites", "<testsuite", "</testsuites", "</testsuite").Replace(text)))
		all.lost, ok = all.lost || err != nil, true
		for _, suite := range suites {
			addSuite(&all, suite, "")
		}
	}
	all.ran = all.passed + all.failed - all.tests.count(Unbuilt)
	return all, ok
}

func (r *Reader) isNew(file string) bool {
	info, err := fs.Stat(r.gate.Files, file)
	if err != nil {
		return false
	}
	started := r.gate.Started
	if info.ModTime().Nanosecond() == 0 {
		// Some file systems keep whole seconds.
		started = started.Truncate(time.Second)
	}
	return !info.ModTime().Before(started)
}

// addSuite names a test by its class, or by the suites that it is in if the class says nothing.
func addSuite(r *run, suite junit.Suite, groups string) {
	for _, test := range suite.Tests {
		name, place := test.Classname+nesting+test.Name, test.Classname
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
			outcome, name, place = Unbuilt, test.Name, test.Name
		}
		if file := test.Properties["file"]; file != "" {
			place = file
		}
		r.tests.add(name, place, outcome)
		r.tally(outcome)
	}
	for _, inner := range suite.Suites {
		addSuite(r, inner, shorten(groups+inner.Name)+nesting)
	}
}

// A junitSearch looks for XML files in the folders where runners put their reports.
type junitSearch struct {
	fsys fs.FS
	// built has the files of Maven and Gradle.
	built, others []string
	listed        int
}

func (s *junitSearch) list(dir string) []fs.DirEntry {
	if s.listed++; s.listed > maxFolders {
		return nil
	}
	entries, _ := fs.ReadDir(s.fsys, dir)
	return entries
}

// module searches the gate's folder, and below it the modules of a Maven or Gradle build.
func (s *junitSearch) module(dir string, depth int) {
	entries := s.list(dir)
	isModule := slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		return hasPrefix(entry.Name(), "pom.xml", "build.gradle", "settings.gradle")
	})
	reports := []string{"reports", "test-reports", "test-results", "test_results", "junit"}
	for _, entry := range entries {
		name, file := entry.Name(), path.Join(dir, entry.Name())
		switch {
		case !entry.IsDir():
			if depth == 0 && path.Ext(name) == ".xml" {
				s.others = append(s.others, file)
			}
		case depth == 0 && slices.Contains(reports, name):
			s.others = s.walk(s.others, file, 0)
		case name == "target":
			s.built = s.walk(s.built, file+"/surefire-reports", maxDepth)
			s.built = s.walk(s.built, file+"/failsafe-reports", maxDepth)
		case name == "build":
			s.built = s.walk(s.built, file+"/test-results", 0)
		case (isModule || depth == 1) && depth < maxDepth && name != "src" && name != "node_modules" && name[0] != '.':
			s.module(file, depth+1)
		}
	}
}

func (s *junitSearch) walk(files []string, dir string, depth int) []string {
	for _, entry := range s.list(dir) {
		file := path.Join(dir, entry.Name())
		if entry.IsDir() && depth < maxDepth {
			files = s.walk(files, file, depth+1)
		} else if path.Ext(file) == ".xml" {
			files = append(files, file)
		}
	}
	return files
}
