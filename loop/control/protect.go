package control

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"ralph/loop"
	"ralph/loop/journal"
)

// globs are a contract's Protect patterns, which read as in a .gitignore.
type globs []glob

type glob struct {
	pattern string
	lifts   bool
}

func parseGlobs(patterns []string) globs {
	all := make(globs, len(patterns))
	for i, pattern := range patterns {
		pattern, all[i].lifts = strings.CutPrefix(pattern, "!")
		if pattern = strings.TrimSuffix(pattern, "/"); !strings.Contains(pattern, "/") {
			pattern = "**/" + pattern
		}
		all[i].pattern = strings.TrimPrefix(path.Clean(pattern), "/")
	}
	return all
}

// exactly is the pattern that matches one path of the project and no other.
func exactly(name string) string {
	return "/" + strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `{`, `\{`).Replace(name)
}

// Protects reports whether contract protects the file at name, a slash path in the project.
func Protects(contract loop.Contract, name string) bool {
	return parseGlobs(contract.Protect).match(name)
}

func (all globs) match(name string) bool {
	for _, g := range slices.Backward(all) {
		if doublestar.MatchUnvalidated(g.pattern, name) || doublestar.MatchUnvalidated(g.pattern+"/**", name) {
			return !g.lifts
		}
	}
	return false
}

// unprotectable are the folders that tools write into, whatever a glob says.
var unprotectable = []string{".git", "node_modules", "__pycache__", ".pytest_cache", ".venv"}

// find lists the protected files that exist. Unless deep, it passes over the globs that need a search.
func (all globs) find(root *os.Root, deep bool) []string {
	var found, searched []string
	for _, g := range all {
		start := g.pattern
		if strings.ContainsAny(start, `*?[{\`) {
			start, _ = doublestar.SplitPattern(start)
		}
		if g.lifts || !deep && start != g.pattern || slices.Contains(searched, start) {
			continue
		}
		searched = append(searched, start)
		if info, err := root.Lstat(start); err != nil {
			continue
		} else if !info.IsDir() {
			found = append(found, start)
			continue
		}
		_ = fs.WalkDir(root.FS(), start, func(name string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
			case name != start && slices.Contains(unprotectable, entry.Name()) && entry.IsDir(), name == runsDir:
				return fs.SkipDir
			case !entry.IsDir() && name != ".git" && !isOwnFile(name):
				found = append(found, name)
			}
			return nil //nolint:nilerr // a pinned file in a folder that cannot be read is still checked by name
		})
	}
	slices.Sort(found)
	return slices.DeleteFunc(slices.Compact(found), func(name string) bool { return !all.match(name) })
}

// pinProtected keeps a good copy of every protected file, and returns the copy's sum.
func (l *Loop) pinProtected(root *os.Root, contract loop.Contract, books bookkeeping) (string, error) {
	files, size := journal.Files{}, 0
	for _, name := range slices.DeleteFunc(parseGlobs(contract.Protect).find(root, true), books.holds) {
		file, err := readFile(root, name)
		if size += len(file.Data); size > maxPinned {
			err = fmt.Errorf("together they are over the limit of %d MiB", maxPinned>>20)
		}
		if err != nil {
			return "", fmt.Errorf("keep a copy of the protected files: %w; narrow --protect", err)
		}
		files[name] = file
	}
	return l.journal.Pin(files)
}

func (l *Loop) protectedFiles(s loop.State) (journal.Files, error) {
	return l.protected.get(s.Pins.Protected, func() (journal.Files, error) { return l.journal.Pinned(s.Pins.Protected) })
}

// restoreProtected undoes every edit to a protected file in b, and returns what it undid.
func (l *Loop) restoreProtected(s loop.State, b bench, deep bool) ([]loop.Undo, error) {
	good, err := l.protectedFiles(s)
	if err != nil {
		return nil, err
	}
	books, err := l.books(s)
	if err != nil {
		return nil, err
	}
	names := slices.AppendSeq(slices.DeleteFunc(parseGlobs(s.Contract.Protect).find(b.root, deep), books.holds), maps.Keys(good))
	slices.Sort(names)
	var undone []loop.Undo
	for _, name := range slices.Compact(names) {
		file, wanted := good[name]
		if wanted && holds(b.root, name, file) {
			continue
		}
		undo, err := l.undo(b, name, "it is protected")
		if err == nil && wanted {
			err = writeFile(b.root, name, file)
		}
		if err != nil {
			return undone, err
		}
		undone = append(undone, undo)
	}
	return undone, nil
}

// undo saves and removes what stands at name, or in the way of a file there.
func (l *Loop) undo(b bench, name, why string) (loop.Undo, error) {
	obstacle := name
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if info, err := b.root.Stat(dir); err != nil || !info.IsDir() {
			obstacle = dir
		}
	}
	saved, err := l.setAway(b.root, obstacle)
	return loop.Undo{Worker: b.worker, Path: name, Why: why, Saved: saved}, err
}
