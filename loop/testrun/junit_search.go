package testrun

import (
	"io/fs"
	"path"
	"slices"
)

// A junitSearch looks for XML files in the folders where test runners put their reports.
type junitSearch struct {
	fsys fs.FS
	// buildReports holds the files in the report folders of Maven and Gradle. The field `others` holds all other XML
	// files that were found.
	buildReports, others []string
	// listed counts the folders that have been listed.
	listed int
}

func (s *junitSearch) list(dir string) []fs.DirEntry {
	s.listed++
	if s.listed > maxFolders {
		return nil
	}
	entries, _ := fs.ReadDir(s.fsys, dir)
	return entries
}

// module searches a folder for reports, and then the folders below it that may be modules of a Maven or Gradle build.
func (s *junitSearch) module(dir string, depth int) {
	entries := s.list(dir)
	isModule := slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		return hasPrefix(entry.Name(), "pom.xml", "build.gradle", "settings.gradle")
	})
	reports := []string{"reports", "test-reports", "test-results", "test_results", "junit"}
	for _, entry := range entries {
		name := entry.Name()
		file := path.Join(dir, name)
		switch {
		case !entry.IsDir():
			if depth == 0 && path.Ext(name) == ".xml" {
				s.others = append(s.others, file)
			}
		case depth == 0 && slices.Contains(reports, name):
			s.others = s.walk(s.others, file, 0)
		case name == "target":
			s.buildReports = s.walk(s.buildReports, file+"/surefire-reports", maxDepth)
			s.buildReports = s.walk(s.buildReports, file+"/failsafe-reports", maxDepth)
		case name == "build":
			s.buildReports = s.walk(s.buildReports, file+"/test-results", 0)
		case (isModule || depth == 1) && depth < maxDepth && name != "src" && name != "node_modules" && name[0] != '.':
			s.module(file, depth+1)
		}
	}
}

// walk appends the XML files in and below `dir` to `files`. It enters subfolders only while `depth` is less than
// maxDepth.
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
