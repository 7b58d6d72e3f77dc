package repo

import (
	"io/fs"
	"path"
	"slices"

	"ralph/loop"
)

// Entry is a file as a git tree records it. The zero Entry stands for a file that does not exist.
type Entry struct{ Mode, ID string }

// These are the modes that git gives to the entries of a tree.
const (
	modeExecutable = "100755"
	modeFile       = "100644"
	modeLink       = "120000"
	modeSubmodule  = "160000"
	modeTree       = "40000"
)

// Exists reports whether the entry stands for a file that exists. It is false for the zero Entry.
func (e Entry) Exists() bool { return e != Entry{} }

// IsSubmodule reports whether the entry is the commit of a submodule.
func (e Entry) IsSubmodule() bool { return e.Mode == modeSubmodule }

// IsExecutable reports whether the entry is a regular file with its execute bit set.
func (e Entry) IsExecutable() bool { return e.Mode == modeExecutable }

// FileMode returns the mode that the entry's file has on disk.
func (e Entry) FileMode() fs.FileMode {
	switch e.Mode {
	case modeLink:
		return fs.ModeSymlink | 0o777
	case modeExecutable:
		return 0o755
	}
	return 0o644
}

// Change describes one path that differs between two trees.
type Change struct {
	Path                  string
	From, To              Entry
	Insertions, Deletions int
}

// Changes is the difference between two trees. Its methods never modify the receiver.
type Changes []Change

// Reversed returns the changes that lead back from the second tree to the first.
func (all Changes) Reversed() Changes {
	reversed := make(Changes, len(all))
	for i, c := range all {
		reversed[i] = Change{Path: c.Path, From: c.To, To: c.From, Insertions: c.Deletions, Deletions: c.Insertions}
	}
	return reversed
}

// After returns what remains of the receiver's changes once the changes in `others` have been applied. A change that
// `others` has already made is dropped. If `others` has changed the same file differently, the change starts from that
// version. Both lists must start from the same tree.
func (all Changes) After(others Changes) Changes {
	made := others.newEntries()
	var left Changes
	for _, c := range all {
		if entry, ok := made[c.Path]; ok {
			c.From = entry
		}
		if c.From != c.To {
			left = append(left, Change{Path: c.Path, From: c.From, To: c.To})
		}
	}
	return left
}

// newEntries maps each changed path to its new entry.
func (all Changes) newEntries() map[string]Entry {
	entries := make(map[string]Entry, len(all))
	for _, change := range all {
		entries[change.Path] = change.To
	}
	return entries
}

// splitDeletions separates the changes that delete a file from the changes that write one.
func (all Changes) splitDeletions() (deleted, written Changes) {
	for _, change := range all {
		if change.To.Exists() {
			written = append(written, change)
		} else {
			deleted = append(deleted, change)
		}
	}
	return deleted, written
}

// Paths lists the files that changed.
func (all Changes) Paths() []string {
	paths := make([]string, len(all))
	for i, change := range all {
		paths[i] = change.Path
	}
	return paths
}

// Without returns the changes, except those for whose path `match` returns true.
func (all Changes) Without(match func(string) bool) Changes {
	return slices.DeleteFunc(slices.Clone(all), func(c Change) bool { return match(c.Path) })
}

// Only returns the changes for whose path `match` returns true.
func (all Changes) Only(match func(string) bool) Changes {
	return all.Without(func(name string) bool { return !match(name) })
}

// Stat counts the changed files and lines.
func (all Changes) Stat() loop.Stat {
	stat := loop.Stat{Files: len(all)}
	for _, change := range all {
		stat.Insertions += change.Insertions
		stat.Deletions += change.Deletions
	}
	return stat
}

// Among returns a function that reports whether a path is in one of the lists.
func Among(lists ...[]string) func(string) bool {
	set := map[string]bool{}
	for _, name := range slices.Concat(lists...) {
		set[name] = true
	}
	return func(name string) bool { return set[name] }
}

// Colliding returns a function that reports whether a path collides with any of the given paths.
// Two paths collide if they are equal, or if either names a folder that holds the other.
func Colliding(paths []string) func(string) bool {
	var folders []string
	for _, name := range paths {
		folders = append(folders, parents(name)...)
	}
	isFile := Among(paths)
	isFolder := Among(folders)
	return func(name string) bool {
		return isFile(name) || isFolder(name) || slices.ContainsFunc(parents(name), isFile)
	}
}

// parents lists the folders that contain the path `name`, the outermost first.
func parents(name string) []string {
	var folders []string
	for dir := path.Dir(name); dir != "." && dir != "/"; dir = path.Dir(dir) {
		folders = append(folders, dir)
	}
	slices.Reverse(folders)
	return folders
}
