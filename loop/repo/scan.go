package repo

import (
	"context"
	"os"
	"slices"
	"strings"
)

// maxUntrackedSize is the size in bytes above which an untracked file goes into no checkpoint and no commit.
const maxUntrackedSize = 100 << 20

// Scan says how the work tree differs from its head commit.
// A scan is the slowest git command on a large repository, so an iteration should need only one.
type Scan struct {
	// Head is empty before the first commit. Branch is empty if the head is detached.
	Head, Branch string
	// Dirty holds the changed files that a checkpoint of this scan stores.
	Dirty []Dirty
	// Skipped holds the changed files that are not in Dirty. Either the caller has left them out, or no commit can hold
	// them.
	Skipped []Dirty
	// Submodules lists the submodules that have uncommitted changes of their own.
	Submodules []string
}

// Dirty describes a path that differs from the head commit.
type Dirty struct {
	Path                        string
	Untracked, Staged, Unmerged bool
	// New marks a file that is in the index but not in the head commit.
	New bool
	// Added is true for a new file that a program has staged in a copy of the project, as with `git add`. Programs
	// there use the index of a [Private] git folder, so the file is still untracked in ralph's own index.
	Added bool
	// Dropped is true for a file that was removed from the index and that git does not list as untracked. A checkpoint
	// treats the file as deleted, even if it is still on disk as an ignored file.
	Dropped bool
	// Unstorable marks a path that no commit can hold: a nested repository, or a huge or unreadable file.
	Unstorable bool
}

// Scan lists the uncommitted changes.
func (w WorkTree) Scan(ctx context.Context) (Scan, error) {
	out, err := w.repo.git(ctx, "status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind",
		"--untracked-files=all", "--no-renames", "--ignore-submodules=none")
	if err != nil {
		return Scan{}, err
	}
	var scan Scan
	for _, line := range splitNul(out) {
		kind, rest, _ := strings.Cut(line, " ")
		switch kind {
		case "#":
			scan.readHeader(rest)
		case "?":
			scan.Dirty = append(scan.Dirty, Dirty{Path: rest, Untracked: true, Unstorable: !w.isStorable(rest)})
		case "1":
			scan.readChange(rest, !w.repo.isView)
		case "u":
			scan.Dirty = append(scan.Dirty, Dirty{Path: lastField(rest, 10), Staged: true, Unmerged: true})
		}
	}

	isUntracked := Among(scan.Untracked())
	for i, dirty := range scan.Dirty {
		scan.Dirty[i].Dropped = dirty.Dropped && !isUntracked(dirty.Path)
	}
	return scan.Without(func(d Dirty) bool { return d.Unstorable }), nil
}

// isStorable reports whether an untracked path may go into a checkpoint. It reports false for a folder, such as a
// nested repository, and for a file that is huge or unreadable.
func (w WorkTree) isStorable(name string) bool {
	info, err := os.Lstat(w.repo.path(name))
	if err != nil || info.IsDir() || info.Size() > maxUntrackedSize {
		return false
	}
	if !info.Mode().IsRegular() {
		return true
	}
	file, err := os.Open(w.repo.path(name))
	if err != nil {
		return false
	}
	return file.Close() == nil
}

func (s *Scan) readHeader(header string) {
	name, value, _ := strings.Cut(header, " ")
	switch {
	case name == "branch.oid" && value != "(initial)":
		s.Head = value
	case name == "branch.head" && value != "(detached)":
		s.Branch = value
	}
}

// readChange adds a tracked file to the scan, given its line from `git status --porcelain=v2`. The line starts with one
// letter for the index and one for the file on disk. For a submodule, "S" and three letters follow. They say whether
// the submodule has a new commit, changed files and untracked files.
func (s *Scan) readChange(line string, hasHead bool) {
	name := lastField(line, 8)
	isStaged := hasHead && line[0] != '.'
	isChanged := line[1] != '.'
	if line[3] == 'S' && line[5:7] != ".." {
		s.Submodules = append(s.Submodules, name)
		isChanged = line[4] != '.'
	}
	if !isStaged && !isChanged {
		return
	}
	isNew := hasHead && (line[0] == 'A' || line[1] == 'A')
	s.Dirty = append(s.Dirty, Dirty{Path: name, Staged: isStaged, New: isNew, Dropped: isStaged && line[0] == 'D'})
}

// lastField returns the last field of a line with a known number of fields. The last field may contain spaces.
func lastField(line string, fields int) string {
	parts := strings.SplitN(line, " ", fields)
	return parts[len(parts)-1]
}

// Without returns a copy of the scan in which the files for which `match` returns true have moved from Dirty to
// Skipped.
func (s Scan) Without(match func(Dirty) bool) Scan {
	all := s.Dirty
	s.Dirty = nil
	s.Skipped = slices.Clone(s.Skipped)
	for _, dirty := range all {
		if match(dirty) {
			s.Skipped = append(s.Skipped, dirty)
		} else {
			s.Dirty = append(s.Dirty, dirty)
		}
	}
	return s
}

// Paths returns the paths of the dirty files.
func (s Scan) Paths() []string {
	paths := make([]string, len(s.Dirty))
	for i, dirty := range s.Dirty {
		paths[i] = dirty.Path
	}
	return paths
}

// Untracked returns the paths of the files in s.Dirty that git does not track. It does not include the files in
// s.Skipped.
func (s Scan) Untracked() []string {
	return pathsWhere(s.Dirty, func(d Dirty) bool { return d.Untracked })
}

// Unstorable returns the changed paths that no commit can hold.
func (s Scan) Unstorable() []string {
	return pathsWhere(s.Skipped, func(d Dirty) bool { return d.Unstorable })
}

// Unmerged returns the files that have unresolved conflicts from a merge or rebase.
func (s Scan) Unmerged() []string {
	return pathsWhere(slices.Concat(s.Dirty, s.Skipped), func(d Dirty) bool { return d.Unmerged })
}

func pathsWhere(files []Dirty, match func(Dirty) bool) []string {
	paths := []string{}
	for _, file := range files {
		if match(file) {
			paths = append(paths, file.Path)
		}
	}
	return paths
}
