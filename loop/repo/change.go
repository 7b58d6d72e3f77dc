package repo

import (
	"context"
	"path"
	"slices"
	"strconv"
	"strings"

	"ralph/loop"
)

// Entry is a file as a tree holds it. The zero Entry stands for no file.
type Entry struct{ Mode, ID string }

// The modes that git gives to entries.
const (
	modeExecutable = "100755"
	modeFile       = "100644"
	modeLink       = "120000"
	modeSubmodule  = "160000"
)

// Exists reports whether the tree has the file.
func (e Entry) Exists() bool { return e != Entry{} }

// IsSubmodule reports whether the entry is the commit of a submodule.
func (e Entry) IsSubmodule() bool { return e.Mode == modeSubmodule }

// Change is one path that differs between two trees.
type Change struct {
	Path                  string
	From, To              Entry
	Insertions, Deletions int
}

// Changes is the difference between two trees. Its methods never modify it.
type Changes []Change

// Reversed returns the changes that undo these.
func (all Changes) Reversed() Changes {
	reversed := make(Changes, len(all))
	for i, c := range all {
		reversed[i] = Change{Path: c.Path, From: c.To, To: c.From, Insertions: c.Deletions, Deletions: c.Insertions}
	}
	return reversed
}

// After returns what is left to do of these changes in a tree to which others have been made. Both start from the
// same tree.
func (all Changes) After(others Changes) Changes {
	made := make(map[string]Entry, len(others))
	for _, other := range others {
		made[other.Path] = other.To
	}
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

// Paths lists the files that changed.
func (all Changes) Paths() []string {
	paths := make([]string, len(all))
	for i, change := range all {
		paths[i] = change.Path
	}
	return paths
}

// Without leaves out the changes whose path matches.
func (all Changes) Without(match func(string) bool) Changes {
	return slices.DeleteFunc(slices.Clone(all), func(c Change) bool { return match(c.Path) })
}

// Only keeps the changes whose path matches.
func (all Changes) Only(match func(string) bool) Changes {
	return all.Without(func(name string) bool { return !match(name) })
}

// Stat is the size of the changes.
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

// Colliding returns a function that reports whether a path is one of paths, lies below one, or has one below it.
func Colliding(paths []string) func(string) bool {
	var folders []string
	for _, name := range paths {
		folders = append(folders, parents(name)...)
	}
	isFile, isFolder := Among(paths), Among(folders)
	return func(name string) bool {
		return isFile(name) || isFolder(name) || slices.ContainsFunc(parents(name), isFile)
	}
}

// parents lists the folders that hold name, the outermost first.
func parents(name string) []string {
	var folders []string
	for dir := path.Dir(name); dir != "." && dir != "/"; dir = path.Dir(dir) {
		folders = append(folders, dir)
	}
	slices.Reverse(folders)
	return folders
}

// Diff compares two trees, which are named by object id. The empty name is the empty tree.
func (r *Repo) Diff(ctx context.Context, from, to string) (Changes, error) {
	if from == to {
		return nil, nil
	}
	if changes, known := r.diffs.find(from, to); known {
		return changes, nil
	}
	out, err := r.git(ctx, "diff-tree", "-r", "-z", "--raw", "--numstat", "--no-renames", "--ignore-submodules=none",
		r.tree(from), r.tree(to))
	if err != nil {
		return nil, err
	}
	changes := parseChanges(out)
	r.diffs.add(from, to, changes)
	return changes, nil
}

// parseChanges reads git's --raw output. The --numstat output may follow it, in the same order.
func parseChanges(out string) Changes {
	var changes Changes
	fields := splitNul(out)
	for ; len(fields) > 1 && strings.HasPrefix(fields[0], ":"); fields = fields[2:] {
		words := strings.Fields(fields[0][1:])
		changes = append(changes, Change{Path: fields[1], From: entry(words[0], words[2]), To: entry(words[1], words[3])})
	}
	for i, line := range fields[:min(len(fields), len(changes))] {
		counts := strings.SplitN(line, "\t", 3)
		// A binary file has "-" for both, which counts as 0.
		changes[i].Insertions, _ = strconv.Atoi(counts[0])
		changes[i].Deletions, _ = strconv.Atoi(counts[1])
	}
	return changes
}

func entry(mode, id string) Entry {
	if mode == "000000" {
		return Entry{}
	}
	return Entry{mode, id}
}

// quotePath writes a path as git reads it from a line of its input.
func quotePath(name string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`).Replace(name) + `"`
}
