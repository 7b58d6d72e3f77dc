package devcontainer

import (
	"path/filepath"
	"slices"
	"strings"

	"ralph/loop/realpath"

	"github.com/moby/patternmatcher"
)

// sourcePatterns returns the value of [Service.BuiltFrom] for a service of the project.
func (s Service) sourcePatterns(project string) []string {
	if s.Build == nil || len(s.Build.sources) == 0 {
		return nil
	}
	var patterns []string
	add := func(sign, path string) {
		if _, holdsProject := realpath.Below(path, project); holdsProject {
			patterns = append(patterns, sign+"**")
		} else if name, isInside := realpath.Below(project, path); isInside {
			patterns = append(patterns, sign+name)
		}
	}
	for _, source := range s.Build.sources {
		add("", filepath.Join(s.Build.dir, source))
	}
	for _, line := range s.Build.ignore {
		if pattern, isException := strings.CutPrefix(line, "!"); isException {
			add("", filepath.Join(s.Build.dir, pattern))
		} else {
			add("!", filepath.Join(s.Build.dir, pattern))
		}
	}
	for _, current := range s.Copies {
		add("!", filepath.Join(project, current.Source))
	}
	return patterns
}

// OnlyInImage returns those of the given files that were built into the service's image and are not copied in afresh.
// The service does not see later edits to them. The files are slash-separated paths from the project's root.
func (s Service) OnlyInImage(files []string) []string {
	matcher, err := patternmatcher.New(s.BuiltFrom)
	if err != nil {
		// A pattern in BuiltFrom is invalid. To be safe, every file is assumed to be built into the image.
		return files
	}
	return slices.DeleteFunc(slices.Clone(files), func(name string) bool {
		matches, err := matcher.MatchesOrParentMatches(name)
		return err == nil && !matches
	})
}
