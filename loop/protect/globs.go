// Package protect keeps the files that an agent may not freely change: the protected files, the task list and the
// progress file. It holds a trusted copy of each, puts those copies into workspaces, and undoes illegal edits.
package protect

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"ralph/loop"
	"ralph/loop/folder"
	"ralph/loop/store"
)

// globs are the patterns of the protected files. They have the syntax of a .gitignore.
type globs []glob

type glob struct {
	pattern string
	// isNegated says that the pattern began with "!", and so takes the protection off the files that it matches.
	isNegated bool
}

func parseGlobs(patterns []string) globs {
	all := make(globs, len(patterns))
	for i, pattern := range patterns {
		pattern, all[i].isNegated = strings.CutPrefix(pattern, "!")
		pattern = strings.TrimSuffix(pattern, "/")
		if !strings.Contains(pattern, "/") {
			pattern = "**/" + pattern
		}
		all[i].pattern = strings.TrimPrefix(path.Clean(pattern), "/")
	}
	return all
}

// Exactly returns a pattern that matches one path of the project and no other.
func Exactly(name string) string {
	return "/" + strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `{`, `\{`).Replace(name)
}

// Matcher returns a function that reports whether the contract protects a file. That function takes the file's
// slash-separated path in the project.
func Matcher(contract loop.Contract) func(name string) bool {
	return parseGlobs(contract.Protect).match
}

// Globs returns a function that reports whether a file's path matches the given patterns, which have the syntax of
// .gitignore.
func Globs(patterns []string) func(name string) bool { return parseGlobs(patterns).match }

func (all globs) match(name string) bool {
	for _, g := range slices.Backward(all) {
		if doublestar.MatchUnvalidated(g.pattern, name) || doublestar.MatchUnvalidated(g.pattern+"/**", name) {
			return !g.isNegated
		}
	}
	return false
}

// unprotectable names the folders that tools write into. The search for protected files skips them.
var unprotectable = []string{".git", "node_modules", "__pycache__", ".pytest_cache", ".venv"}

// find lists the protected files that exist in the folder `root`. Patterns with wildcards need a slow search, so they
// are used only if `search` is true.
func (all globs) find(root folder.Folder, search bool) []string {
	var found, searched []string
	for _, g := range all {
		start := g.pattern
		if strings.ContainsAny(start, `*?[{\`) {
			start, _ = doublestar.SplitPattern(start)
		}
		if g.isNegated || !search && start != g.pattern || slices.Contains(searched, start) {
			continue
		}
		searched = append(searched, start)
		info, err := root.Lstat(start)
		if err != nil {
			continue
		}
		if !info.IsDir() {
			found = append(found, start)
			continue
		}
		_ = fs.WalkDir(root, start, func(name string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
			case name == store.RunsDir, name != start && entry.IsDir() && slices.Contains(unprotectable, entry.Name()):
				return fs.SkipDir
			case !entry.IsDir() && name != ".git" && !store.IsOwnFile(name):
				found = append(found, name)
			}
			return nil //nolint:nilerr // a pinned file in a folder that cannot be read is still checked by name
		})
	}
	slices.Sort(found)
	return slices.DeleteFunc(slices.Compact(found), func(name string) bool { return !all.match(name) })
}
